"""What to train, in our terms."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from .formulas import Metric
from .rows import Array, Rows
from .rules import Parameters

#: From labels and margins to gradients and hessians.
Derivatives = Callable[[Array, Array], tuple[Array, Array]]

LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda margins: margins,
    "logistic": scipy.special.expit,
    "softmax": lambda margins: scipy.special.softmax(margins, axis=1),
    "exp": np.exp,
    "sorted": lambda margins: np.sort(margins, axis=1),
    "step": lambda margins: (margins > 0).astype(margins.dtype),
}
_OWN_LINKS = {
    **dict.fromkeys(("binary", "logistic"), "logistic"),
    **dict.fromkeys(("poisson", "gamma", "tweedie", "cox"), "exp"),
    **dict.fromkeys(("aft", "aft-logistic", "aft-extreme"), "exp"),
    "multiclass": "softmax",
}
_MOST_RELEVANCE = 31
#: LightGBM and CatBoost smooth rare categories. So does our target statistic, which a feature of
#: more categories than these gets.
FEW_CATEGORIES = 16


def link_of(objective: str) -> str:
    """That of one of our objectives."""
    return "sorted" if "," in objective else _OWN_LINKS.get(objective.partition(":")[0], "identity")


@dataclasses.dataclass
class Recipe:
    #: One of ours.
    objective: str
    #: Parameters of `tilewise.train`.
    settings: Parameters = dataclasses.field(default_factory=dict)
    #: Parameters of `tilewise.Dataset`.
    binning: Parameters = dataclasses.field(default_factory=dict)
    #: What turns margins into predictions, if not the objective's own link.
    stated_link: str | None = None
    #: The labels count from 0 to one below this.
    classes: int | None = None
    #: They replace the objective's, and are multiplied by the weights.
    derivatives: Derivatives | None = None
    #: Whether the derivatives are the user's, who has applied any weights.
    is_custom: bool = False
    #: The margin before the first tree, or one for each output. None is the best constant.
    start: Any = None
    #: Whether the best constants of the classes are shifted to a sum of 0.
    is_centred: bool = False
    #: From the user's rows to those that the objective is to see.
    view: Callable[[Rows], Rows] | None = None
    #: So many of our rounds share their derivatives, and are one round to the user.
    parallel: int = 1
    #: Whether all rounds have the first one's derivatives, and the model is their mean.
    is_average: bool = False
    #: The library's hessians over ours.
    hessian_scale: float = 1.0

    @property
    def link(self) -> str:
        return self.stated_link or link_of(self.objective)

    def outputs(self, rows: Rows) -> int:
        if self.objective == "multiclass":
            return self.classes or 0
        has_targets = rows.y.ndim > 1 and link_of(self.objective) != "exp"
        return rows.y.shape[1] if has_targets else self.objective.count(",") + 1

    def sums(self, metric: Metric, rows: Rows) -> bool:
        """Whether the crate's own form of this metric gives the library's figure."""
        kind, link = (metric.native or "").partition(":")[0], self.link
        if kind == "survival":
            return True
        if link != link_of(self.objective) or self.view or self.is_average:
            return False
        if not metric.heeds_weights and rows.weights is not None:
            return False
        if kind == "auc":
            is_binary = link == "logistic" and rows.y.ndim == 1 and rows.sizes is None
            return is_binary and np.array_equal(np.unique(rows.y), [0, 1])
        if kind in ("logloss", "accuracy"):
            return link in ("logistic", "softmax")
        if kind == "ndcg":
            return self.objective.startswith("rank")
        is_survival = self.objective.startswith(("cox", "aft"))
        return bool(kind) and link not in ("softmax", "sorted") and not is_survival

    def follow(self, function: Callable[[Array], Any]) -> None:
        """Takes the derivatives from the user's function of the margins."""

        def derive(_: Array, margins: Array) -> tuple[Array, Array]:
            gradients, hessians = (np.asarray(it, np.float64) for it in function(margins))
            if not gradients.size == hessians.size == margins.size:
                raise ValueError(
                    f"the objective must give gradients and hessians of shape {margins.shape}"
                )
            if (hessians < 0).any():
                warnings.warn(
                    "the objective gave negative hessians, which count as 0", stacklevel=2
                )
            return gradients.reshape(margins.shape), np.maximum(hessians, 0).reshape(margins.shape)

        self.derivatives, self.is_custom = derive, True

    def share_derivatives(self) -> None:
        """For the trees of a forest, whose derivatives have to be kept on the host."""
        name, _, number = self.objective.partition(":")
        if self.derivatives is None and name not in _DERIVATIVES:
            raise ValueError(f"a forest of trees cannot be grown for the objective {name}")
        if self.derivatives is None:
            self.derivatives = _tweedie(float(number)) if number else _DERIVATIVES[name]


