"""One fit on a cluster: a task on each worker that has partitions, and the client that watches."""

import contextlib
import dataclasses
import itertools
import os
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import distributed
import numpy as np
from numpy.typing import NDArray

from .. import _core, _settings
from .._aliases import Parameters
from .._boosting import Rows, train_on
from .._model import Model
from . import _partitions
from ._partitions import Summary
from ._peers import LEFT, Peers, WorkerLost, close_mailbox, lost, open_mailbox

#: The seconds between two looks at the workers.
_WATCH = 0.5
#: The most seconds that the others get to write their checkpoints, after one has failed.
_GRACE = 10


@dataclasses.dataclass
class Task:
    """What all workers are to do."""

    given: Parameters
    objective: str
    classes: NDArray[Any] | None
    timeout: float


class _Share(NamedTuple):
    """One worker's part of one table."""

    blank: Rows
    ranges: list[tuple[int, int]]


@dataclasses.dataclass
class _Across:
    """As `_core.Dataset` takes the workers."""

    count: int
    place: int
    ranges: list[tuple[int, int]]
    sum: Callable[[Any], Any]


@dataclasses.dataclass
class Report:
    """What a worker has done."""

    #: Only the first sends it, since all have the same.
    model: Model | None
    rows: int
    bytes_sent: int
    device: str


def _work(
    task: Task, job: str, addresses: list[str], shares: list[_Share], parts: list[list[Rows]]
) -> Report:
    worker = distributed.get_worker()
    # It waits for other workers, and must not keep their partitions from being computed here.
    distributed.secede()
    peers = Peers(worker, job, addresses, task.timeout)
    try:
        given = {"n_jobs": worker.state.nthreads} | task.given
        given["verbose"] = given.get("verbose") if peers.place == 0 else None
        if "TILEWISE_GPU" in os.environ and given.get("device") in (None, "auto", "gpu", "cuda"):
            given["device"] = f"gpu:{os.environ['TILEWISE_GPU']}"
        sets = []
        for (blank, ranges), own in zip(shares, parts, strict=True):
            X, y, sides = _partitions.joined(own, blank)
            across = _Across(peers.count, peers.place, ranges, peers.sum)
            sets.append(Rows(X, y, sides | {"_across": across}))
        # Not a shared device: workers in one process would wait for each other's threads.
        device = _core.Device(*_settings.place(given).arguments())
        model = train_on(sets, given, task.objective, task.classes, device)
        peers.flush()
    except Exception as error:
        if peers.failure is None and isinstance(error, ValueError | MemoryError):
            raise type(error)(f"on the worker {worker.address}: {error}") from None
        raise peers.failure or error from None
    finally:
        close_mailbox(job, worker)
    rows = sum(end - start for start, end in shares[0].ranges)
    return Report(model if peers.place == 0 else None, rows, peers.bytes_sent, str(device))


class Cluster:
    """The tables of a fit, computed and held by the workers of a client."""

    def __init__(self, client: Any, sets: list[Rows], has_classes: bool) -> None:
        self._client = client
        # In one graph, so that what several of them come from is computed once.
        delayed = [_partitions.split(rows) for rows in sets]
        futures = iter(client.compute(list(itertools.chain(*delayed))))
        self._parts = [list(itertools.islice(futures, len(own))) for own in delayed]
        self.summaries: list[list[Summary]] = [
            client.gather(client.map(_partitions.summarize, own, has_classes=has_classes))
            for own in self._parts
        ]

    def train(self, task: Task) -> dict[str, Report]:
        client, job = self._client, uuid.uuid4().hex
        holders = client.who_has(list(itertools.chain(*self._parts)))
        if not all(holders.values()):
            raise WorkerLost("a worker was lost with some of the partitions")
        homes = [[min(holders[part.key]) for part in own] for own in self._parts]
        addresses = sorted(set(itertools.chain(*homes)))
        blanks = [_partitions.common_blank(own) for own in self.summaries]
        futures = {}
        try:
            self._tell(open_mailbox, job, addresses, task.timeout)
            for address in addresses:
                shares, parts = [], []
                for table, blank in enumerate(blanks):
                    starts = np.cumsum([0, *(it.rows for it in self.summaries[table])]).tolist()
                    own = [at for at, home in enumerate(homes[table]) if home == address]
                    shares.append(_Share(blank, [(starts[at], starts[at + 1]) for at in own]))
                    parts.append([self._parts[table][at] for at in own])
                futures[address] = client.submit(
                    _Call(task, job, addresses, shares),
                    parts,
                    key=f"tilewise-train-{job}-{addresses.index(address)}",
                    workers=[address],
                    retries=0,
                )
            return self._watch(futures)
        except BaseException:
            with contextlib.suppress(Exception):
                self._tell(close_mailbox, job, self._alive(addresses), 2)
            raise
        finally:
            client.cancel(list(futures.values()))

    def _alive(self, addresses: list[str]) -> list[str]:
        return sorted(set(addresses) & set(self._client.nthreads()))

    def _tell(
        self, what: Callable[..., None], job: str, addresses: list[str], limit: float
    ) -> None:
        client = self._client
        try:
            client.sync(client.run, what, job, workers=addresses, callback_timeout=limit)
        except (OSError, distributed.TimeoutError) as error:
            raise WorkerLost(f"not all workers have answered within {limit:g} s") from error

    def _watch(self, futures: dict[str, Any]) -> dict[str, Report]:
        """The others notice a failure by themselves. They are waited for, since they save."""
        failed_at = None
        while True:
            with contextlib.suppress(distributed.TimeoutError, CancelledError):
                distributed.wait(list(futures.values()), timeout=_WATCH)
            if all(it.status == "finished" for it in futures.values()):
                return dict(self._client.gather(futures))
            alive = self._alive(list(futures))
            errors: list[Exception] = [lost(it, "was lost") for it in futures if it not in alive]
            errors += [futures[it].exception() for it in alive if futures[it].status == "error"]
            errors += [lost(it, LEFT) for it in alive if futures[it].status == "cancelled"]
            if not errors:
                continue
            failed_at = failed_at or time.monotonic()
            gone = {it.address for it in errors if isinstance(it, WorkerLost)}
            busy = [it for it in alive if it not in gone and not futures[it].done()]
            if not busy or time.monotonic() - failed_at > _GRACE:
                # The cause goes before what followed from it.
                raise min(errors, key=lambda it: (isinstance(it, WorkerLost), LEFT in str(it)))
            time.sleep(_WATCH / 10)


class _Call:
    """Keeps the arguments out of Dask's search for futures and keys."""

    def __init__(self, task: Task, job: str, addresses: list[str], shares: list[_Share]) -> None:
        self._arguments = (task, job, addresses, shares)

    def __call__(self, parts: list[list[Rows]]) -> Report:
        return _work(*self._arguments, parts)
