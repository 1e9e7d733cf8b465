"""A stack in the results file: written out in full, or as a pointer into the file's shared `locks`."""

import marshal
import re
from dataclasses import asdict
from typing import Any

from harness.files import digest_of
from harness.model import Candidate, StackRecord
from harness.results.fields import Fields

_MAIN = re.compile(
    r"tensorflow(-cpu|-gpu|-intel|-macos|-tpu)?|tf-nightly.*|jax(lib)?|tensorboard(-plugin-profile)?|tbp?-nightly"
    r"|xprof(-nightly)?|cloud-tpu-profiler"
)
_CONTRACT = ("python", "as_of", "packages")


def is_main_package(name: str) -> bool:
    """Whether people choose this package themselves, unlike the dependencies that come with it."""
    return _MAIN.fullmatch(name) is not None


def main_packages(record: StackRecord) -> dict[str, str]:
    return {name: version for name, version in record.packages.items() if is_main_package(name)}


def stack_to_json(record: StackRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "python": record.python,
        "as_of": record.as_of,
        "dating": record.dating,
        "packages": dict(sorted(record.packages.items())),
        "requested": list(record.requested),
        "overrides": list(record.overrides),
        "image": record.image,
        "digest": record.digest,
        "interpreter": record.interpreter,
        "candidates": [asdict(candidate) for candidate in record.candidates],
        "platform": record.platform,
    }


class StackWriter:
    """Converts each record once, however many cells share it. With `compact`, it collects them in `locks`."""

    def __init__(self, *, compact: bool) -> None:
        self.locks: dict[str, dict[str, Any]] = {}
        self._compact = compact
        # Holding the record keeps its id from being given to another.
        self._seen: dict[int, tuple[StackRecord, dict[str, Any]]] = {}

    def __call__(self, record: StackRecord) -> dict[str, Any]:
        if id(record) not in self._seen:
            self._seen[id(record)] = record, self._pointer(record) if self._compact else stack_to_json(record)
        return self._seen[id(record)][1]

    def _pointer(self, record: StackRecord) -> dict[str, Any]:
        lock = {key: value for key, value in stack_to_json(record).items() if value or key in _CONTRACT}
        key = digest_of(lock)[:12]
        self.locks[key] = lock
        main = dict(sorted(main_packages(record).items()))
        return {"python": record.python, "as_of": record.as_of, "packages": main, "lock": key}


class StackSharer:
    """An `object_hook` that keeps one copy of stacks that are written alike. They are most of a large file."""

    def __init__(self) -> None:
        self._seen: dict[bytes, dict[str, Any]] = {}

    def __call__(self, raw: dict[str, Any]) -> dict[str, Any]:
        # The quickest way to a key. Later versions of the format spell equal values in several ways.
        return self._seen.setdefault(marshal.dumps(raw, 2), raw) if "packages" in raw else raw


class StackReader:
    """Gives one record for each stack object, however many cells share it."""

    def __init__(self, locks: Fields | None = None) -> None:
        self._locks = locks
        self._seen: dict[int, tuple[Fields, StackRecord]] = {}

    def __call__(self, fields: Fields) -> StackRecord:
        if id(fields.raw) not in self._seen:
            self._seen[id(fields.raw)] = fields, _record(self._expanded(fields))
        return self._seen[id(fields.raw)][1]

    def _expanded(self, fields: Fields) -> Fields:
        if (key := fields.maybe("lock", str)) is None:
            return fields
        if self._locks is None or (lock := self._locks.child(key)) is None:
            raise fields.wrong("lock", "a key of the file's locks")
        packages = lock.table("packages", str) | fields.table("packages", str)
        return Fields(lock.raw | fields.raw | {"packages": packages}, f"locks.{key}")


def _record(fields: Fields) -> StackRecord:
    packages, image = fields.table("packages", str), fields.maybe("image", str)
    pins = " ".join(f"{name}=={version}" for name, version in packages.items() if is_main_package(name))
    return StackRecord(
        name=fields.get("name", image or pins or "unnamed"),
        python=fields.maybe("python", str),
        as_of=fields.maybe("as_of", str),
        dating=fields.word("dating", "date", "today", "release"),
        packages=packages,
        requested=fields.texts("requested"),
        overrides=fields.texts("overrides"),
        image=image,
        digest=fields.maybe("digest", str),
        interpreter=fields.maybe("interpreter", str),
        candidates=tuple(map(_candidate, fields.children("candidates"))),
        platform=fields.word("platform", "host", "windows"),
    )


def _candidate(fields: Fields) -> Candidate:
    return Candidate(
        replaces=fields.need("replaces", str),
        kind=fields.word("kind", "wheel", "pin", "image"),
        source=fields.need("source", str),
        digest=fields.maybe("digest", str),
    )
