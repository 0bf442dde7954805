"""What the classifier, the regressor and the ranker share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _core, _settings, _tables, _training
from ._aliases import BOOSTING, Parameters
from ._base import Estimator
from ._dataset import Dataset, earlier_than
from ._device import Size
from ._model import Model, Path

Array = NDArray[Any]
Self = TypeVar("Self", bound="Boosting")


class Rows(NamedTuple):
    """A table, and the other arguments of its `Dataset`."""

    X: Any
    y: Any
    sides: Parameters


def with_validation(training: Rows, eval_set: Any, **sides: Sequence[Any] | None) -> list[Rows]:
    """`eval_set` is a pair of a table and its labels, or a list of such. `sides` go with those."""
    is_pair = isinstance(eval_set, tuple) and not isinstance(eval_set[0], tuple)
    pairs = [eval_set] if is_pair else list(eval_set or [])
    given = {name: values for name, values in sides.items() if values is not None}
    for name, values in given.items():
        if len(values) != len(pairs):
            raise ValueError(f"there are {len(pairs)} validation sets, but {len(values)} of {name}")
    others = [
        Rows(X, y, {name: values[place] for name, values in given.items()})
        for place, (X, y) in enumerate(pairs)
    ]
    return [training, *others]


class Boosting(Estimator):
    #: The objectives that it takes, the default first.
    _OBJECTIVES: tuple[str, ...]
    model_: Model

    def __init__(
        self,
        *,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        objective: str | Callable[..., Any] | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        min_child_samples: int | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        sampling_method: str | None = None,
        bagging_temperature: float | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        symmetric: bool | None = None,
        vector_leaves: bool | None = None,
        rate_drop: float | None = None,
        skip_drop: float | None = None,
        base_score: float | None = None,
        gradient_bits: int | None = None,
        monotone_constraints: Any = None,
        interaction_constraints: Any = None,
        class_weight: Any = None,
        scale_pos_weight: float | None = None,
        cat_features: Any = None,
        text_features: Any = None,
        eval_metric: Any = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[Any] | None = None,
        checkpoint: Path | None = None,
        importance_type: str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | int | None = None,
        device: str | None = None,
        memory: Size = None,
        host_memory: Size = None,
        n_jobs: int | None = None,
        **aliases: Any,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.max_bin = max_bin
        self.objective = objective
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.gamma = gamma
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.max_delta_step = max_delta_step
        self.subsample = subsample
        self.sampling_method = sampling_method
        self.bagging_temperature = bagging_temperature
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.symmetric = symmetric
        self.vector_leaves = vector_leaves
        self.rate_drop = rate_drop
        self.skip_drop = skip_drop
        self.base_score = base_score
        self.gradient_bits = gradient_bits
        self.monotone_constraints = monotone_constraints
        self.interaction_constraints = interaction_constraints
        self.class_weight = class_weight
        self.scale_pos_weight = scale_pos_weight
        self.cat_features = cat_features
        self.text_features = text_features
        self.eval_metric = eval_metric
        self.early_stopping_rounds = early_stopping_rounds
        self.callbacks = callbacks
        self.checkpoint = checkpoint
        self.importance_type = importance_type
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.memory = memory
        self.host_memory = host_memory
        self.n_jobs = n_jobs
        self._aliases = aliases

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle has only the parameters that its release knew."""
        Boosting.__init__(self)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _given(self, more: Parameters) -> Parameters:
        """Its parameters and those of a call, checked before any table is read."""
        if "importance_type" in more:
            raise ValueError("importance_type is a parameter of the estimator, not of fit")
        given = BOOSTING.translate(self.get_params(deep=False)) | BOOSTING.translate(more)
        objective = _settings.objective(given, self._OBJECTIVES[0])
        self._check_objective(objective)
        _core.check(objective, _settings.plain(given))
        return given

    def _check_objective(self, objective: str) -> None:
        if objective.partition(":")[0] not in self._OBJECTIVES:
            known = ", ".join(self._OBJECTIVES)
            raise ValueError(
                f"a {type(self).__name__} takes {known}, not the objective {objective}"
            )

    def _task(self, table: _tables.Table, y: Any, given: Parameters) -> tuple[str, Array | None]:
        """The default objective, and the classes if there are any."""
        return self._OBJECTIVES[0], None

    def _fit(self: Self, sets: list[Rows], more: Parameters) -> Self:
        given = self._given(more)
        X, y, sides = sets[0]
        absent_is_missing = given.get("absent_is_missing", False)
        table = _tables.read(X, model=earlier_than(given), absent_is_missing=absent_is_missing)
        y = table.labels if y is None else y
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        objective, classes = self._task(table, y, given)
        model = train_on([Rows(table, y, sides), *sets[1:]], given, objective, classes)
        return self._adopt(model, table.columns, table.is_named, classes, sets[0])

    def _adopt(
        self: Self,
        model: Model,
        columns: list[str],
        is_named: bool,
        classes: Array | None,
        training: Rows | None = None,
    ) -> Self:
        """Ignored columns count among the features, but not those that `training` names."""
        roles = [training.y, *training.sides.values()] if training else []
        others = {it for it in roles if isinstance(it, str)}
        self.model_ = model
        self._note_features([it for it in columns if it not in others], is_named)
        return self

    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _tables.numbered(self.n_features_in_)))

    def _model_for(self, X: Any) -> tuple[Model, _tables.Table]:
        check_is_fitted(self, "model_")
        table = _tables.read(X, model=self.model_._core)
        self._check_width(table)
        if self.n_features_in_ > len(self.model_.feature_names):
            # Some were ignored, so the others have to go by name.
            if isinstance(table.data, np.ndarray):
                table = _tables.Table.of_arrow(_tables.as_arrow(table), is_named=False)
            table = table.matched(self._columns())
        device, memory, n_jobs = _settings.place(BOOSTING.translate(self.get_params(deep=False)))
        return self.model_.on(device, memory=memory, n_jobs=n_jobs), table

    def _predict(self, X: Any, **options: Any) -> Array:
        model, table = self._model_for(X)
        return model.predict(table, **options)

    def shap_values(self, X: Any) -> Array:
        """What each feature adds to each row's margin, and last the mean margin."""
        model, table = self._model_for(X)
        return model.shap_values(table)

    def shap_interaction_values(self, X: Any) -> Array:
        """For each row a symmetric matrix, whose lines sum to its `shap_values`."""
        model, table = self._model_for(X)
        return model.shap_interaction_values(table)

    def explain(self, X: Any) -> Any:
        """The `shap_values` with the rows' own values, as a `shap.Explanation` for shap's plots."""
        model, table = self._model_for(X)
        return model.explain(table)

    def apply(self, X: Any) -> Array:
        """For each row and tree, the node that the row ends in."""
        model, table = self._model_for(X)
        return model.leaves(table)

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def save_model(self, path: Path, *, format: str = "tilewise") -> None:
        """Writes JSON that Rust and the command read too; or with "xgboost", that XGBoost reads."""
        self._fitted().save(path, format=format)

    def load_model(self: Self, path: Path) -> Self:
        """Takes the trees of a model file, ours or XGBoost's. The parameters stay as they are.

        As in XGBoost, the estimator's `missing` applies to the model.
        """
        given = BOOSTING.translate(self.get_params(deep=False))
        model = Model.load(path, missing=given.get("_missing", np.nan))
        self._check_objective(model.objective)
        names = model.feature_names
        return self._adopt(model, names, names != _tables.numbered(len(names)), None)

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the gain, or of another `importance_type`."""
        model = self._fitted()
        own = dict(
            zip(model.feature_names, model.importances(self.importance_type or "gain"), strict=True)
        )
        totals = np.array([own.get(name, 0.0) for name in self._columns()])
        shares: Array = totals / (totals.sum() or 1)
        return shares

    @property
    def chosen_(self) -> Parameters:
        """The parameters that the fit chose. Given to another, they make the same model."""
        return self._fitted().chosen

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """The scores of each round, for `train`, `validation_0` and so on."""
        return self._fitted().evals_result

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        return self.evals_result_

    @property
    def best_iteration_(self) -> int | None:
        """The best round, from 0, on the last `eval_set` that is not the training rows."""
        return self._fitted().best_iteration

    @property
    def best_score_(self) -> float | None:
        return self._fitted().best_score

    best_iteration = best_iteration_
    best_score = best_score_


def train_on(
    sets: list[Rows],
    given: Parameters,
    objective: str,
    classes: Array | None,
    device: _core.Device | None = None,
) -> Model:
    """Bins the sets, of which the first is for training, and trains."""
    (X, y, sides), *others = sets
    data = Dataset(X, y, _classes=classes, **sides, **given)
    evals = [Dataset(X, y, reference=data, **sides, **given) for X, y, sides in others]
    return _training.fit(given, data, evals, objective, device)
