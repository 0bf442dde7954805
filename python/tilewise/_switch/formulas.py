"""The formulas of the libraries' metrics, for those that no device sums."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from .rows import Array, Rows

#: From rows and their predictions.
Formula = Callable[[Rows, Array], Any]

_LEAST_CHANCE = 1e-15


class Score(NamedTuple):
    data: str
    metric: str
    value: float
    is_maximized: bool


@dataclasses.dataclass(frozen=True)
class Metric:
    name: str
    #: It gives a number, or a list of names, numbers and whether those are maximised.
    formula: Formula
    is_maximized: bool = False
    #: The metric of the crate that it follows from by `convert`.
    native: str | None = None
    convert: Callable[[float], float] = float
    takes_margins: bool = False
    heeds_weights: bool = True

    def named(self, name: str) -> "Metric":
        return dataclasses.replace(self, name=name)

    def scores(self, data: str, rows: Rows, values: Array) -> list[Score]:
        found = self.formula(rows, values)
        listed = found if isinstance(found, list) else [(self.name, found, self.is_maximized)]
        return [Score(data, name, float(value), bool(way)) for name, value, way in listed]


def mean(rows: Rows, terms: Array) -> float:
    terms = terms.mean(axis=1) if terms.ndim > 1 else terms
    return float(np.average(terms, weights=rows.row_weights))


def pointwise(
    term: Callable[[Array, Array], Array], finish: Callable[[float], Any] = float
) -> Formula:
    """The weighted mean of a function of a label and its prediction."""

    def formula(rows: Rows, predicted: Array) -> float:
        labels = rows.y
        if predicted.ndim > labels.ndim:
            raise ValueError("this metric needs one prediction for each label")
        with np.errstate(all="ignore"):
            return float(finish(mean(rows, term(labels, predicted))))

    return formula


def pinball(alpha: Any) -> Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        errors = (rows.y - predicted.T).T
        return mean(rows, np.maximum(np.multiply(alpha, errors), np.subtract(alpha, 1) * errors))

    return formula


def huber(delta: float) -> Formula:
    return pointwise(lambda y, p: scipy.special.huber(delta, p - y))


def tweedie(power: float) -> Formula:
    """The negative log-likelihood, without the terms that no prediction changes."""
    return pointwise(
        lambda y, p: p ** (2 - power) / (2 - power) - y * p ** (1 - power) / (1 - power)
    )


def is_multiclass(rows: Rows, predicted: Array) -> bool:
    return predicted.ndim > rows.y.ndim


def _log_loss(rows: Rows, predicted: Array) -> float:
    def loss(chance: Array) -> Array:
        return np.asarray(-np.log(np.maximum(chance, _LEAST_CHANCE)))

    if is_multiclass(rows, predicted):
        return mean(rows, loss(predicted[np.arange(len(rows)), rows.y.astype(np.intp)]))
    return mean(rows, rows.y * loss(predicted) + (1 - rows.y) * loss(1 - predicted))


def classes_of(rows: Rows, predicted: Array, border: float = 0.5) -> Array:
    return predicted.argmax(axis=1) if is_multiclass(rows, predicted) else predicted > border


def error(border: float = 0.5) -> Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        truth = rows.y if is_multiclass(rows, predicted) else rows.y > 0.5
        return mean(rows, classes_of(rows, predicted, border) != truth)

    return formula


def curve(labels: Array, predicted: Array, weights: Array | None) -> tuple[Array, Array]:
    """The weights of the true and the false positives, from none on and at each threshold."""
    order = np.argsort(-predicted, kind="stable")
    weights = np.ones(len(order)) if weights is None else weights[order]
    ends = np.flatnonzero(np.r_[np.diff(predicted[order]) != 0, True])
    hits, all_rows = np.cumsum(weights * labels[order])[ends], np.cumsum(weights)[ends]
    return np.r_[0, hits], np.r_[0, all_rows - hits]


def roc_area(hits: Array, misses: Array) -> float:
    return float(np.diff(misses) @ (hits[1:] + hits[:-1]) / (2 * hits[-1] * misses[-1]))


def average_precision(hits: Array, misses: Array) -> float:
    return float(np.diff(hits) @ np.nan_to_num(hits[1:] / (hits + misses)[1:]) / hits[-1])


def area(under: Callable[[Array, Array], float], by_prevalence: bool = True) -> Formula:
    """Of several classes or labels, the mean over each against the rest."""

    def formula(rows: Rows, predicted: Array) -> float:
        labels = rows.y.reshape(len(rows), -1)
        if is_multiclass(rows, predicted):
            labels = labels == np.arange(predicted.shape[1])
        pairs = zip(labels.T, predicted.reshape(len(rows), -1).T, strict=True)
        curves = [curve(truth, scores, rows.row_weights) for truth, scores in pairs]
        if not all(hits[-1] > 0 and misses[-1] > 0 for hits, misses in curves):
            warnings.warn("an area under a curve needs rows of each class", stacklevel=2)
            return np.nan
        shares = [hits[-1] if by_prevalence else 1.0 for hits, _ in curves]
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(np.average([under(*it) for it in curves], weights=shares))

    return formula


def _r2(rows: Rows, predicted: Array) -> float:
    spread = mean(rows, (rows.y - mean(rows, rows.y)) ** 2)
    return 1 - mean(rows, (predicted - rows.y) ** 2) / spread if spread else np.nan


class Ranking(NamedTuple):
    """The rows of each query in turn, from the highest score down."""

    queries: Array
    #: Counted from 0 in each query.
    ranks: Array
    labels: Array

    @classmethod
    def of(cls, rows: Rows, scores: Array, worst_first: bool = False) -> "Ranking":
        """Rows of equal score keep their order, or with `worst_first` that of their labels."""
        queries = rows.queries()
        order = np.lexsort((rows.y * worst_first, -scores, queries))
        return cls(queries, np.arange(len(rows)) - np.searchsorted(queries, queries), rows.y[order])

    def sums(self, terms: Array, top: float = np.inf) -> Array:
        return np.bincount(self.queries, terms * (self.ranks < top))


def over_queries(rows: Rows, above: Array, below: Array, otherwise: float) -> float:
    """The weighted mean of each query's ratio, which is `otherwise` where it has none."""
    ratios = np.divide(above, below, out=np.full(len(above), otherwise), where=below > 0)
    weights, queries = rows.row_weights, rows.queries()
    if weights is not None:
        weights = np.bincount(queries, weights) / np.bincount(queries)
    return float(np.average(ratios, weights=weights))


