"""Tables for group-by and join, whose results have the values and the types that went in.

The crate copies a column's annotations with its cells. So a column that will need more than its
Arrow type to be put back into a frame is annotated with a number, by which its origin is found.
"""

import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core, _exact_columns, _tables
from ._tables import is_from

_ORIGIN = b"tilewise.origin"


@dataclasses.dataclass
class _Origin:
    series: Any
    #: The Arrow type that it was sent in.
    kind: Any
    #: Whether the numbers of its rows were sent in place of values that Arrow would change.
    is_by_row: bool


class Exchange:
    """Reads the tables of one call, and makes its result a table like `model`."""

    def __init__(self, model: Any) -> None:
        self._gives_pandas = is_from("pandas", "DataFrame", model)
        self._gives_polars = is_from("polars", "DataFrame", model)
        self._origins: list[_Origin] = []
        self._labels: dict[str, Any] = {}
        self._heading_names = model.columns.names if self._gives_pandas else []
        if self._gives_pandas:
            import pandas

            # This makes pandas tell PyArrow of its types, which a file may have.
            pa.array(pandas.array([], "period[D]"))

    def read(self, table: Any, compared: Collection[str]) -> _tables.Table:
        """The columns that are not `compared` are only copied."""
        if is_from("pandas", "DataFrame", table):
            return self._from_pandas(table, compared)
        if is_from("polars", "DataFrame", table):
            return self._from_polars(table, compared)
        if isinstance(table, pa.Table):
            return of_arrow(table)
        columns = _loose_columns(table)
        if columns is None:
            return _tables.read(table)
        arrays = [
            _exact_columns.to_arrow(it, f"the column {name!r}") for name, it in columns.items()
        ]
        return of_arrow(pa.table(arrays, list(columns)))

    def _from_pandas(self, frame: Any, compared: Collection[str]) -> _tables.Table:
        fields, arrays = [], []
        for label, series in [*_index_columns(frame), *frame.items()]:
            name = _tables.name_of(label)
            self._labels.setdefault(name, label)
            may_go_by_row = self._gives_pandas and name not in compared
            array = None
            try:
                if not (may_go_by_row and series.dtype == object):
                    array = _exact_columns.to_arrow(series, f"the column {name!r}")
            except ValueError:
                if not may_go_by_row:
                    raise
            arrays.append(pa.array(np.arange(len(series))) if array is None else array)
            field = pa.field(name, arrays[-1].type)
            fields.append(
                self._marked(field, series, array is None) if self._gives_pandas else field
            )
        return of_arrow(pa.Table.from_arrays(arrays, schema=pa.schema(fields)))

    def _from_polars(self, frame: Any, compared: Collection[str]) -> _tables.Table:
        import polars

        # Arrow has no type for these.
        foreign = [
            it for it in frame if any(kind in str(it.dtype) for kind in ("Int128", "Object"))
        ]
        foreign = [it for it in foreign if not isinstance(it.dtype, polars.Enum)]
        for series in foreign:
            if series.name in compared or not self._gives_polars:
                raise ValueError(
                    f"the column {series.name!r} is {series.dtype}, which can only be copied to a "
                    "Polars frame; cast it to another type"
                )
        table = pa.table(
            frame.with_columns(polars.Series(it.name, np.arange(len(it))) for it in foreign)
        )
        for series in foreign:
            at = table.column_names.index(series.name)
            table = table.set_column(at, self._marked(table.field(at), series, True), table[at])
        return of_arrow(table)

    def _marked(self, field: Any, series: Any, is_by_row: bool) -> Any:
        self._origins.append(_Origin(series, field.type, is_by_row))
        return field.with_metadata({_ORIGIN: str(len(self._origins) - 1)})

    def _origin(self, field: Any) -> _Origin | None:
        number = (field.metadata or {}).get(_ORIGIN)
        return None if number is None else self._origins[int(number)]

    def result(self, batches: list[Any]) -> Any:
        table = pa.Table.from_batches(batches)
        if self._gives_pandas:
            return self._to_pandas(table)
        return self._to_polars(table) if self._gives_polars else table

    def _to_pandas(self, table: Any) -> Any:
        import pandas

        _core.ensure_room(table.get_total_buffer_size(), "a data frame")
        columns = dict(enumerate(map(self._series, table.schema, table.columns)))
        frame = pandas.DataFrame(columns, copy=False)
        labels = [self._labels.get(name, name) for name in table.column_names]
        frame.columns = pandas.Index(labels)
        if frame.columns.nlevels == len(self._heading_names):
            frame.columns.names = self._heading_names
        return frame

    def _series(self, field: Any, column: Any) -> Any:
        import pandas

        origin = self._origin(field)
        if origin is None:
            return _exact_columns.to_pandas(column)
        if origin.is_by_row:
            rows = column.fill_null(-1).to_numpy()
            values = origin.series.array.take(rows, allow_fill=column.null_count > 0)
            return pandas.Series(values, dtype=object if origin.series.dtype == object else None)
        # The key of a right or full join may be in a type that also holds the other table's.
        kinds = [origin.kind, column.type]
        is_kept = kinds[0] == kinds[1] or any(
            all(map(test, kinds)) for test in (_exact_columns.is_text, pa.types.is_dictionary)
        )
        return _exact_columns.to_pandas(column, origin.series.dtype if is_kept else None)

    def _to_polars(self, table: Any) -> Any:
        import polars

        frame = polars.DataFrame(polars.from_arrow(table, rechunk=False))
        origins = {field.name: self._origin(field) for field in table.schema}
        return frame.with_columns(
            origin.series.gather(frame[name]).alias(name)
            for name, origin in origins.items()
            if origin
        )


