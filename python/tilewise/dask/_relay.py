"""Brings each round from the first worker to the client's callbacks, and their answer back."""

import asyncio
import queue
from typing import Any

from .._callbacks import Round
from ._peers import Peers, WorkerLost

#: The most seconds that either side waits before it looks whether the job still runs.
_WAIT = 0.5

#: By job.
_RELAYS: dict[str, "Relay"] = {}


class Relay:
    """The one callback of the first worker. It must be made and closed in the training task."""

    def __init__(self, job: str, worker: Any, peers: Peers) -> None:
        self._job, self._worker, self._peers = job, worker, peers
        self._task = worker.state.tasks[worker.get_current_task()]
        self.rounds: queue.SimpleQueue[Round | None] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        _RELAYS[job] = self

    def __call__(self, round: Round) -> bool:
        self.rounds.put(round)
        # The scheduler cancels the task of a client that is gone.
        while self._peers.is_open() and self._task.state != "cancelled":
            try:
                return self.answers.get(timeout=_WAIT)
            except queue.Empty:
                pass
        raise WorkerLost("the job was called off")

    def close(self) -> None:
        del _RELAYS[self._job]
        self.rounds.put(None)


async def next_round(job: str, answer: bool | None) -> Round | None:
    """Runs on the first worker, with the `answer` to the last round. None if no round came soon."""
    relay = _RELAYS.get(job)
    if relay is None:
        return None
    if answer is not None:
        relay.answers.put(answer)
    try:
        return await asyncio.to_thread(relay.rounds.get, timeout=_WAIT)
    except queue.Empty:
        return None
