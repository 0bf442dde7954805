"""The part of an estimator of scikit-learn that follows from a table of its parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from .rows import Array

Self = TypeVar("Self", bound="Tabled")
Kind = TypeVar("Kind", bound=type["Tabled"])


class Tabled(BaseEstimator):
    """Takes any keyword. It always has those of its table, and of a subclass's constructor."""

    _other_names: tuple[str, ...] = ()

    def __init__(self, **parameters: Any) -> None:
        self.set_params(**parameters)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        constructors = [it.__init__ for it in cls.__mro__ if issubclass(it, Tabled)]
        taken = [it for own in constructors for it in inspect.signature(own).parameters.values()]
        named = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        return sorted({it.name for it in taken if it.kind in named} - {"self"})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in (*self._get_param_names(), *self._other_names)
        }

    def set_params(self: Self, **parameters: Any) -> Self:
        known = (*self._get_param_names(), *self._other_names)
        if others := tuple(name for name in parameters if name not in known):
            self._other_names += others
        for name, value in parameters.items():
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _check_width(self, data: Any) -> None:
        if len(data.shape) == 2 and data.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {data.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )


def with_parameters(defaults: Mapping[str, Any]) -> Callable[[Kind], Kind]:
    """Gives a class the constructor that takes these keywords, and any others."""

    def decorate(kind: Kind) -> Kind:
        def construct(self: Tabled, **parameters: Any) -> None:
            Tabled.set_params(self, **{**defaults, **parameters})

        entry = inspect.Parameter
        entries = [
            entry("self", entry.POSITIONAL_OR_KEYWORD),
            *(entry(name, entry.KEYWORD_ONLY, default=it) for name, it in defaults.items()),
            entry("kwargs", entry.VAR_KEYWORD),
        ]
        vars(construct)["__signature__"] = inspect.Signature(entries)
        kind.__init__ = construct  # type: ignore[method-assign]
        return kind

    return decorate


def pairs_in(eval_set: Any) -> list[Any]:
    """From one pair of a table and its labels, or a list of them."""
    is_pair = isinstance(eval_set, tuple) and not isinstance(eval_set[0], tuple)
    return [eval_set] if is_pair else list(eval_set or [])


def one_each(values: Sequence[Any] | None, count: int, name: str) -> Sequence[Any]:
    """What goes with each validation set."""
    if values is not None and len(values) != count:
        raise ValueError(
            f"Length of {name} ({len(values)}) not equal to length of eval_set ({count})"
        )
    return [None] * count if values is None else values


def both_classes(chances: Array) -> Array:
    """With a column for the first of two classes too."""
    return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
