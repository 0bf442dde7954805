"""What a fit is to do: its classes, its recipe, and what it scores."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _labels
from .._switch.columns import Columns
from .._switch.formulas import Metric
from .._switch.rows import Array, Rows, floats
from .._switch.rules import Parameters, Refusals
from .._switch.run import Watched
from . import _parameters
from ._kinds import CatBoostError
from ._metrics import in_both_weightings, is_costly, is_object, metrics_for, parsed
from ._parameters import BY_LAMBDAS, OF_CLASSES
from ._pool import Pool


@dataclasses.dataclass
class Target:
    """How labels become numbers and weights."""

    #: Empty if the labels are numbers.
    classes: Array
    #: Labels above it are the second class.
    border: float | None = None
    class_weights: Array | None = None

    def rows(self, pool: Pool) -> Rows:
        if (labels := pool.get_label()) is None:
            raise CatBoostError("the pool has no labels")
        if self.border is not None:
            labels = labels.astype(np.float64) > self.border
        elif len(self.classes):
            labels = _labels.places(labels, self.classes)
        weights = pool._rows.weights
        if self.class_weights is not None:
            weights = self.class_weights[labels.astype(np.intp)] * (
                1 if weights is None else weights
            )
        return pool._rows.but(labels=floats(labels, "labels"), weights=weights)


def default_loss(kind: str, pool: Pool, given: Parameters) -> str:
    labels = pool.get_label()
    if kind != "classifier" or labels is None:
        return "YetiRank" if kind == "ranker" else "RMSE"
    if labels.ndim > 1:
        return "MultiLogloss" if np.isin(labels, (0, 1)).all() else "MultiCrossEntropy"
    count = given.get("classes_count") or len(given.get("class_names", _labels.distinct(labels)))
    return "MultiClass" if count > 2 and "target_border" not in given else "Logloss"


def target_of(given: Parameters, pool: Pool, is_classifier: bool, refusals: Refusals) -> Target:
    stated, labels = given["loss_function"], pool.get_label()
    has_classes = is_classifier if is_object(stated) else parsed(stated)[0] in OF_CLASSES
    weightings = [
        it for it in ("class_weights", "auto_class_weights", "scale_pos_weight") if it in given
    ]
    weightings = [it for it in weightings if str(given[it]) != "None"]
    if not has_classes or labels is None or labels.ndim > 1:
        for name in weightings:
            refusals.add(name, given[name], "it needs the objective Logloss or MultiClass")
        return Target(np.empty(0))
    if "target_border" in given:
        target = Target(np.arange(2), given["target_border"])
    elif "class_names" in given:
        target = Target(np.array(given["class_names"]))
    elif given.get("classes_count"):
        target = Target(np.arange(given["classes_count"]))
    else:
        target = Target(_labels.classes(labels))
    if len(target.classes) < 2:
        raise CatBoostError("the labels have only one class, so there is nothing to tell apart")
    for name in weightings:
        with refusals.about(name, given[name]):
            if name != weightings[0]:
                raise ValueError(f"it rules out {weightings[0]}")
            target.class_weights = _class_weights(name, given[name], target, pool)
    return target


def _class_weights(name: str, value: Any, target: Target, pool: Pool) -> Array:
    classes = target.classes.tolist()
    if name == "auto_class_weights":
        if value not in ("Balanced", "SqrtBalanced"):
            raise ValueError("it can be Balanced or SqrtBalanced")
        rows = target.rows(pool)
        totals = np.bincount(rows.y.astype(np.intp), rows.weights, len(classes))
        ratios = np.divide(totals.max(), totals, out=np.ones(len(totals)), where=totals > 0)
        return np.asarray(ratios if value == "Balanced" else np.sqrt(ratios))
    if isinstance(value, Mapping):
        value = [value[it] for it in classes if it in value]
    weights = np.array([1.0, value] if name == "scale_pos_weight" else value, np.float64)
    if len(weights) != len(classes):
        raise ValueError(f"it must weigh each of the classes {classes}")
    return weights


class Task:
    """`given` is completed by the objective and the rate. The caller checks `refusals`."""

    def __init__(
        self, given: Parameters, target: Target, pool: Pool, columns: Columns, refusals: Refusals
    ) -> None:
        self.target, self.rows = target, target.rows(pool)
        self.recipe = _parameters.recipe_for(
            given, self.rows, columns, len(target.classes), refusals
        )
        self.metrics: list[Metric] = []
        stated, deciding = given["loss_function"], given.get("eval_metric")
        own = None if is_object(stated) or refusals.has("loss_function") else own_metric(stated)
        if deciding is None and is_object(stated):
            refusals.add("loss_function", stated, "an objective of your own needs an eval_metric")
        further = given.get("custom_metric", [])
        further = [further] if isinstance(further, str) else list(further)
        if self.rows.weights is not None:
            further = [it for each in further for it in in_both_weightings(each)]
        wanted = [
            ("eval_metric", deciding),
            ("loss_function", own),
            *(("custom_metric", it) for it in further),
        ]
        found: dict[str, Metric] = {}
        for name, metric in [it for it in wanted if it[1] is not None]:
            with refusals.about(name, metric):
                listed = metrics_for(
                    metric,
                    self.recipe.outputs(self.rows) if self.recipe.objective == "multiclass" else 0,
                    self.rows.y.ndim > 1,
                )
                if name == "eval_metric" and len(listed) > 1:
                    raise ValueError("it has a score for each class; use TotalF1")
                found |= {it.name: it for it in listed}
        #: The first decides which round is best.
        self.metrics = list(found.values())

    def watched(self, others: Sequence[tuple[str, Pool]]) -> list[Watched]:
        learn = Watched("learn", self.rows, [it for it in self.metrics if not is_costly(it)])
        return [learn, *(Watched(name, self.target.rows(it), self.metrics) for name, it in others)]


def own_metric(loss: object) -> str:
    name = parsed(loss)[0]
    return "NDCG" if name in BY_LAMBDAS else "PairLogit" if name.startswith("Pair") else str(loss)
