"""The estimators of scikit-learn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .._switch.estimator import both_classes, with_parameters
from .._switch.recipe import LINKS
from .._switch.rows import Array, as_table, is_frame
from ._estimator import PARAMETERS, Self, XGBModel, name_of, sets_of
from .core import DMatrix, Function

__all__ = [
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
]

_FOREST = {"learning_rate": 1.0, "subsample": 0.8, "colsample_bynode": 0.8, "reg_lambda": 1e-5}


@with_parameters(PARAMETERS | {"objective": "reg:squarederror"})
class XGBRegressor(RegressorMixin, XGBModel):
    """For a number, or for several if `y` has several columns."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@with_parameters(PARAMETERS | {"objective": "binary:logistic"})
class XGBClassifier(ClassifierMixin, XGBModel):
    """For classes that count from 0, or for several labels of 0 and 1."""

    _DEFAULT_OBJECTIVE = "binary:logistic"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _train(self, sets: list[tuple[Any, Any, dict[str, Any]]], *more: Any) -> "XGBClassifier":
        as_table(sets[0][0])
        y = sets[0][1]
        found = np.unique(y.toarray() if hasattr(y, "toarray") else np.asarray(y))
        if found.dtype.kind in "US" or not np.array_equal(found, np.arange(len(found))):
            raise ValueError(
                f"Invalid classes inferred from unique values of `y`. Expected: "
                f"{np.arange(len(found))}, got {found}. tilewise.Classifier takes any labels"
            )
        return super()._train(sets, *more)

    def _adjusted(self, params: dict[str, Any], dtrain: DMatrix) -> dict[str, Any]:
        classes, objective = int(dtrain._rows.y.max()) + 1, str(params["objective"])
        if classes > 2 and objective != "multi:softmax":
            params = params | {"objective": "multi:softprob"}
        if classes > 2 or (objective.startswith("multi") and not params.get("num_class")):
            params = params | {"num_class": max(classes, 2)}
        return params

    @property
    def n_classes_(self) -> int:
        forest = self.get_booster()._in_use()
        return forest.outputs if forest.link == "softmax" else 2

    @property
    def classes_(self) -> Array:
        return np.arange(self.n_classes_)

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Array:
        margins = super().predict(X, True, validate_features, base_margin, iteration_range)
        return both_classes(LINKS[self._Booster._in_use().link](margins))

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Array:
        margins = super().predict(X, True, validate_features, base_margin, iteration_range)
        if output_margin:
            return margins
        if (link := self._Booster._in_use().link) == "softmax":
            return np.asarray(margins.argmax(axis=1))
        return (LINKS[link](margins) > 0.5).astype(np.int64)


class _RandomForest(XGBModel):
    """One round of `n_estimators` trees."""

    def get_xgb_params(self) -> dict[str, Any]:
        if self.early_stopping_rounds is not None or self.callbacks is not None:
            raise NotImplementedError(
                "a random forest is one round, so it has no early stopping or callbacks"
            )
        return super().get_xgb_params() | {"num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        return 1


@with_parameters(PARAMETERS | _FOREST | {"objective": "reg:squarederror"})
class XGBRFRegressor(_RandomForest, XGBRegressor):
    """A random forest for numbers."""


@with_parameters(PARAMETERS | _FOREST | {"objective": "binary:logistic"})
class XGBRFClassifier(_RandomForest, XGBClassifier):
    """A random forest for classes."""


@with_parameters(PARAMETERS | {"objective": "rank:ndcg"})
class XGBRanker(XGBModel):
    """The queries are `group` or `qid`, or the column `qid` of a frame."""

    _DEFAULT_OBJECTIVE = "rank:ndcg"

    def _matrix(self, X: Any, y: Any = None, **info: Any) -> DMatrix:
        if is_frame(X) and "qid" in X.columns:
            if y is not None and info.get("group") is None:
                info["qid"] = X["qid"] if info.get("qid") is None else info["qid"]
            X = X.drop(columns="qid")
        if y is not None and info.get("group") is None and info.get("qid") is None:
            raise ValueError("Either `group` or `qid` is required for ranking, for each set")
        return super()._matrix(X, y, **info)

    def _scorer(self, metric: Callable[..., float]) -> Function:
        """The mean over the queries."""

        def score(predicted: Array, data: DMatrix) -> tuple[str, float]:
            ends = np.cumsum(data.get_group())[:-1].astype(np.intp)
            scores = list(map(metric, np.split(data.get_label(), ends), np.split(predicted, ends)))
            weights = data._rows.row_weights
            weights = None if weights is None else weights[np.r_[0, ends]]
            return name_of(metric), float(np.average(scores, weights=weights))

        return score

    def fit(  # type: ignore[override]
        self: Self,
        X: Any,
        y: Any,
        group: Any = None,
        *,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_group: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        verbose: bool | int | None = False,
        xgb_model: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> Self:
        """`sample_weight` has a weight for each query."""
        sets = sets_of(
            X,
            y,
            eval_set,
            group=(group, eval_group),
            qid=(qid, eval_qid),
            weight=(sample_weight, sample_weight_eval_set),
            base_margin=(base_margin, base_margin_eval_set),
        )
        return self._train(sets, verbose, xgb_model, feature_weights)

    def score(self, X: Any, y: Any) -> float:
        """The last metric of training. Without a column `qid`, all rows are one query."""
        has_queries = is_frame(X) and "qid" in X.columns
        data = self._matrix(X, y, group=None if has_queries else [len(y)])
        scorer = self._scorer(self.eval_metric) if callable(self.eval_metric) else None
        return self.get_booster()._scores([(data, "eval")], scorer, False)[-1].value
