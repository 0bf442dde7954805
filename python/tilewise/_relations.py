"""Distinct values, group-by and join."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _core, _exact_columns, _tables
from ._device import Place, Size, size_text
from ._exact_tables import Exchange, of_arrow, require_like_categories

Array = NDArray[Any]
Columns = str | Sequence[str]

_FUNCTIONS = {"var": "variance", "nunique": "count_distinct"}


def _column(values: Any) -> list[Any]:
    column = _exact_columns.to_arrow(values, "the values")
    batches: list[Any] = of_arrow(pa.table([column], ["value"])).data
    return batches


def unique(
    values: Any,
    *,
    return_counts: bool = False,
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
) -> Any:
    """The different values in order of first appearance, and if asked how often each occurs.

    All NaNs are one value, and so are all nulls. The result is a NumPy array, which is masked where
    an integer is null. A type that NumPy lacks, such as `Int64` or a period, stays in its library.
    """
    counts: list[tuple[str, str | None]] = [("count", None)] if return_counts else []
    place = Place(device, memory, n_jobs)
    groups = _core.group_by(place.open(), _column(values), ["value"], counts, False, None)
    table = pa.Table.from_batches(groups)
    found = _exact_columns.like(values, table[0])
    return (found, np.require(table[1].to_numpy(), None, "W")) if return_counts else found


def factorize(
    values: Any, *, device: str | None = None, memory: Size = None, n_jobs: int | None = None
) -> tuple[Array, Any]:
    """Each value's place among the different ones, and those. A missing value is one of them."""
    codes, keys = _core.factorize(Place(device, memory, n_jobs).open(), _column(values))
    return codes.view(np.int64), _exact_columns.like(values, pa.Table.from_batches(keys)[0])


def group_by(
    table: Any,
    by: Columns | None = None,
    agg: Columns | Mapping[str, Columns] | None = "count",
    *,
    unordered: bool = False,
    device: str | None = None,
    memory: Size = None,
    host_memory: Size = None,
    n_jobs: int | None = None,
    **named: tuple[str, str],
) -> Any:
    """A row for each group, in order of first appearance: its keys, and then its aggregates.

    `agg` lists "count" and texts such as "sum:price", or maps columns to functions as in pandas;
    so do keywords such as `total=("price", "sum")`. The functions are count, sum, mean, median,
    "quantile:0.9", min, max, variance, std, first, last and count_distinct. With None, it gives
    each group's first row whole. Without `by`, the table is one group.

    A job that needs more than `host_memory` beside the table and the result works through
    temporary files. The default is half of what the process can still take.

    A pandas or Polars frame gives one of its kind, and any other table an Arrow table. A named
    index is a column, and every column keeps its type.
    """

    def text(column: str, function: str) -> str:
        return f"{_FUNCTIONS.get(function, function)}:{_tables.name_of(column)}"

    listed: list[str] = []
    if isinstance(agg, Mapping):
        listed = [text(name, it) for name, all_ in agg.items() for it in _names(all_)]
    elif agg is not None and not (named and agg == "count"):
        listed = _names(agg)
    aggregates: list[tuple[str, str | None]] = [(it, None) for it in listed]
    aggregates += [(text(*pair), name) for name, pair in named.items()]
    by, measured = [] if by is None else by, [_column_of(it) for it, _ in aggregates]
    table = _tables.collected(table)
    exchange = Exchange(table)
    source = exchange.read(table, [*_compared(by, table), *measured])
    keys, keeps_rows = _keys(by, table, source.columns), agg is None and not named
    batches = _core.group_by(
        Place(device, memory, n_jobs).open(),
        source.data if keeps_rows else _only(source, {*keys, *filter(None, measured)}),
        keys,
        None if keeps_rows else aggregates,
        unordered,
        size_text(host_memory),
    )
    source.notes()
    return exchange.result(batches)


def _column_of(aggregate: str) -> str:
    function, _, rest = aggregate.partition(":")
    return rest.partition(":")[2] if function.strip().lower() == "quantile" else rest


def _only(table: _tables.Table, names: set[str]) -> Any:
    """The data with no other columns to check, unless the crate is to say which name is wrong."""
    if not isinstance(table.data, list) or not names or not names <= set(table.columns):
        return table.data
    places = [at for at, name in enumerate(table.columns) if name in names]
    return [batch.select(places) for batch in table.data]


def _compared(chosen: Any, given: Any) -> list[str]:
    """The names of the keys of a frame, which are needed before it is read."""
    if not any(_tables.is_from(it, "DataFrame", given) for it in ("pandas", "polars")):
        return []
    return _keys(chosen, given, list(given.columns))


def _keys(chosen: Any, given: Any, columns: list[str]) -> list[str]:
    """In pandas a number is a label, and elsewhere a place."""
    if _tables.is_from("pandas", "DataFrame", given):
        return [_tables.name_of(it) for it in (chosen if np.ndim(chosen) else [chosen])]
    return _tables.column_names(chosen, columns)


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
    host_memory: Size = None,
    n_jobs: int | None = None,
) -> Any:
    """The keys, the other columns of `left`, and those of `right`, in a table like `left`.

    `how` is inner, left, right, full (or outer), semi or anti. A null key matches nothing. It is
    fastest with the smaller table on the right. A named index is a column. Every column keeps its
    type, but in pandas integers and booleans beside a null become `Int64`, `boolean` and the like.
    `host_memory` is that of `group_by`.
    """
    left, right = _tables.collected(left), _tables.collected(right)
    exchange, sides = Exchange(left), [(left, on), (right, on if right_on is None else right_on)]
    tables = [exchange.read(given, _compared(chosen, given)) for given, chosen in sides]
    keys = [
        _keys(chosen, given, it.columns) for (given, chosen), it in zip(sides, tables, strict=True)
    ]
    require_like_categories(tables, keys)
    batches = _core.join(
        Place(device, memory, n_jobs).open(),
        [it.data for it in tables],
        keys,
        "full" if how == "outer" else how,
        size_text(host_memory),
    )
    for table in tables:
        table.notes()
    return exchange.result(batches)
