"""CatBoost's metrics."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from sklearn import metrics as sk

from .._switch import formulas
from .._switch.formulas import Formula, Metric, pointwise
from .._switch.rows import Array, Rows

Options = dict[str, str]

#: By default these heed no weights.
_UNWEIGHTED = ("AUC", "PRAUC", "MedianAbsoluteError", "MAP", "PrecisionAt", "RecallAt")
#: By default these are not scored on the training rows.
_COSTLY = ("AUC", "NDCG", "MedianAbsoluteError")
_WITHOUT_TWIN = ("AUC", "MedianAbsoluteError")
_BY_CLASS = ("F1", "Precision", "Recall", "F")


def parsed(text: object) -> tuple[str, Options]:
    """From, say, `NDCG:top=5;type=Exp`."""
    name, _, rest = str(text).partition(":")
    return name, dict(it.partition("=")[::2] for it in rest.split(";") if it)


def is_object(stated: object) -> bool:
    """Whether it is the user's own objective or metric."""
    return any(hasattr(stated, it) for it in ("calc_ders_range", "calc_ders_multi", "evaluate"))


def is_costly(metric: Metric) -> bool:
    return metric.name.partition(":")[0] in _COSTLY and "skip_train~false" not in metric.name


def take(options: Options, name: str, default: float | None = None) -> float:
    if name not in options and default is None:
        raise ValueError(f"it needs its {name}, after a colon")
    return float(options.pop(name, default or 0.0))


def _confusion(rows: Rows, predicted: Array, border: float) -> Array:
    """The weight of the rows of each class, by the class that is predicted."""
    classes = predicted.shape[1] if formulas.is_multiclass(rows, predicted) else 2
    truth = rows.y.astype(np.intp) if predicted.ndim > 1 else rows.y > 0.5
    cells = truth * classes + formulas.classes_of(rows, predicted, border)
    return np.bincount(cells, rows.row_weights, classes**2).reshape(classes, classes)


def _ratio(above: Any, below: Any) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros(np.shape(above)), where=below != 0))


def _f_scores(table: Array, beta: float = 1.0) -> Array:
    return _ratio((1 + beta**2) * table.diagonal(), beta**2 * table.sum(1) + table.sum(0))


def _matthews(table: Array) -> Array:
    total, truths, guesses = table.sum(), table.sum(1), table.sum(0)
    spread = np.sqrt((total**2 - truths @ truths) * (total**2 - guesses @ guesses))
    return _ratio(table.trace() * total - truths @ guesses, spread)


def _kappa(power: int) -> Callable[[Array], Array]:
    def kappa(table: Array) -> Array:
        gaps = np.abs(np.subtract.outer(*[np.arange(len(table))] * 2))
        costs = (gaps > 0) * gaps**power
        by_chance = np.outer(table.sum(1), table.sum(0)) / table.sum()
        return 1 - _ratio((costs * table).sum(), (costs * by_chance).sum())

    return kappa


def _of_confusion(name: str, options: Options) -> Callable[[Array], Any] | None:
    """Those of `_BY_CLASS` give a score for each class."""
    if name == "F":
        beta = take(options, "beta")
        return lambda it: _f_scores(it, beta)
    averages: dict[str, Callable[[Array], Any]] = {
        "Weighted": lambda it: np.average(_f_scores(it), weights=it.sum(1)),
        "Macro": lambda it: _f_scores(it).mean(),
        "Micro": lambda it: it.trace() / it.sum(),
    }
    if name == "TotalF1":
        return averages.get(options.pop("average", "Weighted"))
    scores: dict[str, Callable[[Array], Any]] = {
        "F1": _f_scores,
        "Precision": lambda it: _ratio(it.diagonal(), it.sum(0)),
        "Recall": lambda it: _ratio(it.diagonal(), it.sum(1)),
        "BalancedAccuracy": lambda it: _ratio(it.diagonal(), it.sum(1)).mean(),
        "MCC": _matthews,
        "Kappa": _kappa(0),
        "WKappa": _kappa(2),
    }
    return scores.get(name)


def centred(rows: Rows, values: Array) -> Array:
    """Less the mean of each query."""
    queries = rows.queries()
    weights = np.ones(len(rows)) if rows.row_weights is None else rows.row_weights
    means = _ratio(np.bincount(queries, weights * values), np.bincount(queries, weights))
    return np.asarray(values - means[queries])


def query_chances(rows: Rows, margins: Array) -> Array:
    """The softmax over each query."""
    queries = rows.queries()
    starts = np.flatnonzero(np.r_[True, np.diff(queries) != 0])
    shares = np.exp(margins - np.maximum.reduceat(margins, starts)[queries])
    return np.asarray(shares / np.bincount(queries, shares)[queries])


