"""The text of a lock: a requirements file that pins every package and names no index."""

import re
from collections.abc import Collection, Mapping

_EXEMPT = "  # exempt from the date"


def lock_text(
    python: str, packages: Mapping[str, str], exempt: Collection[str] = (), builds: Mapping[str, str] | None = None
) -> str:
    """`builds` has the digest of each candidate, by package."""
    lines = [f"# Python {python}"]
    for name, version in sorted(packages.items()):
        note = f"  # candidate {builds[name]}" if builds and name in builds else _EXEMPT if name in exempt else ""
        lines.append(f"{name}=={version}{note}")
    return "\n".join(lines) + "\n"


def exempt_in(text: str) -> list[str]:
    return re.findall(rf"^(\S+)==\S+{_EXEMPT}$", text, re.MULTILINE)


def builds_in(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\S+)==\S+  # candidate (\S+)$", text, re.MULTILINE))
