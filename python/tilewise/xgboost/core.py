"""`Booster`, and the matrices that it trains on."""

import copy
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._switch.forest import Forest
from .._switch.formulas import Metric, Score
from .._switch.recipe import LINKS, Recipe
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals
from .._switch.run import Progress, Run, Watched, judge
from . import _files, _parameters
from ._config import XGBoostError
from ._inspection import Inspected
from ._matrix import DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
from ._metrics import metrics_for
from ._parameters import RULES

__all__ = [
    "Booster", "DMatrix", "DataIter", "ExtMemQuantileDMatrix", "QuantileDMatrix", "XGBoostError",
]  # fmt: skip

Evals = Sequence[tuple[DMatrix, str]]
Function = Callable[[Array, DMatrix], Any]


def as_dict(params: Any) -> Parameters:
    """From a dict, or from pairs, among which `eval_metric` can come several times."""
    pairs = list(params.items() if isinstance(params, Mapping) else params or ())
    metrics = [it for name, it in pairs if name == "eval_metric"]
    return dict(pairs) | ({"eval_metric": metrics} if len(metrics) > 1 else {})


def _matrix(data: object) -> DMatrix:
    if not isinstance(data, DMatrix):
        raise TypeError(f"expecting a DMatrix of tilewise.xgboost, not {type(data)}")
    return data


