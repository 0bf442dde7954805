"""What a run reports after each round, and to whom."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from . import _settings
from ._aliases import MAXIMIZED, METRIC_NUMBERS, METRICS, Parameters

Array = NDArray[Any]
History = dict[str, dict[str, list[float]]]

_DEFAULTS = {name: number for name, number in METRIC_NUMBERS.items() if number}
_DERIVED: dict[str, tuple[str, Callable[[float], float]]] = {
    "error": ("accuracy", lambda accuracy: 1 - accuracy),
    "mse": ("rmse", lambda rmse: rmse**2),
}


class Round(NamedTuple):
    """What a callback gets. If it returns True, training ends with this round."""

    #: Counted from 0.
    iteration: int
    #: As in LightGBM: for each score its set, its metric, its value, and whether more is better.
    #: The last is the score that early stopping follows.
    evaluation_result_list: list[tuple[str, str, float, bool]]


class OptunaPruning:
    """Reports the last score of each round to a trial of Optuna, and prunes it when told to."""

    def __init__(self, trial: Any) -> None:
        self.trial = trial

    def __call__(self, round: Round) -> None:
        import optuna

        self.trial.report(round.evaluation_result_list[-1][2], round.iteration)
        if self.trial.should_prune():
            raise optuna.TrialPruned(f"pruned at iteration {round.iteration}")


class _Shown(NamedTuple):
    name: str
    convert: Callable[[float], float]
    is_maximized: bool


def _listed(metrics: Any) -> list[Any]:
    if isinstance(metrics, str):
        return [it.strip() for it in metrics.split(",")]
    return [metrics] if callable(metrics) else list(metrics or [])


def metrics_in(given: Parameters) -> list[Any]:
    """All that are computed, under whichever parameter."""
    names = ("reported_metrics", "metric", "eval_metric")
    return [metric for name in names for metric in _listed(given.get(name))]


class Metrics:
    """The user's metrics as the crate takes them, and their scores under the user's names."""

    def __init__(self, given: Parameters, objective: str) -> None:
        self._shown: dict[str, list[_Shown]] = {}
        self._numbers = {name: given.get(it) for name, it in _settings.NUMBERS.items()}
        name, _, number = objective.partition(":")
        self._numbers[name] = number or None
        self.reported = [self._add(it) for it in _listed(given.get("reported_metrics"))]
        stated = _listed(given.get("metric")) + _listed(given.get("eval_metric"))
        self.for_core = [self._add(it) for it in stated]
        #: How many of the last can each stop training: all in LightGBM, and one in XGBoost.
        self.deciding = 1
        if given.get("first_metric_only"):
            self.for_core = self.for_core[1:] + self.for_core[:1]
        elif "metric" in given or "first_metric_only" in given:
            self.deciding = max(len(set(self.for_core)), 1)

    def _add(self, metric: Any) -> str | tuple[str, bool, Callable[..., float]]:
        if callable(metric):
            name = getattr(metric, "__name__", "custom")
            is_maximized = getattr(metric, "greater_is_better", name.endswith("_score"))
            self._shown[name] = [_Shown(name, float, is_maximized)]
            return name, is_maximized, _scorer(metric)
        name, number = _settings.split_name(metric, METRICS, "a metric")
        ours, convert = _DERIVED.get(name, (name, float))
        if name == "pinball" and number is None and "," in str(self._numbers["quantile"]):
            ours = "pinballs"
        elif name in _DEFAULTS or (name == "map" and number):
            stated = self._numbers.get(name.replace("pinball", "quantile"))
            ours = f"{name}:{float(number or stated or _DEFAULTS[name]):g}"
        elif number is not None:
            raise ValueError(f"the metric {name} takes no number, but is given as {metric!r}")
        shown = self._shown.setdefault(ours, [])
        if metric not in [it.name for it in shown]:
            shown.append(_Shown(metric, convert, _is_maximized(name)))
        return ours

    def show(self, metric: str) -> list[_Shown]:
        return self._shown.get(metric) or [_Shown(metric, float, _is_maximized(metric))]


def _is_maximized(metric: str) -> bool:
    return metric.partition(":")[0] in MAXIMIZED


def _scorer(metric: Callable[..., float]) -> Callable[..., float]:
    def score(predicted: Array, labels: Array, weights: Array | None) -> float:
        weighted = {} if weights is None else {"sample_weight": weights}
        return float(metric(labels, _settings.squeezed(predicted), **weighted))

    return score


def calling(callbacks: Sequence[Any]) -> Callable[[Round], bool]:
    """One callback that calls them all.

    An object with `after_iteration` is called as XGBoost would, but with None for the model.
    """
    history: History = {}
    for it in callbacks:
        library, kind = type(it).__module__.partition(".")[0], type(it).__name__
        if library in ("xgboost", "lightgbm") and kind != "EvaluationMonitor":
            raise TypeError(f"{kind} needs a booster of {library}, which tilewise.{library} has")

    def call(round: Round) -> bool:
        for data, metric, value, _ in round.evaluation_result_list:
            history.setdefault(data, {}).setdefault(metric, []).append(value)
        answers = [
            it.after_iteration(None, round.iteration, history)
            if hasattr(it, "after_iteration")
            else it(round)
            for it in callbacks
        ]
        return any(answers)

    return call


def on_round(
    callbacks: Sequence[Any], metrics: Metrics
) -> Callable[[int, list[tuple[str, str, float]], int | None], bool] | None:
    """The callbacks as the crate takes them."""
    call = calling(callbacks)

    def report(rounds: int, scores: list[tuple[str, str, float]], deciding: int | None) -> bool:
        if deciding is not None:
            scores.append(scores.pop(deciding))
        results = [
            (data, shown.name, shown.convert(value), shown.is_maximized)
            for data, metric, value in scores
            for shown in metrics.show(metric)
        ]
        return call(Round(rounds - 1, results))

    return report if callbacks else None
