"""`DMatrix` and its kin."""

import copy
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from .._switch.columns import Columns, levels_in, names_in
from .._switch.rows import Array, Rows, as_table, floats, is_frame, sizes_of
from ._config import XGBoostError

_SIDES = {"label": "labels", "weight": "weights", "base_margin": "base_margin"}
_BOUNDS = ("label_lower_bound", "label_upper_bound")


class DataIter:
    """Gives a table in batches. A subclass has `reset`, and `next`, which calls `input_data`."""

    def __init__(self, cache_prefix: str | None = None, *_: Any, **__: Any) -> None:
        self.cache_prefix = cache_prefix

    def reset(self) -> None:
        raise NotImplementedError

    def next(self, input_data: Callable[..., None]) -> bool:
        raise NotImplementedError


def _joined(batches: Any) -> dict[str, Any]:
    """The arguments of all batches as those of one. An iterator may reuse its arrays."""
    parts: list[dict[str, Any]] = []
    batches.reset()
    while batches.next(lambda **it: parts.append(copy.deepcopy(it))):
        pass
    batches.reset()
    if not parts:
        raise ValueError("the iterator gave no batches")

    def join(name: str) -> Any:
        pieces = [it[name] for it in parts]
        if name.startswith("feature_") or pieces[0] is None:
            return pieces[0]
        if is_frame(pieces[0]):
            return sys.modules["pandas"].concat(pieces)
        return (scipy.sparse.vstack if scipy.sparse.issparse(pieces[0]) else np.concatenate)(pieces)

    return {name: join(name) for name in parts[0]}


def _from_file(uri: str) -> dict[str, Any]:
    from sklearn.datasets import load_svmlight_file

    path, _, options = uri.partition("?")
    if options != "format=libsvm":
        raise XGBoostError(f"{uri!r}: only PATH?format=libsvm is read; load others with pandas")
    data, label, qid = load_svmlight_file(path, zero_based=True, query_id=True)
    return {"data": data, "label": label, "qid": qid if len(qid) else None}


