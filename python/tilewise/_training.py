"""Training and cross-validation on a `Dataset`."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _callbacks, _core, _fold_runs, _folds, _settings
from ._aliases import BOOSTING, Parameters, objectives_for
from ._callbacks import History, Metrics
from ._dataset import BINNING, Dataset, earlier_than
from ._dialects import settle
from ._fold_runs import CrossValidation, Curves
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
    model.evals_result = _history(curves, metrics)
    _, metric, values, best = curves[-1 if deciding is None else deciding]
    if deciding is None:
        best = len(values) - 1
    if run.validation and best is not None:
        model.best_iteration = best + (run.start.rounds() if run.start else 0)
        model.best_score = metrics.show(metric)[-1].convert(values[best])
    return model


def _history(curves: Iterable[tuple[Any, ...]], metrics: Metrics) -> History:
    history: History = {}
    for name, metric, values, _ in curves:
        for shown in metrics.show(metric):
            history.setdefault(name, {})[shown.name] = [shown.convert(it) for it in values]
    return history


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
    groups: Any = None,
    keep_folds: bool = False,
    **more: Any,
) -> dict[str, list[float]]:
    """Cross-validates, and gives each round's scores under names such as `test-rmse-mean`.

    The folds are random, stratified by class, and keep queries whole. Or `folds` is any splitter
    of scikit-learn, or pairs of training and held-out rows. `groups` has a value for each row, and
    no group is on both sides of a fold.

    Callbacks and early stopping go by the mean over the folds, and with early stopping the scores
    end at the best round. With `keep_folds` the result is a `CrossValidation`, which also has the
    folds' `models` and makes `out_of_fold` predictions.
    """
    given = _merged(params, num_boost_round, more)
    # Scores could not tell which settings a run had chosen.
    given.setdefault("n_estimators", 100)
    run, metrics = _plan(given, dtrain, (), _default_objective(dtrain))
    place, rows, count = _settings.place(given), len(dtrain), _settings.count("nfold", nfold)
    device, pairs = place.open(), []
    division: int | list[int] | None = count
    if keep_folds or folds is not None or groups is not None:
        pairs = _pairs(device, run, dtrain, count if folds is None else None, folds, groups)
        division = None if keep_folds else _folds.fold_of_row(pairs, rows)
    with progress_bar(given.get("verbose")) as listener:
        if division is not None:
            return _scores(*_core.cross_validate(device, run, division, listener), metrics)
        _fold_runs.check(device, run, pairs)
        results = _fold_runs.train(device, run, metrics, pairs, listener)
    values = np.array([[curve[2] for curve in curves] for _, curves in results])
    named = zip(results[0][1], values.mean(axis=0).tolist(), strict=True)
    means: Curves = [(curve[0], curve[1], own, None) for curve, own in named]
    scores = _scores(means, values.std(axis=0).tolist(), metrics)
    if not keep_folds:
        return scores
    models = [Model._wrap(core, place) for core, _ in results]
    for model, (_, curves) in zip(models, results, strict=True):
        own = [("test" if name == "fold" else name, *rest) for name, *rest in curves]
        model.evals_result = _history(own, metrics)
    return CrossValidation(scores, models, pairs, rows)


def _pairs(
    device: _core.Device, run: Run, data: Dataset, count: int | None, folds: Any, groups: Any
) -> list[_folds.Fold]:
    """`count` random folds, or else the caller's."""
    rows, labels, groups = len(data), data._labels, _folds.groups_of(groups, len(data))
    has_classes = run.objective in objectives_for("classes")
    if has_classes and labels is None:
        labels = _fold_runs.classes_of_rows(device, run)
    if count is not None:
        seed = run.settings["seed"]
        return _folds.dealt(count, rows, seed, labels if has_classes else None, groups)
    if hasattr(folds, "split") and not isinstance(folds, str):
        folds = folds.split(np.empty((rows, 0)), labels, *([] if groups is None else [groups]))
    return _folds.checked(folds, rows, groups)


def _scores(
    means: Curves, deviations: list[list[float]], metrics: Metrics
) -> dict[str, list[float]]:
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
