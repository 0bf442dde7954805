"""HDBSCAN as an estimator of scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import ClusterMixin, clone
from sklearn.utils.validation import check_is_fitted

from . import _all_pairs, _bertopic, _core, _labels, _metrics, _points, _settings, _tables
from ._aliases import CLUSTERING, Parameters
from ._base import Estimator
from ._device import Size
from ._points import Edges
from ._progress import progress_bar

Array = NDArray[Any]


class HDBSCAN(ClusterMixin, Estimator):
    """Density-based clustering on the exact minimum spanning tree.

    The parameters mean what scikit-learn's do: `min_samples` counts the point itself, so add 1 to
    a value from cuML or the hdbscan package. Their ways to speed up the search, such as
    `build_algo`, are accepted and change nothing. Nor does `prediction_data`: `predict` always
    works. `device`, `memory` and `n_jobs` are as for `Regressor`.

    The metrics of `nearest_neighbors` run on the device. SciPy's others, a function of two points
    and "precomputed" run on the host in quadratic time, and take no weights and no new points.

    In `labels_`, noise is -1, a row with an infinity -2 and one with a NaN -3.
    """

    #: Whether the host found the tree, which then has no coordinates.
    _is_all_pairs = False

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        *,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        prediction_data: bool = False,
        verbose: bool | int | None = None,
        device: str | None = None,
        memory: Size = None,
        n_jobs: int | None = None,
        **aliases: Any,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.prediction_data = prediction_data
        self.verbose = verbose
        self.device = device
        self.memory = memory
        self.n_jobs = n_jobs
        self._aliases = aliases

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def _given(self) -> Parameters:
        """The metric is a `Metric`, with its parameters."""
        stated = self.get_params(deep=False)
        metric = _metrics.resolve(
            *(stated.pop(it, None) for it in ("metric", "metric_params", "p"))
        )
        _metrics.check_algorithm(metric, stated.get("algorithm"))
        return CLUSTERING.translate(stated) | {"metric": metric}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle has only the parameters that its release knew."""
        HDBSCAN.__init__(self)
        super().__setstate__(state)
        _bertopic.introduce(HDBSCAN)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "HDBSCAN":
        """Clusters the rows of an array, a table or a file. One counts as its weight's copies."""
        _bertopic.introduce(HDBSCAN)
        given = self._given()
        settings = _hierarchy(given)
        if self.store_centers not in (None, "centroid", "medoid", "both"):
            raise ValueError(
                f"store_centers is centroid, medoid or both, not {self.store_centers!r}"
            )
        if not given["metric"].is_on_device:
            if sample_weight is not None:
                raise ValueError(
                    f"the metric {self.metric!r} runs on the host, and takes no weights"
                )
            return self._fit_all_pairs(X, given, settings)
        points = _points.read(dense(X), least_rows=2)
        _points.check_order(points, settings["metric"])
        weights = None
        if sample_weight is not None:
            weights = np.ascontiguousarray(_labels.weights(sample_weight), np.float64)
            if not weights.any():
                raise ValueError("every row has weight zero")
        matrix = None if self.store_centers is None else matrix_of(points, "store_centers")
        with progress_bar(given.get("verbose")) as listener:
            device = _settings.place(given).open()
            fitted = _core.hdbscan(device, _points.for_core(points), weights, settings, listener)
        self._keep(fitted, is_all_pairs=False)
        self._note_features(points.columns, points.is_named)
        if matrix is not None and self.store_centers != "centroid":
            self.medoids_ = matrix[fitted.medoids()]
        if matrix is not None and self.store_centers != "medoid":
            self.centroids_ = self._centroids(matrix, 1.0 if weights is None else weights)
        return self

    def _fit_all_pairs(self, X: Any, given: Parameters, settings: Parameters) -> "HDBSCAN":
        metric = given["metric"]
        if metric.name == "precomputed" and self.store_centers is not None:
            raise ValueError("store_centers needs the points, and precomputed distances have none")
        with progress_bar(given.get("verbose")) as listener:
            if metric.name == "precomputed":
                self._keep(_all_pairs.of_distances(X, settings, listener), is_all_pairs=True)
                self._note_features(_tables.numbered(len(self.labels_)), is_named=False)
                return self
            points = _points.read(dense(X), least_rows=2)
            matrix = matrix_of(points, f"the metric {self.metric!r}")
            self._keep(_all_pairs.of_points(matrix, metric, settings, listener), is_all_pairs=True)
        self._note_features(points.columns, points.is_named)
        if self.store_centers in ("medoid", "both"):
            measure = _all_pairs.distances_by(metric, matrix[self.labels_ >= -1])
            members = (np.flatnonzero(self.labels_ == it) for it in range(self.n_clusters_))
            shares = self.probabilities_
            rows = [it[_all_pairs.medoid(matrix[it], shares[it], measure)] for it in members]
            self.medoids_ = matrix[rows]
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = self._centroids(matrix, 1.0)
        return self

    def _keep(self, fitted: _core.Clustering, is_all_pairs: bool) -> None:
        self._clustering, self._is_all_pairs = fitted, is_all_pairs
        self.labels_, self.probabilities_, self.outlier_scores_ = fitted.rows()
        self.n_clusters_ = max(int(self.labels_.max(initial=-1)) + 1, 0)

    def recut(self, **parameters: Any) -> "HDBSCAN":
        """A fitted copy with other parameters, from the same tree and so with no new search.

        `min_samples`, `metric` and `alpha` stay as they were. The copy stores no centres.
        """
        fitted = self._fitted()
        other: HDBSCAN = clone(self).set_params(store_centers=None, **parameters)
        if other._given().get("min_samples") is None:
            other.set_params(min_samples=fitted.min_samples())
        settings = _hierarchy(other._given())
        if self._is_all_pairs:
            if {"metric", "metric_params", "p"} & parameters.keys():
                raise ValueError("the metric of a tree cannot change; fit again")
            settings = _all_pairs.for_crate(settings)
        elif not other._given()["metric"].is_on_device:
            raise ValueError("the metric of a tree cannot change; fit again")
        other._keep(fitted.with_settings(settings), self._is_all_pairs)
        names = list(getattr(self, "feature_names_in_", [""] * self.n_features_in_))
        other._note_features(names, hasattr(self, "feature_names_in_"))
        return other

    def _centroids(self, matrix: Array, weights: Array | float) -> Array:
        inside = self.labels_ >= 0
        labels, shares = self.labels_[inside], (self.probabilities_ * weights)[inside]
        sums = [np.bincount(labels, shares * column[inside]) for column in matrix.T]
        centroids: Array = np.column_stack(sums) / np.bincount(labels, shares)[:, None]
        return centroids

    def _fitted(self) -> _core.Clustering:
        check_is_fitted(self, "labels_")
        return self._clustering

    def _new_points(self, X: Any) -> object:
        points = _points.read(dense(X))
        if not isinstance(getattr(self, "feature_names_in_", None), np.ndarray):
            self._check_width(points)
        names = list(getattr(self, "feature_names_in_", [])) if points.is_named else None
        return _points.for_core(points, names)

    def _device(self) -> _core.Device:
        """For what needs the fitted points."""
        if self._is_all_pairs:
            raise ValueError(
                f"with the metric {self.metric!r} only the tree is kept; new points and "
                "memberships need euclidean, cosine, manhattan or haversine"
            )
        return _settings.place(self._given()).open_or_cpu()

    def approximate_predict(self, X: Any) -> tuple[Array, Array]:
        """The label and the probability that each new point would get, if it changed nothing."""
        return self._fitted().predict(self._device(), self._new_points(X))

    def all_points_membership_vectors(self) -> Array:
        """For each fitted row, its share in each cluster. They sum to 1 less its outlier score."""
        return self._fitted().membership_vectors(self._device(), None)

    def membership_vector(self, X: Any) -> Array:
        """The same for new points."""
        return self._fitted().membership_vectors(self._device(), self._new_points(X))

    def predict(self, X: Any) -> Array:
        """Just the labels of `approximate_predict`."""
        return self.approximate_predict(X)[0]

    def membership(self, top: int = 3) -> tuple[Array, Array]:
        """For each fitted row, the labels of its closest clusters, and their shares."""
        return self._fitted().membership(self._device(), _settings.count("top", top))

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The labels of DBSCAN* at that radius, from the same tree."""
        size = _settings.count("min_cluster_size", min_cluster_size)
        return self._fitted().dbscan(cut_distance, size)

    @property
    def cluster_persistence_(self) -> Array:
        return np.array(self._fitted().persistence())

    @property
    def exemplar_indices_(self) -> list[Array]:
        """For each cluster, the rows at its densest: `X[rows]` are hdbscan's `exemplars_`."""
        return [np.array(rows, np.int64) for rows in self._fitted().exemplars()]

    @property
    def relative_validity_(self) -> float:
        """An estimate of DBCV, from -1 to 1, to compare settings by."""
        return self._fitted().relative_validity()

    @property
    def minimum_spanning_tree_(self) -> Edges:
        first, second, weight = self._fitted().edges()
        return Edges(first.view(np.int64), second.view(np.int64), weight)

    @property
    def single_linkage_tree_(self) -> Array:
        """In the format of `scipy.cluster.hierarchy.linkage`."""
        return self._fitted().linkage()

    @property
    def condensed_tree_(self) -> Array:
        """Records of `parent`, `child`, `lambda_val` and `child_size`. Clusters follow the rows."""
        parent, child, density, size = self._fitted().condensed_tree()
        columns = [parent.view(np.int64), child.view(np.int64), density, size]
        names = ["parent", "child", "lambda_val", "child_size"]
        return np.rec.fromarrays(
            columns, dtype=[(n, it.dtype) for n, it in zip(names, columns, strict=True)]
        )


