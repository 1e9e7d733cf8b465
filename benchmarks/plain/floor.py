"""The least that a grid can cost: each capture and each viewer started once, in environments that exist.

Arguments: the number of jobs, a new folder, and NAME=ENVIRONMENT for each stack. Verdicts go in the folder.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.plain.checks import capture, view


def main(jobs: str, place: str, *stacks: str) -> None:
    folder = Path(place)
    environments = {name: Path(root) for name, _, root in (stack.partition("=") for stack in stacks)}
    (folder / "verdicts").mkdir(parents=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        made = pool.map(lambda name: capture(environments[name], folder / "captures" / name), environments)
        captures = dict(zip(environments, made, strict=True))
        seen = pool.map(lambda name: view(environments[name], captures, folder / "logdirs" / name), environments)
        for viewer, verdicts in zip(environments, seen, strict=True):
            for target, verdict in verdicts.items():
                (folder / "verdicts" / f"{target}+{viewer}").write_text(verdict, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
