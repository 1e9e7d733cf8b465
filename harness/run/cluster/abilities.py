"""Which workers can take which cells."""

from collections.abc import Hashable, Sequence

from harness.model import Ability, Cell, Fidelity
from harness.run.cluster.orders import Worker
from harness.run.planning import plan_cell, why_skipped
from harness.run.scenario import Setup


class Abilities:
    """A cell is planned once for each kind of worker, however many there are of that kind."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._kinds: dict[Worker, Hashable] = {}
        self._plans: dict[tuple[str, Hashable], tuple[Setup, str | None]] = {}
        self.examples = list({self._kind(worker): worker for worker in workers}.values())
        """One of each kind that was there at the start."""

    def setup(self, cell: Cell, worker: Worker) -> Setup:
        return self._plan(cell, worker)[0]

    def why_not(self, cell: Cell, worker: Worker) -> str | None:
        setup, why = self._plan(cell, worker)
        plans = (self._plan(cell, example) for example in self.examples)
        if not why and setup.fidelity != Fidelity.NATIVE:
            natively = any(each.fidelity == Fidelity.NATIVE and not refusal for each, refusal in plans)
            return "another worker runs it natively" if natively else None
        return why

    def _plan(self, cell: Cell, worker: Worker) -> tuple[Setup, str | None]:
        key = cell.id, self._kind(worker)
        if key not in self._plans:
            setup = plan_cell(cell, worker.machine)
            why = why_skipped(setup, worker.machine)
            if cell.scenario not in worker.scenarios:
                why = f"the scenario {cell.scenario} is not installed; install its package on the workers"
            if any(stack.interpreter for stack in setup.stacks.values()):
                why = "an interpreter of this machine cannot be sent to another; run this cell without --scheduler"
            self._plans[key] = setup, why
        return self._plans[key]

    def _kind(self, worker: Worker) -> Hashable:
        if worker not in self._kinds:
            lacks = tuple(map(worker.machine.lacks, Ability))
            self._kinds[worker] = worker.machine.system, worker.machine.platform, lacks, worker.scenarios
        return self._kinds[worker]
