"""Training one round at a time, as the other libraries' loops and callbacks expect.

The crate drives its own loop. So that loop runs on a thread, and waits after each round until the
next is asked for. It ends when someone needs the trees or changes a parameter, and a later round
continues from its model, which gives the same trees as if it had gone on.
"""

import collections
import dataclasses
import itertools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._callbacks import Round
from .._dataset import Dataset
from .._model import Model
from .._training import train
from .columns import Columns
from .forest import Forest, keeps_start, start_of, with_start
from .formulas import Metric, Score
from .recipe import LINKS, Derivatives, Recipe, link_of
from .rows import Array, Rows

#: The crate scores the training rows by these anyway.
_LOSSES = {"squared": "rmse", "mae": "mae", "binary": "logloss", "multiclass": "logloss"}
#: The fewest rounds that a run grows at once if it cannot wait on its device.
_LEAST_STRIDE = 16


class Watched(NamedTuple):
    """Rows that are scored after each round."""

    name: str
    rows: Rows
    metrics: Sequence[Metric]


def judge(forest: Forest, watched: Sequence[Watched]) -> list[Score]:
    """The scores of a finished model."""
    scores = []
    for name, rows, metrics in watched:
        margins = forest.margins(rows)
        for metric in metrics:
            values = margins if metric.takes_margins else LINKS[forest.link](margins)
            scores += metric.scores(name, rows, values.copy())
    return scores


class _Loop:
    """The crate's loop on its thread. `work` takes the callback for the end of each round."""

    def __init__(self, work: Callable[[Callable[[Any], bool]], Model]) -> None:
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._orders: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._is_waiting = False
        self._outcome: Model | BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[Callable[[Any], bool]], Model]) -> None:
        try:
            self._outcome = work(self._report)
        except BaseException as error:
            self._outcome = error
        self._news.put(None)

    def _report(self, news: Any) -> bool:
        self._news.put(news)
        return self._orders.get()

    def next(self) -> Any:
        if self._is_waiting:
            self._orders.put(False)
        news, self._is_waiting = self._news.get(), True
        if news is None:
            self.end()
            raise RuntimeError("training ended before its last round")
        return news

    def end(self) -> Model:
        self._orders.put(True)
        self._thread.join()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome


