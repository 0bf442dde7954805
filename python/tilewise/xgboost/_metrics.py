"""XGBoost's metrics."""

import ast
import re
from collections.abc import Callable

import numpy as np
import scipy.special

from .._switch import formulas
from .._switch.formulas import Metric, pointwise
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals

_OF_OBJECTIVE = {
    "reg:squaredlogerror": "rmsle",
    "reg:pseudohubererror": "mphe",
    "reg:absoluteerror": "mae",
    "reg:quantileerror": "quantile",
    "reg:gamma": "gamma-deviance",
    "count:poisson": "poisson-nloglik",
    "binary:logistic": "logloss",
    "binary:logitraw": "logloss",
    "binary:hinge": "error",
    "multi:softmax": "mlogloss",
    "multi:softprob": "mlogloss",
    "rank:ndcg": "ndcg@32",
    "rank:pairwise": "ndcg@32",
    "rank:map": "map@32",
    "survival:cox": "cox-nloglik",
    "survival:aft": "aft-nloglik",
}
#: More rows than the crate lets a query have.
_ALL_ROWS = 1 << 20


def _pr_area(hits: Array, misses: Array) -> float:
    """Between two thresholds the false positives rise in step with the true ones.

    Davis and Goadrich (2006) show why precision itself must not be interpolated.
    """
    more, seen = np.diff(hits), hits + misses
    slopes = np.divide(np.diff(seen), more, out=np.ones(len(more)), where=more > 0)
    offsets = seen[:-1] - slopes * hits[:-1]
    growth = np.log(np.divide(seen[1:], seen[:-1], out=np.ones(len(more)), where=seen[:-1] > 0))
    return float(((more - offsets / slopes * growth) / slopes)[more > 0].sum() / hits[-1])


def _ordered_pairs(labels: Array, scores: Array) -> float | None:
    """The share of all pairs whose scores are in the order of the labels, or else of the rows."""
    if len(labels) < 3:
        return None
    ranked = scores[np.argsort(-labels, kind="stable")]
    first, second = np.triu_indices(len(labels), 1)
    return float(np.sign(ranked[first] - ranked[second]).mean() + 1) / 2


def _query_pr_area(labels: Array, scores: Array) -> float | None:
    if not np.isin(labels, (0, 1)).all():
        raise ValueError("aucpr needs the labels 0 and 1")
    return _pr_area(*formulas.curve(labels, scores, None)) if np.ptp(labels) else None


def _by_query(metric: Metric, of_query: Callable[[Array, Array], float | None]) -> Metric:
    """With queries, an area is the mean of those that have one."""

    def formula(rows: Rows, predicted: Array) -> float:
        if rows.sizes is None:
            return float(metric.formula(rows, predicted))
        ends = np.cumsum(rows.sizes)[:-1]
        areas = map(of_query, np.split(rows.y, ends), np.split(predicted, ends))
        return float(np.mean([it for it in areas if it is not None]))

    return Metric(metric.name, formula, True, metric.native)


def _log(chances: Array) -> Array:
    return np.asarray(np.log(np.maximum(chances, 1e-16)))


def _only_in_training(rows: Rows, predicted: Array) -> float:
    raise ValueError("the likelihood of a survival model is only scored during training")


def _within_bounds(rows: Rows, predicted: Array) -> float:
    return formulas.mean(rows, (rows.y[:, 0] <= predicted) & (predicted <= rows.y[:, 1]))


_PLAIN = {
    "rmse": formulas.RMSE,
    "rmsle": Metric("", pointwise(lambda y, p: (np.log1p(p) - np.log1p(y)) ** 2, np.sqrt)),
    "mae": formulas.MAE,
    "mape": Metric("", pointwise(lambda y, p: np.abs((y - p) / y))),
    "logloss": formulas.LOG_LOSS,
    "mlogloss": formulas.LOG_LOSS,
    "error": formulas.ERROR,
    "merror": formulas.ERROR,
    "auc": _by_query(formulas.AUC, _ordered_pairs),
    "aucpr": _by_query(
        Metric("aucpr", formulas.area(_pr_area, by_prevalence=False)), _query_pr_area
    ),
    "poisson-nloglik": Metric(
        "", pointwise(lambda y, p: scipy.special.gammaln(y + 1) + p - y * np.log(p))
    ),
    "gamma-nloglik": formulas.GAMMA,
    "gamma-deviance": Metric("", pointwise(lambda y, p: 2 * (np.log(p / y) + y / p - 1))),
    "cox-nloglik": Metric("", _only_in_training, native="survival"),
    "aft-nloglik": Metric("", _only_in_training, native="survival"),
    "interval-regression-accuracy": Metric("", _within_bounds),
}


def metrics_for(given: Parameters, refusals: Refusals) -> list[Metric]:
    stated = given.get("eval_metric", [])
    names = [stated] if isinstance(stated, str) else list(stated)
    if not names and not given.get("disable_default_eval_metric"):
        names = [_OF_OBJECTIVE.get(given["objective"], "rmse")]
        if given["objective"] == "reg:tweedie":
            names = [f"tweedie-nloglik@{given.get('tweedie_variance_power', 1.5):g}"]
    metrics = []
    for name in dict.fromkeys(names):
        with refusals.about("eval_metric", name):
            metrics.append(_metric(str(name), given).named(name))
    return metrics


def _metric(text: str, given: Parameters) -> Metric:
    if text == "logloss" and given["objective"] == "binary:logitraw":
        # XGBoost scores the margins as if they were probabilities.
        return Metric("", pointwise(lambda y, p: -y * _log(p) - (1 - y) * _log(1 - p)))
    if text in _PLAIN:
        return _PLAIN[text]
    if text == "mphe":
        slope = given.get("huber_slope", 1.0)
        return Metric("", pointwise(lambda y, p: scipy.special.pseudo_huber(slope, p - y)))
    if text == "quantile" and (alpha := given.get("quantile_alpha")) is not None:
        return Metric(
            "", formulas.pinball(ast.literal_eval(alpha) if isinstance(alpha, str) else alpha)
        )
    if match := re.fullmatch(r"(error|tweedie-nloglik)@([\d.]+)", text):
        return Metric(
            "", (formulas.error if match[1] == "error" else formulas.tweedie)(float(match[2]))
        )
    if match := re.fullmatch(r"(ndcg|map|pre)(?:@(\d+))?(-?)", text):
        # With a minus, a query that has no relevant row scores 0.
        top, otherwise = int(match[2] or _ALL_ROWS), float(not match[3])
        if match[1] == "pre":
            return Metric("", formulas.precision_at(top), True)
        if match[1] == "map":
            return Metric("", formulas.mean_average_precision(top, otherwise), True)
        if not given.get("ndcg_exp_gain", True):
            return Metric("", formulas.ndcg(top, np.asarray, otherwise), True)
        native = f"ndcg:{top}" if otherwise and match[2] else None
        return Metric("", formulas.ndcg(top, otherwise=otherwise), True, native)
    known = [*_PLAIN, "mphe", "quantile", "error@T", "tweedie-nloglik@P", "ndcg", "map", "pre"]
    raise ValueError(f"it can be {', '.join(known)}")
