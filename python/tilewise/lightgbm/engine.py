"""`train` and `cv`."""

import bisect
import contextlib
import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn.model_selection import GroupKFold

from .._switch import folds as _folds
from .._switch.foreign import as_seen_by, loaded
from .._switch.forest import Forest, with_rounds
from .._switch.rules import Parameters
from .._switch.run import Progress
from ._parameters import RULES
from .basic import Booster, Dataset, Functions, results_of
from .callback import CallbackEnv, EarlyStopException, EvalResult, early_stopping


def _rounds_in(params: Mapping[str, Any], default: int) -> int:
    """The parameters overrule the argument."""
    stated = {it: params[it] for it in RULES.names("num_iterations") if params.get(it) is not None}
    rounds = RULES.canonical(stated).get("num_iterations", default)
    if len(set(map(str, stated.values()))) > 1:
        message = f"{stated} disagree, so LightGBM will perform up to {rounds} boosting rounds"
        warnings.warn(message, stacklevel=3)
    if isinstance(rounds, str) or rounds <= 0 or rounds % 1:
        raise ValueError(
            f"the number of rounds must be whole and greater than 0, but is {rounds!r}"
        )
    return int(rounds)


def _ordered(params: Mapping[str, Any], stated: Sequence[Any] | None) -> list[Any]:
    """Callbacks without an `order` come first."""
    callbacks, given = list(stated or ()), RULES.canonical(params)
    if (patience := given.get("early_stopping_round", 0)) > 0:
        is_first_only, is_told = bool(given.get("first_metric_only")), given.get("verbosity", 1) > 0
        delta = given.get("early_stopping_min_delta", 0.0)
        callbacks.append(early_stopping(int(patience), is_first_only, is_told, delta))
    return sorted(callbacks, key=lambda it: getattr(it, "order", -1))


def _loop(
    model: Any,
    params: Parameters,
    rounds: range,
    callbacks: Sequence[Any] | None,
    step: Callable[[], list[EvalResult]],
) -> tuple[int | None, list[Any]]:
    """The best round from 1 if a callback named one, and its scores or else the last."""
    seen = [(it, as_seen_by(it, model, "lightgbm")) for it in _ordered(params, callbacks)]
    endings: Any = (EarlyStopException, *loaded("lightgbm", "EarlyStopException"))

    def call(iteration: int, results: list[EvalResult] | None) -> None:
        for it, own in seen:
            if bool(getattr(it, "before_iteration", False)) == (results is None):
                it(CallbackEnv(own, params, iteration, rounds.start, rounds.stop, results))

    results: list[EvalResult] = []
    for iteration in rounds:
        call(iteration, None)
        results = step()
        try:
            call(iteration, results)
        except endings as ending:
            return ending.best_iteration + 1, ending.best_score
    return None, results


def _booster(params: Parameters, train_set: Dataset, init_model: Any) -> Booster:
    booster = Booster(params, train_set)
    if init_model is not None:
        earlier = init_model if isinstance(init_model, Booster) else Booster(model_file=init_model)
        booster._progress = Progress(earlier._in_use())
    return booster


def _without_idle_rounds(forest: Forest, first: int) -> Forest:
    """LightGBM keeps no further round once none can split. `first` rounds stay in any case."""

    def splits(rounds: int) -> float:
        return float(forest.only(range(rounds)).importances("splits").sum())

    total = splits(forest.rounds)
    if forest.is_average or forest.rounds <= first or splits(forest.rounds - 1) < total:
        return forest
    kept = forest.only(range(bisect.bisect_left(range(forest.rounds), total, first, key=splits)))
    warnings.warn(
        f"no split met the requirements after {kept.rounds if total else 0} rounds, so the model "
        "ends there, and the later scores are not its own",
        stacklevel=3,
    )
    return kept if total else kept.but(trees=with_rounds(kept.trees, [0], factor=0.0))


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Dataset | Sequence[Dataset] | None = None,
    valid_names: str | Sequence[str] | None = None,
    feval: Functions = None,
    init_model: Any = None,
    keep_training_booster: bool = False,
    callbacks: Sequence[Any] | None = None,
) -> Booster:
    """Trains as `lightgbm.train` does. After early stopping the model ends at its best round."""
    params, rounds = dict(params), _rounds_in(params, num_boost_round)
    booster = _booster(params, train_set, init_model)
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or ())
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or ())
    for at, data in enumerate(sets):
        if data is not train_set:
            booster.add_valid(data, names[at] if at < len(names) else f"valid_{at}")
        elif at < len(names):
            booster.set_train_data_name(names[at])
    first, booster.best_iteration = booster.current_iteration(), 0
    try:
        run = booster._begin(rounds, train_set in sets, feval)
        span = range(first, first + rounds)
        best, results = _loop(booster, params, span, callbacks, lambda: results_of(run.step()))
    finally:
        booster._end()
    booster.best_iteration = best or 0
    for name, metric, value, *_ in results:
        booster.best_score.setdefault(name, {})[metric] = value
    if not keep_training_booster:
        booster._progress = Progress(_without_idle_rounds(booster._in_use(), max(first, 1)))
        booster.free_dataset()
    return booster


