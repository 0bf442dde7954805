"""The estimators, on Dask's arrays and data frames."""

import copy
from typing import Any, TypeVar

import dask.array
import distributed
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed
from numpy.typing import NDArray
from sklearn.base import clone

from .. import _estimators, _settings
from .._aliases import Parameters
from .._boosting import Boosting, Rows
from .._callbacks import calling, metrics_in
from .._model import Model
from . import _partitions
from ._job import Cluster, Task

Array = NDArray[Any]
Self = TypeVar("Self", bound="_Spread")


class _Spread(Boosting):
    _LOCAL: type[Boosting]
    #: For each worker's address, its `rows` and `device`, and its `bytes_sent` and `messages_sent`.
    workers_: dict[str, dict[str, Any]]

    def _fit(self: Self, sets: list[Rows], more: Parameters) -> Self:
        timeout = _settings.amount("timeout", more.pop("timeout", 30))
        client = more.pop("client", None) or _current_client()
        given = self._given(more)
        if any(map(callable, metrics_in(given))):
            raise ValueError("a custom eval_metric cannot be spread over workers")
        if any(it.sides.get("group") is not None for it in sets):
            raise ValueError("on Dask, give each row's qid in place of group")
        callbacks = given.pop("callbacks", None)
        if sets[0].y is None:
            raise ValueError("y must be given: a Dask array or series, or the name of a column")
        if "init_model" in given:
            given["init_model"] = Model._of(given["init_model"])
        if isinstance(given.get("random_state"), np.random.RandomState):
            given["random_state"] = given["random_state"].randint(2**31)

        is_classifier = self._LOCAL is _estimators.Classifier
        cluster = Cluster(client, sets, has_classes=is_classifier)
        summaries = [it for it in cluster.summaries[0] if it.rows]
        if not summaries:
            raise ValueError("the table has no rows")
        objective, classes = self._OBJECTIVES[0], None
        if is_classifier and summaries[0].classes is None:
            objective = "logistic"
        elif is_classifier:
            labels = np.concatenate([it.classes for it in summaries if it.classes is not None])
            classes = _estimators.classes_among(labels, given, isinstance(sets[0].y, str))
            objective = _estimators.objective_for(len(classes))
        reports = cluster.train(
            Task(given, objective, classes, timeout, has_callbacks=bool(callbacks)),
            calling(callbacks or []),
        )

        self.workers_ = {address: it.figures for address, it in reports.items()}
        model = next(it.model for it in reports.values() if it.model is not None)
        return self._adopt(model, summaries[0].columns, summaries[0].is_named, classes, sets[0])

    def to_local(self) -> Any:
        """The same estimator from `tilewise`, which needs no Dask."""
        parameters = self.get_params(deep=False)
        # A callback may hold what cannot be copied, such as a file.
        callbacks = parameters.pop("callbacks")
        local = clone(self._LOCAL(**parameters))
        local.callbacks = callbacks
        fitted = {name: it for name, it in vars(self).items() if name.endswith("_")}
        local.__dict__.update(
            {name: copy.copy(it) for name, it in fitted.items() if name != "workers_"}
        )
        return local

    def _spread(self, method: str, X: Any, options: Parameters) -> Any:
        """Lazily and by partitions if `X` is a collection of Dask."""
        self._fitted()
        local = self.to_local()
        if not is_dask_collection(X):
            return getattr(local, method)(X, **options)
        if "base_margin" in options:
            raise ValueError("base_margin at prediction cannot be spread over workers")
        # Callbacks stay with the client.
        local.callbacks = None
        dtype, tail = self._result(method, options)
        shared, blocks = (
            delayed(_Holder(local), pure=False, traverse=False),
            _partitions.pieces(X),
        )
        sizes = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(blocks)
        parts = [
            dask.array.from_delayed(shared.call(method, block, options), (size, *tail), dtype)
            for block, size in zip(blocks, sizes, strict=True)
        ]
        return dask.array.concatenate(parts)

    def _result(self, method: str, options: Parameters) -> tuple[Any, tuple[int, ...]]:
        """The type of a method's result, and the shape of one row's."""
        model = self.model_
        outputs = (model._core.outputs(),) if model._core.outputs() > 1 else ()
        real = np.float32 if model._core.origin() is None else np.float64
        if method == "shap_values":
            return real, (*outputs, len(model.feature_names) + 1)
        if method == "apply":
            return np.uint32, (model.rounds * model._core.trees_per_round(),)
        if method == "predict_proba":
            return np.float64, (len(self.classes_),)
        if method == "decision_function":
            return np.float32, outputs if outputs != (2,) or not model.classes else ()
        if hasattr(self, "classes_") and not options.get("output_margin"):
            return self.classes_.dtype, () if model.classes else outputs
        return np.float64 if outputs and not hasattr(self, "classes_") else real, outputs

    def predict(self, X: Any, **options: Any) -> Any:
        return self._spread("predict", X, options)

    def shap_values(self, X: Any) -> Any:
        return self._spread("shap_values", X, {})

    def apply(self, X: Any) -> Any:
        return self._spread("apply", X, {})


class _Holder:
    """One task holds the estimator, so that a worker gets it once."""

    def __init__(self, estimator: Boosting) -> None:
        self._estimator = estimator

    def call(self, method: str, block: Any, options: Parameters) -> Any:
        return getattr(self._estimator, method)(block, **options)


def _current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError("there is no Dask client; start one with distributed.Client()") from None


class Regressor(_Spread, _estimators.Regressor):
    """`tilewise.Regressor` for Dask's arrays and data frames, on the current client.

    `device`, `memory`, `host_memory` and `n_jobs` are each worker's. `fit` also takes a `client`,
    and a `timeout`: the seconds for which a worker may fail to answer, 30 by default.
    """

    _LOCAL = _estimators.Regressor


class Classifier(_Spread, _estimators.Classifier):
    """`tilewise.Classifier` for Dask's arrays and data frames. See `Regressor`."""

    _LOCAL = _estimators.Classifier

    def predict_proba(self, X: Any, **options: Any) -> Any:
        return self._spread("predict_proba", X, options)

    def decision_function(self, X: Any) -> Any:
        return self._spread("decision_function", X, {})


class Ranker(_Spread, _estimators.Ranker):
    """`tilewise.Ranker` for Dask's arrays and data frames. See `Regressor`.

    The queries are given by `qid`. One may go on from a partition into the next.
    """

    _LOCAL = _estimators.Ranker