def _over_pairs(term: Callable[[Array], Array]) -> Formula:
    """The mean of a function of the better row's lead, over each query's unequal pairs."""

    def formula(rows: Rows, scores: Array) -> float:
        ends, total, count = np.flatnonzero(np.diff(rows.queries())) + 1, 0.0, 0
        for labels, own in zip(np.split(rows.y, ends), np.split(scores, ends), strict=True):
            leads = np.subtract.outer(own, own)[np.greater.outer(labels, labels)]
            total, count = total + term(leads).sum(), count + len(leads)
        return total / max(count, 1)

    return formula


def _of_queries(name: str, options: Options) -> Metric | None:
    if name not in ("NDCG", "MAP", "PrecisionAt", "RecallAt", "MRR"):
        return None
    top = take(options, "top", -1)
    top = np.inf if top < 0 else top
    if name == "NDCG":
        gain = formulas.exponential_gain if options.pop("type", "Base") == "Exp" else np.asarray
        return Metric("", formulas.ndcg(top, gain, worst_first=True), True)
    border = take(options, "border", 0.5)

    def recall(rows: Rows, scores: Array) -> float:
        ranking = formulas.Ranking.of(rows, scores, True)
        hits = ranking.labels > border
        return formulas.over_queries(rows, ranking.sums(hits, top), ranking.sums(hits), 1.0)

    def reciprocal_rank(rows: Rows, scores: Array) -> float:
        ranking = formulas.Ranking.of(rows, scores, True)
        terms = ((ranking.labels > border) & (ranking.ranks < top)) / (ranking.ranks + 1)
        best = np.maximum.reduceat(terms, np.flatnonzero(ranking.ranks == 0))
        return formulas.over_queries(rows, best, np.ones(len(best)), 0.0)

    found: dict[str, Formula] = {
        "MAP": formulas.mean_average_precision(top, 0.0, border, worst_first=True),
        "PrecisionAt": formulas.precision_at(top, border, worst_first=True),
        "RecallAt": recall,
        "MRR": reciprocal_rank,
    }
    return Metric("", found[name], True)


def _one_against_rest(rows: Rows, margins: Array) -> float:
    signs = np.where(rows.y[:, None] == np.arange(margins.shape[1]), 1, -1)
    return formulas.mean(rows, np.logaddexp(0, -signs * margins))


def _accuracy(rows: Rows, predicted: Array) -> float:
    """Of several labels, all must be right."""
    if rows.y.ndim == 1:
        return float(1 - formulas.ERROR.formula(rows, predicted))
    return formulas.mean(rows, ((predicted > 0.5) == (rows.y > 0.5)).all(axis=1))


def _pr_area(hits: Array, misses: Array) -> float:
    return float(sk.auc(hits / hits[-1], np.r_[1, hits[1:] / (hits + misses)[1:]]))


_PLAIN = {
    "RMSE": formulas.RMSE,
    "MAE": formulas.MAE,
    "MAPE": formulas.BOUNDED_MAPE,
    "SMAPE": Metric("", pointwise(lambda y, p: 200 * _ratio(abs(p - y), abs(p) + abs(y)))),
    "R2": formulas.R2,
    "MSLE": Metric("", pointwise(lambda y, p: (np.log1p(p) - np.log1p(y)) ** 2)),
    "MedianAbsoluteError": Metric("", lambda rows, p: np.median(abs(p - rows.y))),
    "LogCosh": Metric("", pointwise(lambda y, p: np.logaddexp(p - y, y - p) - np.log(2))),
    "Poisson": formulas.POISSON,
    "MultiRMSE": Metric("", lambda rows, p: formulas.RMSE.formula(rows, p) * np.sqrt(p[0].size)),
    **dict.fromkeys(
        ("Logloss", "CrossEntropy", "MultiClass", "MultiLogloss", "MultiCrossEntropy"),
        formulas.LOG_LOSS,
    ),
    "MultiClassOneVsAll": Metric("", _one_against_rest, takes_margins=True),
    "Accuracy": Metric("", _accuracy, True, "accuracy"),
    "ZeroOneLoss": formulas.ERROR,
    "HammingLoss": formulas.ERROR,
    "BrierScore": Metric(
        "", pointwise(lambda y, p: (p - y) ** 2), native="rmse", convert=lambda it: it**2
    ),
    "PRAUC": Metric("", formulas.area(_pr_area), True),
    "NormalizedGini": Metric("", lambda rows, p: 2 * formulas.AUC.formula(rows, p) - 1, True),
    "QueryRMSE": Metric(
        "", lambda rows, p: formulas.mean(rows, centred(rows, p - rows.y) ** 2) ** 0.5
    ),
    "QuerySoftMax": Metric(
        "",
        lambda rows, p: (
            formulas.mean(rows, -scipy.special.xlogy(rows.y, query_chances(rows, p)))
            / formulas.mean(rows, rows.y)
        ),
    ),
    "PairLogit": Metric("", _over_pairs(lambda leads: np.logaddexp(0, -leads))),
    "PairAccuracy": Metric("", _over_pairs(lambda leads: leads > 0), True),
}


