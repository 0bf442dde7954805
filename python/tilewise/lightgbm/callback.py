"""Callbacks for `train`, `cv` and the estimators. LightGBM's own work too."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ._log import log
from ._parameters import RULES


class EvalResult(tuple[Any, ...]):
    """A set, a metric, its value and whether more is better; and in `cv` also the deviation."""

    def __new__(cls, *fields: Any) -> "EvalResult":
        return super().__new__(cls, fields)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    dataset_name = property(lambda self: self[0])
    metric_name = property(lambda self: self[1])
    metric_value = property(lambda self: self[2])
    maximize = property(lambda self: self[3])
    metric_std_dev = property(lambda self: self[4] if self.is_cv_result() else None)

    def is_cv_result(self) -> bool:
        return len(self) > 4


class EarlyStopException(Exception):
    """A callback raises it to end training. `best_iteration` counts from 0."""

    def __init__(self, best_iteration: int, best_score: list[Any]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration, self.best_score = best_iteration, best_score


@dataclasses.dataclass
class CallbackEnv:
    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: Any


def _line(iteration: int, results: list[EvalResult], show_stdv: bool = True) -> str:
    def shown(it: EvalResult) -> str:
        spread = f" + {it[4]:g}" if show_stdv and len(it) > 4 else ""
        return f"\t{it[0]}'s {it[1]}: {it[2]:g}{spread}"

    return f"[{iteration + 1}]" + "".join(map(shown, results))


@dataclasses.dataclass(eq=False)
class log_evaluation:
    """Logs the scores of every `period`th round."""

    period: int = 1
    show_stdv: bool = True
    order = 10

    def __call__(self, env: CallbackEnv) -> None:
        if (
            self.period > 0
            and env.evaluation_result_list
            and (env.iteration + 1) % self.period == 0
        ):
            log(_line(env.iteration, env.evaluation_result_list, self.show_stdv))


class record_evaluation:
    """Fills a dict with each set's and metric's scores."""

    order = 20

    def __init__(self, eval_result: dict[str, Any]) -> None:
        if not isinstance(eval_result, dict):
            raise TypeError("eval_result should be a dictionary")
        self.eval_result = eval_result

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for data, metric, value, _, *spread in env.evaluation_result_list:
            entries = (
                {f"{metric}-mean": value, f"{metric}-stdv": spread[0]}
                if spread
                else {metric: value}
            )
            for name, it in entries.items():
                self.eval_result.setdefault(data, {}).setdefault(name, []).append(it)


class reset_parameter:
    """Sets parameters before each round, each from a list or by a function of the round."""

    order = 10
    before_iteration = True

    def __init__(self, **kwargs: list[Any] | Callable[[int], Any]) -> None:
        self.kwargs = kwargs

    def __call__(self, env: CallbackEnv) -> None:
        at, changes = env.iteration - env.begin_iteration, {}
        for name, values in self.kwargs.items():
            if not callable(values) and len(values) != env.end_iteration - env.begin_iteration:
                raise ValueError(f"the list for {name} must have a value for each round")
            if (value := values(at) if callable(values) else values[at]) != env.params.get(name):
                changes[name] = value
        if changes:
            env.model.reset_parameter(changes)
            env.params.update(changes)


@dataclasses.dataclass(eq=False)
class early_stopping:
    """Ends training once any score on any validation set has not improved for so many rounds."""

    stopping_rounds: int
    first_metric_only: bool = False
    verbose: bool = True
    min_delta: float | list[float] = 0.0
    order = 30

    def __post_init__(self) -> None:
        if not isinstance(self.stopping_rounds, int):
            raise TypeError(
                f"stopping_rounds must be a whole number, but is {self.stopping_rounds!r}"
            )

    def _start(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list
        if not results:
            raise ValueError("For early stopping, at least one dataset and eval metric is required")
        metrics = list(dict.fromkeys(it[1] for it in results))
        deltas = (self.min_delta or [0.0]) if isinstance(self.min_delta, list) else [self.min_delta]
        if min(deltas) < 0 or len(deltas) not in (1, len(metrics)):
            raise ValueError("min_delta must be one number from 0 on, or one for each metric")
        training = "train" if len(results[0]) > 4 else env.model._train_data_name
        #: The least improvement of each score that can end training, by its place.
        self._deltas = {
            at: deltas[metrics.index(it[1]) % len(deltas)]
            for at, it in enumerate(results)
            if it[0] != training and (it[1] == metrics[0] or not self.first_metric_only)
        }
        self._best = dict.fromkeys(self._deltas, (env.iteration, results))
        if RULES.canonical(env.params).get("boosting") == "dart":
            self._deltas = {}
            log("Early stopping is not available in dart mode", "warning")
        elif not self._deltas:
            log("Only training set found, disabling early stopping.", "warning")
        elif self.verbose:
            log(f"Training until validation scores don't improve for {self.stopping_rounds} rounds")

    def __call__(self, env: CallbackEnv) -> None:
        if self.stopping_rounds <= 0:
            return
        if env.iteration == env.begin_iteration:
            self._start(env)
        results = env.evaluation_result_list
        for at, delta in self._deltas.items():
            gain = results[at][2] - self._best[at][1][at][2]
            if (gain if results[at][3] else -gain) > delta:
                self._best[at] = (env.iteration, results)
            is_stale = env.iteration - self._best[at][0] >= self.stopping_rounds
            if is_stale or env.iteration == env.end_iteration - 1:
                if self.verbose:
                    why = (
                        "Early stopping, best" if is_stale else "Did not meet early stopping. Best"
                    )
                    log(f"{why} iteration is:\n{_line(*self._best[at])}")
                raise EarlyStopException(*self._best[at])