def _logistic(labels: Array, margins: Array) -> tuple[Array, Array]:
    chances = scipy.special.expit(margins)
    return chances - labels, chances * (1 - chances)


def _softmax(labels: Array, margins: Array) -> tuple[Array, Array]:
    chances, classes = scipy.special.softmax(margins, axis=1), margins.shape[1]
    hessians = classes / (classes - 1) * chances * (1 - chances)
    return chances - (labels[:, None] == np.arange(classes)), hessians


def _tweedie(power: float) -> Derivatives:
    def derive(labels: Array, margins: Array) -> tuple[Array, Array]:
        pull, push = labels * np.exp((1 - power) * margins), np.exp((2 - power) * margins)
        return push - pull, (2 - power) * push - (1 - power) * pull

    return derive


_DERIVATIVES: dict[str, Derivatives] = {
    "squared": lambda labels, margins: (margins - labels, np.ones_like(margins)),
    "binary": _logistic,
    "logistic": _logistic,
    "multiclass": _softmax,
    "poisson": lambda labels, margins: (np.exp(margins) - labels, np.exp(margins + 0.7)),
    "gamma": _tweedie(2),
    "tweedie": _tweedie(1.5),
}


def one_against_rest(rows: Rows, classes: int) -> Recipe:
    """Each class has a logistic model of its own."""

    def derive(labels: Array, margins: Array) -> tuple[Array, Array]:
        return _logistic(labels[:, None] == np.arange(classes), margins)

    totals = np.bincount(class_labels(rows, classes), rows.row_weights, classes)
    start = scipy.special.logit(np.clip(totals / totals.sum(), 1e-15, 1 - 1e-15))
    return Recipe(
        "multiclass", stated_link="logistic", classes=classes, derivatives=derive, start=start
    )


def class_labels(rows: Rows, classes: int) -> Array:
    if rows.y.ndim > 1 or not np.isin(rows.y, np.arange(classes)).all():
        raise ValueError(f"the labels must be whole numbers from 0 to {classes - 1}")
    return rows.y.astype(np.intp)


def by_gain(gain: Callable[[Array], Array]) -> Callable[[Rows], Rows]:
    """A view with the relevances for which our gain, 2^relevance - 1, is this one."""
    return lambda rows: rows.but(labels=np.log2(gain(rows.y) + 1))


def by_order(rows: Rows) -> Rows:
    """A view for an objective that only compares a query's labels, which can be any numbers."""
    if 0 <= rows.y.min() and rows.y.max() <= _MOST_RELEVANCE:
        return rows
    ranks = np.unique(rows.y, return_inverse=True)[1]
    return rows.but(labels=ranks * (_MOST_RELEVANCE / max(ranks.max(), 1)))


def relative_to_labels(rows: Rows) -> Rows:
    """A view in which an absolute error counts as a share of its label, or of 1 if that is more."""
    shares = 1 / np.maximum(np.abs(rows.y), 1)
    own = 1.0 if rows.row_weights is None else rows.row_weights
    return rows.but(weights=own * shares / shares.mean())