def alphas(options: Options) -> list[float]:
    return [float(it) for it in options.pop("alpha", "0.5").split(",")]


def _numbered(name: str, options: Options) -> Formula | None:
    match name:
        case "Quantile" | "MultiQuantile":
            options.pop("delta", None)
            return formulas.pinball(
                alphas(options) if name != "Quantile" else take(options, "alpha", 0.5)
            )
        case "Huber":
            return formulas.huber(take(options, "delta"))
        case "Tweedie":
            return formulas.tweedie(take(options, "variance_power"))
        case "Lq":
            q = take(options, "q")
            return pointwise(lambda y, p: abs(p - y) ** q)
        case "Expectile":
            alpha = take(options, "alpha", 0.5)
            return pointwise(lambda y, p: abs(alpha - (y <= p)) * (p - y) ** 2)
    return None


def _users(stated: Any) -> Metric:
    def formula(rows: Rows, margins: Array) -> Any:
        by_output = tuple(margins.reshape(len(rows), -1).T)
        return stated.get_final_error(*stated.evaluate(by_output, rows.y.T, rows.row_weights))

    return Metric(type(stated).__name__, formula, bool(stated.is_max_optimal()), takes_margins=True)


def metrics_for(stated: Any, classes: int, has_targets: bool = False) -> list[Metric]:
    """Mostly one. `classes` is the number of outputs of a model of several classes, and else 0."""
    if is_object(stated):
        return [_users(stated)]
    name, options = parsed(stated)
    shown = str(stated)
    if name in ("NDCG", "AUC") and "type" not in options and (name == "NDCG" or classes):
        shown += f"{';' if options else ':'}type={'Base' if name == 'NDCG' else 'Mu'}"
    options.pop("hints", None)
    is_weighted = options.pop("use_weights", str(name not in _UNWEIGHTED)).lower() == "true"
    found = _found(name, options, classes, shown)
    if options:
        raise ValueError(f"its {', '.join(options)} cannot be set")
    if has_targets and name == "Accuracy":
        found = [dataclasses.replace(it, native=None) for it in found]
    return found if is_weighted else [_without_weights(it) for it in found]


def _without_weights(metric: Metric) -> Metric:
    formula = metric.formula
    return dataclasses.replace(
        metric, formula=lambda rows, it: formula(rows.but(weights=None), it), heeds_weights=False
    )


def _found(name: str, options: Options, classes: int, shown: str) -> list[Metric]:
    if name == "AUC" and options.get("type", "Mu" if classes else "Classic") in ("Mu", "Classic"):
        options.pop("type", None)
        return [(formulas.AUC_MU if classes else formulas.AUC).named(shown)]
    if metric := _PLAIN.get(name) or _of_queries(name, options):
        return [metric.named(shown)]
    if formula := _numbered(name, options):
        return [Metric(shown, formula)]
    if (score := _of_confusion(name, options)) is None:
        raise ValueError("there is no such metric here; docs/switching.md lists them")
    border = take(options, "proba_border", 0.5)

    def of_class(at: Any) -> Formula:
        return lambda rows, predicted: np.asarray(score(_confusion(rows, predicted, border)))[at]

    if name not in _BY_CLASS or not classes:
        return [Metric(shown, of_class(1 if name in _BY_CLASS else ()), True)]
    return [Metric(extended(shown, f"class={at}"), of_class(at), True) for at in range(classes)]


def extended(text: object, option: str) -> str:
    return f"{text}{';' if ':' in str(text) else ':'}{option}"


def in_both_weightings(stated: Any) -> list[Any]:
    """Where rows have weights, CatBoost reports a further metric with and without them."""
    name, options = parsed(stated)
    if is_object(stated) or "use_weights" in options or name in _WITHOUT_TWIN:
        return [stated]
    return [extended(stated, f"use_weights={it}") for it in ("true", "false")]
