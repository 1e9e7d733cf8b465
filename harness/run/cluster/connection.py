"""The client's side of Dask. Dask carries each batch to the worker that the dispatcher chose, and decides nothing."""

import contextlib
import pickle
import pkgutil
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

import distributed

from harness import __version__
from harness.errors import BadInput, MachineError, ProfmatrixError
from harness.run.cluster import agent
from harness.run.cluster.luggage import pieces_of
from harness.run.cluster.orders import Measured, Order, Worker
from harness.run.cluster.parcels import Parcel

_ANSWER_SECONDS = 120.0
_INSTALL = f"install profmatrix[cluster]=={__version__} there"


@contextlib.contextmanager
def connect(address: str, luggage: Mapping[str, Parcel], warn: Callable[[str], None]) -> Iterator["Connection"]:
    """On the way out, whatever still runs on the workers is stopped."""
    try:
        client = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise BadInput(f"--scheduler {address}: {error}; write it as in tcp://HOST:8786") from error
    except (OSError, RuntimeError) as error:
        raise MachineError(f"no Dask scheduler answers at {address} ({error}); start `dask scheduler` there") from error
    with contextlib.closing(client):
        yield Connection(client, luggage, warn)


class Connection:
    def __init__(self, client: Any, luggage: Mapping[str, Parcel], warn: Callable[[str], None]) -> None:
        self._client = client
        self._luggage = luggage
        self._warn = warn
        self._surveyed: dict[str, Worker | None] = {}
        self._sent: dict[str, dict[str, Any]] = {}
        self._tasks: dict[str, Any] = {}

    def workers(self) -> list[Worker]:
        """Those that are there now and can run this version. Raises MachineError where the scheduler is gone."""
        try:
            if self._client.status != "running":
                raise OSError("the connection was closed")
            present = self._client.nthreads(callback_timeout=_ANSWER_SECONDS)
        except Exception as error:
            raise MachineError(f"the scheduler stopped answering: {error}") from error
        self._surveyed = {at: self._surveyed[at] if at in self._surveyed else self._survey(at) for at in present}
        return [worker for worker in self._surveyed.values() if worker]

    @property
    def has_unfit_workers(self) -> bool:
        return None in self._surveyed.values()

    def start(self, order: Order, address: str) -> "Future[Measured]":
        """A thread waits for the answer, so that a worker which falls silent holds up nothing else."""
        flight: Future[Measured] = Future()

        def fly() -> None:
            try:
                flight.set_result(self._carry_out(order, address))
            except ProfmatrixError as error:
                flight.set_exception(error)
            except BaseException as error:  # Dask's cancellations are no ordinary exceptions.
                self._sent.pop(address, None)
                flight.set_exception(MachineError(f"Dask lost the batch: {type(error).__name__}: {error}"))

        threading.Thread(target=fly, daemon=True).start()
        return flight

    def abandon(self, address: str) -> None:
        """Dask would otherwise keep the batch for a worker of that address, for ever."""
        self._sent.pop(address, None)
        if task := self._tasks.pop(address, None):
            with contextlib.suppress(Exception):  # The scheduler may be gone too.
                task.cancel()

    def _survey(self, address: str) -> Worker | None:
        ask = partial(self._client.run, workers=[address], callback_timeout=_ANSWER_SECONDS)
        try:
            version = ask(pkgutil.resolve_name, "harness:__version__")[address]
            if version == __version__:
                worker: Worker = pickle.loads(ask(agent.survey)[address])
                return worker
            why = f"it has profmatrix {version}; {_INSTALL}"
        except (ImportError, AttributeError):
            why = f"it has no profmatrix; {_INSTALL}"
        except Exception as error:
            why = f"it did not answer ({type(error).__name__}: {error})"
        self._warn(f"The worker at {address} is left out: {why}")
        return None

    def _carry_out(self, order: Order, address: str) -> Measured:
        sent = self._sent.setdefault(address, {})
        places = {piece.place for cell in order.cells for piece in pieces_of(cell)}
        for place in places - sent.keys():
            sent[place] = self._client.scatter(pickle.dumps(self._luggage[place]), workers=[address], hash=False)
        call = pickle.dumps(partial(agent.carry_out, order))
        # The scheduler unpickles every task. A lambda over bytes goes by value, so it needs no profmatrix there.
        self._tasks[address] = task = self._client.submit(
            lambda **luggage: pickle.loads(call)(luggage),
            **{place: sent[place] for place in places},
            key=f"profmatrix-{secrets.token_hex(8)}",
            workers=[address],
        )
        answer: Measured | ProfmatrixError = pickle.loads(task.result())
        task.release()
        if isinstance(answer, ProfmatrixError):
            raise answer
        return answer
