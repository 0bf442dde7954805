"""`Dataset`."""

import copy
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._switch.columns import Columns, levels_in, names_in, places_of
from .._switch.rows import Array, Rows, as_table, floats, is_frame, sizes_of
from ._log import LightGBMError
from ._metrics import words_in
from ._parameters import RULES

_FIELDS = {"label": "labels", "weight": "weights", "init_score": "base_margin", "group": "sizes"}


def table_of(data: Any) -> Any:
    if isinstance(data, str | os.PathLike):
        raise LightGBMError(f"files are not read here; load {os.fspath(data)!r} with pandas first")
    if isinstance(data, list) and data and getattr(data[0], "ndim", 0) == 2:
        return np.vstack(data)
    return as_table(data)


def label_vector(label: Any) -> Any:
    """A single column becomes a vector."""
    if getattr(label, "ndim", 1) == 2 and label.shape[1] == 1:
        if not is_frame(label):
            warnings.warn("A column-vector y was passed when a 1d array was expected", stacklevel=3)
        return np.asarray(label)[:, 0]
    return label


def _field(name: str) -> property:
    return property(
        lambda data: getattr(data, f"get_{name}")(),
        lambda data, value: getattr(data, f"set_{name}")(value),
    )


class Dataset:
    """A table with its labels. It keeps the table, and the bins of its last training.

    A validation set always takes the bins and the categories of the training set.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        self._rows = Rows(table_of(data))
        if len(self._rows.data.shape) != 2:
            raise ValueError("the table must have two dimensions. Reshape your data")
        self.reference, self.params = reference, dict(params or {})
        self.feature_name, self.categorical_feature = feature_name, categorical_feature
        self.free_raw_data = free_raw_data
        self.set_label(label).set_weight(weight).set_group(group).set_init_score(init_score)
        self.set_position(position)

    def construct(self) -> "Dataset":
        """Binning waits for training, which has the parameters."""
        return self

    def create_valid(self, data: Any, label: Any = None, **arguments: Any) -> "Dataset":
        return Dataset(data, label, self, **arguments)

    def subset(
        self, used_indices: Sequence[int], params: Mapping[str, Any] | None = None
    ) -> "Dataset":
        part = copy.copy(self)
        part._rows = self._rows.take(np.sort(used_indices))
        part.params = dict(self.params if params is None else params)
        return part

    def set_field(self, field_name: str, data: Any) -> "Dataset":
        if field_name not in _FIELDS:
            raise LightGBMError(
                f"the field must be one of {', '.join(_FIELDS)}, not {field_name!r}"
            )
        if isinstance(data, pa.Table):
            data = np.column_stack(data.columns)
        values = sizes_of(data) if field_name == "group" else floats(data, field_name)
        if field_name == "init_score" and values is not None and values.ndim == 1:
            if len(values) > self.num_data() and len(values) % self.num_data() == 0:
                values = values.reshape(-1, self.num_data()).T
        if values is not None:
            if (count := values.sum() if field_name == "group" else len(values)) != self.num_data():
                raise LightGBMError(
                    f"the {field_name} is for {count} rows, but there are {self.num_data()}"
                )
        self._rows = self._rows.but(**{_FIELDS[field_name]: values})
        return self

    def get_field(self, field_name: str) -> Array | None:
        """The field `group` has the borders of the queries."""
        values = getattr(self._rows, _FIELDS[field_name])
        if values is None:
            return None
        if field_name == "group":
            return np.asarray(np.r_[0, np.cumsum(values)], np.int32)
        return np.array(values, np.float64 if field_name == "init_score" else np.float32)

    def set_label(self, label: Any) -> "Dataset":
        return self.set_field("label", label_vector(label))

    def set_weight(self, weight: Any) -> "Dataset":
        return self.set_field("weight", weight)

    def set_group(self, group: Any) -> "Dataset":
        return self.set_field("group", group)

    def set_init_score(self, init_score: Any) -> "Dataset":
        return self.set_field("init_score", init_score)

    def set_position(self, position: Any) -> "Dataset":
        if position is not None:
            raise LightGBMError("position: position bias is not estimated")
        return self

    def set_reference(self, reference: "Dataset") -> "Dataset":
        self.reference = reference
        return self

    def set_feature_name(self, feature_name: Any) -> "Dataset":
        self.feature_name = feature_name
        return self

    def set_categorical_feature(self, categorical_feature: Any) -> "Dataset":
        self.categorical_feature = categorical_feature
        return self

    def get_label(self) -> Array | None:
        return self.get_field("label")

    def get_weight(self) -> Array | None:
        return self.get_field("weight")

    def get_init_score(self) -> Array | None:
        return self.get_field("init_score")

    def get_group(self) -> Array | None:
        return self._rows.sizes

    def get_data(self) -> Any:
        return self._rows.data

    label = _field("label")
    weight = _field("weight")
    group = _field("group")
    init_score = _field("init_score")
    data = property(get_data)

    def get_params(self) -> dict[str, Any]:
        return dict(self.params)

    def get_feature_name(self) -> list[str]:
        return self._columns({}).names

    def num_data(self) -> int:
        return len(self._rows)

    def num_feature(self) -> int:
        return int(self._rows.data.shape[1])

    def _columns(self, params: Mapping[str, Any]) -> Columns:
        """Of pandas' categorical columns, the ordered ones are numbers unless they are named."""
        data, given = self._rows.data, RULES.canonical(RULES.updated(self.params, params))
        stated = (
            names_in(data) if _is_auto(self.feature_name) else list(map(str, self.feature_name))
        )
        names = stated or [f"Column_{at}" for at in range(self.num_feature())]
        if len(names) != self.num_feature():
            raise ValueError(
                f"there are {len(names)} feature names for {self.num_feature()} columns"
            )
        levels, chosen = levels_in(data), self.categorical_feature
        if _is_auto(chosen) and not _is_auto(given.get("categorical_feature")):
            words = words_in(given["categorical_feature"])
            chosen = [int(it) if it.isdecimal() else it.removeprefix("name:") for it in words]
        if _is_auto(chosen):
            chosen = [at for at in levels if not data.dtypes.iloc[at].ordered]
        return Columns(
            [it.replace(" ", "_") for it in names],
            is_named=stated is not None,
            categorical=sorted(set(places_of(chosen, names, "categorical_feature"))),
            levels=levels,
            by_codes=True,
            zero_is_missing=bool(given.get("zero_as_missing")),
        )


def _is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")
