"""DBCV, the density-based validity of any labelling (Moulavi and others, 2014)."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array

from .. import _core

Array = NDArray[Any]


class _Cluster(NamedTuple):
    #: The rows that are no leaves of its spanning tree, and their core distances.
    rows: Array
    cores: Array
    #: The heaviest edge between two of those.
    sparseness: float


def validity_index(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    d: float | None = None,
    per_cluster_scores: bool = False,
    mst_raw_dist: bool = False,
    verbose: bool = False,
    **metric_parameters: Any,
) -> Any:
    """From -1 to 1, and higher where clusters are denser than the gaps between them.

    Noise, with a label below 0, counts as 0. Precomputed distances need the dimensions `d`, and
    `mst_raw_dist` leaves out the core distances. It runs on the host, and holds all distances
    within a cluster. `per_cluster_scores` adds an array with each label's score.
    """
    X, labels = check_array(X, dtype=np.float64), np.asarray(labels)
    if labels.shape != (len(X),) or labels.dtype.kind not in "iu":
        raise ValueError(f"labels must have a whole number for each of the {len(X)} rows")
    if metric == "precomputed" and d is None:
        raise ValueError("precomputed distances need d, the number of dimensions")
    present = np.unique(labels[labels >= 0]).tolist()
    if len(present) == 1:
        raise ValueError("the validity index compares clusters, but there is only one")
    dimensions = d if metric == "precomputed" else X.shape[1]

    def measure(some: Array, others: Array) -> Array:
        _core.ensure_room(3 * 8 * len(some) * len(others), "the distances within a cluster")
        if metric == "precomputed":
            return np.asarray(X[np.ix_(some, others)])
        second = None if some is others else X[others]
        return np.asarray(pairwise_distances(X[some], second, metric, **metric_parameters))

    clusters = {}
    for label in present:
        rows = np.flatnonzero(labels == label)
        clusters[label] = _cluster(rows, measure(rows, rows), None if mst_raw_dist else dimensions)
    gaps = dict.fromkeys(present, np.inf)
    for (one, first), (other, second) in itertools.combinations(clusters.items(), 2):
        cores = np.maximum.outer(first.cores, second.cores)
        gap = np.maximum(measure(first.rows, second.rows), cores).min()
        gaps[one], gaps[other] = min(gaps[one], gap), min(gaps[other], gap)
    scores = np.zeros(max(present, default=-1) + 1)
    for label, gap in gaps.items():
        sparseness = clusters[label].sparseness
        scores[label] = (gap - sparseness) / (max(gap, sparseness) or 1)
        if verbose:
            print(f"cluster {label}: separation {gap:g}, sparseness {sparseness:g}")
    total = float(scores[labels[labels >= 0]].sum() / len(labels))
    return (total, scores) if per_cluster_scores else total


def _cluster(rows: Array, distances: Array, dimensions: float | None) -> _Cluster:
    count, cores = len(rows), np.zeros(len(rows))
    if dimensions is not None and distances.any():
        # The mean of the inverse distances to that power would overflow outside logarithms.
        logs = -dimensions * np.log(np.where(distances > 0, distances, np.inf))
        cores = np.exp((np.log(count - 1) - logsumexp(logs, axis=1)) / dimensions)
    reach = np.maximum(distances, np.maximum.outer(cores, cores))
    weights, sources = np.full(count, np.inf), np.zeros(count, np.int64)
    is_out, last = np.ones(count, bool), 0
    for _ in range(1, count):
        is_out[last] = False
        # Of equally heavy edges, that from the earliest row is taken.
        is_tied = (reach[last] == weights) & (last < sources)
        is_better = is_out & ((reach[last] < weights) | is_tied)
        weights[is_better], sources[is_better] = reach[last, is_better], last
        last = int(np.where(is_out, weights, np.inf).argmin())
    is_inner = np.bincount(np.r_[sources[1:], 1:count], minlength=count) > 1
    inner_edges = weights[1:][is_inner[1:] & is_inner[sources[1:]]]
    sparseness = (inner_edges if len(inner_edges) else weights[1:]).max(initial=0)
    kept = np.flatnonzero(is_inner) if is_inner.any() else np.zeros(1, np.int64)
    return _Cluster(rows[kept], cores[kept], float(sparseness))