def exponential_gain(labels: Array) -> Array:
    return np.asarray(np.exp2(labels) - 1)


def ndcg(
    top: float,
    gain: Callable[[Array], Array] = exponential_gain,
    otherwise: float = 1.0,
    worst_first: bool = False,
) -> Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        orders = (Ranking.of(rows, it, worst_first) for it in (predicted, rows.y))
        found, ideal = (it.sums(gain(it.labels) / np.log2(it.ranks + 2), top) for it in orders)
        return over_queries(rows, found, ideal, otherwise)

    return formula


def mean_average_precision(
    top: float, otherwise: float = 1.0, border: float = 0.0, worst_first: bool = False
) -> Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        ranking = Ranking.of(rows, predicted, worst_first)
        is_hit = ranking.labels > border
        so_far: Array = np.cumsum(is_hit)
        so_far -= (so_far - is_hit)[np.arange(len(rows)) - ranking.ranks]
        found = ranking.sums(is_hit * so_far / (ranking.ranks + 1), top)
        return over_queries(rows, found, np.minimum(ranking.sums(is_hit), top), otherwise)

    return formula


def precision_at(top: float, border: float = 0.0, worst_first: bool = False) -> Formula:
    def formula(rows: Rows, predicted: Array) -> float:
        ranking = Ranking.of(rows, predicted, worst_first)
        counted = ranking.sums(np.ones(len(rows)), top)
        return over_queries(rows, ranking.sums(ranking.labels > border, top), counted, 0.0)

    return formula


RMSE = Metric("rmse", pointwise(lambda y, p: (p - y) ** 2, np.sqrt), native="rmse")
MSE = Metric("mse", pointwise(lambda y, p: (p - y) ** 2), native="rmse", convert=lambda it: it**2)
MAE = Metric("mae", pointwise(lambda y, p: np.abs(p - y)), native="mae")
#: LightGBM and CatBoost divide by at least 1.
BOUNDED_MAPE = Metric("mape", pointwise(lambda y, p: np.abs(p - y) / np.maximum(np.abs(y), 1)))
POISSON = Metric("poisson", pointwise(lambda y, p: p - y * np.log(p)))
GAMMA = Metric("gamma", pointwise(lambda y, p: y / p + np.log(p)))
R2 = Metric("r2", _r2, is_maximized=True)
LOG_LOSS = Metric("logloss", _log_loss, native="logloss")
ERROR = Metric("error", error(), native="accuracy", convert=lambda it: 1 - it)
AUC = Metric("auc", area(roc_area), is_maximized=True, native="auc")


def _auc_mu(rows: Rows, margins: Array) -> float:
    """Kleiman and Page (2019): over the pairs of classes, the mean AUC of the margins' gap."""
    areas, weights = [], rows.row_weights
    for a, b in zip(*np.triu_indices(margins.shape[1], 1), strict=True):
        own = (rows.y == a) | (rows.y == b)
        sides = (rows.y[own] == a, margins[own, a] - margins[own, b])
        areas.append(roc_area(*curve(*sides, None if weights is None else weights[own])))
    return float(np.mean(areas))


AUC_MU = Metric("auc_mu", _auc_mu, is_maximized=True, takes_margins=True)