def _hierarchy(given: Parameters) -> Parameters:
    size = _settings.count("min_cluster_size", given.get("min_cluster_size"))
    epsilon = _settings.amount("cluster_selection_epsilon", given.get("cluster_selection_epsilon"))
    return {
        "min_cluster_size": size,
        "min_samples": _settings.count("min_samples", given.get("min_samples", size)),
        "metric": str(given["metric"].name),
        "alpha": _settings.amount("alpha", given.get("alpha")),
        "cluster_selection_epsilon": epsilon,
        "cluster_selection_method": str(given.get("cluster_selection_method")),
        "allow_single_cluster": given.get("allow_single_cluster", False),
        # cuML and the hdbscan package take 0 for no limit.
        "max_cluster_size": _settings.count("max_cluster_size", given.get("max_cluster_size", 0))
        or None,
    }


def dense(X: Any) -> Any:
    """A sparse matrix as an array, and any other table as it is."""
    if not scipy.sparse.issparse(X) or X.ndim != 2:
        return X
    _core.ensure_room(X.shape[0] * X.shape[1] * 8, "the sparse points as an array")
    return X.toarray()


def matrix_of(points: _tables.Table, user: str) -> Array:
    if isinstance(points.data, np.ndarray):
        return points.data
    if isinstance(points.data, _core.File):
        raise ValueError(f"{user} needs the points in memory, not in a file")
    columns = _tables.as_arrow(points).columns
    return np.column_stack([np.stack(it.to_numpy()) for it in columns]).astype(np.float64)