class Booster(Inspected):
    """Trees and their parameters. It predicts with all rounds, also after early stopping."""

    def __init__(self, params: Any = None, cache: Any = None, model_file: Any = None) -> None:
        self._progress = Progress()
        self._params: Parameters = {}
        self._attributes: dict[str, str] = {}
        #: While a loop trains it: how to make the recipe anew after a change of parameters.
        self._replan: Callable[[], Recipe] | None = None
        self.feature_types: list[str] | None = None
        if isinstance(model_file, Booster):
            vars(self).update(vars(model_file.copy()))
        elif model_file is not None:
            self.load_model(model_file)
        self.set_param(params or {})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_replan": None}

    def copy(self) -> "Booster":
        twin = Booster()
        twin._progress = Progress(self._progress.so_far())
        twin._params, twin._attributes = dict(self._params), dict(self._attributes)
        twin.feature_types = copy.copy(self.feature_types)
        return twin

    __copy__ = copy

    def __getitem__(self, rounds: Any) -> "Booster":
        """A model of some rounds, which has the same starting margin."""
        count = self.num_boosted_rounds()
        chosen = rounds if isinstance(rounds, slice) else slice(int(rounds), int(rounds) + 1)
        if (chosen.stop or 0) > count or (chosen.start or 0) < 0:
            raise IndexError(f"the model has the rounds from 0 to {count - 1}")
        part = self.copy()
        part._progress = Progress(self._in_use().only(range(count)[chosen]))
        part.set_attr(best_iteration=None, best_score=None)
        return part

    def __iter__(self) -> Iterator["Booster"]:
        return (self[it] for it in range(self.num_boosted_rounds()))

    def _in_use(self) -> Forest:
        return self._progress.forest()

    def set_param(self, params: Any, value: Any = None) -> None:
        changes = {params: value} if isinstance(params, str) else as_dict(params)
        before, self._params = self._params, RULES.updated(self._params, changes)
        if self._replan and self._progress.run and repr(before) != repr(self._params):
            self._progress.run.change(self._replan())

    def _prepare(
        self, dtrain: DMatrix, obj: Function | None
    ) -> tuple[Run, list[Metric], Callable[[], Recipe]]:
        rows, columns = _matrix(dtrain)._rows, dtrain._columns()
        if self._progress.rounds:
            self._check_names(dtrain)
        derive = None if obj is None else lambda margins: obj(margins.astype(np.float32), dtrain)

        def plan() -> tuple[Recipe, list[Metric]]:
            return _parameters.plan(self._params, rows, columns, derive)

        recipe, metrics = plan()
        self.feature_types = self.feature_types or dtrain.feature_types
        return self._progress.prepare(recipe, rows, columns), metrics, lambda: plan()[0]

    def _begin(
        self,
        dtrain: DMatrix,
        rounds: int,
        evals: Evals,
        obj: Function | None,
        custom_metric: Function | None,
        is_fold: bool = False,
    ) -> Run:
        """The caller steps the run, and then calls `reset`."""
        for data, _ in evals:
            _check_names(dtrain.feature_names, _matrix(data).feature_names)
        run, metrics, self._replan = self._prepare(dtrain, obj)
        run.plan(self._watched(evals, metrics, custom_metric, obj is not None), rounds, is_fold)
        return run

    def _watched(
        self, evals: Evals, metrics: list[Metric], function: Function | None, on_margins: bool
    ) -> list[Watched]:
        def own(data: DMatrix) -> list[Metric]:
            if function is None:
                return []

            def formula(_: Rows, values: Array) -> list[tuple[str, float, bool]]:
                values = values if on_margins else self._as_predicted(values)
                found = function(values.astype(np.float32), data)
                pairs = found if isinstance(found, list) else [found]
                return [(name, value, False) for name, value in pairs]

            return [Metric("", formula, takes_margins=on_margins)]

        return [Watched(name, data._rows, [*metrics, *own(data)]) for data, name in evals]

    def _as_predicted(self, values: Array) -> Array:
        is_class = _parameters.objective_in(self._params) == "multi:softmax"
        return values.argmax(axis=1) if is_class else values

    def reset(self) -> "Booster":
        """Lets go of the training rows."""
        self._replan = None
        self._progress.finish()
        return self

    def update(self, dtrain: DMatrix, iteration: int, fobj: Function | None = None) -> None:
        """Adds one round. `train` is quicker for many."""
        run = self._prepare(dtrain, fobj)[0]
        run.plan((), 1)
        try:
            run.step()
        finally:
            run.pause()

    def boost(self, dtrain: DMatrix, iteration: int, grad: Any, hess: Any) -> None:
        """Adds one round for these derivatives."""
        self.update(dtrain, iteration, lambda *_: (grad, hess))

    def _scores(self, evals: Evals, feval: Function | None, on_margins: bool) -> list[Score]:
        refusals = Refusals("xgboost", XGBoostError)
        given = RULES.canonical(self._params) | {
            "objective": _parameters.objective_in(self._params)
        }
        metrics = metrics_for(given, refusals)
        refusals.check()
        for data, _ in evals:
            self._check_names(_matrix(data))
        return judge(self._in_use(), self._watched(evals, metrics, feval, on_margins))

    def eval_set(
        self,
        evals: Evals,
        iteration: int = 0,
        feval: Function | None = None,
        output_margin: bool = True,
    ) -> str:
        scores = self._scores(evals, feval, output_margin)
        return f"[{iteration}]" + "".join(f"\t{it.data}-{it.metric}:{it.value}" for it in scores)

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    def _check_names(self, data: DMatrix) -> None:
        _check_names(self.feature_names, data.feature_names)

    def _between(self, iteration_range: tuple[int, int] | None) -> Forest:
        first, end = map(int, iteration_range or (0, 0))
        return self._in_use().only(range(first, end or self.num_boosted_rounds()))

    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] | None = (0, 0),
        strict_shape: bool = False,
    ) -> Array:
        """Contributions are exact SHAP values, also with `approx_contribs`."""
        rows = _matrix(data)._rows
        if validate_features:
            self._check_names(data)
        if not self._progress.rounds and not (pred_leaf or pred_contribs or pred_interactions):
            margins, link = _parameters.before_any_tree(self._params, rows)
            return (margins if output_margin else self._as_predicted(LINKS[link](margins))).astype(
                np.float32
            )
        forest = self._between(iteration_range)
        if pred_leaf:
            leaves = forest.leaves(rows).astype(np.float32)
            if strict_shape:
                return leaves.reshape(len(rows), forest.rounds, forest.parallel, -1).swapaxes(2, 3)
            return leaves[:, 0] if leaves.shape[1] == 1 else leaves
        if pred_contribs or pred_interactions:
            values = (forest.interactions if pred_interactions else forest.contributions)(rows)
            has_axis = forest.outputs > 1
        else:
            values = forest.margins(rows)
            values = values if output_margin else self._as_predicted(LINKS[forest.link](values))
            has_axis = values.ndim > 1
        return (values[:, None] if strict_shape and not has_axis else values).astype(np.float32)

    def inplace_predict(
        self,
        data: Any,
        iteration_range: tuple[int, int] | None = (0, 0),
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> Array:
        if predict_type not in ("value", "margin"):
            raise ValueError(f"predict_type must be value or margin, not {predict_type!r}")
        return self.predict(
            DMatrix(data, missing=missing, base_margin=base_margin),
            output_margin=predict_type == "margin",
            validate_features=validate_features,
            iteration_range=iteration_range,
            strict_shape=strict_shape,
        )

    def num_boosted_rounds(self) -> int:
        return self._progress.rounds

    def num_features(self) -> int:
        return len(self._in_use().columns.names)

    @property
    def feature_names(self) -> list[str] | None:
        forest = self._progress.so_far()
        return list(forest.columns.names) if forest and forest.columns.is_named else None

    @feature_names.setter
    def feature_names(self, names: Iterable[str] | None) -> None:
        forest, count = self._in_use(), self.num_features()
        columns = copy.copy(forest.columns)
        columns.names = [f"f{at}" for at in range(count)] if names is None else list(names)
        columns.is_named = names is not None
        if len(columns.names) != count:
            raise ValueError(f"there are {len(columns.names)} names for {count} features")
        self._progress = Progress(forest.but(columns=columns))

    def attr(self, key: str) -> str | None:
        return self._attributes.get(key)

    def attributes(self) -> dict[str, str]:
        return dict(self._attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """None removes an attribute."""
        merged = self._attributes | kwargs
        self._attributes = {name: str(it) for name, it in merged.items() if it is not None}

    def _of_early_stopping(self, name: str) -> str:
        if name not in self._attributes:
            raise AttributeError(f"`{name}` is only defined when early stopping is used.")
        return self._attributes[name]

    @property
    def best_iteration(self) -> int:
        """Counted from 0."""
        return int(self._of_early_stopping("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._of_early_stopping("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        objective = _parameters.objective_in(self._params)
        params = {name: it for name, it in RULES.canonical(self._params).items() if name in _KEPT}
        params = {name: np.asarray(it).tolist() for name, it in params.items()}
        state = {"params": params, "attributes": self._attributes, "types": self.feature_types}
        return bytearray(_files.encoded(self._in_use(), state, objective, raw_format == "json"))

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Writes XGBoost's JSON if the name ends in `.json`, and else its UBJSON."""
        data = self.save_raw("json" if os.fspath(fname).endswith(".json") else "ubj")
        with open(os.path.expanduser(fname), "wb") as file:
            file.write(data)

    def load_model(self, fname: Any) -> None:
        """From a path or from bytes, which we or XGBoost wrote."""
        if not isinstance(fname, bytes | bytearray):
            with open(os.path.expanduser(fname), "rb") as file:
                fname = file.read()
        forest, state = _files.decoded(bytes(fname))
        self._progress, self._attributes = Progress(forest), state["attributes"]
        self._params = RULES.updated(self._params, state["params"])
        self.feature_types = state["types"]

    def _intercept(self) -> Array:
        forest = self._in_use()
        link = forest.link if forest.link in ("logistic", "exp") else "identity"
        return LINKS[link](forest.start).astype(np.float32)

    def save_config(self) -> str:
        """The parameters in force, as text in XGBoost's groups."""
        forest = self._progress.so_far()
        model: Parameters = {}
        if forest is not None:
            model = {"base_score": self._intercept().tolist(), "num_feature": self.num_features()}
            model["num_target"] = 1 if forest.link == "softmax" else forest.outputs
        return json.dumps(_parameters.grouped(self._params, model))

    def load_config(self, config: str) -> None:
        self.set_param(_parameters.ungrouped(json.loads(config)))


#: A model file keeps the parameters that say what the trees predict.
_KEPT = (
    "objective num_class num_parallel_tree quantile_alpha huber_slope tweedie_variance_power "
    "aft_loss_distribution aft_loss_distribution_scale scale_pos_weight multi_strategy"
).split()


def _check_names(expected: list[str] | None, found: list[str] | None) -> None:
    if expected is not None and found is not None and expected != found:
        raise ValueError(f"feature_names mismatch: the model has {expected}, and the table {found}")
