"""Exact nearest neighbours and minimum spanning trees."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from . import _core, _settings, _tables
from ._device import Place, Size

Array = NDArray[Any]


def read(data: Any, least_rows: int = 1) -> _tables.Table:
    """A matrix stays one. Other tables may also hold each point as a list in one column."""
    table = _tables.read(data).by_cells()
    if isinstance(table.data, _tables.Sparse):
        raise TypeError("sparse points are not supported; make them dense with .toarray()")
    if isinstance(table.data, np.ndarray):
        # In a table's columns, the crate keeps the differences of integers that float64 rounds.
        if table.data.dtype.kind in "iu" and table.data.size and not _fit_float64(table.data):
            return _tables.Table.of_arrow(_tables.as_arrow(table), is_named=False)
        dtype = np.float32 if table.data.dtype in (np.float16, np.float32) else np.float64
        matrix = check_array(
            table.data, dtype=dtype, ensure_all_finite=False, ensure_min_samples=least_rows
        )
        return _tables.Table(matrix, table.columns)
    return table


def check_order(points: _tables.Table, metric: str) -> None:
    """Many frames of places have the longitude first, which would give wrong distances."""
    is_sphere = metric.lower() in ("haversine", "earth")
    if is_sphere and points.is_named and len(points.columns) == 2:
        first, second = (it.lower() for it in points.columns)
        if re.search("lon|lng|^x$", first) and re.search("lat|^y$", second) and "lat" not in first:
            raise ValueError(
                f"a place is a latitude and then a longitude, but the columns are {points.columns}"
            )


def _fit_float64(integers: Array) -> bool:
    return max(int(integers.max()), -int(integers.min())) <= 2**53


def for_core(table: _tables.Table, columns: list[str] | None = None) -> object:
    is_matrix = isinstance(table.data, np.ndarray)
    return table.data if is_matrix else (table.data, columns or table.columns)


class Neighbors(NamedTuple):
    """A line for each point, nearest first. umap-learn takes it as `precomputed_knn`."""

    #: The neighbours' rows, or -1 where there are no more.
    indices: Array
    distances: Array


def nearest_neighbors(
    X: Any,
    n_neighbors: int = 15,
    *,
    queries: Any = None,
    include_self: bool = True,
    metric: str = "euclidean",
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
) -> Neighbors:
    """The nearest rows of `X` to each of its rows, or to each of `queries`.

    With `include_self`, a row of `X` is its own first neighbour. The `metric` is "euclidean",
    "cosine" or "manhattan". For a latitude and a longitude it is "haversine", with radians for
    places and distances, or "earth", with degrees and metres.
    """
    points, asked = read(X), None if queries is None else read(queries)
    check_order(points, metric)
    k, has_self = _settings.count("n_neighbors", n_neighbors), include_self and asked is None
    rows, distances = _core.nearest_neighbors(
        Place(device, memory, n_jobs).open(),
        for_core(points),
        asked and for_core(asked, points.columns if points.is_named and asked.is_named else None),
        k - 1 if has_self and k > 1 else k,
        metric,
    )
    indices = rows.view(np.int64)
    if has_self:
        indices = np.column_stack([np.arange(len(rows)), indices[:, : k - 1]])
        distances = np.column_stack([np.zeros(len(rows), np.float32), distances[:, : k - 1]])
    return Neighbors(indices, distances)


class Neighborhoods(NamedTuple):
    """Query i has the neighbours from `starts[i]` up to `starts[i + 1]`, nearest first."""

    starts: Array
    indices: Array
    distances: Array


class NeighborIndex:
    """Rows that are prepared once, stay on the device, and answer many batches of queries exactly.

    The `metric` is one of `nearest_neighbors`. It cannot be pickled.
    """

    def __init__(
        self,
        X: Any,
        *,
        metric: str = "euclidean",
        device: str | None = None,
        memory: Size = None,
        n_jobs: int | None = None,
    ) -> None:
        points = read(X)
        check_order(points, metric)
        self._names = points.columns if points.is_named else None
        self._device = Place(device, memory, n_jobs).open()
        self._index = _core.NeighborIndex(self._device, for_core(points), metric)

    def _queries(self, queries: Any) -> object:
        asked = read(queries)
        return for_core(asked, self._names if asked.is_named else None)

    def nearest(self, queries: Any, n_neighbors: int = 15) -> Neighbors:
        """The nearest rows to each query."""
        k = _settings.count("n_neighbors", n_neighbors)
        rows, distances = self._index.nearest(self._device, self._queries(queries), k)
        return Neighbors(rows.view(np.int64), distances)

    def within(self, queries: Any, radius: float) -> Neighborhoods:
        """All rows that are at most `radius` from each query."""
        starts, rows, distances = self._index.within(self._device, self._queries(queries), radius)
        return Neighborhoods(starts.view(np.int64), rows.view(np.int64), distances)


class Edges(NamedTuple):
    """The edges of a spanning tree, lightest first."""

    #: The earlier row of each.
    first: Array
    second: Array
    weight: Array


def minimum_spanning_tree(
    X: Any,
    *,
    min_samples: int = 1,
    metric: str = "euclidean",
    device: str | None = None,
    memory: Size = None,
    n_jobs: int | None = None,
) -> Edges:
    """By distance, or with `min_samples` above 1 by mutual reachability."""
    points, place = read(X), Place(device, memory, n_jobs)
    check_order(points, metric)
    samples = _settings.count("min_samples", min_samples)
    first, second, weight = _core.spanning_tree(place.open(), for_core(points), samples, metric)
    return Edges(first.view(np.int64), second.view(np.int64), weight)
