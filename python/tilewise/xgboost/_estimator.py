"""`XGBModel`, which has what all estimators share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError

from .._switch.estimator import Tabled, one_each, pairs_in, with_parameters
from .._switch.forest import Explained, Forest
from .._switch.rows import Array, Rows
from .._switch.rules import seed_from
from .callback import EvalsLog
from .core import Booster, DMatrix, Function
from .training import train

Self = TypeVar("Self", bound="XGBModel")

PARAMETERS: dict[str, Any] = dict.fromkeys(
    """max_depth max_leaves max_bin grow_policy learning_rate n_estimators verbosity objective
    booster tree_method n_jobs gamma min_child_weight max_delta_step subsample sampling_method
    colsample_bytree colsample_bylevel colsample_bynode reg_alpha reg_lambda scale_pos_weight
    base_score random_state num_parallel_tree monotone_constraints interaction_constraints
    importance_type device validate_parameters feature_types feature_weights max_cat_to_onehot
    max_cat_threshold multi_strategy eval_metric early_stopping_rounds callbacks""".split()
) | {"missing": np.nan, "enable_categorical": True}
#: These are for the estimator, and not for its booster.
_OWN = """importance_type missing n_estimators enable_categorical early_stopping_rounds callbacks
    feature_types""".split()
_ROUNDS = 100


@with_parameters(PARAMETERS)
class XGBModel(Explained, Tabled):
    """Takes the parameters of `train` too. None stands for XGBoost's default."""

    _Booster: Booster
    objective: Any
    _DEFAULT_OBJECTIVE: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_Booster")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.no_validation = True
        tags.input_tags.categorical = bool(self.enable_categorical)
        return tags

    def set_params(self: Self, **parameters: Any) -> Self:
        super().set_params(**parameters)
        if self.__sklearn_is_fitted__() and "nthread" in parameters:
            self._Booster.set_param("nthread", parameters["nthread"])
        return self

    def get_booster(self) -> Booster:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("need to call fit or load_model beforehand")
        return self._Booster

    def get_xgb_params(self) -> dict[str, Any]:
        params = {name: it for name, it in self.get_params().items() if name not in _OWN}
        return params | {"random_state": seed_from(params["random_state"])}

    def get_num_boosting_rounds(self) -> int:
        return _ROUNDS if self.n_estimators is None else int(self.n_estimators)

    def _matrix(self, X: Any, y: Any = None, **info: Any) -> DMatrix:
        own = {name: getattr(self, name) for name in ("missing", "enable_categorical")}
        return DMatrix(X, y, feature_types=self.feature_types, **own, **info)

    def _rows_of(self, X: Any) -> Rows:
        return (X if isinstance(X, DMatrix) else self._matrix(X))._rows

    def _in_use(self) -> Forest:
        return self.get_booster()._between(self._range(None))

    def _scorer(self, metric: Callable[..., float]) -> Function:
        def score(predicted: Array, data: DMatrix) -> tuple[str, float]:
            weights = data._rows.row_weights
            more = {} if weights is None else {"sample_weight": weights}
            return name_of(metric), metric(data._rows.y.astype(np.float32), predicted, **more)

        return score

    def _adjusted(self, params: dict[str, Any], dtrain: DMatrix) -> dict[str, Any]:
        """The booster's parameters for these rows."""
        return params

    def _train(
        self: Self,
        sets: list[tuple[Any, Any, dict[str, Any]]],
        verbose: bool | int | None,
        xgb_model: Any,
        feature_weights: Any,
    ) -> Self:
        """Each set is a table, its labels and the rest of its matrix. The first is trained on."""
        (X, y, info), *others = sets
        dtrain = self._matrix(X, y, feature_weights=feature_weights, **info)
        evals = []
        for at, (own_X, own_y, own) in enumerate(others):
            is_same = own_X is X and own_y is y and all(own[it] is info[it] for it in info)
            evals.append(
                (dtrain if is_same else self._matrix(own_X, own_y, **own), f"validation_{at}")
            )
        params = self.get_xgb_params()
        stated = params["eval_metric"]
        metrics = (
            list(stated) if isinstance(stated, list | tuple) else [stated] * (stated is not None)
        )
        if not all(isinstance(it, str) or callable(it) for it in metrics):
            raise TypeError("Invalid type for the `eval_metric`: it takes names and functions")
        params["eval_metric"] = [it for it in metrics if isinstance(it, str)]
        scorers = [self._scorer(it) for it in metrics if callable(it)]
        obj = None
        if callable(params["objective"]):
            obj, params["objective"] = _derivatives(params["objective"]), self._DEFAULT_OBJECTIVE
        history: EvalsLog = {}
        self._Booster = train(
            self._adjusted(params, dtrain),
            dtrain,
            self.get_num_boosting_rounds(),
            evals,
            obj,
            early_stopping_rounds=self.early_stopping_rounds,
            evals_result=history,
            verbose_eval=verbose,
            xgb_model=xgb_model.get_booster() if isinstance(xgb_model, XGBModel) else xgb_model,
            callbacks=self.callbacks,
            custom_metric=(lambda *given: [it(*given) for it in scorers]) if scorers else None,
        )
        self.__dict__.pop("evals_result_", None)
        if history:
            self.evals_result_ = history
        return self

    def fit(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Any = None,
        verbose: bool | int | None = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> Self:
        sets = sets_of(
            X,
            y,
            eval_set,
            weight=(sample_weight, sample_weight_eval_set),
            base_margin=(base_margin, base_margin_eval_set),
        )
        return self._train(sets, verbose, xgb_model, feature_weights)

    def _range(self, iteration_range: tuple[int, int] | None) -> tuple[int, int]:
        """After early stopping, an estimator predicts with the rounds up to the best."""
        if iteration_range is not None and iteration_range[1]:
            return iteration_range
        best = self.get_booster().attr("best_iteration")
        return (iteration_range or (0, 0))[0], 0 if best is None else int(best) + 1

    def _predict(
        self, X: Any, base_margin: Any, iteration_range: tuple[int, int] | None, **options: Any
    ) -> Array:
        booster, data = self.get_booster(), self._matrix(X, base_margin=base_margin)
        if not hasattr(data._rows.data, "tocsr"):
            self._check_width(data._rows.data)
        return booster.predict(data, iteration_range=self._range(iteration_range), **options)

    def predict(
        self,
        X: Any,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Array:
        options = {"output_margin": output_margin, "validate_features": validate_features}
        return self._predict(X, base_margin, iteration_range, **options)

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Array:
        """For each row and tree, the node that the row ends in."""
        return self._predict(X, None, iteration_range, pred_leaf=True)

    def evals_result(self) -> EvalsLog:
        if not hasattr(self, "evals_result_"):
            raise ValueError("there are no scores, since fit had no `eval_set`")
        return self.evals_result_

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        booster = self.get_booster().copy()
        booster.set_attr(scikit_learn=f'{{"_estimator_type": "{self._get_type()}"}}')
        booster.save_model(fname)

    def load_model(self, fname: Any) -> None:
        booster = Booster(model_file=fname)
        if self._get_type() not in (saved := booster.attr("scikit_learn") or self._get_type()):
            raise TypeError(
                f"the file has another kind of estimator than a {self._get_type()}: {saved}"
            )
        booster.set_attr(scikit_learn=None)
        self._Booster, self.objective = booster, booster._params.get("objective", self.objective)
        if "c" in (booster.feature_types or ()):
            self.feature_types, self.enable_categorical = booster.feature_types, True

    def _get_type(self) -> str:
        return str(self.__sklearn_tags__().estimator_type or "ranker")

    @property
    def n_features_in_(self) -> int:
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> Array:
        if (names := self.get_booster().feature_names) is None:
            raise AttributeError("`feature_names_in_` is only defined if X had names")
        return np.array(names)

    @property
    def best_iteration(self) -> int:
        """Counted from 0."""
        return self.get_booster().best_iteration

    @property
    def best_score(self) -> float:
        return self.get_booster().best_score

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the `importance_type`, which by default is the mean gain."""
        booster = self.get_booster()
        scores = booster.get_score(importance_type=self.importance_type or "gain")
        values = np.array([scores.get(it, 0) for it in booster._in_use().columns.names], np.float32)
        shares: Array = values / (values.sum() or 1)
        return shares

    @property
    def intercept_(self) -> Array:
        """The `base_score` in force."""
        return self.get_booster()._intercept()


def sets_of(
    X: Any, y: Any, eval_set: Any, **sides: tuple[Any, Any]
) -> list[tuple[Any, Any, dict[str, Any]]]:
    """Each of `sides` has a value for the training rows, and a list for the validation sets."""
    pairs = pairs_in(eval_set)
    lists = {name: [own, *one_each(rest, len(pairs), name)] for name, (own, rest) in sides.items()}
    return [
        (own_X, own_y, {name: values[at] for name, values in lists.items()})
        for at, (own_X, own_y) in enumerate([(X, y), *pairs])
    ]


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", "custom"))


def _derivatives(objective: Callable[..., Any]) -> Function:
    def derive(margins: Array, data: DMatrix) -> Any:
        weights = data._rows.row_weights
        more = {} if weights is None else {"sample_weight": weights}
        return objective(data.get_label(), margins, **more)

    return derive