class Run:
    """Adds rounds to `earlier`, or to nothing. Whoever calls `step` has to `pause` in the end."""

    def __init__(
        self, recipe: Recipe, rows: Rows, columns: Columns, earlier: Forest | None
    ) -> None:
        if earlier is not None and (earlier.is_average or earlier.parallel != recipe.parallel):
            raise ValueError("training cannot continue from a random forest of another size")
        self.rows, self._recipe = rows, recipe
        self._columns = columns if earlier is None else earlier.columns
        self._first = self._grown = None if earlier is None else earlier.trees
        #: Those that the caller has seen, with the earlier model's.
        self.rounds = self._last = 0 if earlier is None else earlier.rounds
        self._forest = earlier
        self._unseen: collections.deque[list[Score]] = collections.deque()
        self._loop: _Loop | None = None
        self._kept: tuple[Array, Array] | None = None
        # The crate can start from one number only, and from none beside base margins.
        is_apart = np.ndim(recipe.start) > 0 or rows.base_margin is not None
        self._added_start = recipe.start if is_apart and earlier is None else None
        self._data = self._binned(rows, None)
        self.plan((), 0)

    def serves(self, recipe: Recipe, rows: Rows) -> bool:
        """Whether its binned rows are right for this recipe too."""
        return rows is self.rows and self._key(recipe) == self._key(self._recipe)

    def plan(self, watched: Sequence[Watched], rounds: int, shares_device: bool = False) -> None:
        """Gets ready for so many more rounds.

        A run that shares its device with others grows ahead in strides, and never waits on it.
        """
        self._rewind()
        self._watched = [it for it in watched if it.metrics]
        self._last, self._shares_device = self.rounds + rounds, shares_device
        self._stride = _LEAST_STRIDE
        loss = _LOSSES.get(self._recipe.objective)
        is_loss = [
            it.rows is self.rows
            and not self._recipe.is_custom
            and not {"scale_pos_weight", "class_weight"} & self._recipe.settings.keys()
            and all(own.native == loss and self._recipe.sums(own, it.rows) for own in it.metrics)
            for it in self._watched
        ]
        #: The crate's name for each watched set.
        self._sets = ["train" if it else str(at) for at, it in enumerate(is_loss)]
        self._evals = [
            (self._data if it.rows is self.rows else self._binned(it.rows, self._data), name)
            for it, name in zip(self._watched, self._sets, strict=True)
            if name != "train"
        ]
        self._sort_metrics()

    def change(self, recipe: Recipe) -> None:
        """The later rounds follow this recipe."""
        if not self.serves(recipe, self.rows):
            raise ValueError("the objective and the bins cannot change during training")
        self._rewind()
        self._recipe, self._stride = recipe, 1

    def step(self) -> list[Score]:
        """Adds a round, and gives its scores."""
        if not self._unseen:
            count = min(self._stride, self._last - self.rounds) if self._shares_device else 1
            for ahead in range(count):
                self._unseen.append(self._next(self.rounds + ahead))
            if self._shares_device:
                self.pause()
                self._stride = max(min(2 * self._stride, _LEAST_STRIDE), self._stride * 3 // 2)
        self.rounds, self._forest = self.rounds + 1, None
        return self._unseen.popleft()

    def pause(self) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            self._grown = loop.end()

    def forest(self) -> Forest | None:
        """The rounds that the caller has seen."""
        self.pause()
        if self._forest is None and self.rounds:
            self._forest = self._finished().only(range(self.rounds))
        return self._forest

    def _finished(self) -> Forest:
        model, recipe = self._grown, self._recipe
        assert model is not None
        if self._added_start is not None and not keeps_start(model):
            model = with_start(model, self._added_start)
        elif self._added_start is not None and self.rows.base_margin is None:
            model = with_start(model, start_of(model) + self._added_start)
        elif recipe.is_centred and recipe.start is None and self._first is None:
            model = with_start(model, (start := start_of(model)) - start.mean())
        shape = (recipe.parallel, recipe.is_average, recipe.hessian_scale)
        return Forest(model, self._columns, recipe.link, *shape)

    def _rewind(self) -> None:
        self.pause()
        if self._unseen and self._grown is not None:
            self._grown = self._grown.first_rounds(self.rounds * self._recipe.parallel)
            self._unseen.clear()

    def _key(self, recipe: Recipe) -> tuple[Any, ...]:
        return (recipe.binning, recipe.classes, recipe.is_custom, recipe.view is None)

    def _binned(self, rows: Rows, reference: Dataset | None) -> Dataset:
        recipe = self._recipe
        is_cached = recipe.view is None and self._added_start is None
        key = (self._key(recipe), self._columns, self._first, reference)
        if is_cached and rows.binned is not None and rows.binned[0] == key:
            cached: Dataset = rows.binned[1]
            return cached
        seen = recipe.view(rows) if recipe.view else rows
        margins = seen.margins(outputs := recipe.outputs(self.rows))
        if margins is None and self._added_start is not None:
            margins = np.broadcast_to(self._added_start, (len(rows), outputs))
        if len(seen.y) != len(seen):
            raise ValueError(f"there are {len(seen.y)} labels for {len(seen)} rows")
        data = Dataset(
            self._columns.table(seen, self._first),
            seen.y,
            weight=None if recipe.is_custom and reference is None else seen.row_weights,
            base_margin=margins,
            group=seen.sizes,
            reference=reference,
            init_model=self._first,
            _classes=None if recipe.classes is None else np.arange(recipe.classes),
            absent_is_missing=self._columns.absent_is_missing,
            **{name: recipe.settings.get(name) for name in ("n_jobs", "host_memory")},
            **(self._columns.roles() | recipe.binning if self._first is None else {}),
        )
        rows.binned = (key, data) if is_cached else None
        return data

    def _sort_metrics(self) -> None:
        """The crate sums a metric, or hands over predictions, or else the model has to predict."""
        recipe, own_link = self._recipe, link_of(self._recipe.objective)
        pairs = [(it.rows, metric) for it in self._watched for metric in it.metrics]
        on_host = {it.native for rows, it in pairs if not recipe.sums(it, rows)}
        self._native = list(dict.fromkeys(it.native for _, it in pairs if it.native not in on_host))
        others = [it for _, it in pairs if it.native in on_host]
        needs_margins = recipe.link != own_link or any(it.takes_margins for it in others)
        self._must_predict = bool(others) and (
            recipe.is_average
            or self.rows.y.ndim > 1
            or recipe.objective.startswith(("cox", "aft"))
            or (needs_margins and own_link != "identity")
        )
        self._takes_predictions = bool(others) and not self._must_predict

    def _next(self, done: int) -> list[Score]:
        if self._loop is None:
            self._loop = _Loop(lambda report: self._train(self._last - done, report))
        summed, handed = self._loop.next()
        if self._must_predict:
            self.pause()
            return self._scores(summed, self._finished(), {})
        return self._scores(summed, None, handed)

    def _scores(
        self, summed: dict[tuple[str, Any], float], forest: Forest | None, handed: dict[str, Array]
    ) -> list[Score]:
        scores, recipe = [], self._recipe
        for (name, rows, metrics), own in zip(self._watched, self._sets, strict=True):
            # What was handed over is the margins, unless no metric needs those.
            values, link = handed.get(own), LINKS[recipe.link]
            if forest is None and link_of(recipe.objective) != "identity":
                link = LINKS["identity"]
            for metric in metrics:
                if (own, metric.native) in summed and (
                    own == "train" or metric.native in self._native
                ):
                    value = metric.convert(summed[own, metric.native])
                    scores.append(Score(name, metric.name, value, metric.is_maximized))
                    continue
                if values is None:
                    assert forest is not None
                    values = forest.margins(rows)
                seen = values.astype(np.float64)
                scores += metric.scores(name, rows, seen if metric.takes_margins else link(seen))
        return scores

    def _train(self, rounds: int, report: Callable[[Any], bool]) -> Model:
        recipe, evals = self._recipe, self._evals
        # A GPU can score a round before the one before it is reported.
        handed: collections.deque[Array] = collections.deque()

        def hand_over(_: Array, predicted: Array, sample_weight: Any = None) -> float:
            handed.append(predicted)
            return 0.0

        def on_round(round: Round) -> bool:
            own = {name: handed.popleft() for _, name in evals if self._takes_predictions}
            if (round.iteration + 1) % recipe.parallel:
                return False
            summed = {(data, name): value for data, name, value, _ in round.evaluation_result_list}
            return report((summed, own))

        settings = recipe.settings | {
            "objective": recipe.objective,
            "eval_metric": [*self._native, *[hand_over] * self._takes_predictions] or None,
            "init_model": self._grown,
            "callbacks": [on_round],
        }
        if recipe.start is not None and self._added_start is None and self._grown is None:
            own_link = link_of(recipe.objective)
            has_link = own_link in ("logistic", "exp")
            settings["base_score"] = float(
                LINKS[own_link if has_link else "identity"](recipe.start)
            )
        if recipe.derivatives is not None:
            settings["_gradients"] = self._shared(recipe.derivatives)
        return train(settings, self._data, rounds * recipe.parallel, evals)

    def _shared(self, derive: Derivatives) -> Derivatives:
        calls, recipe = itertools.count(), self._recipe
        labels = (recipe.view(self.rows) if recipe.view else self.rows).y

        def shared(_: Array, margins: Array) -> tuple[Array, Array]:
            is_due = next(calls) % recipe.parallel == 0 and not recipe.is_average
            if is_due or self._kept is None:
                self._kept = derive(labels, margins.astype(np.float64))
            return self._kept

        return shared


@dataclasses.dataclass
class Progress:
    """The trees of a library's booster: finished ones, or those of a run that adds to them."""

    finished: Forest | None = None
    run: Run | None = None

    @property
    def rounds(self) -> int:
        if self.run is not None:
            return self.run.rounds
        return 0 if self.finished is None else self.finished.rounds

    def so_far(self) -> Forest | None:
        return self.finished if self.run is None else self.run.forest()

    def forest(self) -> Forest:
        if (forest := self.so_far()) is None:
            raise ValueError("the model has no trees yet; train it or load one")
        return forest

    def prepare(self, recipe: Recipe, rows: Rows, columns: Columns) -> Run:
        """The run for the next rounds, which is the last one if that serves."""
        if self.run is not None and self.run.serves(recipe, rows):
            self.run.change(recipe)
        else:
            self.run = Run(recipe, rows, columns, self.so_far())
        return self.run

    def finish(self) -> None:
        """Lets go of the binned rows."""
        self.finished, self.run = self.so_far(), None

    def __getstate__(self) -> dict[str, Any]:
        return {"finished": self.so_far(), "run": None}
