"""The vocabulary that every layer shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Literal


class Verdict(StrEnum):
    REAL = "real"
    EMPTY = "empty"
    UNVIEWABLE = "unviewable"
    CORRUPT = "corrupt"
    CRASHED = "crashed"
    UNSUPPORTED = "unsupported"
    UNINSTALLABLE = "uninstallable"
    SKIPPED = "skipped"
    ERROR = "error"

    @property
    def measured(self) -> bool:
        """Whether the verdict says anything about compatibility."""
        return self not in (Verdict.SKIPPED, Verdict.ERROR)


class Stage(StrEnum):
    """In the order in which a cell passes them."""

    RESOLVE = "resolve"
    INSTALL = "install"
    IMPORT = "import"
    CAPTURE = "capture"
    FILE = "file"
    VIEWER_START = "viewer-start"
    PLUGIN_LOAD = "plugin-load"
    RUN_LIST = "run-list"
    TOOL_LIST = "tool-list"
    TRACE_DATA = "trace-data"


class Fidelity(StrEnum):
    NATIVE = "native"
    WINE = "wine"
    STAND_IN = "stand-in"


class Role(StrEnum):
    TARGET = "target"
    CLIENT = "client"
    VIEWER = "viewer"


class Ability(StrEnum):
    """Something that a cell may need and a machine may lack."""

    GPU = "gpu"
    TPU = "tpu"
    ENGINE = "engine"
    BROWSER = "browser"
    WINE = "wine"


Device = Literal["gpu", "tpu"]
Platform = Literal["host", "windows"]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A build under test, which takes the place of a package or an image in a stack."""

    replaces: str
    """The canonical name of the package, or the image repository, that it stands in for."""
    kind: Literal["wheel", "pin", "image"]
    source: str
    """The wheel's absolute path, the requirement, or the image reference."""
    digest: str | None = None
    """`sha256:...`. A pin's and an image's are known only once the stack is resolved."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    """What a person asks for: packages, or an image, or an interpreter that already exists."""

    name: str
    packages: tuple[str, ...] = ()
    """Checked requirements with canonical names."""
    overrides: tuple[str, ...] = ()
    """Requirements that replace whatever else asks for their package, and are exempt from the date."""
    python: str | None = None
    as_of: str = "today"
    """An ISO date, `today` or `release`."""
    today: str | None = None
    """The ISO date that counts as today, where a frozen plan fixed it."""
    image: str | None = None
    interpreter: str | None = None
    candidates: tuple[Candidate, ...] = ()
    platform: Platform = "host"
    """`windows` asks for Windows wheels and a Windows interpreter on a machine that is not Windows."""


@dataclass(frozen=True, kw_only=True)
class StackRecord:
    """A stack as results show it. One that did not resolve has its exact pins as `packages`."""

    name: str
    python: str | None = None
    as_of: str | None = None
    """The ISO date that was used."""
    dating: Literal["date", "today", "release"] = "date"
    """How the stack asked for that date."""
    packages: Mapping[str, str] = field(default_factory=dict)
    requested: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    image: str | None = None
    digest: str | None = None
    interpreter: str | None = None
    candidates: tuple[Candidate, ...] = ()
    platform: Platform = "host"


@dataclass(frozen=True, kw_only=True)
class Lock:
    """A resolved stack. Two locks with one `key` give the same environment, whatever their names and dates."""

    key: str
    record: StackRecord
    text: str = ""
    """A requirements file that pins every package."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """An installed lock. An image has no paths."""

    lock: Lock
    python: Path | None = None
    root: Path | None = None
    site_packages: Path | None = None
    base: Path | None = None
    """The prefix of the interpreter that the environment was made from."""


@dataclass(frozen=True, kw_only=True)
class Option:
    """One named option of a scenario. Values are always text."""

    name: str
    help: str
    choices: tuple[str, ...] = ()
    """The first is the default."""
    kind: Literal["text", "path", "seconds"] = "text"
    default: str | None = None

    @property
    def fallback(self) -> str | None:
        return self.choices[0] if self.choices else self.default


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    stage: Stage | None = None
    reason: str | None = None
    detail: str = ""
    """The decisive line."""


@dataclass(frozen=True, kw_only=True)
class Known:
    """A failure that is known about, and the way in which it fails. Parts left as None match anything."""

    reason: str
    verdict: Verdict
    stage: Stage | None = None
    detail: str | None = None
    """Text that the decisive line must contain."""
    link: str | None = None
    expires: date | None = None


@dataclass(frozen=True, kw_only=True)
class Cell:
    id: str
    scenario: str
    options: Mapping[str, str]
    """Every option that has a value, defaults included. Paths are absolute."""
    stacks: Mapping[Role, Stack]
    """All three roles."""
    expect: Verdict | None = None
    known: Known | None = None
    required: bool = False
    required_fidelity: Fidelity | None = None
    browser: bool = False
    """Whether a browser also looks at the Profile tab."""
    timeout: float | None = None


@dataclass(frozen=True, kw_only=True)
class CellResult:
    id: str
    scenario: str
    options: Mapping[str, str]
    stacks: Mapping[Role, StackRecord]
    verdict: Verdict
    stage: Stage | None = None
    reason: str | None = None
    detail: str = ""
    fidelity: Fidelity = Fidelity.NATIVE
    injected: str | None = None
    """Names the fault, where one was put in on purpose."""
    events: int = 0
    """Counted on disk."""
    views: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)
    """What else was seen, such as the card or what the client said."""
    expect: Verdict | None = None
    known: Known | None = None
    required: bool = False
    required_fidelity: Fidelity | None = None
    flaky: bool = False
    attempts: tuple[Outcome, ...] = ()
    """Every attempt, where there was more than one."""
    platform: str = ""
    measured_at: str = ""
    """ISO 8601, in UTC."""
    seconds: float = 0.0
    repro: str = ""
    evidence: tuple[str, ...] = ()
    """Files and folders, as POSIX paths relative to the results file."""

    @property
    def outcome(self) -> Outcome:
        return Outcome(verdict=self.verdict, stage=self.stage, reason=self.reason, detail=self.detail)


@dataclass(frozen=True, kw_only=True)
class Shard:
    index: int
    """From 1."""
    count: int
    plan: str
    """A digest of the whole plan, which all shards of one run share."""


@dataclass(frozen=True, kw_only=True)
class Results:
    cells: tuple[CellResult, ...]
    suite: str | None = None
    missing: Mapping[str, bool] = field(default_factory=dict)
    """Cells that were planned and have not finished, each with whether it is required."""
    shard: Shard | None = None
    harness: str = ""
    """The version of profmatrix that measured them."""
