"""Trains folds that need not divide the rows among them, and keeps their models.

One fold is on the device at a time. Where the mean can end training, the folds take turns at
stretches of rounds, and each goes on from its model so far.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _folds, _tables
from ._callbacks import Metrics
from ._folds import Fold
from ._model import Model

if TYPE_CHECKING:
    from ._training import Run

Array = NDArray[Any]
#: The set, the metric, the values, and the index of the best.
Curves = list[tuple[str, str, list[float], int | None]]

#: The rounds that a callback waits for at first, since a turn costs a copy of the rows.
_SHORTEST_STRETCH = 10
_LATE_CLASS = "give the labels as strings, and every fold knows all classes"


class CrossValidation(dict[str, list[float]]):
    """The scores of `cv`, with the folds that they come from."""

    def __init__(
        self, scores: dict[str, list[float]], models: list[Model], folds: list[Fold], rows: int
    ) -> None:
        super().__init__(scores)
        #: Each has as many rounds as there are scores, and its own scores in `evals_result`.
        self.models = models
        #: For each model, the numbers of its training rows and of its held-out rows.
        self.folds = folds
        self._rows = rows

    def out_of_fold(
        self, data: Any, *, base_margin: ArrayLike | None = None, output_margin: bool = False
    ) -> Array:
        """Each row's prediction by the models that held it out, or NaN if none did.

        `data` is the table that the `Dataset` was built from. Several models give their mean.
        """
        table = _tables.read(data, model=self.models[0]._core)
        sums: Array = np.zeros(0)
        counts = np.zeros(self._rows)
        for model, fold in zip(self.models, self.folds, strict=True):
            found = model.predict(table, base_margin=base_margin, output_margin=output_margin)
            if len(found) != self._rows:
                raise ValueError(
                    f"the folds are of {self._rows} rows, but the table has {len(found)}"
                )
            sums = sums if sums.size else np.zeros(found.shape)
            sums[fold.held_out] += found[fold.held_out]
            counts[fold.held_out] += 1
        means: Array = (sums.T / np.where(counts > 0, counts, np.nan)).T
        return means


def _stump(run: "Run", **changes: Any) -> "Run":
    """The cheapest run on the same rows."""
    plain: dict[str, Any] = {
        "reported": [],
        "metrics": [],
        "early_stopping": None,
        "on_round": None,
    }
    settings = {"rounds": 1, "depth": 1, "combinations": 0}
    return dataclasses.replace(run, settings=settings, **plain | changes)


def classes_of_rows(device: _core.Device, run: "Run") -> Array:
    """Each row's class as a number. Only the crate has read a target that was given by name."""
    seen: list[Array] = []

    def note(_predicted: Array, labels: Array, _weights: Array | None) -> float:
        seen.append(labels)
        return 0.0

    noting = {"validation": [("all", run.data)], "metrics": [("labels", False, note)]}
    _core.train(device, _stump(run, start=None, checkpoint=None, **noting), None)
    return seen[0].astype(np.int64)


def check(device: _core.Device, run: "Run", folds: list[Fold]) -> None:
    """Has the crate refuse what it refuses of its own folds. Only it knows the queries."""
    try:
        _core.cross_validate(device, _stump(run), _folds.stretches(folds, run.data.rows()), None)
    except ValueError as error:
        if "query" in str(error):
            raise ValueError(f"{error}; give each row's query as groups") from None
        # The stretches are no real folds, so what is wrong with one of them does not count.
        if run.start or run.checkpoint:
            raise


class _Stopping:
    """Follows the means that decide, which are the last curves."""

    def __init__(self, run: "Run", metrics: Metrics) -> None:
        self._patience = run.early_stopping or math.inf
        self._count, self._metrics = run.deciding_metrics, metrics
        #: For each such curve, its best merit and the rounds at which it had that.
        self._best: dict[int, tuple[float, int]] = {}
        self.rounds = 0

    def advance(self, scores: list[tuple[str, str, float]]) -> None:
        self.rounds += 1
        for curve in range(max(len(scores) - self._count, 1), len(scores)):
            shown = self._metrics.show(scores[curve][1])[-1]
            merit = shown.convert(scores[curve][2]) * (1 if shown.is_maximized else -1)
            best, rounds = self._best.setdefault(curve, (-math.inf, 0))
            if merit > best or (rounds == 0 and not math.isnan(merit)):
                self._best[curve] = (merit, self.rounds)

    def earliest_end(self) -> float:
        return self._patience + min((rounds for _, rounds in self._best.values()), default=0)

    def deciding_curve(self) -> int:
        """The one that has run out of patience, or else the first."""
        stalled = [it for it, best in self._best.items() if self.rounds >= best[1] + self._patience]
        return (stalled or list(self._best))[0]

    def rounds_to_keep(self) -> int:
        best = self._best[self.deciding_curve()][1]
        return best if best and self._patience < math.inf else self.rounds


def train(
    device: _core.Device,
    run: "Run",
    metrics: Metrics,
    folds: list[Fold],
    listener: Callable[[str, int, int], None] | None,
) -> list[tuple[_core.Model, Curves]]:
    """Each fold's model and curves, up to the round that the means chose."""
    rounds, stopping = run.settings["rounds"], _Stopping(run, metrics)
    results: dict[int, tuple[_core.Model, Curves]] = {}
    report: Any = run.on_round
    is_over = False
    while not is_over:
        done = stopping.rounds
        # Each turn walks the earlier trees again, so the stretches grow to keep that cheap.
        wanted = done + _SHORTEST_STRETCH if report else stopping.earliest_end()
        end = int(min(max(wanted, done + done // 2), rounds))
        for number, fold in enumerate(folds):
            try:
                results[number] = _turn(device, run, fold, results.get(number), end - done)
            except ValueError as error:
                advice = f"; {_LATE_CLASS}" if "none of the classes" in str(error) else ""
                raise ValueError(f"fold {number}: {error}{advice}") from error
            if results[number][0].classes() != results[0][0].classes():
                raise ValueError(f"folds 0 and {number} train on other classes; {_LATE_CLASS}")
            if listener:
                listener(
                    "Training", done * len(folds) + (end - done) * (number + 1), rounds * len(folds)
                )
        while stopping.rounds < end and not is_over:
            scores = [
                (own[0][0], own[0][1], float(np.mean([it[2][stopping.rounds] for it in own])))
                for own in zip(*(curves for _, curves in results.values()), strict=True)
            ]
            stopping.advance(scores)
            is_told = report and report(stopping.rounds, scores, stopping.deciding_curve())
            is_over = is_told or stopping.rounds >= min(stopping.earliest_end(), rounds)
    kept = stopping.rounds_to_keep()
    return [
        (
            model.first_rounds(kept),
            [(name, metric, it[:kept], None) for name, metric, it, _ in curves],
        )
        for model, curves in results.values()
    ]


def _turn(
    device: _core.Device,
    run: "Run",
    fold: Fold,
    earlier: tuple[_core.Model, Curves] | None,
    rounds: int,
) -> tuple[_core.Model, Curves]:
    training, held_out = (run.data.select(it.astype(np.uint64)) for it in fold)
    own = dataclasses.replace(
        run,
        settings=run.settings | {"rounds": rounds},
        data=training,
        validation=[("fold", held_out)],
        early_stopping=None,
        on_round=None,
        start=earlier[0] if earlier else None,
    )
    model, curves, _, _ = _core.train(device, own, None)
    if earlier:
        for curve, before in zip(curves, earlier[1], strict=True):
            curve[2][:0] = before[2]
    return model, curves
