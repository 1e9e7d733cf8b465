"""Typed reading of JSON objects, with errors that say where the wrong value is."""

import json
from datetime import date
from enum import StrEnum
from typing import Any, TypeVar, cast

from harness.errors import BadInput

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Fields:
    """One JSON object. A key that is null counts as absent, and keys that nobody asks for are ignored."""

    def __init__(self, raw: object, place: str = "") -> None:
        if not isinstance(raw, dict):
            raise BadInput(f"{place or 'the top level'} must be an object, not {_glimpse(raw)}")
        self.raw: dict[str, Any] = raw
        self._prefix = f"{place}." if place else ""

    def maybe(self, key: str, kind: type[T]) -> T | None:
        value = self.raw.get(key)
        if value is None or type(value) is kind or (kind is float and type(value) is int):
            return cast("T | None", value)
        raise self.wrong(key, _KINDS[kind])

    def get(self, key: str, default: T) -> T:
        value = self.maybe(key, type(default))
        return default if value is None else value

    def need(self, key: str, kind: type[T]) -> T:
        return self.present(key, self.maybe(key, kind))

    def present(self, key: str, value: T | None) -> T:
        if value is None or value == "":
            raise BadInput(f"{self._prefix}{key} is missing")
        return value

    def member(self, key: str, kind: type[E]) -> E | None:
        value = self.maybe(key, str)
        try:
            return None if value is None else kind(value)
        except ValueError:
            raise self.wrong(key, f"one of {', '.join(kind)}") from None

    def word(self, key: str, *choices: str) -> Any:
        """One of `choices`, of which the first is the default."""
        if (value := self.get(key, choices[0])) not in choices:
            raise self.wrong(key, f"one of {', '.join(choices)}")
        return value

    def day(self, key: str) -> date | None:
        value = self.maybe(key, str)
        try:
            return None if value is None else date.fromisoformat(value)
        except ValueError:
            raise self.wrong(key, "a date such as 2024-04-01") from None

    def texts(self, key: str) -> tuple[str, ...]:
        values = tuple(self.maybe(key, list) or ())
        if any(type(value) is not str for value in values):
            raise self.wrong(key, "a list of texts")
        return values

    def table(self, key: str, kind: type[T]) -> dict[str, T]:
        if (inner := self.child(key)) is None:
            return {}
        return {name: value for name in inner.raw if (value := inner.maybe(name, kind)) is not None}

    def child(self, key: str) -> "Fields | None":
        value = self.raw.get(key)
        return None if value is None else Fields(value, self._prefix + key)

    def children(self, key: str) -> list["Fields"]:
        values = self.maybe(key, list) or ()
        return [Fields(value, f"{self._prefix}{key}[{index}]") for index, value in enumerate(values)]

    def wrong(self, key: str, wanted: str) -> BadInput:
        return BadInput(f"{self._prefix}{key} must be {wanted}, not {_glimpse(self.raw.get(key))}")


def _glimpse(value: object) -> str:
    return _KINDS[type(value)] if isinstance(value, list | dict) else json.dumps(value)[:60]
