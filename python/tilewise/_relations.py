"""Distinct values, group-by and join."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _core, _tables
from ._device import Place, Size

Array = NDArray[Any]
Columns = str | Sequence[str]

_FUNCTIONS = {"var": "variance", "nunique": "count_distinct"}


def _column(values: Any) -> list[Any]:
    if hasattr(values, "__arrow_c_stream__") or isinstance(values, pa.Array):
        column = pa.chunked_array(values if hasattr(values, "__arrow_c_stream__") else [values])
    else:
        array = np.asarray(values)
        if array.ndim != 1:
            raise ValueError(f"the values must have one dimension, not the shape {array.shape}")
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        column = pa.array(array, from_pandas=array.dtype == object)
    batches: list[Any] = _tables.Table.of_arrow(pa.table([column], ["value"])).data
    return batches


def _to_numpy(batches: list[Any], column: int, like: Any = None) -> Array:
    values: Array = pa.Table.from_batches(batches).column(column).to_numpy()
    keeps_type = isinstance(like, np.ndarray) and like.dtype.kind != "O"
    return np.require(values, like.dtype if keeps_type else None, "W")


def unique(
    values: Any,
    *,
    return_counts: bool = False,
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
) -> Any:
    """The different values in order of first appearance, and if asked how often each occurs.

    They may be numbers, text or dates. All NaNs are one value.
    """
    counts: list[tuple[str, str | None]] = [("count", None)] if return_counts else []
    place = Place(device, memory, n_jobs)
    groups = _core.group_by(place.open(), _column(values), ["value"], counts, False)
    found = _to_numpy(groups, 0, like=values)
    return (found, _to_numpy(groups, 1).view(np.int64)) if return_counts else found


def factorize(
    values: Any, *, device: str | None = None, memory: Size = None, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """Each value's place among the different ones, and those. A missing value is one of them."""
    codes, keys = _core.factorize(Place(device, memory, n_jobs).open(), _column(values))
    return codes.view(np.int64), _to_numpy(keys, 0, like=values)


def _like(given: Any, batches: list[Any]) -> Any:
    table = pa.Table.from_batches(batches)
    if _tables.is_from("pandas", "DataFrame", given):
        frame = pa.table(list(map(_distinctly, table.columns)), table.column_names).to_pandas()
        return frame.rename(columns={_tables.name_of(it): it for it in given.columns})
    if _tables.is_from("polars", "DataFrame", given):
        import polars

        return polars.from_arrow(table)
    return table


def _distinctly(column: Any) -> Any:
    """A dictionary that was put together from several may repeat values, which pandas refuses."""
    if not pa.types.is_dictionary(column.type):
        return column
    chunks, ordered = [], column.type.ordered
    for chunk in column.chunks:
        values = chunk.dictionary.dictionary_encode()
        keys = values.indices.take(chunk.indices)
        chunks.append(pa.DictionaryArray.from_arrays(keys, values.dictionary, ordered=ordered))
    return pa.chunked_array(chunks) if chunks else column


def _read(table: Any) -> _tables.Table:
    return _tables.read(pa.table(dict(table)) if isinstance(table, Mapping) else table)


def group_by(
    table: Any,
    by: Columns,
    agg: Columns | Mapping[str, Columns] | None = "count",
    *,
    unordered: bool = False,
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
    **named: tuple[str, str],
) -> Any:
    """A row for each group, in order of first appearance: its keys, and then its aggregates.

    `agg` lists "count" and texts such as "sum:price", or maps columns to functions as in pandas;
    so do keywords such as `total=("price", "sum")`. The functions are count, sum, mean, min, max,
    variance, first, last and count_distinct. With None, it gives each group's first row whole.

    A pandas or Polars frame gives one of its kind, and any other table an Arrow table.
    """
    source = _read(table)

    def text(column: str, function: str) -> str:
        return f"{_FUNCTIONS.get(function, function)}:{_tables.name_of(column)}"

    listed: list[str] = []
    if isinstance(agg, Mapping):
        listed = [text(name, it) for name, all_ in agg.items() for it in _names(all_)]
    elif agg is not None and not (named and agg == "count"):
        listed = _names(agg)
    aggregates: list[tuple[str, str | None]] = [(it, None) for it in listed]
    aggregates += [(text(*pair), name) for name, pair in named.items()]
    batches = _core.group_by(
        Place(device, memory, n_jobs).open(),
        source.data,
        _keys(by, table, source),
        None if agg is None and not named else aggregates,
        unordered,
    )
    source.notes()
    return _like(table, batches)


def _keys(chosen: Any, given: Any, table: _tables.Table) -> list[str]:
    """In pandas a number is a label, and elsewhere a place."""
    if _tables.is_from("pandas", "DataFrame", given):
        return [_tables.name_of(it) for it in (chosen if np.ndim(chosen) else [chosen])]
    return _tables.column_names(chosen, table.columns)


def _names(names: Columns) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def join(
    left: Any,
    right: Any,
    on: Columns,
    how: str = "inner",
    *,
    right_on: Columns | None = None,
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
) -> Any:
    """The keys, the other columns of `left`, and those of `right`, in a table like `left`.

    `how` is inner, left, right, full (or outer), semi or anti. A null key matches nothing. It is
    fastest with the smaller table on the right.
    """
    tables = [_read(left), _read(right)]
    keys = [on, on if right_on is None else right_on]
    batches = _core.join(
        Place(device, memory, n_jobs).open(),
        [it.data for it in tables],
        list(map(_keys, keys, [left, right], tables)),
        "full" if how == "outer" else how,
    )
    for table in tables:
        table.notes()
    return _like(left, batches)
