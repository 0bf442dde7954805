"""The estimators of scikit-learn."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_sample_weight

from .. import _labels
from .._switch.estimator import Tabled, both_classes, one_each, pairs_in, with_parameters
from .._switch.forest import Explained, Forest
from .._switch.rows import Array, floats, is_frame
from .._switch.rules import Parameters, seed_from
from ._dataset import table_of
from ._log import log
from ._metrics import NAMES, words_in
from ._parameters import RULES, objective_in
from .basic import Booster, Dataset, Function
from .callback import record_evaluation
from .engine import train

Self = TypeVar("Self", bound="LGBMModel")

_PARAMETERS: Parameters = {
    "boosting_type": "gbdt",
    "num_leaves": 31,
    "max_depth": -1,
    "learning_rate": 0.1,
    "n_estimators": 100,
    "subsample_for_bin": 200000,
    "objective": None,
    "class_weight": None,
    "min_split_gain": 0.0,
    "min_child_weight": 1e-3,
    "min_child_samples": 20,
    "subsample": 1.0,
    "subsample_freq": 0,
    "colsample_bytree": 1.0,
    "reg_alpha": 0.0,
    "reg_lambda": 0.0,
    "random_state": None,
    "n_jobs": None,
    "importance_type": "split",
}


def _on_arrays(function: Callable[..., Any]) -> Function:
    """It takes labels and predictions, and then as many of the weights and the groups as it can."""
    count = len(inspect.signature(function).parameters)
    if not 2 <= count <= 4:
        raise TypeError(f"a custom objective or metric takes 2, 3 or 4 arguments, not {count}")

    def call(predicted: Array, data: Dataset) -> Any:
        return function(*(data.get_label(), predicted, data.get_weight(), data.get_group())[:count])

    return call


def _validation_pairs(eval_set: Any, eval_X: Any, eval_y: Any) -> list[Any]:
    if eval_X is None and eval_y is None:
        return pairs_in(eval_set)
    if eval_set is not None:
        raise ValueError("Specify either 'eval_set' or 'eval_X' and 'eval_y'")
    if eval_X is None or eval_y is None:
        raise ValueError("You must specify eval_X and eval_y, not just one of them.")
    tables, labels = (it if isinstance(it, tuple) else (it,) for it in (eval_X, eval_y))
    if len(tables) != len(labels):
        raise ValueError("eval_X and eval_y must be tuples of the same length, or neither")
    return list(zip(tables, labels, strict=True))


def _weights(weight: Any, class_weight: Any, y: Array) -> Any:
    if class_weight is None:
        return weight
    if isinstance(class_weight, dict):
        classes, places = np.unique(y, return_inverse=True)
        if not class_weight.keys() & set(classes.tolist()):
            raise ValueError(f"class_weight names none of the classes {classes.tolist()}")
        by_class = np.array([class_weight.get(it, 1.0) for it in classes.tolist()])[places]
    else:
        by_class = compute_sample_weight(class_weight, y)
    return by_class if weight is None else by_class * floats(weight, "weights")


@with_parameters(_PARAMETERS)
class LGBMModel(Explained, Tabled):
    """Takes the parameters of `train` too."""

    _Booster: Booster

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_Booster")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.one_d_labels = True
        return tags

    def _default_objective(self) -> str:
        raise ValueError("an LGBMModel needs an objective")

    def _vector(self, y: Any) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        array: Array = column_or_1d(np.asarray(y), warn=not is_frame(y))
        return array

    def _learn_labels(self, y: Array) -> None:
        """A classifier finds its classes here."""

    def _encoded(self, y: Array) -> Array:
        return y

    def _params(self, metric_names: list[str]) -> Parameters:
        """Those of the booster. The metrics of `fit` come before the estimator's."""
        own = ("importance_type", "n_estimators", "class_weight")
        params = {name: it for name, it in self.get_params().items() if name not in own}
        params["random_state"] = seed_from(params["random_state"])
        for alias in RULES.names("objective")[1:]:
            if alias in params:
                params["objective"] = params.pop(alias)
                _warn_of_alias(alias, "objective")
        objective = params["objective"] = params["objective"] or self._default_objective()
        self._objective = objective
        metrics = words_in(RULES.canonical(params).get("metric"))
        if callable(objective):
            params["objective"] = _on_arrays(objective)
            has_default = type(self)._default_objective is not LGBMModel._default_objective
            objective = self._default_objective() if has_default else "None"
        metrics = metrics or [objective] * (str(objective).lower() in NAMES)
        return RULES.updated(params, {"metric": [*metric_names, *metrics]})

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        init_score: Any = None,
        group: Any = None,
        eval_set: Any = None,
        eval_names: Sequence[str] | None = None,
        eval_sample_weight: Sequence[Any] | None = None,
        eval_class_weight: Sequence[Any] | None = None,
        eval_init_score: Sequence[Any] | None = None,
        eval_group: Sequence[Any] | None = None,
        eval_metric: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        callbacks: Sequence[Any] | None = None,
        init_model: Any = None,
        *,
        eval_X: Any = None,
        eval_y: Any = None,
        eval_at: Sequence[int] | None = None,
    ) -> Self:
        """A validation set that is the very `X` and `y` is scored as `training`."""
        pairs, labels = _validation_pairs(eval_set, eval_X, eval_y), self._vector(y)
        self._learn_labels(labels)
        metrics = eval_metric if isinstance(eval_metric, list | tuple) else [eval_metric]
        params = self._params([it for it in metrics if isinstance(it, str)])
        if stated := [it for it in RULES.names("eval_at") if it in params]:
            _warn_of_alias(stated[0], "eval_at")
        elif eval_at is not None:
            params["eval_at"] = eval_at
        weights = _weights(sample_weight, self.class_weight, labels)
        columns = (feature_name, categorical_feature)
        data = Dataset(X, self._encoded(labels), None, weights, group, init_score, *columns)
        sides = {
            "eval_sample_weight": eval_sample_weight,
            "eval_class_weight": eval_class_weight,
            "eval_group": eval_group,
            "eval_init_score": eval_init_score,
        }
        sets, lists = [], [one_each(it, len(pairs), name) for name, it in sides.items()]
        for (own_X, own_y), weight, class_weight, sizes, scores in zip(pairs, *lists, strict=True):
            if own_X is X and own_y is y:
                sets.append(data)
                continue
            own = self._vector(own_y)
            weight = _weights(weight, class_weight, own)
            sets.append(Dataset(own_X, self._encoded(own), data, weight, sizes, scores))
        history: dict[str, Any] = {}
        self._Booster = train(
            params,
            data,
            self.n_estimators,
            sets,
            eval_names,
            [_on_arrays(it) for it in metrics if callable(it)],
            init_model.booster_ if isinstance(init_model, LGBMModel) else init_model,
            callbacks=[*(callbacks or ()), record_evaluation(history)],
        )
        self._evals_result, self.fitted_ = history, True
        return self

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        booster = self.booster_
        self._check_width(table_of(X))
        kinds = (raw_score, pred_leaf, pred_contrib)
        return booster.predict(
            X, start_iteration, num_iteration, *kinds, False, validate_features, **kwargs
        )

    def _in_use(self) -> Forest:
        return self.booster_._in_use()

    @property
    def booster_(self) -> Booster:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._Booster

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        return self._evals_result if self.booster_ else {}

    @property
    def objective_(self) -> Any:
        return self.booster_ and self._objective

    @property
    def best_iteration_(self) -> int:
        """Counted from 1, and 0 without early stopping."""
        return self.booster_.best_iteration

    @property
    def best_score_(self) -> dict[str, dict[str, float]]:
        return self.booster_.best_score

    @property
    def n_estimators_(self) -> int:
        return self.booster_.current_iteration()

    @property
    def n_features_in_(self) -> int:
        return self.booster_.num_feature()

    n_iter_ = n_estimators_
    n_features_ = n_features_in_

    @property
    def feature_name_(self) -> list[str]:
        return self.booster_.feature_name()

    @property
    def feature_names_in_(self) -> Array:
        if not self._in_use().columns.is_named:
            raise AttributeError("feature_names_in_ is only defined if X had names")
        return np.array(self.feature_name_)

    @property
    def feature_importances_(self) -> Array:
        """By default each feature's number of splits."""
        return self.booster_.feature_importance(self.importance_type)


