"""`Pool`."""

import copy
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._switch.columns import Columns, names_in, places_of
from .._switch.rows import Array, Rows, as_table, floats, sizes_of
from ._kinds import CatBoostError, refusals

_PAIRS = "pairs are made from the labels; give those"
_FILES = "files are not read here; load them with pandas"
#: Arguments of `Pool` and of `fit`. Those with None have no effect.
OTHER_ARGUMENTS = {
    "embedding_features": "spread an embedding over numeric columns",
    "embedding_features_data": "spread an embedding over numeric columns",
    "column_description": _FILES,
    "pairs": _PAIRS,
    "pairs_weight": _PAIRS,
    "graph": "there are no features from a graph",
    **dict.fromkeys(
        """delimiter has_header ignore_csv_quoting subgroup_id timestamp feature_tags thread_count
        log_cout log_cerr plot plot_file""".split()
    ),
}


def sort_out(arguments: dict[str, Any]) -> list[tuple[str, Any, str]]:
    """Each of these arguments that cannot be honoured, with its value and the reason."""
    if unknown := arguments.keys() - OTHER_ARGUMENTS.keys():
        raise TypeError(f"unexpected arguments: {', '.join(sorted(unknown))}")
    stated = {name: it for name, it in arguments.items() if it is not None}
    return [(name, it, reason) for name, it in stated.items() if (reason := OTHER_ARGUMENTS[name])]


class Pool:
    """A table with its labels, and the roles of its columns."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        cat_features: Any = None,
        text_features: Any = None,
        *,
        weight: Any = None,
        group_id: Any = None,
        group_weight: Any = None,
        baseline: Any = None,
        feature_names: Sequence[str] | None = None,
        **others: Any,
    ) -> None:
        problems = refusals()
        for refused in sort_out(others):
            problems.add(*refused)
        if isinstance(data, str | os.PathLike):
            problems.add("data", data, _FILES)
        problems.check()
        self._rows = Rows(as_table(data))
        if len(self._rows.data.shape) != 2:
            raise CatBoostError("the table must have two dimensions. Reshape your data")
        self._names = names_in(self._rows.data)
        if feature_names is not None:
            self.set_feature_names(feature_names)
        self._categorical = places_of(cat_features, self._shown_names(), "cat_features")
        self._text = places_of(text_features, self._shown_names(), "text_features")
        #: As they were given. The rows get them as numbers when the objective is known.
        self._label = None if label is None else np.asarray(label)
        if self._label is not None and self._label.shape[1:] == (1,):
            self._label = self._label[:, 0]
        self._check_length(self._label, "labels")
        self._weight = self._group_weight = None
        self.set_group_id(group_id).set_weight(weight).set_group_weight(group_weight)
        self.set_baseline(baseline)

    def _check_length(self, values: Any, what: str) -> None:
        if values is not None and len(values) != self.num_row():
            raise CatBoostError(f"there are {len(values)} {what} for {self.num_row()} rows")

    def _shown_names(self) -> list[str]:
        return self._names or [str(at) for at in range(self.num_col())]

    def _columns(self, ignored: Any) -> Columns:
        names = self._shown_names()
        ignored = places_of(ignored, names, "ignored_features")
        return Columns(names, self._names is not None, self._categorical, self._text, ignored)

    def _set_weights(self, weight: Any, group_weight: Any) -> "Pool":
        both = [floats(weight, "weights"), floats(group_weight, "weights of the groups")]
        for it in both:
            self._check_length(it, "weights")
        self._weight, self._group_weight = both  # type: ignore[assignment]
        given = [it for it in both if it is not None]
        self._rows = self._rows.but(weights=np.prod(given, axis=0) if given else None)
        return self

    def set_weight(self, weight: Any) -> "Pool":
        return self._set_weights(weight, self._group_weight)

    def set_group_weight(self, group_weight: Any) -> "Pool":
        """Each row has the weight of its group."""
        return self._set_weights(self._weight, group_weight)

    def set_group_id(self, group_id: Any) -> "Pool":
        self._check_length(group_id, "ids of groups")
        self._rows = self._rows.but(sizes=sizes_of(None, group_id))
        return self

    def set_baseline(self, baseline: Any) -> "Pool":
        self._check_length(baseline, "baselines")
        self._rows = self._rows.but(base_margin=floats(baseline, "baseline"))
        return self

    def set_feature_names(self, feature_names: Sequence[str]) -> "Pool":
        if len(feature_names) != self.num_col():
            raise CatBoostError(
                f"there are {len(feature_names)} names for {self.num_col()} features"
            )
        self._names = [str(it) for it in feature_names]
        return self

    def slice(self, rindex: Any) -> "Pool":
        part, chosen = copy.copy(self), np.asarray(rindex)
        part._rows = self._rows.take(chosen)
        for name in ("_label", "_weight", "_group_weight"):
            if (values := getattr(self, name)) is not None:
                setattr(part, name, values[chosen])
        return part

    def quantize(self, **parameters: Any) -> None:
        """Binning waits for training, so its parameters go to the model."""
        if stated := [name for name, it in parameters.items() if it is not None]:
            raise CatBoostError(f"give {', '.join(stated)} to the model, which bins the pool")

    def get_label(self) -> Array | None:
        return self._label

    def has_label(self) -> bool:
        return self._label is not None

    def get_weight(self) -> list[float]:
        return [1.0] * self.num_row() if self._weight is None else self._weight.tolist()

    def get_baseline(self) -> Array:
        margins = self._rows.base_margin
        return (
            np.empty((self.num_row(), 0)) if margins is None else margins.reshape(len(margins), -1)
        )

    def get_features(self) -> Array:
        if self._categorical or self._text:
            raise CatBoostError("only a pool of numeric features gives them as an array")
        data = self._rows.data
        return np.asarray(data.toarray() if hasattr(data, "toarray") else data, np.float32)

    def get_feature_names(self) -> list[str]:
        return list(self._names or [""] * self.num_col())

    def get_cat_feature_indices(self) -> list[int]:
        return sorted(self._categorical)

    def get_text_feature_indices(self) -> list[int]:
        return sorted(self._text)

    def num_row(self) -> int:
        return len(self._rows)

    def num_col(self) -> int:
        return int(self._rows.data.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.num_row(), self.num_col()
