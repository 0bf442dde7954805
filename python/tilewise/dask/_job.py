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
from .._callbacks import Round
from .._model import Model
from . import _partitions
from ._partitions import Summary
from ._peers import LEFT, Peers, WorkerLost, close_mailbox, lost, open_mailbox
from ._queries import continuing_rows
from ._relay import Relay, next_round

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
    has_callbacks: bool


class _Piece(NamedTuple):
    """Rows of one partition that go to one worker."""

    future: Any
    rows: int
    address: str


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
    #: As the estimator shows them in `workers_`.
    figures: dict[str, Any]


def _work(
    task: Task, job: str, addresses: list[str], shares: list[_Share], parts: list[list[Rows]]
) -> Report:
    worker = distributed.get_worker()
    # It waits for other workers, and must not keep their partitions from being computed here.
    distributed.secede()
    peers = Peers(worker, job, addresses, task.timeout)
    relay = Relay(job, worker, peers) if task.has_callbacks and peers.place == 0 else None
    try:
        given = {"n_jobs": worker.state.nthreads} | task.given
        given["callbacks"] = [relay] if relay else []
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
        if relay:
            relay.close()
    figures = {
        "rows": sum(end - start for start, end in shares[0].ranges),
        "device": str(device),
        "bytes_sent": peers.bytes_sent,
        "messages_sent": peers.messages_sent(),
    }
    return Report(model if peers.place == 0 else None, figures)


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

    def _pieces(self, parts: list[Any], summaries: list[Summary]) -> list[_Piece]:
        """One table's rows in order. Those that continue a query go to the worker of its start."""
        holders = self._client.who_has(parts)
        if not all(holders.values()):
            raise WorkerLost("a worker was lost with some of the partitions")
        pieces: list[_Piece] = []
        moved = continuing_rows([it.queries for it in summaries])
        for part, summary, cut in zip(parts, summaries, moved, strict=True):
            home = min(holders[part.key])
            if not cut:
                pieces.append(_Piece(part, summary.rows, home))
                continue
            earlier = next(it.address for it in reversed(pieces) if it.rows)
            for start, end, address in [(0, cut, earlier), (cut, summary.rows, home)]:
                future = self._client.submit(_partitions.sliced, part, start, end, pure=False)
                pieces.append(_Piece(future, end - start, address))
        return pieces

    def train(self, task: Task, on_round: Callable[[Round], bool]) -> dict[str, Report]:
        client, job = self._client, uuid.uuid4().hex
        tables = [self._pieces(*it) for it in zip(self._parts, self.summaries, strict=True)]
        addresses = sorted({it.address for it in itertools.chain(*tables)})
        blanks = [_partitions.common_blank(own) for own in self.summaries]
        futures = {}
        try:
            self._tell(open_mailbox, job, addresses, task.timeout)
            for address in addresses:
                shares, parts = [], []
                for pieces, blank in zip(tables, blanks, strict=True):
                    starts = np.cumsum([0, *(it.rows for it in pieces)]).tolist()
                    own = [at for at, it in enumerate(pieces) if it.address == address]
                    shares.append(_Share(blank, [(starts[at], starts[at + 1]) for at in own]))
                    parts.append([pieces[at].future for at in own])
                futures[address] = client.submit(
                    _Call(task, job, addresses, shares),
                    parts,
                    key=f"tilewise-train-{job}-{addresses.index(address)}",
                    workers=[address],
                    retries=0,
                )
            if task.has_callbacks:
                self._answer_rounds(job, futures, task.timeout, on_round)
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
        self, what: Callable[..., Any], job: str, addresses: list[str], limit: float, *more: Any
    ) -> dict[str, Any]:
        client = self._client
        try:
            answers = client.sync(
                client.run, what, job, *more, workers=addresses, callback_timeout=limit
            )
        except (OSError, distributed.TimeoutError) as error:
            raise WorkerLost(f"not all workers have answered within {limit:g} s") from error
        return dict(answers)

    def _answer_rounds(
        self, job: str, futures: dict[str, Any], limit: float, on_round: Callable[[Round], bool]
    ) -> None:
        """Until a worker has finished, failed or gone."""
        first, answer = min(futures), None
        while True:
            try:
                round = self._tell(next_round, job, [first], limit + _WATCH, answer).get(first)
            except WorkerLost:
                raise lost(first, "has not answered the client") from None
            answer = bool(on_round(round)) if round else None
            if round:
                continue
            if any(it.done() for it in futures.values()) or self._alive([*futures]) != [*futures]:
                return
            time.sleep(_WATCH / 10)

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
