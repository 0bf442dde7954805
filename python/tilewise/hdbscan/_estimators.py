"""The hdbscan package's estimators and their functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import ClusterMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .. import _all_pairs, _bertopic, _hdbscan, _points, _settings
from .._base import Estimator
from .._device import Size
from . import _parameters, prediction
from .plots import CondensedTree, MinimumSpanningTree, SingleLinkageTree

Array = NDArray[Any]


class HDBSCAN(ClusterMixin, Estimator):
    """`tilewise.HDBSCAN` with the hdbscan package's parameters and attributes.

    `min_samples` leaves out the point itself, and a row that is not finite is noise. Prediction
    and the spanning tree always work, whatever `prediction_data` and `gen_min_span_tree` say.
    `device` is as for `tilewise.HDBSCAN`, and `device_memory` is its `memory`.
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        cluster_selection_persistence: float = 0.0,
        max_cluster_size: int = 0,
        metric: str | Callable[..., float] = "euclidean",
        alpha: float = 1.0,
        p: float | None = None,
        algorithm: str = "best",
        leaf_size: int = 40,
        memory: Any = None,
        approx_min_span_tree: bool = True,
        gen_min_span_tree: bool = False,
        core_dist_n_jobs: int = 4,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        prediction_data: bool = False,
        branch_detection_data: bool = False,
        match_reference_implementation: bool = False,
        cluster_selection_epsilon_max: float = math.inf,
        *,
        device: str | None = None,
        device_memory: Size = None,
        **kwargs: Any,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.cluster_selection_persistence = cluster_selection_persistence
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.alpha = alpha
        self.p = p
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.approx_min_span_tree = approx_min_span_tree
        self.gen_min_span_tree = gen_min_span_tree
        self.core_dist_n_jobs = core_dist_n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.prediction_data = prediction_data
        self.branch_detection_data = branch_detection_data
        self.match_reference_implementation = match_reference_implementation
        self.cluster_selection_epsilon_max = cluster_selection_epsilon_max
        self.device = device
        self.device_memory = device_memory
        self._aliases = kwargs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        _bertopic.introduce(HDBSCAN)

    def fit(self, X: Any, y: Any = None) -> "HDBSCAN":
        _bertopic.introduce(HDBSCAN)
        ours = _parameters.translate(self.get_params(deep=False))
        samples, points, names = self.min_samples or self.min_cluster_size, None, None
        if self.metric == "precomputed":
            X = check_array(X, accept_sparse="csr", ensure_all_finite=False)
            rows = X.shape[0]
        else:
            table = _points.read(_hdbscan.dense(X), least_rows=2)
            _points.check_order(table, str(self.metric))
            X = points = _hdbscan.matrix_of(table, "tilewise.hdbscan")
            rows = int(np.isfinite(points).all(axis=1).sum())
            names = table.columns if table.is_named else None
        samples = max(min(samples, rows - 1), 1)
        if scipy.sparse.issparse(X):
            # A sparse row counts only what it stores, which then leaves out the point itself.
            X = X.copy()
            X.eliminate_zeros()
        else:
            samples += 1
        ours["min_samples"] = samples
        self._ours = _hdbscan.HDBSCAN(**ours).fit(X)
        self._raw_data = points
        #: The core distances of the finite rows, once a prediction has needed them.
        self._cores: Array | None = None
        self._note_features(names or [""] * X.shape[1], names is not None)
        self.labels_ = np.maximum(self._ours.labels_, -1)
        self.probabilities_ = np.nan_to_num(self._ours.probabilities_.astype(np.float64))
        self.outlier_scores_ = np.nan_to_num(self._ours.outlier_scores_.astype(np.float64), nan=1)
        self.cluster_persistence_ = self._ours.cluster_persistence_
        return self

    def _fitted(self) -> _hdbscan.HDBSCAN:
        check_is_fitted(self, "labels_")
        return self._ours

    def _points(self) -> Array:
        self._fitted()
        if self._raw_data is None:
            raise AttributeError("this needs the points, and precomputed distances have none")
        return self._raw_data

    def generate_prediction_data(self) -> None:
        """Only checks that it is fitted, since a fit keeps all that prediction needs."""
        self._fitted()

    # BERTopic asks for these three by name.
    approximate_predict = prediction.approximate_predict
    membership_vector = prediction.membership_vector
    all_points_membership_vectors = prediction.all_points_membership_vectors

    def _members(self, cluster_id: int) -> tuple[Array, Array]:
        if cluster_id not in range(count := self._fitted().n_clusters_):
            raise ValueError(f"{cluster_id!r} is none of the {count} clusters, which count from 0")
        is_inside = self.labels_ == cluster_id
        return self._points()[is_inside], self.probabilities_[is_inside]

    def weighted_cluster_centroid(self, cluster_id: int) -> Array:
        """The mean of a cluster's rows, weighted by their probabilities."""
        points, shares = self._members(cluster_id)
        return np.asarray(np.average(points, axis=0, weights=shares))

    def weighted_cluster_medoid(self, cluster_id: int) -> Array:
        """Its row with the least sum of distances to the others, weighted likewise."""
        points, shares = self._members(cluster_id)
        metric = self._ours._given()["metric"]
        if metric.is_on_device:
            return np.array(self._points()[self._ours._fitted().medoids()[cluster_id]])
        measure = _all_pairs.distances_by(metric, self._points()[self._ours.labels_ >= -1])
        return np.array(points[_all_pairs.medoid(points, shares, measure)])

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The labels of DBSCAN* at that radius, from the same tree."""
        return self.single_linkage_tree_.get_clusters(cut_distance, min_cluster_size)

    @property
    def condensed_tree_(self) -> CondensedTree:
        return CondensedTree(self._fitted())

    @property
    def single_linkage_tree_(self) -> SingleLinkageTree:
        return SingleLinkageTree(self._fitted())

    @property
    def minimum_spanning_tree_(self) -> MinimumSpanningTree:
        return MinimumSpanningTree(self._fitted(), self._raw_data)

    @property
    def exemplars_(self) -> list[Array]:
        """For each cluster, the points at its densest."""
        return [self._points()[it].astype(np.float64) for it in self._fitted().exemplar_indices_]

    @property
    def relative_validity_(self) -> float:
        """An estimate of DBCV, from -1 to 1, to compare settings by."""
        return self._fitted().relative_validity_


def hdbscan(
    X: Any,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    alpha: float = 1.0,
    cluster_selection_epsilon: float = 0.0,
    **parameters: Any,
) -> tuple[Array, Array, Array, Array, Array, Array | None]:
    """The labels, probabilities and persistences, and the three trees as arrays.

    The last is the spanning tree, or None without `gen_min_span_tree`.
    """
    given: dict[str, Any] = {"metric": "minkowski", "alpha": alpha} | parameters
    found = HDBSCAN(min_cluster_size, min_samples, cluster_selection_epsilon, **given).fit(X)
    return (
        found.labels_,
        found.probabilities_,
        found.cluster_persistence_,
        found.condensed_tree_.to_numpy(),
        found.single_linkage_tree_.to_numpy(),
        found.minimum_spanning_tree_.to_numpy() if found.gen_min_span_tree else None,
    )


class RobustSingleLinkage(ClusterMixin, Estimator):
    """The hierarchy of `k` neighbours, cut at the distance `cut`. `gamma` rows make a cluster."""

    def __init__(
        self,
        cut: float = 0.4,
        k: int = 5,
        alpha: float = math.sqrt(2),
        gamma: int = 5,
        metric: str | Callable[..., float] = "euclidean",
        algorithm: str = "best",
        core_dist_n_jobs: int = 4,
        metric_params: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.cut = cut
        self.k = k
        self.alpha = alpha
        self.gamma = gamma
        self.metric = metric
        self.algorithm = algorithm
        self.core_dist_n_jobs = core_dist_n_jobs
        self.metric_params = metric_params
        self._aliases = kwargs

    def fit(self, X: Any, y: Any = None) -> "RobustSingleLinkage":
        cut, size = _settings.amount("cut", self.cut), _settings.count("gamma", self.gamma)
        given = {name: getattr(self, name) for name in ("alpha", "metric", "algorithm")}
        given |= self._aliases | (self.metric_params or {})
        tree = HDBSCAN(min_samples=self.k, **given).fit(X)
        self.n_features_in_ = tree.n_features_in_
        self.cluster_hierarchy_ = tree.single_linkage_tree_
        self.labels_ = self.cluster_hierarchy_.get_clusters(cut, size)
        return self


def robust_single_linkage(X: Any, cut: float, *more: Any, **parameters: Any) -> tuple[Array, Array]:
    """The labels of `RobustSingleLinkage`, and its hierarchy in SciPy's format."""
    found = RobustSingleLinkage(cut, *more, **parameters).fit(X)
    return found.labels_, found.cluster_hierarchy_.to_numpy()
