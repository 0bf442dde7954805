"""From `device`, `memory` and `n_jobs` to an open device."""

import functools
import os
import re
import warnings
from typing import NamedTuple

import joblib

from . import _core

Size = int | str | None


def size_text(size: Size) -> str | None:
    return None if size is None else str(size)


def thread_count(n_jobs: int | None) -> int | None:
    """As scikit-learn counts, except that the default is all cores that the process may use."""
    if n_jobs is not None and n_jobs != 0:
        return max(joblib.cpu_count() + 1 + n_jobs, 1) if n_jobs < 0 else int(n_jobs)
    # joblib states each of its workers' share of the cores here.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) or None if share.isdecimal() else None


class Place(NamedTuple):
    """Where a job is to run."""

    device: str | None = None
    memory: Size = None
    n_jobs: int | None = None

    def arguments(self) -> tuple[str, str | None, int | None]:
        choice = re.sub("^cuda(?=$|:)", "gpu", str(self.device or "auto").lower())
        return choice, size_text(self.memory), thread_count(self.n_jobs)

    def open(self) -> _core.Device:
        return _shared_device(os.getpid(), *self.arguments())

    def open_or_cpu(self) -> _core.Device:
        """For what was fitted elsewhere, and has to work here."""
        device, problem = _device_or_problem(os.getpid(), self)
        if problem:
            warnings.warn(f"running on the CPU, since {problem}", stacklevel=3)
        return device


@functools.lru_cache(maxsize=8)
def _shared_device(
    _process: int, choice: str, memory: str | None, threads: int | None
) -> _core.Device:
    """Opening a GPU and compiling its kernels takes far longer than a small job."""
    return _core.Device(choice, memory, threads)


@functools.lru_cache(maxsize=8)
def _device_or_problem(_process: int, place: Place) -> tuple[_core.Device, str | None]:
    try:
        return place.open(), None
    except _core.DeviceError as error:
        return place._replace(device="cpu").open(), str(error)


def adapters() -> list[str]:
    """The GPUs that work here, best first. Any part of a name can be given as `device`."""
    return _core.adapters()