class CVBooster:
    """The folds' `boosters`. A method of `Booster` gives a list of their answers."""

    def __init__(self, model_file: str | os.PathLike[str] | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            with open(model_file, encoding="utf-8") as file:
                self.model_from_string(file.read())

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not hasattr(Booster, name):
            raise AttributeError(f"neither CVBooster nor Booster has {name}")
        return lambda *some, **more: [getattr(it, name)(*some, **more) for it in self.boosters]

    def model_to_string(self, *some: Any, **more: Any) -> str:
        texts = [it.model_to_string(*some, **more) for it in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def model_from_string(self, model_str: str) -> "CVBooster":
        saved = json.loads(model_str)
        self.boosters = [Booster(model_str=it) for it in saved["boosters"]]
        self.best_iteration = saved["best_iteration"]
        return self

    def save_model(self, filename: str | os.PathLike[str], *some: Any, **more: Any) -> "CVBooster":
        text = self.model_to_string(*some, **more)
        with open(filename, "w", encoding="utf-8") as file:
            file.write(text)
        return self


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | Sequence[str] | None = None,
    feval: Functions = None,
    init_model: Any = None,
    fpreproc: Callable[..., Any] | None = None,
    seed: int = 0,
    callbacks: Sequence[Any] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> dict[str, Any]:
    """Each round's scores, such as `valid l2-mean`. With early stopping they end at the best."""
    params = RULES.updated(params, {} if metrics is None else {"metric": metrics})
    rounds, rows = _rounds_in(params, num_boost_round), train_set._rows
    if folds is None and rows.sizes is not None:
        folds = GroupKFold(nfold)
    if folds is None:
        splits = _folds.random_folds(rows, nfold, stratified, shuffle, seed)
    else:
        splits = _folds.stated_folds(folds, rows)
    model, history = CVBooster(), dict[str, Any]()
    for kept, held_out in splits:
        parts = (train_set.subset(kept.tolist()), train_set.subset(held_out.tolist()), dict(params))
        own_train, own_valid, own_params = fpreproc(*parts) if fpreproc else parts
        booster = _booster(own_params, own_train, init_model).set_train_data_name("train")
        model.boosters.append(booster.add_valid(own_valid, "valid"))
    with contextlib.ExitStack() as stack:
        runs = []
        for booster in model.boosters:
            stack.callback(booster._end)
            runs.append(booster._begin(rounds, eval_train_metric, feval, is_fold=True))

        def step() -> list[EvalResult]:
            means = _folds.averaged([run.step() for run in runs])
            for score, spread in means:
                history.setdefault(f"{score.data} {score.metric}-mean", []).append(score.value)
                history.setdefault(f"{score.data} {score.metric}-stdv", []).append(spread)
            return [EvalResult(*score, spread) for score, spread in means]

        first = model.boosters[0].current_iteration()
        best = _loop(model, params, range(rounds), callbacks, step)[0]
    if best is not None:
        model.best_iteration = best
        history = {name: values[:best] for name, values in history.items()}
        for booster in model.boosters:
            booster.best_iteration = first + best
    return history | ({"cvbooster": model} if return_cvbooster else {})
