"""Labels, outlier scores and soft memberships for new points and for the fitted ones."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .. import _core, _hdbscan, _points, _tables
from .._plots import chosen_clusters

if TYPE_CHECKING:
    from ._estimators import HDBSCAN

Array = NDArray[Any]

#: What keeps a ratio of densities finite.
_TINY = 1e-8


def approximate_predict(
    clusterer: "HDBSCAN", points_to_predict: Any, return_connecting_points: bool = False
) -> tuple[Array, ...]:
    """The label and probability that each new point would get, if it changed nothing else.

    A connecting point is the fitted row that it is nearest to by mutual reachability.
    """
    points = _new_points(clusterer, points_to_predict)
    labels, chances = clusterer._fitted().approximate_predict(points)
    found = (np.maximum(labels, -1), np.nan_to_num(chances.astype(np.float64)))
    return (*found, _arrivals(clusterer, points)[0]) if return_connecting_points else found


def approximate_predict_scores(clusterer: "HDBSCAN", points_to_predict: Any) -> Array:
    """The GLOSH outlier score that each new point would get. Below 0, it is denser than any row."""
    tree = _Hierarchy(clusterer)
    rows, densities = _arrivals(clusterer, _new_points(clusterer, points_to_predict))
    peaks = tree.peaks[tree.cluster_of_row[rows]]
    densities = np.where(np.isinf(densities), tree.exits[rows], densities)
    scores: Array = np.where(rows < 0, 1, 1 - _ratio(densities, peaks))
    return scores


def all_points_membership_vectors(clusterer: "HDBSCAN") -> Array:
    """For each fitted row its share in each cluster. They sum to its chance of being in any.

    A share grows with nearness to the cluster's exemplars, and with the density at which the row
    and the cluster part.
    """
    tree, points = _Hierarchy(clusterer), _new_points(clusterer, clusterer._points())
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    shares = tree.zeros(len(points))
    if shares.size:
        heights, deaths = tree.parting(rows, tree.exits[rows])
        with np.errstate(divide="ignore"):
            kinship = softmax(np.exp(-1 / _ratio(heights, deaths + _TINY)), axis=1)
        own = _nearness(clusterer, points[rows]) * kinship
        shares[rows] = tree.scaled(own, heights, tree.exits[rows])
    return shares


def membership_vector(clusterer: "HDBSCAN", points_to_predict: Any) -> Array:
    """The same for new points. As in the hdbscan package, the density then counts for more."""
    tree, points = _Hierarchy(clusterer), _new_points(clusterer, points_to_predict)
    rows, densities = _arrivals(clusterer, points)
    shares, is_finite = tree.zeros(len(points)), rows >= 0
    if shares.size and is_finite.any():
        rows = rows[is_finite]
        densities = np.minimum(densities[is_finite], tree.exits[rows])
        heights, deaths = tree.parting(rows, densities)
        kinship = softmax(1 / np.maximum(1 - _ratio(heights, deaths), _TINY), axis=1)
        own = np.sqrt(_nearness(clusterer, points[is_finite])) * kinship**2
        shares[is_finite] = tree.scaled(own + np.finfo(float).tiny, heights, densities)
    return shares


class _Hierarchy:
    """The condensed tree by clusters, which count from the root, 0."""

    def __init__(self, clusterer: "HDBSCAN") -> None:
        ours = clusterer._fitted()
        tree, rows = ours.condensed_tree_, len(ours.labels_)
        points, clusters = tree[tree["child"] < rows], tree[tree["child"] >= rows]
        self.cluster_of_row, self.exits = np.zeros(rows, np.int64), np.zeros(rows)
        self.cluster_of_row[points["child"]] = points["parent"] - rows
        self.exits[points["child"]] = points["lambda_val"]
        self.parents = np.r_[0, clusters["parent"] - rows]
        self.births = np.r_[0, clusters["lambda_val"]]
        #: The greatest density in each cluster itself, and in it or under it.
        self.deaths = np.zeros(len(self.parents))
        np.maximum.at(self.deaths, tree["parent"] - rows, tree["lambda_val"])
        self.peaks = self.deaths.copy()
        for cluster, parent in reversed(list(enumerate(self.parents))):
            self.peaks[parent] = max(self.peaks[parent], self.peaks[cluster])
        labels = chosen_clusters(tree, ours.labels_)
        self.chosen = np.array(sorted(labels, key=labels.__getitem__), np.int64) - rows

    def zeros(self, rows: int) -> Array:
        # The memberships are worked out in a few arrays of this size.
        _core.ensure_room(6 * 8 * rows * len(self.chosen), "the membership vectors")
        return np.zeros((rows, len(self.chosen)))

    def parting(self, rows: Array, densities: Array) -> tuple[Array, Array]:
        """Where points beside `rows` part from each chosen cluster, and where their own ends."""
        is_above = np.zeros((len(self.parents), len(self.chosen)), bool)
        is_above[self.chosen, np.arange(len(self.chosen))] = True
        is_chosen = is_above.copy()
        for cluster in range(len(self.parents) - 1, 0, -1):
            is_above[self.parents[cluster]] |= is_above[cluster]
        # NaN marks a cluster on one line of descent with the chosen one, which never part.
        forks = np.full(is_above.shape, np.nan)
        for cluster, parent in enumerate(self.parents[1:], 1):
            turns_off = is_above[parent] & ~is_chosen[parent] & ~is_above[cluster]
            forks[cluster] = np.where(turns_off, self.births[cluster], forks[parent])
        own = self.cluster_of_row[rows]
        heights = np.where(np.isnan(forks[own]), densities[:, None], forks[own])
        return heights, self.deaths[own, None]

    def scaled(self, shares: Array, heights: Array, densities: Array) -> Array:
        """So that they sum to the chance of being in any cluster."""
        # A point of noise parts from several clusters at once, and goes by that of its best share.
        is_last = heights == heights.max(axis=1, keepdims=True)
        nearest = np.where(is_last, shares, -1).argmax(axis=1)
        most = np.maximum(self.deaths[self.chosen[nearest]], densities)
        factors = _ratio(heights.max(axis=1), most) / shares.sum(axis=1)
        scaled: Array = shares * factors[:, None]
        return scaled


def _ratio(some: Array, most: Array) -> Array:
    """Copies of a row have an infinite density, which is as great as itself."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(some == most, 1.0, some / most)


