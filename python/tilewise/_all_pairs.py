"""HDBSCAN for distances that no device has: the host finds the tree, and the crate its clusters.

The tree is Prim's, so the time is quadratic and the memory linear. It reaches the crate as the file
that `docs/clustering.md` describes, in which each point has the one coordinate 0.
"""

import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.utils import check_array

from . import _core
from ._metrics import BOOLEAN, Metric

Array = NDArray[Any]
Listener = Callable[[str, int, int], None] | None
#: The two points of each edge, and its distance.
Tree = tuple[Array, Array, Array]

#: The distances that are held at once.
_AT_ONCE = 1 << 22
#: The file's largest distance, which stands for an infinite one.
_FARTHEST = 1e300
_MISSING, _INFINITE = 2**32 - 1, 2**32 - 2


def distances_by(metric: Metric, points: Array) -> Callable[[Array, Array], Array]:
    """A function of two sets of points. What the metric takes from the data comes from `points`."""
    name, own = metric.name, dict(metric.parameters)
    if name == "seuclidean" and own.get("V") is None:
        own["V"] = points.var(axis=0, ddof=1)
    if name == "mahalanobis":
        spread = own.pop("V", None)
        if own.get("VI") is None:
            own["VI"] = np.linalg.inv(np.atleast_2d(np.cov(points.T) if spread is None else spread))
    spelled = {"matching": "hamming", "manhattan": "cityblock"}
    theirs = name if callable(name) else spelled.get(name, name)

    def measure(some: Array, others: Array) -> Array:
        if name in BOOLEAN:
            some, others = some.astype(bool), others.astype(bool)
        found: Array = cdist(some, others, theirs, **own)
        if not (found >= -1e-12).all():
            raise ValueError(f"the metric {name!r} gives a distance that is NaN or negative")
        return np.maximum(found, 0, out=found)

    return measure


def of_points(matrix: Array, metric: Metric, settings: dict[str, Any], listener: Listener) -> Any:
    """A `_core.Clustering` of the rows. Those that are not finite are set aside, as on a device."""
    is_finite = np.isfinite(matrix).all(axis=1)
    points = np.ascontiguousarray(matrix[is_finite], np.float64)
    _check_size(len(points), settings)
    measure = distances_by(metric, points)
    cores, tree = _span(lambda rows: measure(points[rows], points), len(points), settings, listener)
    marks = np.where(np.isnan(matrix).any(axis=1), _MISSING, _INFINITE)
    return _clustering(np.where(is_finite, np.cumsum(is_finite) - 1, marks), cores, tree, settings)


def of_distances(given: Any, settings: dict[str, Any], listener: Listener) -> Any:
    """The same from a square matrix. An infinite or absent entry is a pair that is never joined."""
    matrix = check_array(
        given, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False
    )
    count, is_sparse = matrix.shape[0], scipy.sparse.issparse(matrix)
    if matrix.shape != (count, count):
        raise ValueError(f"precomputed distances must be square, but have the shape {matrix.shape}")
    if not (matrix.data if is_sparse else matrix).min(initial=0) >= -1e-6:
        raise ValueError("a precomputed distance is NaN or negative; write an unknown one as inf")
    _check_size(count, settings)
    if is_sparse:
        cores, tree = _span_graph(matrix, settings)
    else:

        def lines(rows: slice) -> Array:
            own: Array = np.maximum(matrix[rows], 0, dtype=np.float64)
            return own

        for rows in _blocks(count):
            _check_symmetry(matrix[rows], matrix[:, rows].T)
        cores, tree = _span(lines, count, settings, listener)
    return _clustering(np.arange(count), cores, tree, settings)


def _check_size(count: int, settings: dict[str, Any]) -> None:
    if not 1 <= (samples := settings["min_samples"]) <= count:
        raise ValueError(f"min_samples must be from 1 to the {count} finite rows, but is {samples}")
    if not 0 < settings["alpha"] < np.inf:
        raise ValueError(f"alpha must be a number above 0, but is {settings['alpha']}")


def _check_symmetry(there: Array, back: Array) -> None:
    if not np.allclose(there, back, rtol=1e-4, atol=1e-6):
        raise ValueError("precomputed distances must be the same both ways, but are not")


