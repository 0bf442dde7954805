"""Gradient boosting as estimators of scikit-learn."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from . import _core, _labels, _settings
from ._aliases import Parameters, objectives_for
from ._boosting import Boosting, Rows, Self, with_validation
from ._model import Model
from ._tables import Table

Array = NDArray[Any]

#: The rows of a query that the metric of the objective `rank` counts.
_TOP_ROWS = 10


class _Pointwise(Boosting):
    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        **parameters: Any,
    ) -> Self:
        """Trains on any table that a `Dataset` takes. `y` is an array, or the name of a column.

        `eval_set` is a list of pairs of a table and its labels. Any parameter of the estimator can
        be given here too, and `init_model` names a model to add the rounds to.
        """
        training = Rows(X, y, {"weight": sample_weight, "base_margin": base_margin})
        sides = {"weight": sample_weight_eval_set, "base_margin": base_margin_eval_set}
        return self._fit(with_validation(training, eval_set, **sides), parameters)


class Regressor(RegressorMixin, _Pointwise):
    """Gradient-boosted trees for a number, or for several if `y` has several columns.

    The parameters have XGBoost's names, and those of LightGBM and CatBoost are accepted too. None
    stands for the default. Without `n_estimators` a fit chooses the rounds, the rate and the
    regularisation by trials, and `chosen_` has them. With it, trees have depth 6 and the rate 0.1.

    `device` is "auto", "cpu", "gpu" (or "cuda"), "gpu:N" or part of an adapter's name. `memory` is
    its budget, such as "2GB", and `n_jobs` the host's threads. Neither changes the model.
    """

    _OBJECTIVES = objectives_for("numbers")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any, **options: Any) -> Array:
        """Several outputs come as float64. The `options` are those of `Model.predict`."""
        values = self._predict(X, **options)
        return values.astype(np.float64) if values.ndim > 1 else values


class Classifier(ClassifierMixin, _Pointwise):
    """Gradient-boosted trees for classes, which may be numbers or text.

    A `y` with several columns of 0 and 1 has several labels for each row.
    The parameters are those of `Regressor`, and `class_weight` and `scale_pos_weight`.
    """

    _OBJECTIVES = (*objectives_for("classes"), "logistic")
    classes_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _is_multilabel(self) -> bool:
        return not self.model_.classes and self.model_._core.outputs() > 1

    def _task(self, table: Table, y: Any, given: Parameters) -> tuple[str, Array | None]:
        if not isinstance(y, str):
            if (several := _labels.matrix(y)) is not None:
                if not np.isin(several, (0, 1)).all():
                    raise ValueError(
                        "a y of several columns is multi-label, and holds only 0 and 1"
                    )
                return "logistic", None
            if _settings.objective(given, "binary") == "logistic":
                return "logistic", None
            classes = classes_among(_labels.vector(y, warn=False), given)
            return objective_for(len(classes)), classes
        if y not in table.columns:
            return "binary", None  # The data set will say which columns there are.
        if isinstance(table.data, _core.File):
            labels = _labels.parse(table.data.few_values(y) or [])
        else:
            column = table.column(y)
            labels = column.unique().drop_null().to_numpy(zero_copy_only=False)
        classes = classes_among(labels, given, is_column=True)
        return objective_for(len(classes)), classes

    def _adopt(
        self,
        model: Model,
        columns: list[str],
        is_named: bool,
        classes: Array | None,
        training: Rows | None = None,
    ) -> "Classifier":
        # Of a column's classes, the crate leaves out those that have no weight.
        self.classes_ = (
            model._labels() if model.classes else np.arange(max(model._core.outputs(), 2))
        )
        if classes is not None and len(classes) == len(model.classes):
            if _labels.are_text(classes):
                self.classes_ = np.array(model.classes, classes.dtype)
            # Only the crate has seen whether the column of a file holds strings.
            elif not model._core.classes_are_text():
                self.classes_ = classes
        self.n_classes_ = len(self.classes_)
        return super()._adopt(model, columns, is_named, classes, training)

    def predict_proba(self, X: Any, **options: Any) -> Array:
        """A column for each of `classes_`. The `options` are those of `Model.predict`."""
        chances = self._predict(X, **options).astype(np.float64)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        if self._is_multilabel():
            return chances
        shares: Array = chances / chances.sum(axis=1, keepdims=True)
        return shares

    def decision_function(self, X: Any) -> Array:
        """The margins: for two classes, the log odds of the second."""
        margins = self._predict(X, output_margin=True)
        return (
            margins[:, 1] - margins[:, 0]
            if margins.shape[1:] == (2,) and self.model_.classes
            else margins
        )

    def predict(self, X: Any, **options: Any) -> Array:
        """The most probable class, or with `output_margin` the margins."""
        scores = self._predict(X, **options)
        if options.get("output_margin"):
            return scores
        if self._is_multilabel():
            return (scores > 0.5).astype(np.int64)
        best = (scores > 0.5).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        classes: Array = self.classes_[best]
        return classes


def classes_among(labels: Array, given: Parameters, is_column: bool = False) -> Array:
    """Those of the model that training continues from, if there is one."""
    if "init_model" not in given:
        classes = _labels.classes(labels)
        # The crate sorts the classes of a column by itself: as numbers, if all look like such.
        with contextlib.suppress(ValueError):
            if is_column and np.isfinite(values := classes.astype(np.float64)).all():
                classes = classes[np.argsort(values, kind="stable")]
        return classes
    names = Model._of(given["init_model"]).classes
    return np.array(names) if labels.dtype.kind in "OU" else _labels.parse(names)


def objective_for(classes: int) -> str:
    return "binary" if classes == 2 else "multiclass"


class Ranker(Boosting):
    """LambdaRank, for relevances from 0 to 31. The parameters are those of `Regressor`."""

    _OBJECTIVES = objectives_for("ranks")

    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        group: Any = None,
        qid: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_group: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        **parameters: Any,
    ) -> Self:
        """As `Regressor.fit`, with the size of each query in `group`, or each row's in `qid`."""
        qid = parameters.pop("group_id", qid)
        if group is None and qid is None:
            raise ValueError("a Ranker needs its queries: give group or qid")
        own = {"weight": sample_weight, "base_margin": base_margin, "group": group, "qid": qid}
        sides = {"weight": sample_weight_eval_set, "base_margin": base_margin_eval_set}
        sets = with_validation(Rows(X, y, own), eval_set, group=eval_group, qid=eval_qid, **sides)
        return self._fit(sets, parameters)

    def predict(self, X: Any, **options: Any) -> Array:
        """A score for each row. Within a query, a higher one is more relevant."""
        return self._predict(X, **options)

    def score(
        self, X: Any, y: Any, qid: Any = None, *, group: Any = None, sample_weight: Any = None
    ) -> float:
        """The metric of training: the mean NDCG at 10. Without `qid` or `group`, all rows are one.

        A query with no relevant row scores 1, and rows of equal score keep their order.
        """
        gains, scores = 2.0 ** _labels.vector(y).astype(np.float64) - 1, self.predict(X)
        if qid is not None and group is not None:
            raise ValueError("give either group or qid")
        sizes = [len(scores)] if qid is None else _labels.query_sizes(qid)
        if group is not None:
            sizes = [_settings.count("a group", it) for it in _labels.vector(group) if it]
        weights = np.ones(len(scores)) if sample_weight is None else _labels.weights(sample_weight)
        if len(weights) == len(sizes) != len(scores):
            weights = np.repeat(weights, sizes)
        if not len(scores) == len(gains) == len(weights) == sum(sizes):
            raise ValueError(f"X has {len(scores)} rows, but y, the queries or the weights do not")
        queries, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        ranks = np.arange(len(scores)) - starts[queries]
        discounts = (ranks < _TOP_ROWS) / np.log2(ranks + 2)
        found, ideal = (
            np.bincount(queries, gains[np.lexsort((-by, queries))] * discounts)
            for by in (scores, gains)
        )
        shares = np.divide(found, ideal, out=np.ones(len(sizes)), where=ideal > 0)
        return float(np.average(shares, weights=np.bincount(queries, weights) / sizes))
