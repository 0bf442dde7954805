"""Lets the real libraries' callbacks, and Optuna's, work on our boosters, without an import."""

import sys
from typing import Any


def loaded(module: str, name: str) -> tuple[type, ...]:
    """That class of a library, if someone has imported it."""
    kind = getattr(sys.modules.get(module), name, None)
    return (kind,) if isinstance(kind, type) else ()


class StandIn:
    """One of our boosters, which `isinstance` takes for the library's own.

    Their callbacks tell training from cross-validation by that test.
    """

    def __init__(self, ours: Any, kind: type) -> None:
        vars(self).update(_ours=ours, _kind=kind)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        kind: type = self._kind
        return kind

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ours, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._ours, name, value)

    def __getitem__(self, rounds: Any) -> "StandIn":
        return StandIn(self._ours[rounds], self._kind)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return unwrapped, (self._ours,)


def unwrapped(model: Any) -> Any:
    return model._ours if type(model) is StandIn else model


def as_seen_by(callback: object, ours: Any, library: str) -> Any:
    """`ours`, or a stand-in if the callback is or derives from one of the real `library`."""
    kinds = loaded(library, type(ours).__name__)
    is_theirs = any(it.__module__.partition(".")[0] == library for it in type(callback).__mro__)
    return StandIn(ours, kinds[0]) if kinds and is_theirs else ours
