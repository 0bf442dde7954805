"""The loops of a fit and of a cross-validation, with their logs, stopping and snapshots."""

import dataclasses
import json
import os
import time
import types
from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np

from .._switch import folds
from .._switch.columns import Columns
from .._switch.forest import Forest
from .._switch.formulas import Metric, Score
from .._switch.rules import Parameters
from .._switch.run import Run, Watched
from ._kinds import CatBoostError
from ._parameters import ROUNDS
from ._task import Task

History = dict[str, dict[str, list[float]]]

_PATIENCE = 20
_SNAPSHOT_SECONDS = 600
#: A snapshot serves a run in which only these differ.
_FREE = """iterations verbose silent logging_level snapshot_interval task_type devices
    thread_count""".split()


def log_period(given: Parameters) -> int:
    """0 for no log."""
    if given.get("silent") or given.get("logging_level") == "Silent":
        return 0
    verbose = given.get("verbose", True)
    return int(given.get("metric_period", 1) if verbose is True else verbose)


def patience_in(given: Parameters) -> int | None:
    if "early_stopping_rounds" in given:
        return int(given["early_stopping_rounds"]) or None
    is_on = (
        given.get("od_pval", 0) > 0 or given.get("od_type", "Iter" * ("od_wait" in given)) == "Iter"
    )
    return given.get("od_wait", _PATIENCE) if is_on else None


@dataclasses.dataclass
class Best:
    """The best round so far by one metric, counted from 0."""

    metric: Metric
    #: No earlier round counts.
    first: int = 0
    iteration: int | None = None
    value: float = np.nan

    def hear(self, iteration: int, value: float) -> None:
        is_better = value > self.value if self.metric.is_maximized else value < self.value
        if self.iteration is None or is_better or iteration <= self.first:
            self.iteration, self.value = iteration, value

    def is_stale(self, iteration: int, patience: int | None) -> bool:
        return (
            patience is not None
            and self.iteration is not None
            and iteration - self.iteration >= patience
        )


class _Snapshot:
    """The trees and the scores so far, from which the same fit goes on."""

    def __init__(self, given: Parameters, watched: Sequence[Watched]) -> None:
        folder = given.get("train_dir", "catboost_info")
        self._path = os.path.join(folder, given.get("snapshot_file", "experiment.cbsnapshot"))
        self._interval, self._saved = (
            given.get("snapshot_interval", _SNAPSHOT_SECONDS),
            time.monotonic(),
        )
        fixed = sorted((name, repr(it)) for name, it in given.items() if name not in _FREE)
        self._mark = joblib.hash((fixed, [it.rows for it in watched]))
        os.makedirs(os.path.dirname(self._path) or ".", exist_ok=True)

    def read(self) -> tuple[Forest | None, list[list[Score]]]:
        if not os.path.exists(self._path):
            return None, []
        with open(self._path, "rb") as file:
            data = file.read()
        saved = json.loads(data) if data.startswith(b'{"mark"') else {}
        if saved.get("mark") != self._mark:
            raise CatBoostError(
                f"the snapshot {self._path} is of other rows or parameters; remove it. To add "
                "iterations to a snapshot, state the learning_rate, which otherwise follows them"
            )
        return Forest.from_state(saved["forest"]), [
            [Score(*it) for it in own] for own in saved["scores"]
        ]

    def is_due(self) -> bool:
        return bool(time.monotonic() - self._saved >= self._interval)

    def write(self, forest: Forest | None, scores: list[list[Score]]) -> None:
        if forest is not None:
            with open(f"{self._path}.part", "w", encoding="utf-8") as file:
                json.dump({"mark": self._mark, "forest": forest.to_state(), "scores": scores}, file)
            os.replace(file.name, self._path)
        self._saved = time.monotonic()


def _line(iteration: int, scores: list[Score], best: Best, seconds: float, share: float) -> str:
    shown = [it for it in scores if it.metric == best.metric.name]
    parts = [f"{iteration}:"]
    for it in shown:
        name = it.data.replace("validation", "test").removesuffix("_0").replace("_", "")
        parts.append(f"{name}: {it.value:.7f}")
    if best.iteration is not None:
        parts.append(f"best: {best.value:.7f} ({best.iteration})")
    return "\t".join(
        [*parts, f"total: {seconds:.3g}s", f"remaining: {seconds / share - seconds:.3g}s"]
    )


