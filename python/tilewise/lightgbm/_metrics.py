"""LightGBM's metrics."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from .._switch import formulas
from .._switch.formulas import Metric, pointwise
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals

#: Each metric's main name, by any of its names and by those of the objectives that default to it.
NAMES = {
    alias: names.split()[0]
    for names in [
        "l1 mean_absolute_error mae regression_l1",
        "l2 mean_squared_error mse regression_l2 regression",
        "rmse root_mean_squared_error l2_root",
        "mape mean_absolute_percentage_error",
        "ndcg lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
        "map mean_average_precision",
        "binary_logloss binary",
        "multi_logloss multiclass softmax multiclassova multiclass_ova ova ovr",
        "cross_entropy xentropy",
        "kullback_leibler kldiv",
        "custom none null na",
        *"quantile huber fair poisson gamma gamma_deviance tweedie r2 auc".split(),
        *"average_precision binary_error multi_error auc_mu".split(),
    ]
    for alias in names.split()
}


def _total_gamma_deviance(rows: Rows, predicted: Array) -> float:
    """This one is a sum, and no mean."""
    weight = len(rows) if rows.row_weights is None else rows.row_weights.sum()
    ratios = rows.y / predicted
    return float(2 * weight * formulas.mean(rows, ratios - np.log(ratios) - 1))


def _divergence(y: Array, p: Array) -> Array:
    return np.asarray(scipy.special.rel_entr(y, p) + scipy.special.rel_entr(1 - y, 1 - p))


def _top_error(top: int) -> formulas.Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        own = predicted[np.arange(len(rows)), rows.y.astype(np.intp)]
        return formulas.mean(rows, (predicted >= own[:, None]).sum(axis=1) > top)

    return formula


_PLAIN = {
    "l1": formulas.MAE,
    "l2": formulas.MSE,
    "rmse": formulas.RMSE,
    "mape": formulas.BOUNDED_MAPE,
    "poisson": formulas.POISSON,
    "gamma": formulas.GAMMA,
    "gamma_deviance": Metric("", _total_gamma_deviance),
    "r2": formulas.R2,
    "auc": formulas.AUC,
    "auc_mu": formulas.AUC_MU,
    "average_precision": Metric("", formulas.area(formulas.average_precision), True),
    "binary_logloss": formulas.LOG_LOSS,
    "binary_error": formulas.ERROR,
    "multi_logloss": formulas.LOG_LOSS,
    "multi_error": formulas.ERROR,
    "cross_entropy": formulas.LOG_LOSS,
    "kullback_leibler": Metric("", pointwise(_divergence)),
}
_OF_CLASSES = ("multi_logloss", "multi_error", "auc_mu")


def words_in(value: Any) -> list[str]:
    """From a list, a set, or text with commas."""
    items = [] if value is None else [value] if np.isscalar(value) else list(value)
    return [it.strip() for item in items for it in str(item).split(",") if it.strip()]


def gain_of(given: Parameters) -> Callable[[Array], Array]:
    if "label_gain" not in given:
        return formulas.exponential_gain
    gains = np.array(words_in(given["label_gain"]), np.float64)

    def gain(labels: Array) -> Array:
        if not np.isin(labels, np.arange(len(gains))).all():
            raise ValueError(f"with label_gain, the labels must be whole and below {len(gains)}")
        return np.asarray(gains[labels.astype(np.intp)])

    return gain


def metrics_for(given: Parameters, objective: str, refusals: Refusals) -> list[Metric]:
    stated = words_in(given.get("metric"))
    if not stated and objective in NAMES:
        # The objective `rmse` is `regression` under another name, but has its own metric.
        spelled = str(given.get("objective")).lower()
        stated = [spelled if NAMES.get(spelled) == "rmse" else objective]
    metrics = []
    for name in dict.fromkeys(NAMES.get(it.lower(), it) for it in stated):
        with refusals.about("metric", name):
            if name not in NAMES:
                raise ValueError(f"it can be {', '.join(dict.fromkeys(NAMES.values()))}")
            if name != "custom" and (name in _OF_CLASSES) != (given.get("num_class", 1) > 1):
                raise ValueError(
                    "the objective and the metric must both be for several classes, or neither"
                )
            metrics += _metrics(name, given)
    return metrics


def _metrics(name: str, given: Parameters) -> list[Metric]:
    alpha, c = given.get("alpha", 0.9), given.get("fair_c", 1.0)
    tops = sorted(int(float(it)) for it in words_in(given.get("eval_at", range(1, 6))))
    match name:
        case "custom":
            return []
        case "quantile":
            return [Metric(name, formulas.pinball(alpha))]
        case "huber":
            return [Metric(name, formulas.huber(alpha))]
        case "fair":
            return [
                Metric(
                    name, pointwise(lambda y, p: c * abs(p - y) - c * c * np.log1p(abs(p - y) / c))
                )
            ]
        case "tweedie":
            return [Metric(name, formulas.tweedie(given.get("tweedie_variance_power", 1.5)))]
        case "multi_error" if (top := given.get("multi_error_top_k", 1)) > 1:
            return [Metric(f"multi_error@{top}", _top_error(top))]
        case "map":
            return [Metric(f"map@{it}", formulas.mean_average_precision(it), True) for it in tops]
        case "ndcg":
            is_own = "label_gain" not in given
            return [
                Metric(
                    f"ndcg@{it}",
                    formulas.ndcg(it, gain_of(given)),
                    True,
                    f"ndcg:{it}" if is_own else None,
                )
                for it in tops
            ]
    return [_PLAIN[name].named(name)]