def _blocks(count: int) -> list[slice]:
    step = max(_AT_ONCE // count, 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def _span(
    lines: Callable[[slice], Array], count: int, settings: dict[str, Any], listener: Listener
) -> tuple[Array, Tree]:
    """The core distances times alpha, and the tree. `lines` has some rows' distances to all."""
    rank = settings["min_samples"] - 1
    parts = [np.partition(lines(rows), rank)[:, rank].copy() for rows in _blocks(count)]
    cores = np.minimum(np.concatenate(parts) * settings["alpha"], _FARTHEST)
    weights, lengths = np.full(count, np.inf), np.full(count, np.inf)
    sources, is_out, last = np.zeros(count, np.int64), np.ones(count, bool), 0
    for done in range(1, count):
        is_out[last], weights[last] = False, np.inf
        line = np.minimum(lines(slice(last, last + 1))[0], _FARTHEST)
        own = np.maximum(np.maximum(line, cores), cores[last])
        # As on a device, the shorter of two equally heavy edges comes first.
        is_better = is_out & ((own < weights) | ((own == weights) & (line < lengths)))
        weights[is_better], lengths[is_better] = own[is_better], line[is_better]
        sources[is_better] = last
        lightest = np.flatnonzero(weights == weights.min())
        last = int(lightest[lengths[lightest].argmin()])
        if listener and (done % 256 == 0 or done == count - 1):
            listener("Spanning", done, count - 1)
    return cores, (sources[1:], np.arange(1, count), lengths[1:])


def _span_graph(graph: Any, settings: dict[str, Any]) -> tuple[Array, Tree]:
    """As in scikit-learn, a row's core distance goes by the entries that it stores."""
    graph = scipy.sparse.csr_array(graph, dtype=np.float64, copy=True)
    graph.sum_duplicates()
    graph.data = graph.data.clip(0, _FARTHEST)
    count, samples, sizes = graph.shape[0], settings["min_samples"], np.diff(graph.indptr)
    if sizes.min() < samples:
        raise ValueError(
            f"row {sizes.argmin()} stores {sizes.min()} distances, but min_samples needs {samples}"
        )
    rows, columns, lengths = np.repeat(np.arange(count), sizes), graph.indices, graph.data
    _check_symmetry(lengths, graph[columns, rows])
    ascending = lengths[np.lexsort((lengths, rows))]
    cores = np.minimum(ascending[graph.indptr[:-1] + samples - 1] * settings["alpha"], _FARTHEST)
    order = np.lexsort((lengths, np.maximum(lengths, np.maximum(cores[rows], cores[columns]))))
    # SciPy takes a weight of 0 for no edge, so it gets each edge's rank instead.
    graph.data = np.argsort(order) + 1.0
    chosen = order[csgraph.minimum_spanning_tree(graph).data.astype(np.int64) - 1]
    if len(chosen) < count - 1:
        raise ValueError(
            f"the stored distances leave the rows in {count - len(chosen)} separate parts; store "
            "more of them, or cluster each part by itself"
        )
    return cores, (rows[chosen], columns[chosen], lengths[chosen])


def _clustering(
    point_of_row: Array, cores: Array, tree: Tree, settings: dict[str, Any]
) -> _core.Clustering:
    first, second, lengths = tree
    kinds = [("weight", "<f8"), ("length", "<f8"), ("first", "<u4"), ("second", "<u4")]
    edges = np.zeros(len(lengths), kinds)
    # Adding 0 turns -0 into 0, and the file has no other.
    edges["weight"] = np.maximum(lengths, np.maximum(cores[first], cores[second])) + 0.0
    edges["length"] = lengths
    edges["first"], edges["second"] = np.minimum(first, second), np.maximum(first, second)
    header = {
        "format": "tilewise-clustering",
        "version": 2,
        "reach": {name: for_crate(settings)[name] for name in ("metric", "min_samples", "alpha")},
        "choice": {
            "min_cluster_size": 2,
            "max_cluster_size": None,
            "cluster_selection_epsilon": 0.0,
            "selection": "excess_of_mass",
            "allow_single_cluster": False,
        },
        "frame": {"metric": for_crate(settings)["metric"], "shifts": [0.0], "scale": 1.0},
        "rows": len(point_of_row),
        "points": len(cores),
        "weightless": 0,
    }
    arrays = [
        point_of_row.astype("<u4"),
        np.flatnonzero(point_of_row < _INFINITE).astype("<u4"),
        np.ones(len(cores), "<f8"),
        (cores + 0.0).astype("<f8"),
        np.sort(edges),
        np.zeros(len(cores), "<f8"),
    ]
    content = b"".join([json.dumps(header).encode(), b"\n", *(it.tobytes() for it in arrays)])
    read = _core.Clustering(content + zlib.crc32(content).to_bytes(4, "little"))
    return read.with_settings(for_crate(settings))


def for_crate(settings: dict[str, Any]) -> dict[str, Any]:
    """The file holds distances as they are only under the metric Manhattan."""
    return settings | {"metric": "manhattan"}


def medoid(points: Array, shares: Array, measure: Callable[[Array, Array], Array]) -> int:
    """The point with the least sum of distances to all, each weighted by its share."""
    sums = [measure(points[rows], points) @ shares for rows in _blocks(len(points))]
    return int(np.concatenate(sums).argmin())