def _warn_of_alias(alias: str, argument: str) -> None:
    message = f"Found '{alias}' in params. Will use it instead of '{argument}' argument"
    warnings.warn(message, stacklevel=4)


class LGBMRegressor(RegressorMixin, LGBMModel):
    """For a number."""

    def _default_objective(self) -> str:
        return "regression"


class LGBMClassifier(ClassifierMixin, LGBMModel):
    """For classes, which may be numbers or text."""

    def _learn_labels(self, y: Array) -> None:
        self.classes_ = _labels.classes(y)
        self.n_classes_ = len(self.classes_)

    def _encoded(self, y: Array) -> Array:
        return _labels.places(y, self.classes_)

    def _default_objective(self) -> str:
        return "multiclass" if self.n_classes_ > 2 else "binary"

    def _params(self, metric_names: list[str]) -> Parameters:
        """A metric of `fit` is taken in the form that suits the number of classes."""
        objective = objective_in(RULES.canonical(self.get_params()))
        is_multiclass = self.n_classes_ > 2 or objective.startswith("multiclass")
        prefix = "multi_" if is_multiclass else "binary_"
        stems = [it.removeprefix("multi_").removeprefix("binary_") for it in metric_names]
        pairs = zip(metric_names, stems, strict=True)
        params = super()._params(
            [prefix + stem if stem in ("logloss", "error") else it for it, stem in pairs]
        )
        return RULES.updated(
            params, {"num_class": max(self.n_classes_, 2)} if is_multiclass else {}
        )

    def predict_proba(self, X: Any, raw_score: bool = False, *some: Any, **more: Any) -> Any:
        """The other arguments are those of `predict`. With a custom objective these are margins."""
        values = super().predict(X, raw_score, *some, **more)
        if self._is_raw(raw_score, *some, **more):
            return values
        if callable(self._objective):
            log(
                "a custom objective has no link, so these are margins and no probabilities",
                "warning",
            )
            return values
        return both_classes(values)

    def predict(self, X: Any, *some: Any, **more: Any) -> Any:
        values = self.predict_proba(X, *some, **more)
        if callable(self._objective) or self._is_raw(*some, **more):
            return values
        return self.classes_[values.argmax(axis=1)]

    def decision_function(self, X: Any, **options: Any) -> Any:
        return super().predict(X, raw_score=True, **options)

    @staticmethod
    def _is_raw(*some: Any, **more: Any) -> bool:
        given = inspect.signature(LGBMModel.predict).bind(None, None, *some, **more).arguments
        return any(given.get(it) for it in ("raw_score", "pred_leaf", "pred_contrib"))


class LGBMRanker(LGBMModel):
    """`group` has the number of rows of each query."""

    def _default_objective(self) -> str:
        return "lambdarank"

    def fit(self: Self, X: Any, y: Any, *some: Any, **more: Any) -> Self:
        """Takes the arguments of `LGBMModel.fit`."""
        given = inspect.signature(LGBMModel.fit).bind(self, X, y, *some, **more).arguments
        if given.get("group") is None:
            raise ValueError("a ranker needs the sizes of its queries in `group`")
        has_sets = any(given.get(it) is not None for it in ("eval_set", "eval_X", "eval_y"))
        if has_sets and given.get("eval_group") is None:
            raise ValueError(
                "eval_group cannot be None if any of eval_set, eval_X, or eval_y are provided"
            )
        return LGBMModel.fit(self, X, y, *some, **more)