def _new_points(clusterer: "HDBSCAN", given: Any) -> Array:
    clusterer._fitted()._device()  # It refuses a metric that has no prediction.
    table = _points.read(_hdbscan.dense(given))
    names = list(getattr(clusterer, "feature_names_in_", []))
    if table.is_named and names and names != table.columns:
        if missing := [it for it in names if it not in table.columns]:
            raise ValueError(f"the points have no column {missing[0]!r}")
        table = _points.read(_tables.as_arrow(table).select(names))
    points = _hdbscan.matrix_of(table, "tilewise.hdbscan")
    if points.shape[1] != clusterer.n_features_in_:
        raise ValueError(
            f"X has {points.shape[1]} features, but HDBSCAN is expecting "
            f"{clusterer.n_features_in_} features as input"
        )
    return points


def _nearest(
    clusterer: "HDBSCAN", points: Array, queries: Array, count: int
) -> tuple[Array, Array]:
    ours = clusterer._fitted()
    metric = ours._given()["metric"].name
    rows, distances = _core.nearest_neighbors(ours._device(), points, queries, count, metric)
    return rows.view(np.int64), distances.astype(np.float64)


def _nearness(clusterer: "HDBSCAN", points: Array) -> Array:
    """For each point, shares that go by the inverse distance to each cluster's nearest exemplar."""
    gaps = np.hstack([_nearest(clusterer, it, points, 1)[1] for it in clusterer.exemplars_])
    inverses = _ratio(gaps.min(axis=1, keepdims=True), gaps)
    shares: Array = inverses / inverses.sum(axis=1, keepdims=True)
    return shares


def _arrivals(clusterer: "HDBSCAN", points: Array) -> tuple[Array, Array]:
    """For each point, the fitted row that it joins and the density at which it does.

    The density of a row's copy is infinite, and the row of a point that is not finite is -1.
    """
    ours = clusterer._fitted()
    kept, samples = np.flatnonzero(ours.labels_ >= -1), ours._fitted().min_samples()
    fitted = clusterer._points()[kept]
    if clusterer._cores is None:
        clusterer._cores = _nearest(clusterer, fitted, fitted, samples)[1][:, -1].copy()
    rows, densities = np.full(len(points), -1), np.zeros(len(points))
    waiting, count = np.flatnonzero(np.isfinite(points).all(axis=1)), samples
    while len(waiting):
        count = min(2 * count, len(fitted))
        near, gaps = _nearest(clusterer, fitted, points[waiting], count)
        # The point itself is one of its `samples`.
        reach = np.maximum(gaps / ours.alpha, gaps[:, samples - 2, None])
        reach = np.maximum(reach, clusterer._cores[near])
        reach[gaps == 0] = 0
        best, least = reach.argmin(axis=1), reach.min(axis=1)
        rows[waiting] = kept[near[np.arange(len(near)), best]]
        with np.errstate(divide="ignore"):
            densities[waiting] = 1 / least
        # A farther row could still be easier to reach.
        waiting = waiting[(least > gaps[:, -1] / ours.alpha) & (count < len(fitted))]
    return rows, densities