class DMatrix:
    """A table with its labels. It keeps the table, and the bins of its last training.

    An absent entry of a sparse matrix is missing, and so is the number `missing`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        missing: float | None = None,
        enable_categorical: bool = True,
        silent: bool = False,
        nthread: int | None = None,
        **info: Any,
    ) -> None:
        """`info` is what `set_info` takes."""
        info = {name: it for name, it in (info | {"label": label}).items() if it is not None}
        if isinstance(data, str | os.PathLike):
            info = _from_file(os.fspath(data)) | info
        elif hasattr(data, "next") and hasattr(data, "reset"):
            info = _joined(data) | info
        data = as_table(info.pop("data", data))
        if isinstance(data, np.ndarray) and data.ndim == 1:
            data = data[:, None]
        self._rows = Rows(data, missing=np.nan if missing is None else float(missing))
        self._levels = levels_in(data)
        if self._levels and not enable_categorical:
            raise ValueError(
                "the table has categorical columns, so `enable_categorical` must be true"
            )
        self._names = names_in(data)
        self._types: list[str] | None = None
        if is_frame(data):
            kinds = {"f": "float", "b": "i", "i": "int", "u": "int", "O": "c"}
            self._types = [kinds.get(it.kind, "float") for it in data.dtypes]
        self._bounds: dict[str, Array | None] = {}
        self.set_info(**info)

    def set_info(
        self,
        *,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
    ) -> None:
        if feature_weights is not None:
            raise XGBoostError("feature_weights: columns are sampled with equal chances")
        fields = (label, weight, base_margin, label_lower_bound, label_upper_bound)
        for field, values in zip((*_SIDES, *_BOUNDS), fields, strict=True):
            if values is not None:
                self.set_float_info(field, values)
        if group is not None or qid is not None:
            self._rows = self._rows.but(sizes=sizes_of(group, qid))
        if feature_names is not None:
            self.feature_names = list(feature_names)
        if feature_types is not None:
            self.feature_types = list(feature_types)

    def set_float_info(self, field: str, data: Any) -> None:
        values = floats(data, field)
        if field in _BOUNDS:
            self._bounds = self._bounds | {field: values}
            if len(self._bounds) == 2:
                both = np.column_stack([np.asarray(self._bounds[it]) for it in _BOUNDS])
                self._rows = self._rows.but(labels=both)
            return
        if field not in _SIDES:
            raise XGBoostError(f"the field must be one of {[*_SIDES, *_BOUNDS]}, not {field!r}")
        if field == "label" and values is not None:
            if not np.isfinite(values).all():
                raise XGBoostError("the label contains NaN, infinity or a value too large")
            if len(values) != self.num_row():
                raise XGBoostError(f"there are {len(values)} labels for {self.num_row()} rows")
        is_empty = values is None or not values.size
        self._rows = self._rows.but(**{_SIDES[field]: None if is_empty else values})

    def get_float_info(self, field: str) -> Array:
        values = self._bounds.get(field) if field in _BOUNDS else getattr(self._rows, _SIDES[field])
        return np.array(() if values is None else values, np.float32).ravel()

    def get_uint_info(self, field: str) -> Array:
        if field != "group_ptr":
            raise XGBoostError(f"the field must be group_ptr, not {field!r}")
        sizes = self.get_group()
        return np.r_[0, np.cumsum(sizes)].astype(np.uint32) if len(sizes) else sizes

    def set_label(self, label: Any) -> None:
        self.set_float_info("label", label)

    def set_weight(self, weight: Any) -> None:
        self.set_float_info("weight", weight)

    def set_base_margin(self, margin: Any) -> None:
        self.set_float_info("base_margin", margin)

    def set_group(self, group: Any) -> None:
        self.set_info(group=group)

    def get_label(self) -> Array:
        return self.get_float_info("label")

    def get_weight(self) -> Array:
        return self.get_float_info("weight")

    def get_base_margin(self) -> Array:
        return self.get_float_info("base_margin")

    def get_group(self) -> Array:
        return np.array(() if self._rows.sizes is None else self._rows.sizes, np.uint32)

    def get_data(self) -> Any:
        """A sparse matrix of the values that are not missing, with categories as their codes."""
        data = self._rows.data
        if scipy.sparse.issparse(data):
            return data.astype(np.float32)
        if self._levels:
            data = Columns([], False, levels=self._levels, by_codes=True).recoded(data)
        values = np.asarray(data, np.float32)
        places = np.nonzero((values == values) & (values != np.float32(self._rows.missing)))
        return scipy.sparse.csr_matrix((values[places], places), values.shape)

    def num_row(self) -> int:
        return len(self._rows)

    def num_col(self) -> int:
        return int(self._rows.data.shape[1])

    def num_nonmissing(self) -> int:
        return int(self.get_data().nnz)

    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        part = copy.copy(self)
        part._rows = self._rows.take(rindex)
        part._bounds = {name: np.asarray(it)[rindex] for name, it in self._bounds.items()}
        return part

    @property
    def feature_names(self) -> list[str] | None:
        return self._names

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._names = self._one_each(names, "names")
        if self._names and len(set(self._names)) < len(self._names):
            raise ValueError("feature_names must be unique")

    @property
    def feature_types(self) -> list[str] | None:
        return self._types

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._types = self._one_each(types, "types")

    def _one_each(self, values: Sequence[str] | None, what: str) -> list[str] | None:
        if values is not None and len(values) != self.num_col():
            raise ValueError(f"there are {len(values)} feature {what} for {self.num_col()} columns")
        return None if values is None else [str(it) for it in values]

    def _columns(self) -> Columns:
        return Columns(
            self._names or [f"f{at}" for at in range(self.num_col())],
            is_named=self._names is not None,
            categorical=[at for at, kind in enumerate(self._types or ()) if kind == "c"],
            levels=self._levels,
            absent_is_missing=True,
        )


class QuantileDMatrix(DMatrix):
    """The same as a `DMatrix`. A validation set always takes the bins of the training set."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        max_quantile_batches: int | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(data, label, **arguments)


class ExtMemQuantileDMatrix(QuantileDMatrix):
    """Its batches are joined in memory. `tilewise.Dataset` takes tables that do not fit there."""
