# /// script
# dependencies = ["nox[uv]>=2026.10.20"]
# ///
"""The project's tasks. Arguments after `--` go to the command that a session runs."""

import sys

import nox
from nox.command import CommandFailed

nox.needs_version = ">=2026.10.20"
nox.options.default_venv_backend = "uv|venv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "tests"]

PROJECT = nox.project.load_toml("pyproject.toml")
LATEST = "reports/latest/results.json"


def install(session: nox.Session, *groups: str) -> None:
    session.install("--editable", ".[cluster]" if groups else ".", *nox.project.dependency_groups(PROJECT, *groups))


def profmatrix(session: nox.Session, *args: str) -> None:
    """Keeps the command's exit code, which nox would turn into 1, and gives it time to clean up after Ctrl-C."""
    install(session)
    try:
        session.run("profmatrix", *args, interrupt_timeout=15)
    except CommandFailed as failure:
        sys.exit(failure.return_code or 3)


@nox.session
def matrix(session: nox.Session) -> None:
    """Run a suite of matrix.yaml on real releases."""
    profmatrix(session, "run", *session.posargs)


@nox.session
def gate(session: nox.Session) -> None:
    """Compare the last run with its expectations, or with `-- RESULTS --baseline RESULTS`."""
    profmatrix(session, "gate", *(session.posargs or [LATEST]))


@nox.session
def publish(session: nox.Session) -> None:
    """Refresh the table in reports/ and in the README from the last run."""
    profmatrix(session, "publish", *(session.posargs or [LATEST]), "--out", "reports", "--readme", "README.md")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the quick tests; `-- -m e2e` runs those on real releases."""
    install(session, "test")
    session.run("pytest", "--numprocesses=auto", "--maxprocesses=4", *session.posargs, interrupt_timeout=15)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def bench(session: nox.Session) -> None:
    """Time the harness beside a plain noxfile."""
    install(session, "bench")
    session.run("python", "-m", "benchmarks", *session.posargs)
