"""Callbacks for `train`, `cv` and the estimators. XGBoost's own work too."""

import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

#: For each set and metric, the scores so far. In `cv` each is a mean and a deviation.
EvalsLog: TypeAlias = dict[str, dict[str, list[Any]]]

_MAXIMIZED = ("auc", "pre", "map", "ndcg")


class TrainingCallback:
    """Training ends if `before_iteration` or `after_iteration` returns True."""

    EvalsLog: TypeAlias = dict[str, dict[str, list[Any]]]

    def before_training(self, model: Any) -> Any:
        return model

    def after_training(self, model: Any) -> Any:
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        return False


class LearningRateScheduler(TrainingCallback):
    """The rate for an epoch takes effect after that epoch, as in XGBoost."""

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not isinstance(learning_rates, Sequence):
            raise TypeError("learning_rates must be a function of the epoch, or a sequence")
        self.learning_rates = learning_rates

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        rates = self.learning_rates
        model.set_param("learning_rate", rates(epoch) if callable(rates) else rates[epoch])
        return False


class EarlyStopping(TrainingCallback):
    """Follows the last metric on the last set, unless others are named.

    The model keeps the later rounds unless `save_best` is set.
    """

    def __init__(
        self,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        if min_delta < 0:
            raise ValueError(f"min_delta must be at least 0, but is {min_delta}")
        self.rounds, self.metric_name, self.data = rounds, metric_name, data_name
        self.maximize, self.save_best, self.min_delta = maximize, save_best, min_delta
        self.stopping_history: EvalsLog = {}

    def before_training(self, model: Any) -> Any:
        if self.save_best and hasattr(model, "cvfolds"):
            raise ValueError("`save_best` has no meaning in cv, which returns no model")
        self._earlier, self.stopping_history = model.num_boosted_rounds(), {}
        self._best: tuple[float, int] | None = None
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        if not evals_log:
            raise ValueError("Must have at least 1 validation dataset for early stopping.")
        data = self.data or list(evals_log)[-1]
        metric = self.metric_name or list(evals_log.get(data, [""]))[-1]
        if metric not in evals_log.get(data, ()):
            scored = [f"{name}-{it}" for name, own in evals_log.items() for it in own]
            raise ValueError(f"early stopping follows {data}-{metric}, but there are {scored}")
        self.stopping_history = {data: {metric: evals_log[data][metric]}}
        last = evals_log[data][metric][-1]
        score = last[0] if isinstance(last, tuple) else last
        by_name = metric != "mape" and metric.startswith(_MAXIMIZED)
        sign = 1 if (by_name if self.maximize is None else self.maximize) else -1
        if self._best is None or sign * (score - self._best[0]) > self.min_delta:
            self._best = (score, epoch)
            model.set_attr(best_score=score, best_iteration=self._earlier + epoch)
        return epoch - self._best[1] >= self.rounds

    def after_training(self, model: Any) -> Any:
        if not self.save_best or self._best is None:
            return model
        best = model[: model.best_iteration + 1]
        best.set_attr(best_iteration=model.best_iteration, best_score=model.best_score)
        return best


class EvaluationMonitor(TrainingCallback):
    """Prints the scores of every `period`th round, and of the last."""

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] | None = None,
    ) -> None:
        if period < 1:
            raise ValueError(f"the period must be at least 1, but is {period}")
        self.period, self.show_stdv, self._logger = period, show_stdv, logger
        self._unprinted = ""

    def _shown(self, score: Any) -> str:
        numbers = score[: 1 + self.show_stdv] if isinstance(score, tuple) else [score]
        return "+".join(f"{it:.5f}" for it in numbers)

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        scores = [
            f"\t{data}-{metric}:{self._shown(values[-1])}"
            for data, metrics in evals_log.items()
            for metric, values in metrics.items()
        ]
        self._unprinted = f"[{epoch}]{''.join(scores)}" if scores else ""
        if epoch % self.period == 0:
            self.after_training(model)
        return False

    def after_training(self, model: Any) -> Any:
        if self._unprinted:
            (self._logger or print)(self._unprinted)
        self._unprinted = ""
        return model


class TrainingCheckPoint(TrainingCallback):
    """Saves the model as `name_ROUND` every `interval` rounds."""

    default_format = "ubj"

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        self._stem = os.path.join(directory, name)
        self._as_pickle, self._interval = as_pickle, interval

    def after_iteration(self, model: Any, epoch: int, evals_log: EvalsLog) -> bool:
        if epoch and epoch % self._interval == 0:
            stem = f"{self._stem}_{model.num_boosted_rounds() - 1}"
            if self._as_pickle:
                with open(f"{stem}.pkl", "wb") as file:
                    pickle.dump(model, file)
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False
