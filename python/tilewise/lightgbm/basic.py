"""`Booster`, and the `Dataset` that it trains on."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from .._switch.columns import names_in
from .._switch.forest import Explained, Forest
from .._switch.formulas import Metric, Score
from .._switch.recipe import Recipe
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals
from .._switch.run import Progress, Run, Watched, judge
from . import _dumps, _parameters
from ._dataset import Dataset, table_of
from ._log import LightGBMError, log
from ._metrics import metrics_for
from ._parameters import RULES
from .callback import EvalResult

__all__ = ["Booster", "Dataset", "LightGBMError"]

Function = Callable[[Array, Dataset], Any]
Functions = Function | Sequence[Function] | None


def results_of(scores: list[Score]) -> list[EvalResult]:
    return [EvalResult(*it) for it in scores]


class Booster(Explained):
    """Trees and their parameters. After early stopping it uses the rounds up to the best."""

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: str | os.PathLike[str] | None = None,
        model_str: str | None = None,
    ) -> None:
        self._progress = Progress()
        self.params: Parameters = dict(params or {})
        #: Counted from 1. Without early stopping it is 0 or less.
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self._train_data_name = "training"
        self._valid: list[tuple[Dataset, str]] = []
        #: While a loop trains it: how to make the recipe anew after a change of parameters.
        self._replan: Callable[[], Recipe] | None = None
        self.train_set = train_set
        if model_file is not None:
            with open(model_file, encoding="utf-8") as file:
                model_str = file.read()
        if model_str is not None:
            self.model_from_string(model_str)
        elif not isinstance(train_set, Dataset):
            raise TypeError(
                "a Booster needs a Dataset of tilewise.lightgbm, a model_file or a model_str"
            )
        else:
            self.params = RULES.updated(train_set.params, self.params)
            if RULES.canonical(self.params).get("verbosity", 1) >= 0:
                for name in RULES.unknown(self.params):
                    log(f"[LightGBM] [Warning] Unknown parameter: {name}", "warning")

    def __getstate__(self) -> dict[str, Any]:
        params = self.params
        if self._objective() == "custom":
            params = RULES.updated(params, {"objective": "custom"})
        return vars(self) | {"params": params, "_replan": None, "train_set": None, "_valid": []}

    def __copy__(self) -> "Booster":
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__() | {"_progress": Progress(self._progress.so_far())})
        return twin

    def _objective(self) -> str:
        return _parameters.objective_in(RULES.canonical(self.params))

    def _prepare(self, fobj: Function | None) -> tuple[Run, list[Metric], Callable[[], Recipe]]:
        if (data := self.train_set) is None:
            raise LightGBMError(
                "the booster has no training set; train with keep_training_booster=True"
            )
        stated = RULES.canonical(self.params).get("objective")
        function = fobj or (stated if callable(stated) else None)
        rows, columns = data._rows, data._columns(self.params)

        def derive(margins: Array) -> list[Array]:
            """A flat result has all rows of one class, and then those of the next."""
            assert function is not None
            both = [np.asarray(it) for it in function(margins, data)]
            return [
                it.reshape(margins.shape, order="F") if it.size == margins.size else it
                for it in both
            ]

        def plan() -> tuple[Recipe, list[Metric]]:
            return _parameters.plan(self.params, rows, columns, derive if function else None)

        recipe, metrics = plan()
        return self._progress.prepare(recipe, rows, columns), metrics, lambda: plan()[0]

    def _begin(
        self, rounds: int, with_training: bool, feval: Functions, is_fold: bool = False
    ) -> Run:
        """The caller steps the run, and then calls `_end`."""
        run, metrics, self._replan = self._prepare(None)
        sets = [(self.train_set, self._train_data_name)] if with_training and self.train_set else []
        run.plan(_watched([*sets, *self._valid], metrics, feval), rounds, is_fold)
        return run

    def _end(self) -> None:
        self._replan = None
        if self._progress.run is not None:
            self._progress.run.pause()

    def update(self, train_set: Dataset | None = None, fobj: Function | None = None) -> bool:
        """Adds one round. `train` is quicker for many."""
        self.train_set = train_set or self.train_set
        run = self._prepare(fobj)[0]
        run.plan((), 1)
        try:
            run.step()
        finally:
            run.pause()
        return False

    def rollback_one_iter(self) -> "Booster":
        rounds = self.current_iteration() - 1
        self._progress = Progress(
            self._progress.forest().only(range(rounds)) if rounds > 0 else None
        )
        return self

    def reset_parameter(self, params: Mapping[str, Any]) -> "Booster":
        self.params = RULES.updated(self.params, params)
        if self._replan and self._progress.run:
            self._progress.run.change(self._replan())
        return self

    def free_dataset(self) -> "Booster":
        self._progress.finish()
        self.train_set, self._valid = None, []
        return self

    def set_train_data_name(self, name: str) -> "Booster":
        self._train_data_name = name
        return self

    def add_valid(self, data: Dataset, name: str) -> "Booster":
        if not isinstance(data, Dataset):
            raise TypeError(f"a validation set must be a Dataset, not {type(data).__name__}")
        self._valid.append((data, name))
        return self

    def eval(self, data: Dataset, name: str, feval: Functions = None) -> list[EvalResult]:
        refusals = Refusals("lightgbm", LightGBMError)
        metrics = metrics_for(RULES.canonical(self.params), self._objective(), refusals)
        refusals.check()
        return results_of(judge(self._progress.forest(), _watched([(data, name)], metrics, feval)))

    def eval_train(self, feval: Functions = None) -> list[EvalResult]:
        if self.train_set is None:
            raise LightGBMError(
                "the booster has no training set; train with keep_training_booster=True"
            )
        return self.eval(self.train_set, self._train_data_name, feval)

    def eval_valid(self, feval: Functions = None) -> list[EvalResult]:
        return [it for data, name in self._valid for it in self.eval(data, name, feval)]

    def _between(self, start_iteration: int = 0, num_iteration: int | None = None) -> Forest:
        forest, start = self._progress.forest(), max(start_iteration, 0)
        if num_iteration is None:
            num_iteration = self.best_iteration if start == 0 else 0
        end = min(start + num_iteration, forest.rounds) if num_iteration > 0 else forest.rounds
        return forest.only(range(start, end), keeps_start=False)

    def _in_use(self) -> Forest:
        return self._between()

    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Columns count by their places. All trees are summed, also with `pred_early_stop`."""
        if isinstance(data, Dataset):
            raise TypeError(
                "Cannot use Dataset instance for prediction, please use raw data instead"
            )
        forest, rows = self._between(start_iteration, num_iteration), Rows(table_of(data))
        if validate_features:
            pairs = zip(forest.columns.names, names_in(rows.data) or (), strict=False)
            for at, (expected, found) in enumerate(pairs):
                if expected != found.replace(" ", "_"):
                    raise LightGBMError(
                        f"Expected '{expected}' at position {at} but found '{found}'"
                    )
        refusals = Refusals("lightgbm", LightGBMError)
        given = RULES.read(kwargs, refusals)
        refusals.check()
        if pred_leaf or given.get("predict_leaf_index"):
            return forest.leaf_numbers(rows)
        if pred_contrib or given.get("predict_contrib"):
            values = forest.contributions(rows)
            if not scipy.sparse.issparse(data):
                return values.reshape(len(rows), -1)
            kind = scipy.sparse.csc_matrix if data.format == "csc" else scipy.sparse.csr_matrix
            return kind(values) if values.ndim == 2 else [kind(it) for it in values.swapaxes(0, 1)]
        is_raw = raw_score or given.get("predict_raw_score")
        return forest.margins(rows) if is_raw else forest.predict(rows)

    def current_iteration(self) -> int:
        return self._progress.rounds

    def num_model_per_iteration(self) -> int:
        return self._progress.forest().outputs

    def num_trees(self) -> int:
        return (
            self.current_iteration() and self.current_iteration() * self.num_model_per_iteration()
        )

    def feature_name(self) -> list[str]:
        if not self.current_iteration() and self.train_set is not None:
            return self.train_set.get_feature_name()
        return list(self._progress.forest().columns.names)

    def num_feature(self) -> int:
        return len(self.feature_name())

    @property
    def pandas_categorical(self) -> list[list[Any]]:
        return list(self._progress.forest().columns.levels.values())

    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> Array:
        """Each feature's number of splits, or their total gain."""
        if importance_type not in ("split", "gain"):
            raise ValueError(f"importance_type is split or gain, not {importance_type!r}")
        forest = self._between(0, iteration)
        if importance_type == "gain":
            return forest.importances("gain")
        return forest.importances("splits").astype(np.int32)

    def get_split_value_histogram(
        self, feature: int | str, bins: int | str | None = None, xgboost_style: bool = False
    ) -> Any:
        """The counts and the borders, or each upper end with its count."""
        place = self.feature_name().index(feature) if isinstance(feature, str) else feature
        values = self._in_use().thresholds(place)
        if bins is None or (isinstance(bins, int) and xgboost_style):
            distinct = len(np.unique(values))
            bins = max(distinct if bins is None else min(distinct, bins), 1)
        counts, ends = np.histogram(values, bins)
        if not xgboost_style:
            return counts, ends
        import pandas as pd

        return pd.DataFrame({"SplitValue": ends[1:], "Count": counts})[counts > 0].reset_index(
            drop=True
        )

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        forest = self._progress.forest()
        leaf = [it for it in forest.nodes[tree_id] if it.is_leaf][leaf_id]
        return leaf.values[0] + float(forest.start[tree_id] if tree_id < forest.outputs else 0)

    def trees_to_dataframe(self) -> Any:
        return _dumps.as_frame(self._in_use())

    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> dict[str, Any]:
        forest = self._between(start_iteration, num_iteration)
        model = _dumps.as_dict(forest, self._objective())
        if importance_type == "gain":
            gains = dict(
                zip(forest.columns.names, forest.importances("gain").tolist(), strict=True)
            )
            model["feature_importances"] = {it: gains[it] for it in model["feature_importances"]}
        return model

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """LightGBM's text, which LightGBM reads too."""
        return _dumps.as_text(self._between(start_iteration, num_iteration), self._objective())

    def save_model(
        self,
        filename: str | os.PathLike[str],
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> "Booster":
        text = self.model_to_string(num_iteration, start_iteration)
        with open(filename, "w", encoding="utf-8", newline="\n") as file:
            file.write(text)
        return self

    def model_from_string(self, model_str: str) -> "Booster":
        forest, objective = _dumps.from_text(model_str)
        self._progress = Progress(forest)
        self.params = RULES.updated(
            self.params, {"objective": objective, "num_class": forest.outputs}
        )
        return self

    def refit(self, *arguments: Any, **keywords: Any) -> "Booster":
        raise LightGBMError(
            "refit: the leaves of existing trees are not updated; continue with init_model"
        )


def _watched(
    sets: Sequence[tuple[Dataset, str]], metrics: list[Metric], feval: Functions
) -> list[Watched]:
    def bound(function: Function, data: Dataset) -> Metric:
        def formula(_: Rows, predicted: Array) -> list[Any]:
            found = function(predicted, data)
            return found if isinstance(found, list) else [found]

        return Metric("", formula)

    functions = [feval] if callable(feval) else [it for it in feval or () if callable(it)]
    return [
        Watched(name, data._rows, [*metrics, *(bound(it, data) for it in functions)])
        for data, name in sets
    ]
