"""The words that go with a verdict wherever it is shown."""

from harness.model import Cell, CellResult, Fidelity, Outcome


def labels(cell: CellResult) -> tuple[str, ...]:
    """What a reader must know before trusting the verdict: `stand-in`, `wine`, `injected fault` and `flaky`."""
    applies = {
        cell.fidelity.value: cell.fidelity is not Fidelity.NATIVE,
        "injected fault": bool(cell.injected),
        "flaky": cell.flaky,
    }
    return tuple(label for label, holds in applies.items() if holds)


def describe_outcome(outcome: Outcome) -> str:
    """Such as `empty at file (zero-events)`."""
    stage = f" at {outcome.stage}" if outcome.stage else ""
    reason = f" ({outcome.reason})" if outcome.reason else ""
    return f"{outcome.verdict}{stage}{reason}"


def describe(cell: CellResult) -> str:
    """Such as `empty at file (stranded) [stand-in, flaky]`."""
    marks = labels(cell)
    return describe_outcome(cell.outcome) + (f" [{', '.join(marks)}]" if marks else "")


def expectation(cell: Cell | CellResult) -> str:
    return f"{cell.known.verdict} (known)" if cell.known else cell.expect or "-"
