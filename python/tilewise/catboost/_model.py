"""`CatBoost`, which has what all models share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from .._switch import folds as _folds
from .._switch.columns import places_of
from .._switch.forest import Forest
from .._switch.rows import Array
from .._switch.rules import Parameters, Refusals
from . import _parameters, _search, _training
from ._inspection import Fitted
from ._kinds import CatBoostError, refusals
from ._metrics import is_object, parsed
from ._parameters import OF_CHANCES, RULES
from ._pool import Pool, sort_out
from ._task import Task, default_loss, target_of
from ._training import History

Self = TypeVar("Self", bound="CatBoost")

#: `fit` takes these parameters of the model too.
OF_FIT = """use_best_model verbose logging_level verbose_eval metric_period silent
    early_stopping_rounds save_snapshot snapshot_file snapshot_interval""".split()
_OF_POOL = ("group_id", "group_weight", "baseline")
_OF_LOG = ("verbose", "verbose_eval", "silent", "logging_level")


def overruled(params: Mapping[str, Any], changes: Mapping[str, Any]) -> Parameters:
    changes = {name: it for name, it in changes.items() if it is not None}
    if changes.keys() & set(_OF_LOG):
        params = {name: it for name, it in params.items() if name not in _OF_LOG}
    return RULES.updated(params, changes)


class CatBoost(Fitted):
    """A model for any objective. Its subclasses take the parameters as keywords."""

    _KIND = "any"

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self.set_params(**(params or {}))

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return [it for it in super()._get_param_names() if it != "params"]

    def get_params(self, deep: bool = True) -> Parameters:
        """Only those that were given."""
        return {name: it for name, it in super().get_params().items() if it is not None}

    def set_params(self: Self, **parameters: Any) -> Self:
        """A parameter replaces an earlier one under any of its names."""
        replaced = {it for name in parameters for it in RULES.names(name)} - parameters.keys()
        self._other_names = tuple(it for it in self._other_names if it not in replaced)
        return super().set_params(**parameters)

    def get_param(self, key: str) -> Any:
        return self.get_params().get(key)

    def _with(self: Self, **changes: Any) -> Self:
        """An unfitted model with some other parameters."""
        model = object.__new__(type(self))
        return model.set_params(**overruled(self.get_params(), changes))

    def _pool(
        self, X: Any, y: Any, cat_features: Any = None, text_features: Any = None, **sides: Any
    ) -> Pool:
        roles = {"cat_features": cat_features, "text_features": text_features}
        if not isinstance(X, Pool):
            roles = {name: self.get_param(name) if it is None else it for name, it in roles.items()}
            return Pool(X, y, **roles, **sides)
        if stated := [name for name, it in ({"y": y} | roles | sides).items() if it is not None]:
            raise CatBoostError(f"with a Pool, {', '.join(stated)} belong in that Pool")
        for name, own in zip(roles, (X._categorical, X._text), strict=True):
            if (it := self.get_param(name)) is not None and set(
                places_of(it, X._shown_names(), name)
            ) != set(own):
                raise CatBoostError(f"the model and the Pool have different {name}")
        return X

    def _settled(self, params: Parameters, pool: Pool, problems: Refusals) -> Parameters:
        """The parameters under their first names, with the objective."""
        given = _parameters.read(params, problems)
        stated = given.get("loss_function") or default_loss(self._KIND, pool, given)
        given["loss_function"], is_chance = stated, parsed(stated)[0] in OF_CHANCES
        if self._KIND in ("classifier", "regressor") and not is_object(stated):
            if is_chance != (self._KIND == "classifier"):
                problems.add("loss_function", stated, f"it is no objective of a {self._KIND}")
        return given

    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        cat_features: Any = None,
        text_features: Any = None,
        *,
        sample_weight: Any = None,
        eval_set: Any = None,
        init_model: Any = None,
        callbacks: Sequence[Any] | None = None,
        **more: Any,
    ) -> Self:
        """With an `eval_set`, the model ends at its best round unless `use_best_model` is False.

        `more` takes `group_id`, `group_weight`, `baseline`, and the parameters for logs, early
        stopping and snapshots.
        """
        params = overruled(self.get_params(), {it: more.pop(it, None) for it in OF_FIT})
        sides, problems = {it: more.pop(it, None) for it in _OF_POOL}, refusals()
        for refused in sort_out(more):
            problems.add(*refused)
        pool = self._pool(X, y, cat_features, text_features, weight=sample_weight, **sides)
        given = self._settled(params, pool, problems)
        sets = [] if eval_set is None else eval_set if isinstance(eval_set, list) else [eval_set]
        others = [
            it if isinstance(it, Pool) else Pool(it[0], it[1], pool._categorical, pool._text)
            for it in sets
        ]
        if share := given.get("eval_fraction"):
            if others:
                problems.add("eval_fraction", share, "it rules out an eval_set")
            pool, held_out = _search.split(
                pool, 1 - share, given.get("random_seed", 0), True, False
            )
            others = [held_out]
        given["use_best_model"] = bool(others) and given.get("use_best_model", True)
        if "learning_rate" not in given:
            given["learning_rate"] = _parameters.default_rate(
                given, pool.num_row(), given["use_best_model"]
            )
        if isinstance(init_model, str | os.PathLike):
            init_model = CatBoost().load_model(init_model)
        if init_model is not None and len(init_model.classes_):
            given.setdefault("class_names", init_model.classes_)
        target = target_of(given, pool, self._KIND == "classifier", problems)
        columns = pool._columns(given.get("ignored_features"))
        task = Task(given, target, pool, columns, problems)
        problems.check()
        names = (
            ["validation"]
            if len(others) == 1
            else [f"validation_{at}" for at in range(len(others))]
        )
        watched = task.watched(
            [(name, _in_order(it, pool)) for name, it in zip(names, others, strict=True)]
        )
        earlier = None if init_model is None else init_model._in_use()
        self._adopt(
            given, task, *_training.fit(given, task, columns, watched, earlier, callbacks or ())
        )
        return self

    def _adopt(
        self, given: Parameters, task: Task, forest: Forest, history: History, best: int | None
    ) -> None:
        self._forest, self._history, self._best_iteration = forest, history, best
        self._given, self._target = given, task.target
        self._ways = {it.name: it.is_maximized for it in task.metrics}

    def _default_kind(self) -> str:
        return "RawFormulaVal"

    def predict(
        self,
        data: Any,
        prediction_type: str | None = None,
        ntree_start: int = 0,
        ntree_end: int = 0,
        **_: Any,
    ) -> Any:
        return self._predict(data, prediction_type or self._default_kind(), ntree_start, ntree_end)

    def staged_predict(
        self,
        data: Any,
        prediction_type: str | None = None,
        ntree_start: int = 0,
        ntree_end: int = 0,
        eval_period: int = 1,
        **_: Any,
    ) -> Iterator[Array]:
        return self._staged(
            data, prediction_type or self._default_kind(), ntree_start, ntree_end, eval_period
        )

    def grid_search(
        self, param_grid: Any, X: Any, y: Any = None, cv: Any = 3, **options: Any
    ) -> Parameters:
        """The best `params` and their `cv_results`. With `refit`, the model is fitted so."""
        return _search.search(
            self, list(ParameterGrid(param_grid)), self._pool(X, y), cv, **options
        )

    def randomized_search(
        self,
        param_distributions: Any,
        X: Any,
        y: Any = None,
        cv: Any = 3,
        n_iter: int = 10,
        **options: Any,
    ) -> Parameters:
        seed = options.get("partition_random_seed", 0)
        drawn = list(ParameterSampler(param_distributions, n_iter, random_state=seed))
        return _search.search(self, drawn, self._pool(X, y), cv, **options)

    def select_features(
        self, X: Any, y: Any = None, eval_set: Any = None, **options: Any
    ) -> Parameters:
        """Drops the weakest `features_for_select` until `num_features_to_select` are left."""
        return _search.select_features(self, self._pool(X, y), eval_set, **options)

    def _cross_validate(
        self, pool: Pool, splits: list[_folds.Fold]
    ) -> tuple[Any, list["CatBoost"]]:
        problems = refusals()
        given = self._settled(self.get_params(), pool, problems)
        given.setdefault("learning_rate", _parameters.PLAIN_RATE)
        target = target_of(given, pool, self._KIND == "classifier", problems)
        columns, tasks = pool._columns(given.get("ignored_features")), []
        for kept, held_out in splits:
            task = Task(given, target, pool.slice(kept), columns, problems)
            problems.check()
            tasks.append((task, task.watched([("validation", pool.slice(held_out))])))
        results, forests = _training.cross_validate(given, tasks, columns)
        models = [CatBoost(self.get_params()) for _ in forests]
        for model, forest in zip(models, forests, strict=True):
            assert forest is not None
            model._adopt(given, task, forest, {}, None)
        return results, models


def _in_order(other: Pool, pool: Pool) -> Pool:
    """A validation set with the columns of the training set in their order."""
    if pool._names and other._names and other._names != pool._names:
        if not set(pool._names) <= set(other._names) or not hasattr(other._rows.data, "iloc"):
            raise CatBoostError(
                f"the eval_set has the features {other._names}, and not {pool._names}"
            )
        places = [other._names.index(it) for it in pool._names]
        other = other.slice(np.arange(other.num_row()))
        other._rows = other._rows.but(data=other._rows.data.iloc[:, places])
    return other
