"""Scores and curves of a model or of its predictions."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from .._device import adapters
from .._switch import formulas
from .._switch.recipe import LINKS
from .._switch.rows import Array, Rows, floats, sizes_of
from ._kinds import CatBoostError
from ._metrics import extended, metrics_for, parsed
from ._pool import Pool
from .core import CatBoost

_OF_CHANCES = """Logloss CrossEntropy MultiClass MultiLogloss MultiCrossEntropy Accuracy ZeroOneLoss
    HammingLoss BrierScore F F1 TotalF1 Precision Recall BalancedAccuracy MCC Kappa
    WKappa""".split()


def get_gpu_device_count() -> int:
    return len(adapters())


def eval_metric(
    label: Any, approx: Any, metric: Any, weight: Any = None, group_id: Any = None, **_: Any
) -> list[float]:
    """`approx` has the margins. Any weights count, whatever the metric's `use_weights`."""
    margins, name = np.asarray(floats(approx, "margins")), parsed(metric)[0]
    rows = Rows(
        margins, floats(label, "labels"), floats(weight, "weights"), sizes=sizes_of(None, group_id)
    )
    classes = margins.shape[1] if margins.ndim > rows.y.ndim and name != "MultiQuantile" else 0
    link = "exp" if name in ("Poisson", "Tweedie") else "identity"
    if name in _OF_CHANCES:
        link = "softmax" if classes else "logistic"
    return [
        float(it.formula(rows, margins if it.takes_margins else LINKS[link](margins)))
        for it in metrics_for(extended(metric, "use_weights=true"), classes)
    ]


def get_confusion_matrix(model: CatBoost, data: Pool, thread_count: int = -1) -> Array:
    """A line for each true class."""
    found = np.ravel(model.predict(data, "Class"))
    return np.asarray(confusion_matrix(data.get_label(), found, labels=model.classes_), np.float64)


def get_roc_curve(model: CatBoost, data: Pool, **_: Any) -> tuple[Array, Array, Array]:
    """The rates of false and of true positives, and their thresholds."""
    chances = model.predict(data, "Probability")[:, 1]
    hits, misses = formulas.curve(model._scored_rows(data).y, chances, None)
    return misses / misses[-1], hits / hits[-1], np.r_[1.0, np.unique(chances)[::-1]]


def get_fpr_curve(
    model: Any = None, data: Any = None, curve: Any = None, **_: Any
) -> tuple[Array, Array]:
    false, _true, thresholds = curve or get_roc_curve(model, data)
    return thresholds, false


def get_fnr_curve(
    model: Any = None, data: Any = None, curve: Any = None, **_: Any
) -> tuple[Array, Array]:
    _false, true, thresholds = curve or get_roc_curve(model, data)
    return thresholds, 1 - true


def select_threshold(
    model: Any = None,
    data: Any = None,
    curve: Any = None,
    FPR: float | None = None,
    FNR: float | None = None,
    **_: Any,
) -> float:
    """The threshold that keeps to one of the rates, or else that at which they meet."""
    if FPR is not None and FNR is not None:
        raise CatBoostError("give either FPR or FNR")
    false, true, thresholds = curve or get_roc_curve(model, data)
    if FPR is not None:
        return float(thresholds[false <= FPR][-1])
    return float(thresholds[1 - true <= (false if FNR is None else FNR)][0])