def fit(
    given: Parameters,
    task: Task,
    columns: Columns,
    watched: Sequence[Watched],
    earlier: Forest | None,
    callbacks: Sequence[Any],
) -> tuple[Forest, History, int | None]:
    """The trees, the scores, and the best round by the last of the validation sets."""
    rounds, period, patience = (
        given.get("iterations", ROUNDS),
        log_period(given),
        patience_in(given),
    )
    stride = 1 if patience else given.get("metric_period", 1)
    snapshot = _Snapshot(given, watched) if given.get("save_snapshot") else None
    saved, scores = snapshot.read() if snapshot else (None, [])
    run = Run(task.recipe, task.rows, columns, saved or earlier)
    run.plan(watched, rounds - len(scores))
    best, began = Best(task.metrics[0], given.get("best_model_min_trees", 1) - 1), time.monotonic()
    deciding = (watched[-1].name, best.metric.name) if len(watched) > 1 else None
    history: History = {}
    try:
        for iteration in range(rounds):
            if iteration == len(scores):
                scores.append(run.step())
                if snapshot and snapshot.is_due():
                    snapshot.write(run.forest(), scores)
            is_last = iteration == rounds - 1
            for it in scores[iteration] if iteration % stride == 0 or is_last else ():
                history.setdefault(it.data, {}).setdefault(it.metric, []).append(it.value)
                if (it.data, it.metric) == deciding:
                    best.hear(iteration, it.value)
            if period and (iteration % period == 0 or is_last):
                print(
                    _line(
                        iteration,
                        scores[iteration],
                        best,
                        time.monotonic() - began,
                        (iteration + 1) / rounds,
                    )
                )
            info = types.SimpleNamespace(iteration=iteration + 1, metrics=history)
            if not all([it.after_iteration(info) for it in callbacks]):
                break
            if best.is_stale(iteration, patience):
                if period:
                    print(f"Stopped by overfitting detector  ({patience} iterations wait)")
                break
    finally:
        run.pause()
        if snapshot and run.rounds == len(scores) + (earlier.rounds if earlier else 0):
            snapshot.write(run.forest(), scores)
    kept = iteration + 1
    if best.iteration is not None:
        kept = best.iteration + 1 if given["use_best_model"] else kept
        if period:
            print(f"\nbestTest = {best.value:.10g}\nbestIteration = {best.iteration}\n")
    if period and kept <= iteration:
        print(f"Shrink model to first {kept} iterations.")
    forest = run.forest()
    assert forest is not None
    return forest.only(range((earlier.rounds if earlier else 0) + kept)), history, best.iteration


def cross_validate(
    given: Parameters, tasks: Sequence[tuple[Task, Sequence[Watched]]], columns: Columns
) -> tuple[dict[str, list[float]], list[Forest | None]]:
    """The folds advance together, and their mean decides when to stop."""
    rounds, period, patience = (
        given.get("iterations", ROUNDS),
        log_period(given),
        patience_in(given),
    )
    runs = [Run(task.recipe, task.rows, columns, None) for task, _ in tasks]
    for run, (_, watched) in zip(runs, tasks, strict=True):
        run.plan(watched, rounds, shares_device=True)
    metrics, began = [it.name for it in tasks[0][0].metrics], time.monotonic()
    best, stride = Best(tasks[0][0].metrics[0]), 1 if patience else given.get("metric_period", 1)
    results: dict[str, list[float]] = {"iterations": []}
    for iteration in range(rounds):
        means = folds.averaged([run.step() for run in runs], lost_degrees=int(len(runs) > 1))
        means.sort(key=lambda it: (metrics.index(it[0].metric), it[0].data == "learn"))
        best.hear(iteration, means[0][0].value)
        if iteration % stride == 0 or iteration == rounds - 1:
            results["iterations"].append(iteration)
            for score, spread in means:
                stem = f"{'train' if score.data == 'learn' else 'test'}-{score.metric}"
                results.setdefault(f"{stem}-mean", []).append(score.value)
                results.setdefault(f"{stem}-std", []).append(spread)
        if period and (iteration % period == 0 or iteration == rounds - 1):
            scores = [score for score, _ in reversed(means)]
            print(
                _line(iteration, scores, best, time.monotonic() - began, (iteration + 1) / rounds)
            )
        if best.is_stale(iteration, patience):
            break
    return results, [run.forest() for run in runs]
