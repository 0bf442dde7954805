"""Sums over the workers of a job, through the handlers and connections that Dask's workers have."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.uint64]

#: With fewer values than this, the number of messages matters more than their size.
_SMALL = 1 << 16
#: The seconds of silence after which a worker is asked whether it is still there.
_PATIENCE = 0.5
#: Said of a worker that has failed, or has given up on another.
LEFT = "has left the job"


class WorkerLost(RuntimeError):
    """A worker died, or stopped answering. With a `checkpoint`, `fit` goes on when called again."""

    #: That worker's, where it is known.
    address: str | None = None


def lost(address: str, reason: str) -> WorkerLost:
    error = WorkerLost(f"the worker {address} {reason}")
    error.address = address
    return error


class _Mailbox:
    def __init__(self) -> None:
        self.letters: dict[tuple[int, int], bytes] = {}
        self.changed = threading.Condition()
        self.is_open = True


#: By job and by worker's address, since workers can share a process.
_MAILBOXES: dict[tuple[str, str], _Mailbox] = {}


def open_mailbox(job: str, dask_worker: Any) -> None:
    address = dask_worker.address

    def post(job: str, key: tuple[int, int] | None = None, data: bytes = b"") -> bool:
        """Tells whether the job still runs here."""
        mailbox = _MAILBOXES.get((job, address))
        if mailbox is not None and key is not None:
            with mailbox.changed:
                mailbox.letters[key[0], key[1]] = data
                mailbox.changed.notify_all()
        return mailbox is not None

    dask_worker.handlers["tilewise_post"] = post
    _MAILBOXES[job, address] = _Mailbox()


def close_mailbox(job: str, dask_worker: Any) -> None:
    if mailbox := _MAILBOXES.pop((job, dask_worker.address), None):
        with mailbox.changed:
            mailbox.is_open = False
            mailbox.changed.notify_all()


class Peers:
    """The workers of a job, as one of them sees them."""

    def __init__(self, worker: Any, job: str, addresses: list[str], timeout: float) -> None:
        self.count, self.place = len(addresses), addresses.index(worker.address)
        self.bytes_sent = 0
        #: Why a sum has failed.
        self.failure: Exception | None = None
        self._worker, self._job, self._addresses, self._timeout = worker, job, addresses, timeout
        self._mailbox = _MAILBOXES.get((job, worker.address))
        self._sent, self._received = [0] * self.count, [0] * self.count
        self._deliveries: list[tuple[int, Future[bool]]] = []

    def sum(self, values: Array) -> Array:
        """The wrapping sum over all workers. It may use `values` for that."""
        try:
            self._own_mailbox()
            return self._reduce(values)
        except Exception as error:
            self.failure = error
            raise

    def messages_sent(self) -> int:
        return sum(self._sent)

    def is_open(self) -> bool:
        """Whether the client still wants the job."""
        return self._mailbox is not None and self._mailbox.is_open

    def _reduce(self, values: Array) -> Array:
        """Those beyond a power of two hand their values to another, and get the sums from it."""
        inner = 1 << (self.count.bit_length() - 1)
        partner = self.place ^ inner
        if self.place >= inner:
            self._send(partner, values)
            return self._receive(partner)
        if partner < self.count:
            values += self._receive(partner)
        self._combine(values, inner // 2)
        if partner < self.count:
            self._send(partner, values)
        return values

    def _combine(self, values: Array, distance: int) -> None:
        """By recursive halving and doubling, in at most two messages for each doubling."""
        if distance == 0:
            return
        partner = self.place ^ distance
        # The last pair would send as much in halves as it does whole.
        if len(values) < _SMALL or distance == 1:
            self._send(partner, values)
            values += self._receive(partner)
            return self._combine(values, distance // 2)
        halves = np.array_split(values, 2)
        own, other = halves if self.place < partner else halves[::-1]
        self._send(partner, other)
        own += self._receive(partner)
        self._combine(own, distance // 2)
        self._send(partner, own)
        other[:] = self._receive(partner)

    def _post(self, place: int, **letter: Any) -> "Future[bool]":
        async def post() -> bool:
            peer = self._worker.rpc(self._addresses[place])
            return bool(await peer.tilewise_post(job=self._job, **letter))

        call: Coroutine[Any, Any, bool] = post()
        return asyncio.run_coroutine_threadsafe(call, self._worker.loop.asyncio_loop)

    def _send(self, place: int, values: Array) -> None:
        key, data = (self.place, self._sent[place]), values.astype("<u8", copy=False).tobytes()
        self._sent[place] += 1
        self.bytes_sent += len(data)
        self._deliveries.append((place, self._post(place, key=key, data=data)))

    def _own_mailbox(self) -> _Mailbox:
        if self._mailbox is None or not self._mailbox.is_open:
            raise WorkerLost("the job was called off")
        return self._mailbox

    def _lost(self, place: int, reason: str) -> WorkerLost:
        return lost(self._addresses[place], reason)

    def _receive(self, place: int) -> Array:
        """Waits for as long as the other answers, since it may have far more to compute."""
        key, mailbox = (place, self._received[place]), self._own_mailbox()
        self._received[place] += 1
        question: Future[bool] | None = None
        asked = 0.0
        while True:
            # A worker that has finished has delivered all, so this is looked at before the mail.
            is_gone = question is not None and question.done() and not _says_yes(question)
            with mailbox.changed:
                mailbox.changed.wait_for(
                    lambda: key in mailbox.letters or not mailbox.is_open, _PATIENCE
                )
                if key in mailbox.letters:
                    self._check_deliveries()
                    return np.frombuffer(mailbox.letters.pop(key), "<u8").astype(np.uint64)
            self._own_mailbox()
            self._check_deliveries()
            if is_gone:
                raise self._lost(place, LEFT)
            if question is None or question.done() and _says_yes(question):
                question, asked = self._post(place), time.monotonic()
            elif time.monotonic() - asked > self._timeout:
                question.cancel()
                raise self._lost(place, f"has not answered for {self._timeout:g} s")

    def _check_deliveries(self) -> None:
        done = [it for it in self._deliveries if it[1].done()]
        self._deliveries = [it for it in self._deliveries if it not in done]
        for place, delivery in done:
            if not _says_yes(delivery):
                raise self._lost(place, LEFT)

    def flush(self) -> None:
        """Waits until the others have all that was sent to them."""
        for place, delivery in self._deliveries:
            try:
                delivery.result(self._timeout)
            except Exception as error:
                raise self._lost(place, "has not taken its last sums") from error


def _says_yes(answer: "Future[bool]") -> bool:
    return not answer.cancelled() and answer.exception() is None and answer.result()
