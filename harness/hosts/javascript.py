"""Parses JavaScript, and never runs it, with the Node.js that comes inside Playwright's wheel."""

import importlib.util
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.errors import MachineError
from harness.text import one_line

_SECONDS = 600
_PARSE = """
const vm = require("vm"), input = require("fs").readFileSync(0);
let start = 0;
for (const [name, size] of JSON.parse(process.argv[1])) {
  const source = input.toString("utf8", start, start += size);
  try { new vm.Script(source); } catch (error) {
    try { new vm.SourceTextModule(source); } catch { console.log(`${name}: ${error}`); break; }
  }
}
"""


def syntax_error(scripts: Mapping[str, bytes]) -> str | None:
    """The name and error of the first that is neither a script nor a module."""
    sizes = json.dumps([(name, len(source)) for name, source in scripts.items()])
    try:
        done = subprocess.run(
            [_node(), "--experimental-vm-modules", "-e", _PARSE, sizes],
            input=b"".join(scripts.values()),
            env={name: value for name, value in os.environ.items() if not name.startswith("NODE_")},
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        why = error.strerror if isinstance(error, OSError) else type(error).__name__
        raise MachineError(f"Playwright's Node.js does not run ({why}); set PLAYWRIGHT_NODEJS_PATH to one") from error
    return one_line(done.stdout.decode("utf-8", "replace")) or None


def _node() -> str:
    playwright = importlib.util.find_spec("playwright")  # Found and not imported, which would take longer than parsing.
    driver = Path(playwright.origin).parent / "driver" if playwright and playwright.origin else None
    return os.environ.get("PLAYWRIGHT_NODEJS_PATH") or shutil.which("node", path=driver) or "node"
