"""Training and cross-validation on a `Dataset`."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _callbacks, _core, _settings
from ._aliases import BOOSTING, Parameters
from ._callbacks import History, Metrics
from ._dataset import BINNING, Dataset, earlier_than
from ._dialects import settle
from ._model import Model
from ._progress import progress_bar

Evals = Iterable[Dataset | tuple[Dataset, str]]


@dataclasses.dataclass
class Run:
    """`_core` reads these attributes."""

    objective: str
    settings: Parameters
    data: _core.Dataset
    validation: list[tuple[str, _core.Dataset]]
    reported: Sequence[object]
    metrics: Sequence[object]
    deciding_metrics: int
    early_stopping: int | None
    on_round: object
    start: _core.Model | None
    checkpoint: str | None


def _plan(given: Parameters, data: Dataset, evals: Evals, default: str) -> tuple[Run, Metrics]:
    if not isinstance(data, Dataset):
        raise TypeError(f"the rows must be a tilewise.Dataset, not {type(data).__name__}")
    for name in BINNING:
        if name in given and not np.array_equal(given[name], data._binning.get(name, ())):
            shown = name.lstrip("_")
            raise ValueError(f"{shown} decides how a table is binned; give it to the Dataset")
    validation = []
    named = [
        it if isinstance(it, tuple) else (it, f"validation_{at}") for at, it in enumerate(evals)
    ]
    for other, name in named:
        if other._scale is not data._scale:
            raise ValueError(f"build the Dataset {name!r} with reference=<the training set>")
        # The training set is always scored by the objective's metric, and under that name.
        validation.append((name if name != "train" else "train_eval", other._core))
    given = settle(given)
    objective = _settings.objective(given, default)
    metrics = Metrics(given, objective)
    patience = given.get("early_stopping_rounds")
    run = Run(
        objective=objective,
        settings=_settings.booster(given, objective, data._places, data._names_of_classes),
        data=data._core,
        validation=validation,
        reported=metrics.reported,
        metrics=metrics.for_core,
        deciding_metrics=metrics.deciding,
        early_stopping=_settings.count("early_stopping_rounds", patience) if patience else None,
        on_round=_callbacks.on_round(given.get("callbacks", []), metrics),
        start=earlier_than(given),
        checkpoint=os.fspath(given["checkpoint"]) if "checkpoint" in given else None,
    )
    return run, metrics


def fit(
    given: Parameters, data: Dataset, evals: Evals, default: str, device: _core.Device | None = None
) -> Model:
    """`given` has our names, and `default` is the objective unless it states one."""
    run, metrics = _plan(given, data, evals, default)
    place = _settings.place(given)
    with progress_bar(given.get("verbose")) as listener:
        core, curves, deciding, chosen = _core.train(device or place.open(), run, listener)
    model = Model._wrap(core, place)
    model.chosen = _settings.as_parameters(chosen)
    history: History = model.evals_result
    for name, metric, values, _ in curves:
        for shown in metrics.show(metric):
            history.setdefault(name, {})[shown.name] = [shown.convert(it) for it in values]
    _, metric, values, best = curves[-1 if deciding is None else deciding]
    if deciding is None:
        best = len(values) - 1
    if run.validation and best is not None:
        model.best_iteration = best + (run.start.rounds() if run.start else 0)
        model.best_score = metrics.show(metric)[-1].convert(values[best])
    return model


def _merged(params: Mapping[str, Any], rounds: int | None, more: Mapping[str, Any]) -> Parameters:
    return BOOSTING.translate(params) | BOOSTING.translate({"num_boost_round": rounds, **more})


def _default_objective(data: Dataset) -> str:
    return {0: "squared", 2: "binary"}.get(len(data._class_names()), "multiclass")


def train(
    params: Mapping[str, Any],
    dtrain: Dataset,
    num_boost_round: int | None = None,
    evals: Evals = (),
    **more: Any,
) -> Model:
    """Trains on `dtrain`, and scores each of `evals`: a `Dataset`, or one with a name.

    `params` and `more` take the parameters of the estimators, such as `early_stopping_rounds`,
    `callbacks` and `init_model`. The objective is squared error, unless the labels are text.
    """
    sets = more.pop("valid_sets", None) or []
    sets = [sets] if isinstance(sets, Dataset) else sets
    names = more.pop("valid_names", None) or [f"valid_{place}" for place in range(len(sets))]
    results = more.pop("evals_result", {})
    evals = [*evals, *zip(sets, names, strict=True)]
    given = _merged(params, num_boost_round, more)
    model = fit(given, dtrain, evals, _default_objective(dtrain))
    results.update(model.evals_result)
    return model


def cv(
    params: Mapping[str, Any],
    dtrain: Dataset,
    num_boost_round: int | None = None,
    nfold: int = 5,
    *,
    folds: Any = None,
    **more: Any,
) -> dict[str, list[float]]:
    """Cross-validates, and gives each round's scores under names such as `test-rmse-mean`.

    The folds are random, stratified by class, and keep queries whole. Or `folds` is a splitter of
    scikit-learn, or its pairs of training and held-out rows, which must hold out each row once.

    Callbacks and early stopping go by the mean over the folds, and with early stopping the scores
    end at the best round.
    """
    given = _merged(params, num_boost_round, more)
    # Scores could not tell which settings a run had chosen.
    given.setdefault("n_estimators", 100)
    run, metrics = _plan(given, dtrain, (), _default_objective(dtrain))
    if hasattr(folds, "split"):
        folds = folds.split(np.empty((len(dtrain), 0)), dtrain._labels)
    chosen = _settings.count("nfold", nfold) if folds is None else _fold_of_row(folds, len(dtrain))
    with progress_bar(given.get("verbose")) as listener:
        device = _settings.place(given).open()
        means, deviations = _core.cross_validate(device, run, chosen, listener)
    scores = {}
    for (name, metric, values, _), spreads in zip(means, deviations, strict=True):
        for shown in metrics.show(metric):
            stem = f"{'test' if name == 'fold' else name}-{shown.name}"
            pairs = list(zip(values, spreads, strict=True))
            # The mean of squares exceeds the square of the mean by the variance.
            ends = [(shown.convert(mean - it), shown.convert(mean + it)) for mean, it in pairs]
            scores[f"{stem}-mean"] = [(low + high) / 2 for low, high in ends]
            scores[f"{stem}-std"] = [abs(high - low) / 2 for low, high in ends]
    return scores


def _fold_of_row(folds: Iterable[tuple[Any, Any]], rows: int) -> list[int]:
    fold_of_row, held_out = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    for number, (kept, left_out) in enumerate(folds):
        fold_of_row[left_out] = number
        held_out[left_out] += 1
        if len(kept) + len(left_out) != rows:
            raise ValueError(f"fold {number} must train on all rows that it does not hold out")
    if (held_out != 1).any():
        raise ValueError("the folds must hold out each row once")
    return [int(it) for it in fold_of_row]
