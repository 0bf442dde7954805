"""Sorts another library's parameters into the honoured, the passed over and the refused."""

import contextlib
import difflib
import numbers
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import DeviceError
from .._device import Place

Parameters = dict[str, Any]
#: The values that ask for nothing, and what is to be said of any other.
Limit = tuple[tuple[Any, ...], str]

#: Ours, which every module takes beside its library's.
_BUDGETS = ("memory", "host_memory")


class Refusals:
    """Collects all that one call cannot do, so that one message tells it."""

    def __init__(self, library: str, error: type[Exception]) -> None:
        self._library, self._error = library, error
        self._lines: list[str] = []

    def add(self, name: str, value: object, reason: str) -> None:
        shown = repr(value)
        self._lines.append(f"{name}={shown if len(shown) < 60 else '...'}: {reason}")

    def has(self, name: str) -> bool:
        return any(line.startswith(f"{name}=") for line in self._lines)

    @contextlib.contextmanager
    def about(self, name: str, value: object) -> Iterator[None]:
        """A `ValueError` in the block is the reason to refuse this parameter."""
        try:
            yield
        except ValueError as error:
            self.add(name, value, str(error))

    def choice(self, given: Parameters, name: str, known: Sequence[str], reason: str = "") -> str:
        """The value of `name` in lower case. The first of `known` is the default."""
        value = str(given.get(name, known[0])).lower()
        if value in known:
            return value
        self.add(name, given[name], f"{reason}{'; ' * bool(reason)}it can be {', '.join(known)}")
        return known[0]

    def check(self) -> None:
        if self._lines:
            lines = "".join(f"\n- {line}" for line in self._lines)
            raise self._error(f"tilewise.{self._library} cannot honour:{lines}")


def approximate(name: str, value: object, how: str) -> None:
    warnings.warn(f"{name}={value!r}: {how}", stacklevel=2)


@dataclass(frozen=True)
class Rulebook:
    """An entry is a parameter's names with spaces between. Of several given, the first counts."""

    honoured: Sequence[str]
    #: These only tune the library's own method, its logging or its hardware.
    passed_over: Sequence[str]
    #: These are passed over with a warning, since the model is regularised otherwise.
    noted: Mapping[str, Limit]
    refused: Mapping[str, Limit]

    @cached_property
    def _entries(self) -> dict[str, str]:
        entries = [*self.honoured, *_BUDGETS, *self.passed_over, *self.noted, *self.refused]
        return {name: entry for entry in entries for name in entry.split()}

    def names(self, name: str) -> list[str]:
        """All for the same parameter."""
        return self._entries.get(name, name).split()

    def unknown(self, params: Mapping[str, Any]) -> list[str]:
        return [name for name in params if name not in self._entries]

    def suggestion(self, name: str) -> str:
        near = difflib.get_close_matches(name, self._entries, n=1, cutoff=0.75)
        return f"; did you mean {near[0]!r}?" if near else ""

    def canonical(self, params: Mapping[str, Any]) -> Parameters:
        """Under their first names, without those that are None, and with text read as numbers."""
        stated = [name for name, value in params.items() if value is not None]
        stated.sort(key=lambda name: self.names(name).index(name), reverse=True)
        return {self.names(name)[0]: _typed(params[name]) for name in stated}

    def updated(self, params: Mapping[str, Any], changes: Mapping[str, Any]) -> Parameters:
        """A change replaces a parameter under any of its names."""
        gone = {it for name in changes for it in self.names(name)}
        return {name: it for name, it in params.items() if name not in gone} | dict(changes)

    def read(self, params: Mapping[str, Any], refusals: Refusals) -> Parameters:
        given = self.canonical(params)
        for name, value in given.items():
            entry = self._entries.get(name, "")
            if entry in self.refused and not _is_among(value, self.refused[entry][0]):
                refusals.add(name, value, self.refused[entry][1])
            elif entry in self.noted and not _is_among(value, self.noted[entry][0]):
                approximate(name, value, self.noted[entry][1])
        return given


def _typed(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        if value.lower() in ("true", "false"):
            return value.lower() == "true"
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(value)
    return value


def _is_among(value: Any, neutral: tuple[Any, ...]) -> bool:
    if isinstance(value, str):
        return not value or value.lower() in neutral
    return value in neutral if isinstance(value, numbers.Real) else np.size(value) == 0


def check_numbers(given: Parameters, whole: str, real: str, refusals: Refusals) -> None:
    """Takes out and refuses those of these names that are no such numbers."""
    for name in [it for it in given if it in (*whole.split(), *real.split())]:
        value, is_whole = given[name], name in whole.split()
        if not isinstance(value, numbers.Real) or value != value or (is_whole and value % 1):
            refusals.add(name, given.pop(name), f"it must be a {'whole ' * is_whole}number")
        elif is_whole:
            given[name] = int(given[name])


def seed_from(state: Any) -> Any:
    """A generator of NumPy gives a new seed each time. Anything else stays as it is."""
    if isinstance(state, np.random.RandomState):
        return int(state.randint(2**31 - 1))
    return int(state.integers(2**31 - 1)) if isinstance(state, np.random.Generator) else state


def place(given: Parameters, device: str | None, threads: int | None) -> Parameters:
    """Where to train. The model is the same anywhere, so a missing GPU is only a warning."""
    if device not in (None, "cpu"):
        try:
            Place(device, given.get("memory"), threads).open()
        except DeviceError as error:
            warnings.warn(f"running on the CPU, since {error}", stacklevel=2)
            device = "cpu"
    return {"device": device, "n_jobs": threads} | {it: given.get(it) for it in _BUDGETS}


def tree_size(depth: int, leaves: int, rows: int) -> Parameters:
    """Our limits for those of another library, where 0 or less is no limit."""
    deepest, full_depth, most_leaves = 64, 16, 1 << 16
    if 0 < depth <= full_depth and not 0 < leaves < 2**depth:
        return {"max_depth": depth}
    leaves = min(leaves if leaves > 0 else max(rows, 2), most_leaves)
    return {"max_depth": min(depth if depth > 0 else deepest, deepest), "max_leaves": leaves}
