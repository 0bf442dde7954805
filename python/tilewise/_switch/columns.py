"""How a model reads the columns of a table: by place, with the categories of its training rows."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from .. import _tables
from .._labels import spell
from .._model import Model
from .rows import Array, Rows, is_frame


def names_in(data: Any) -> list[str] | None:
    """None for an array."""
    if is_frame(data):
        return [" ".join(map(str, it)) if isinstance(it, tuple) else str(it) for it in data.columns]
    names = getattr(data, "column_names", None) or getattr(data, "columns", None)
    return None if names is None else [str(it) for it in names]


def levels_in(data: Any) -> dict[int, list[Any]]:
    """The categories of each categorical column of pandas, by its place."""
    kinds = enumerate(data.dtypes) if is_frame(data) else enumerate(())
    return {at: kind.categories.tolist() for at, kind in kinds if kind.name == "category"}


def places_of(chosen: Any, names: list[str], what: str) -> list[int]:
    """From names or places."""
    items = [] if chosen is None else [chosen] if isinstance(chosen, str | int) else list(chosen)
    for item in items:
        if item not in (names if isinstance(item, str) else range(len(names))):
            raise ValueError(f"{what} has {item!r}, which is none of the {len(names)} features")
    return [names.index(it) if isinstance(it, str) else int(it) for it in items]


@dataclasses.dataclass
class Columns:
    #: As the library shows them.
    names: list[str]
    #: Whether they are the user's own.
    is_named: bool
    categorical: list[int] = dataclasses.field(default_factory=list)
    text: list[int] = dataclasses.field(default_factory=list)
    ignored: list[int] = dataclasses.field(default_factory=list)
    levels: dict[int, list[Any]] = dataclasses.field(default_factory=dict)
    #: Whether the trees know the columns with `levels` by their codes, and not by their values.
    by_codes: bool = False
    absent_is_missing: bool = False
    zero_is_missing: bool = False

    def table(self, rows: Rows, model: Model | None) -> _tables.Table:
        """Under the names that `model` has for the features, if there is one."""
        data, width = rows.data, len(self.names)
        is_sparse = scipy.sparse.issparse(data)
        if is_sparse and self.absent_is_missing and data.shape[1] < width:
            parts = (data.data, data.indices, data.indptr)
            data = scipy.sparse.csr_matrix(parts, shape=(data.shape[0], width))
        if len(data.shape) == 2 and data.shape[1] != width:
            raise ValueError(f"the table has {data.shape[1]} features, but the model has {width}")
        if is_frame(data):
            data = self._typed(self.recoded(data))
        elif isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype == object:
            data = self._typed(data)
        data = _without(data, 0 if self.zero_is_missing else rows.missing)
        core = None if model is None or is_sparse else model._core
        are_gaps = self.absent_is_missing or self.zero_is_missing
        table = _tables.read(data, model=core, absent_is_missing=are_gaps)
        if self.levels and not self.by_codes and isinstance(table.data, np.ndarray):
            table = self._decoded(table.data)
        if self.ignored:
            table = self._blanked(table)
        if model is not None:
            names = model.feature_names
        else:
            is_usable = self.is_named and len(set(self.names)) == width
            names = self.names if is_usable else _tables.numbered(width)
        if names == table.columns:
            return table
        return dataclasses.replace(table.renamed(names), levels=_renamed_levels(table, names))

    def recoded(self, frame: Any) -> Any:
        if not self.by_codes:
            return frame
        found = levels_in(frame)
        if strangers := [self.names[at] for at in found if at not in self.levels]:
            raise ValueError(f"{strangers} are categorical here, but were not in training")
        frame = frame.copy(deep=False)
        for at, levels in self.levels.items():
            column = frame.iloc[:, at]
            if at not in found and column.dtype.kind in "iuf":
                raise ValueError(f"{self.names[at]!r} was categorical in training, but is not here")
            codes = column.astype("category").cat.set_categories(levels).cat.codes.to_numpy()
            frame.isetitem(at, np.where(codes < 0, np.nan, codes))
        return frame

    def _typed(self, data: Any) -> Any:
        """A column of objects holds numbers, unless it is declared to hold something else."""
        kinds = data.dtypes if is_frame(data) else [data.dtype] * data.shape[1]
        loose = [at for at, it in enumerate(kinds) if it.kind == "O" and it.name != "category"]
        if not loose:
            return data
        data = data.copy(deep=False) if is_frame(data) else data.copy()
        for at in loose:
            if at in (*self.categorical, *self.text, *self.ignored):
                # Arrow takes no column that mixes words and numbers.
                if is_frame(data) and (column := data.iloc[:, at]).dtype == object:
                    data.isetitem(at, column.map(spell, na_action="ignore").astype(object))
                continue
            try:
                if is_frame(data):
                    data.isetitem(
                        at, data.iloc[:, at].to_numpy(object, na_value=np.nan).astype(float)
                    )
                else:
                    data[:, at] = data[:, at].astype(float)
            except ValueError as error:
                raise ValueError(
                    f"the feature {self.names[at]!r} is not declared categorical, and holds no "
                    f"numbers: {error}"
                ) from None
        return data

    def _decoded(self, matrix: Array) -> _tables.Table:
        """An array has the codes of the training frame's categories."""
        arrays = [pa.array(column, from_pandas=True) for column in matrix.T]
        for at, levels in self.levels.items():
            is_known = (matrix[:, at] >= 0) & (matrix[:, at] < len(levels))
            codes = np.where(is_known, matrix[:, at], 0).astype(np.int32)
            arrays[at] = pa.DictionaryArray.from_arrays(codes, pa.array(levels), mask=~is_known)
        return _tables.Table.of_arrow(pa.table(arrays, _tables.numbered(len(arrays))), False)

    def _blanked(self, table: _tables.Table) -> _tables.Table:
        """An ignored column keeps its place, and is constant."""
        if isinstance(table.data, _tables.Sparse) and table.frame is None:
            values = np.where(np.isin(table.data.indices, self.ignored), 0, table.data.values)
            return dataclasses.replace(table, data=dataclasses.replace(table.data, values=values))
        arrow = _tables.as_arrow(table)
        for at in self.ignored:
            arrow = arrow.set_column(at, table.columns[at], [np.zeros(len(arrow), np.uint8)])
        return _tables.Table.of_arrow(arrow, table.is_named)

    def roles(self) -> dict[str, Any]:
        """As arguments of a `Dataset`."""
        roles = {"cat_features": self.categorical, "text_features": self.text}
        return {
            name: [at for at in places if at not in self.ignored] or None
            for name, places in roles.items()
        }


def _renamed_levels(table: _tables.Table, names: list[str]) -> list[tuple[str, Any]]:
    return [(names[table.columns.index(name)], levels) for name, levels in table.levels]


def _without(data: Any, missing: float) -> Any:
    """With NaN in place of this number."""
    if np.isnan(missing):
        return data
    if scipy.sparse.issparse(data):
        data = data.astype(np.result_type(data.dtype, np.float32))
        data.data[data.data == missing] = np.nan
        return data
    if isinstance(data, np.ndarray):
        return np.where(data == missing, np.nan, data)
    frame = data.copy(deep=False) if is_frame(data) else pa.table(data).to_pandas()
    for at, kind in enumerate(frame.dtypes):
        if kind.kind in "biuf":
            values = frame.iloc[:, at].to_numpy(np.float64, na_value=np.nan)
            # A number such as -999.9 is another in a narrower type.
            same = np.float32(missing) if kind == np.float32 else missing
            frame.isetitem(at, np.where(values == same, np.nan, values))
    return frame
