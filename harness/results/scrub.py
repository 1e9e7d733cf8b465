"""Takes home paths, the host's name, index addresses and credentials out of text that others will read."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

from harness.model import CellResult, StackRecord
from harness.results.private import PUBLIC_HOSTS, Private, find_private

_Rule = tuple[tuple[str, ...], re.Pattern[str], str | Callable[[re.Match[str]], str]]
"""Lower-case hints, which are quick to look for and of which every match holds one; a pattern; its replacement."""

_SLASH = r"(?:\\{1,4}|/)"
_PATH_START = r"(?<![\w.~>*-])(?:[A-Za-z]:)?"
_PATH_END = r"(?![\w-]|\.\w)"
_USER = r"[^\s\\/:'\"<>|,;()\[\]]+"
_URL_REST = r"(?:[^\s'\"`<>()]*[^\s'\"`<>().,:;])?"
_TOKEN_STARTS = ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "pypi-ag", "xoxb-", "xoxp-", "ya29.")
_SECRET_WORDS = ("token", "secret", "password", "passwd", "signature", "credential", "api_key", "api-key", "apikey")
# A host with such a name is hidden only where the text around it shows that the host is meant.
_ORDINARY = re.compile(
    r".{1,3}|\d+|tensor\w+|xprof|keras|python|profiler?|serv(er|ing)|client|viewer|target|local|host|linux|windows"
    r"|wine|docker|ubuntu|debian|runner|worker|build|test|main|train|trace|model|data|real|error",
    re.IGNORECASE,
)


class Scrubber:
    def __init__(self, private: Private) -> None:
        folders = _folders(private.caches, "<cache>") + _folders(private.homes, "~")
        secrets = _credentials(private.secrets) + _indexes(private.index_hosts)
        rest = _homes() + _host_names(private.host_names)
        self._command_rules = secrets + folders + rest
        # The longest folder goes first, as any of them may lie inside another.
        folders = sorted(folders + _folders(private.temporaries, "<tmp>"), key=lambda rule: -len(rule[1].pattern))
        self._text_rules = secrets + folders + rest
        self._line = lru_cache(maxsize=4096)(self.text)
        self._word = lru_cache(maxsize=4096)(self.command)

    def text(self, text: str) -> str:
        return _apply(self._text_rules, text)

    def command(self, text: str) -> str:
        """Keeps the temporary folder, since the command has to work again."""
        return _apply(self._command_rules, text)

    def cell(self, cell: CellResult) -> CellResult:
        """The id stays as it is, since baselines are matched by it."""
        known = cell.known and replace(
            cell.known,
            reason=self._line(cell.known.reason),
            detail=cell.known.detail and self._line(cell.known.detail),
            link=cell.known.link and self._line(cell.known.link),
        )
        return replace(
            cell,
            options={name: self._word(value) for name, value in cell.options.items()},
            stacks={role: self._stack(record) for role, record in cell.stacks.items()},
            detail=self._line(cell.detail),
            facts={name: self._line(value) for name, value in cell.facts.items()},
            known=known,
            attempts=tuple(replace(attempt, detail=self._line(attempt.detail)) for attempt in cell.attempts),
            repro=self.command(cell.repro),
        )

    def _stack(self, record: StackRecord) -> StackRecord:
        clean = replace(
            record,
            name=self._word(record.name),
            requested=tuple(map(self._word, record.requested)),
            overrides=tuple(map(self._word, record.overrides)),
            image=record.image and self._word(record.image),
            interpreter=record.interpreter and self._word(record.interpreter),
            candidates=tuple(replace(each, source=self._word(each.source)) for each in record.candidates),
        )
        return record if clean == record else clean


def scrub(text: str) -> str:
    return _scrubber().text(text)


def scrub_command(text: str) -> str:
    return _scrubber().command(text)


def scrub_cell(cell: CellResult) -> CellResult:
    return _scrubber().cell(cell)


def _scrubber() -> Scrubber:
    return _scrubber_with_cache(os.environ.get("PROFMATRIX_CACHE"))


@lru_cache(maxsize=1)
def _scrubber_with_cache(_folder: str | None) -> Scrubber:
    return Scrubber(find_private())


def _apply(rules: Iterable[_Rule], text: str) -> str:
    holds = text.lower().__contains__
    for hints, pattern, replacement in rules:
        if any(map(holds, hints)):
            text = pattern.sub(replacement, text)
    return text


def _rule(hints: Iterable[str], pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> _Rule:
    return tuple(hint.lower() for hint in hints), re.compile(pattern, re.IGNORECASE), replacement


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=len, reverse=True)


def _credentials(secrets: Iterable[str]) -> list[_Rule]:
    tokens = "|".join(map(re.escape, _TOKEN_STARTS))
    words = "|".join(_SECRET_WORDS)
    return [
        _rule(["@"], r"(?<=://)[^\s/'\"]{1,4096}@", ""),
        *(_rule([secret], re.escape(secret), "<secret>") for secret in _longest_first(secrets)),
        _rule(_TOKEN_STARTS, rf"\b(?:{tokens})[\w-]{{16,}}", "<secret>"),
        _rule(
            ["akia", "hf_", "eyj"], r"\b(?-i:AKIA[A-Z0-9]{16}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]+\.eyJ[\w.-]+)", "<secret>"
        ),
        _rule(["authorization"], r"(authorization['\"]?[:=] ?['\"]?(?:\w+ )?)[\w.~+/=-]{8,}", r"\1<secret>"),
        _rule(_SECRET_WORDS, rf"((?:{words})(?:=['\"]?|['\"]: ?['\"]))[^\s&'\"<]+", r"\1<secret>"),
    ]


def _indexes(hosts: Iterable[str]) -> list[_Rule]:
    def unless_public(found: re.Match[str]) -> str:
        return found[0] if found[1].lower() in PUBLIC_HOSTS else "<index>"

    named = r"(?:https?://{0}(?![\w-]|\.\w){1}|(?<![\w.<-]){0}(?![\w>-]|\.\w))"
    return [
        *(_rule([host], named.format(re.escape(host), _URL_REST), "<index>") for host in _longest_first(hosts)),
        _rule(["simple"], rf"https?://([\w.:-]+)(?:/[\w.@%~-]+){{0,8}}/\+?simple(?![\w.-]){_URL_REST}", unless_public),
    ]


def _folders(folders: Iterable[str], name: str) -> list[_Rule]:
    """Each folder as POSIX, Windows and Wine spell it, with its backslashes escaped or not."""
    rules = []
    for folder in folders:
        parts = re.split(r"[\\/]+", re.sub(r"^[A-Za-z]:", "", folder))
        rules.append(_rule(parts[-1:], _PATH_START + _SLASH.join(map(re.escape, parts)) + _PATH_END, name))
    return rules


def _homes() -> list[_Rule]:
    """Anyone's home, as results also come from other machines. A name with a space is known by the slash after it."""
    user = rf"(?:{_USER} {_USER}(?=\\)|{_USER})"
    return [
        _rule(["home", "users"], rf"{_PATH_START}{_SLASH}(?:home|users){_SLASH}{user}", "~"),
        _rule(["root"], rf"{_PATH_START}{_SLASH}root{_PATH_END}", "~"),
        _rule(["drive_c"], rf"(drive_c{_SLASH}users{_SLASH}){_USER}", r"\1<user>"),
    ]


def _host_names(names: Iterable[str]) -> list[_Rule]:
    rules = []
    for name in _longest_first(names):
        host = re.escape(name)
        if _ORDINARY.fullmatch(name):
            before = rf"(://|@|host=|tfevents\.\d{{10}}\.){host}(?![\w-]|\.[a-z]{{2,3}}\b)"
            after = rf"(?<![\w<-]){host}(?=\.(?:xplane|trace\.json|\w+\.pb\b)|:\d{{4}}|: Failed)"
            rules += [_rule([name], before, r"\1<host>"), _rule([name], after, "<host>")]
        else:
            rules.append(_rule([name], rf"(?<![a-z0-9]){host}(?![a-z0-9])", "<host>"))
    return rules
