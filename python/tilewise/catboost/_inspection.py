"""What a fitted model tells: predictions, scores, importances and its own file."""

import collections
import copy
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .._switch import drawing
from .._switch.estimator import Tabled, both_classes
from .._switch.forest import Explained, Forest, with_start
from .._switch.formulas import Metric
from .._switch.recipe import LINKS
from .._switch.rows import Array, Rows, as_table, is_frame
from .._switch.rules import Parameters
from ._kinds import CatBoostError, name_of
from ._metrics import is_object, metrics_for
from ._pool import Pool
from ._task import Target, own_metric
from ._training import History

Self = TypeVar("Self", bound="Fitted")

_FORMAT = "tilewise-catboost"
_KINDS = ("RawFormulaVal", "Exponent", "Probability", "LogProbability", "Class")


class Fitted(Explained, Tabled):
    _forest: Forest
    _target: Target
    #: All parameters of its fit, under their first names.
    _given: Parameters
    _history: History
    _best_iteration: int | None
    #: For each metric, whether more is better.
    _ways: dict[str, bool]
    _threshold = 0.5

    def is_fitted(self) -> bool:
        return hasattr(self, "_forest")

    __sklearn_is_fitted__ = is_fitted

    def _in_use(self) -> Forest:
        if not self.is_fitted():
            raise CatBoostError("there is no trained model; call fit or load_model first")
        return self._forest

    def _rows_of(self, X: Any) -> Rows:
        """A frame that has the features' names is read by those, and anything else by place."""
        rows, columns = (
            X._rows if isinstance(X, Pool) else Rows(as_table(X)),
            self._in_use().columns,
        )
        if is_frame(rows.data) and columns.is_named:
            found = X._names if isinstance(X, Pool) else [str(it) for it in rows.data.columns]
            if found != columns.names and set(columns.names) <= set(found or ()):
                rows = rows.but(
                    data=rows.data.iloc[:, [list(found or ()).index(it) for it in columns.names]]
                )
            elif found != columns.names and list(rows.data.columns) != list(
                range(rows.data.shape[1])
            ):
                lacking = [it for it in columns.names if it not in (found or ())]
                raise CatBoostError(f"the table lacks the features {lacking}")
        if rows.base_margin is None:
            return rows
        # A baseline adds to the model's own start.
        return rows.but(
            base_margin=np.asarray(rows.margins(self._forest.outputs)) + self._forest.replaced_start
        )

    def _scored_rows(self, pool: Pool) -> Rows:
        labelled = self._target.rows(pool)
        return self._rows_of(pool).but(labels=labelled.labels, weights=labelled.weights)

    def _between(self, start: int, end: int) -> Forest:
        return self._in_use().only(range(start, end or self._forest.rounds), keeps_start=False)

    def _as(self, kind: str, margins: Array) -> Array:
        if kind not in _KINDS:
            raise CatBoostError(f"prediction_type is {', '.join(_KINDS)}, not {kind!r}")
        if kind in ("RawFormulaVal", "Exponent"):
            return np.exp(margins) if kind == "Exponent" else margins
        chances = LINKS["softmax" if self._forest.link == "softmax" else "logistic"](margins)
        if kind != "Class":
            return (
                np.log(both_classes(chances)) if kind == "LogProbability" else both_classes(chances)
            )
        classes = self._target.classes
        if len(classes) and margins.ndim > 1:
            return np.asarray(classes[margins.argmax(axis=1)][:, None])
        chosen = (chances > self._threshold).astype(np.int64)
        return classes[chosen] if len(classes) else chosen

    def _predict(self, data: Any, kind: str, start: int, end: int) -> Any:
        """One row can be given by itself, and then gets an answer without that axis."""
        is_single = (
            not isinstance(data, Pool)
            and len(np.shape(data) if not hasattr(data, "shape") else data.shape) == 1
        )
        rows = self._rows_of(np.array([list(data)], dtype=object) if is_single else data)
        values = self._as(kind, self._margins(self._between(start, end), rows))
        return values[0] if is_single else values

    def _margins(self, forest: Forest, rows: Rows) -> Array:
        return forest.predict(rows) if forest.link == "sorted" else forest.margins(rows)

    def _stages(self, rows: Rows, start: int, end: int, period: int) -> Iterator[Array]:
        end = end or self._in_use().rounds
        for stop in [*range(start + period, end, period), end]:
            yield self._margins(self._between(start, stop), rows)

    def _staged(self, data: Any, kind: str, start: int, end: int, period: int) -> Iterator[Array]:
        return (self._as(kind, it) for it in self._stages(self._rows_of(data), start, end, period))

    def _metrics(self, stated: Any) -> list[Metric]:
        forest = self._in_use()
        classes = forest.outputs if len(self._target.classes) and forest.outputs > 1 else 0
        return metrics_for(stated, classes)

    def _score(self, metric: Metric, rows: Rows, margins: Array) -> float:
        return float(
            metric.formula(
                rows, margins if metric.takes_margins else LINKS[self._forest.link](margins)
            )
        )

    def eval_metrics(
        self,
        data: Pool,
        metrics: Any,
        ntree_start: int = 0,
        ntree_end: int = 0,
        eval_period: int = 1,
        **_: Any,
    ) -> dict[str, list[float]]:
        """The scores after the first round, after each `eval_period` more, and after the last."""
        listed = [metrics] if isinstance(metrics, str) or is_object(metrics) else metrics
        found, rows = [it for each in listed for it in self._metrics(each)], self._scored_rows(data)
        end, results = ntree_end or self._forest.rounds, collections.defaultdict(list)
        for stop in [*range(ntree_start + 1, end, eval_period), end]:
            margins = self._margins(self._between(ntree_start, stop), rows)
            for it in found:
                results[it.name].append(self._score(it, rows, margins))
        return dict(results)

    def calc_leaf_indexes(
        self, data: Any, ntree_start: int = 0, ntree_end: int = 0, **_: Any
    ) -> Array:
        return self._between(ntree_start, ntree_end).leaf_numbers(self._rows_of(data))

    def get_feature_importance(
        self,
        data: Pool | None = None,
        type: Any = "FeatureImportance",
        prettified: bool = False,
        *,
        fstr_type: Any = None,
        reference_data: Any = None,
        model_output: str = "Raw",
        **_: Any,
    ) -> Any:
        """`PredictionValuesChange` is each feature's share of the gain, in percent."""
        forest, kind = self._in_use(), name_of(fstr_type or type)
        if reference_data is not None or model_output != "Raw":
            raise CatBoostError(
                "SHAP values explain the margin by the trees' covers, without reference_data"
            )
        headings = ["First Feature Index", "Second Feature Index", "Interaction"]
        if kind in ("FeatureImportance", "PredictionValuesChange"):
            gains = forest.importances("gain")
            values = 100 * gains / (gains.sum() or 1)
        elif kind == "Interaction":
            values = _pair_strengths(forest)
        elif kind not in ("LossFunctionChange", "ShapValues", "ShapInteractionValues"):
            raise CatBoostError(f"there is no importance of the type {kind}")
        elif data is None:
            raise CatBoostError(f"{kind} needs a Pool as data")
        elif kind == "LossFunctionChange":
            values = self._loss_changes(self._scored_rows(data))
        else:
            values = (forest.contributions if kind == "ShapValues" else forest.interactions)(
                self._rows_of(data)
            )
        if not prettified:
            return values
        import pandas as pd

        if values.ndim > 1:
            return pd.DataFrame(values, columns=headings if kind == "Interaction" else None)
        table = pd.DataFrame({"Feature Id": forest.columns.names, "Importances": values})
        return table.sort_values("Importances", ascending=False, kind="stable", ignore_index=True)

    def _loss(self) -> Metric:
        stated = self._given["loss_function"]
        return self._metrics(
            self._given["eval_metric"] if is_object(stated) else own_metric(stated)
        )[0]

    def _loss_changes(self, rows: Rows) -> Array:
        """How much worse the score gets without each feature's SHAP values."""
        metric, values = self._loss(), self._forest.contributions(rows)
        margins = values.sum(axis=-1)
        without = [
            self._score(metric, rows, margins - it) for it in np.moveaxis(values, -1, 0)[:-1]
        ]
        changes: Array = np.array(without) - self._score(metric, rows, margins)
        return -changes if metric.is_maximized else changes

    def plot_tree(self, tree_idx: int, pool: Pool | None = None) -> Any:
        """A `graphviz.Digraph`. `tilewise.plot_tree` draws with Matplotlib."""
        return drawing.digraph(drawing.tree_at(self._in_use().nodes, tree_idx), False)

    def shrink(self, ntree_end: int, ntree_start: int = 0) -> None:
        self._forest = self._between(ntree_start, ntree_end)

    def copy(self: Self) -> Self:
        return copy.deepcopy(self)

    def get_scale_and_bias(self) -> tuple[float, Any]:
        start = self._in_use().start.tolist()
        return 1.0, start[0] if len(start) == 1 else start

    def set_scale_and_bias(self, scale: float, bias: Any) -> None:
        if scale != 1:
            raise CatBoostError("only the bias can be set; scale the predictions")
        self._forest = self._in_use().but(trees=with_start(self._forest.trees, np.asarray(bias)))

    def set_feature_names(self, feature_names: Sequence[str]) -> None:
        columns = copy.copy(self._in_use().columns)
        if len(feature_names) != len(columns.names):
            raise CatBoostError(
                f"there are {len(feature_names)} names for {len(columns.names)} features"
            )
        columns.names, columns.is_named = list(feature_names), True
        self._forest = self._forest.but(columns=columns)

    def get_cat_feature_indices(self) -> list[int]:
        return sorted(self._in_use().columns.categorical)

    def get_text_feature_indices(self) -> list[int]:
        return sorted(self._in_use().columns.text)

    def get_tree_leaf_counts(self) -> Array:
        return np.array([sum(it.is_leaf for it in tree) for tree in self._in_use().nodes])

    def get_leaf_values(self) -> Array:
        return np.concatenate(
            [it.values for tree in self._in_use().nodes for it in tree if it.is_leaf]
        )

    def get_evals_result(self) -> History:
        return self._history if self.is_fitted() else {}

    def get_best_iteration(self) -> int | None:
        """Counted from 0, and None without a validation set."""
        return self._best_iteration if self.is_fitted() else None

    def get_best_score(self) -> dict[str, dict[str, float]]:
        """The best of each set and metric, in whichever round."""
        return {
            data: {name: (max if self._ways[name] else min)(values) for name, values in own.items()}
            for data, own in self.get_evals_result().items()
        }

    def get_all_params(self) -> Parameters:
        self._in_use()
        defaults = {"iterations": 1000, "depth": 6, "l2_leaf_reg": 3, "border_count": 254, "rsm": 1}
        return defaults | {"random_seed": 0, "grow_policy": "SymmetricTree"} | self._given

    def _once_fitted(self, value: Any) -> Any:
        return value() if self.is_fitted() else None

    evals_result_ = property(get_evals_result)
    best_iteration_ = property(get_best_iteration)
    best_score_ = property(get_best_score)
    feature_importances_ = property(lambda it: it._once_fitted(it.get_feature_importance))
    tree_count_ = property(lambda it: it._once_fitted(lambda: it._forest.rounds))
    feature_names_ = property(lambda it: it._once_fitted(lambda: list(it._forest.columns.names)))
    learning_rate_ = property(lambda it: it._once_fitted(lambda: it._given["learning_rate"]))
    random_seed_ = property(lambda it: it._once_fitted(lambda: it._given.get("random_seed", 0)))
    n_features_in_ = property(lambda it: len(it.feature_names_ or ()))
    classes_ = property(lambda it: it._target.classes if it.is_fitted() else np.empty(0))

    def save_model(self, fname: str | os.PathLike[str], format: str = "cbm", **_: Any) -> None:
        """The formats `cbm` and `json` both write our own JSON, which CatBoost does not read."""
        if format == "onnx":
            return self._in_use().model.save(fname, format="onnx")
        if format not in ("cbm", "json"):
            raise CatBoostError(f"the format is cbm, json or onnx, not {format!r}")
        state = {
            "format": _FORMAT,
            "forest": self._in_use().to_state(),
            "target": vars(self._target),
            "given": self._given,
            "results": [self._history, self._best_iteration, self._ways, self._threshold],
        }
        text = json.dumps(
            state, default=lambda it: it.tolist() if hasattr(it, "tolist") else str(it)
        )
        with open(fname, "w", encoding="utf-8") as file:
            file.write(text)

    def load_model(
        self: Self, fname: Any = None, format: str = "cbm", stream: Any = None, blob: Any = None
    ) -> Self:
        if fname is not None:
            with open(fname, "rb") as file:
                blob = file.read()
        blob = stream.read() if blob is None else blob
        if not blob.startswith(f'{{"format": "{_FORMAT}"'.encode()):
            raise CatBoostError(
                "only files of tilewise.catboost are read, and not CatBoost's own; train anew"
            )
        state = json.loads(blob)
        self._forest, self._given = Forest.from_state(state["forest"]), state["given"]
        classes, border, weights = state["target"].values()
        self._target = Target(
            np.array(classes), border, None if weights is None else np.array(weights)
        )
        self._history, self._best_iteration, self._ways, self._threshold = state["results"]
        return self


def _pair_strengths(forest: Forest) -> Array:
    """Two features and their share in percent, from the strongest down.

    In a tree, a leaf counts for a pair if both tests send it the same way, and else against.
    """
    totals: collections.Counter[tuple[int, int]] = collections.Counter()
    for tree in forest.nodes:
        sums: dict[tuple[int, int], float] = collections.defaultdict(float)
        paths: dict[int, list[tuple[int, int]]] = {0: []}
        for node in tree:
            path = paths[node.number]
            if node.feature is not None:
                paths[node.left], paths[node.right] = (
                    [*path, (node.feature, it)] for it in (-1, 1)
                )
                continue
            for (a, first), (b, second) in itertools.combinations(sorted(path), 2):
                if a != b:
                    sums[a, b] += first * second * sum(node.values)
        totals.update({pair: abs(it) for pair, it in sums.items()})
    scale = 100 / (totals.total() or 1)
    return np.array([(*pair, it * scale) for pair, it in totals.most_common()]).reshape(-1, 3)
