"""Shares the bytecode that one environment's programs wrote with every environment that has the same wheel.

Python accepts a `.pyc` that matches its source's time and size, and hard-linked sources have both in common.
Paths are plain text here, since this runs over thousands of files for every capture.
"""

import contextlib
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness.envs.contents import Distribution, in_blocks
from harness.envs.ledger import Holding
from harness.files import digest_of


def share_bytecode(
    cache: Path, site_packages: Path, distributions: Sequence[Distribution], python: str
) -> list[Holding]:
    """Give the environment what the store has, and the store what the environment has. Returns the store's gains."""
    tag = "cpython-" + "".join(python.split(".")[:2])
    owners = Counter(row[0] for each in distributions for row in each.files if row[0].endswith(".py"))
    gains = []
    for each in distributions:
        if each.origin:
            store = cache / "bytecode" / digest_of(tag, each.name, each.origin)
            # Where two wheels write one path, there is no telling whose file is there.
            sources = [row[0] for row in each.files if owners[row[0]] == 1 and not row[0].startswith(("..", "/"))]
            if gained := _exchange(str(store), str(site_packages), sources, tag):
                gains.append(Holding(kind="bytecode", path=store, distribution=each.name, size=gained))
    return gains


def _exchange(store: str, site_packages: str, sources: Sequence[str], tag: str) -> int:
    by_folder: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for source in sources:
        folder, _, name = source.rpartition("/")
        key = hashlib.blake2b(os.fsencode(source), digest_size=10).hexdigest()
        by_folder[f"{site_packages}/{folder}/__pycache__"].append((f"{name[:-3]}.{tag}.pyc", key))
    stored, gained = _names_in(store), 0
    for folder, modules in by_folder.items():
        present = _names_in(folder)
        for name, key in modules:
            if name in present and key not in stored:
                gained += _harvest(f"{folder}/{name}", store, key)
            elif key in stored and name not in present:
                _link(f"{store}/{key}", folder, name)
    return gained


def _harvest(compiled: str, store: str, key: str) -> int:
    with contextlib.suppress(OSError):
        size = Path(compiled).stat().st_size
        if size != in_blocks(size):
            return in_blocks(size) * _link(compiled, store, key)
        # On a full disk Python keeps a file that is cut off at the end of a block, and then cannot import it.
        Path(compiled).unlink()
    return 0


def _link(source: str, folder: str, name: str) -> bool:
    """Failing costs only a compilation: another thread may have been quicker, or the store just evicted."""
    with contextlib.suppress(OSError):
        try:
            os.link(source, f"{folder}/{name}")
        except FileNotFoundError:
            Path(folder).mkdir(parents=True, exist_ok=True)
            os.link(source, f"{folder}/{name}")
        return True
    return False


def _names_in(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return set()