def of_arrow(table: Any) -> _tables.Table:
    """A table with no rows has no batches, and gets one that still has its types and categories."""
    if len(table):
        return _tables.Table.of_arrow(table)
    arrays = [it.chunk(0) if it.num_chunks else pa.nulls(0, it.type) for it in table.columns]
    return _tables.Table([pa.record_batch(arrays, schema=table.schema)], table.column_names, True)


def _index_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The named levels of the index, but for those that the frame has as columns too."""
    columns = []
    for level, name in enumerate(frame.index.names):
        if name is None:
            continue
        series = frame.index.get_level_values(level).to_series(index=frame.index)
        if name not in frame.columns:
            columns.append((name, series))
        elif not series.equals(frame[name]):
            raise ValueError(f"the index and a column are both called {name!r}; rename one of them")
    return columns


def _loose_columns(table: Any) -> dict[str, Any] | None:
    """Those of a mapping, and of an array that a matrix of floats would not hold exactly."""
    if isinstance(table, Mapping):
        return dict(table)
    whole_tables = (str, os.PathLike, pa.RecordBatch)
    if isinstance(table, list | tuple) and table and not isinstance(table[0], whole_tables):
        table = np.array(table, object)
    if not isinstance(table, np.ndarray):
        return None
    if table.dtype.names and table.ndim == 1:
        return {name: table[name] for name in table.dtype.names}
    if table.ndim == 2 and (np.ma.isMA(table) or table.dtype.kind not in "biuf"):
        return dict(zip(_tables.numbered(table.shape[1]), table.T, strict=True))
    return None


def require_like_categories(tables: list[_tables.Table], keys: list[list[str]]) -> None:
    """The crate cannot check categories of periods or intervals, which it gets as numbers."""

    def meanings(table: _tables.Table, names: list[str]) -> list[Any]:
        schema = table.data[0].schema if isinstance(table.data, list) else []
        kinds = {it.name: getattr(it.type, "value_type", None) for it in schema}
        found = [kinds.get(name) for name in names]
        return [it if isinstance(it, pa.BaseExtensionType) else None for it in found]

    for name, left, right in zip(keys[0], *map(meanings, tables, keys), strict=False):
        if left != right:
            raise ValueError(
                f"the keys differ in type: the categories of {name!r} are of unlike kinds"
            )
