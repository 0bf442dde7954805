"""`train` and `cv`."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._switch import folds as _folds
from .._switch.foreign import as_seen_by, unwrapped
from .._switch.formulas import Score
from .callback import EarlyStopping, EvalsLog, EvaluationMonitor
from .core import Booster, DMatrix, Evals, Function, as_dict


def _callbacks(
    stated: Sequence[Any] | None,
    verbose_eval: bool | int | None,
    early_stopping_rounds: int | None,
    maximize: bool | None,
    show_stdv: bool = False,
) -> list[Any]:
    callbacks = list(stated or ())
    if wrong := [it for it in callbacks if not hasattr(it, "after_iteration")]:
        raise TypeError(f"a callback must be a TrainingCallback, not {type(wrong[0]).__name__}")
    if verbose_eval:
        callbacks.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        callbacks.append(EarlyStopping(early_stopping_rounds, maximize=maximize))
    return callbacks


def _passed_through(model: Any, callbacks: list[Any], method: str) -> Any:
    for it in callbacks:
        model = unwrapped(getattr(it, method)(as_seen_by(it, model, "xgboost")))
        if model is None:
            raise TypeError(f"{type(it).__name__}.{method} must return the model")
    return model


def _loop(
    model: Any, rounds: int, callbacks: list[Any], step: Callable[[], list[tuple[Score, Any]]]
) -> tuple[EvalsLog, bool]:
    """The log, and whether a callback ended training.

    `step` adds a round, and gives each score with what is logged for it.
    """
    history: EvalsLog = {}
    seen = [(it, as_seen_by(it, model, "xgboost")) for it in callbacks]
    for epoch in range(rounds):
        if any(it.before_iteration(own, epoch, history) for it, own in seen):
            return history, True
        for score, entry in step():
            history.setdefault(score.data, {}).setdefault(score.metric, []).append(entry)
        if any(it.after_iteration(own, epoch, history) for it, own in seen):
            return history, True
    return history, False


def train(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    evals: Evals | None = None,
    obj: Function | None = None,
    *,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: Any = None,
    callbacks: Sequence[Any] | None = None,
    custom_metric: Function | None = None,
) -> Booster:
    """Trains as `xgboost.train` does. With `obj`, `custom_metric` gets margins."""
    callbacks = _callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize)
    booster = _passed_through(Booster(params, model_file=xgb_model), callbacks, "before_training")
    try:
        run = booster._begin(dtrain, num_boost_round, list(evals or ()), obj, custom_metric)
        history, _ = _loop(
            booster, num_boost_round, callbacks, lambda: [(it, it.value) for it in run.step()]
        )
    finally:
        booster.reset()
    if evals_result is not None:
        evals_result.update(history)
    result: Booster = _passed_through(booster, callbacks, "after_training")
    return result


class CVPack(NamedTuple):
    """One fold."""

    dtrain: DMatrix
    dtest: DMatrix
    bst: Booster


class _Folds:
    """What the callbacks of `cv` get for a model."""

    def __init__(self, cvfolds: list[CVPack]) -> None:
        self.cvfolds = cvfolds

    def __getattr__(self, name: str) -> Any:
        if name not in ("attr", "num_boosted_rounds", "best_iteration", "best_score"):
            raise AttributeError(f"the folds of cv have no {name}; each of cvfolds has a bst")
        return getattr(self.cvfolds[0].bst, name)

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def set_param(self, params: Any, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)


def cv(
    params: Any,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    nfold: int = 3,
    *,
    stratified: bool = False,
    folds: Any = None,
    metrics: str | Sequence[str] = (),
    obj: Function | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[..., Any] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[Any] | None = None,
    shuffle: bool = True,
    custom_metric: Function | None = None,
) -> Any:
    """Each round's scores, such as `test-rmse-mean`. With early stopping they end at the best."""
    params = as_dict(params) | ({"eval_metric": metrics} if metrics else {})
    if folds is None:
        splits = _folds.random_folds(dtrain._rows, nfold, stratified, shuffle or stratified, seed)
    else:
        splits = _folds.stated_folds(folds, dtrain._rows)
    packs = []
    for kept, held_out in splits:
        parts = (dtrain.slice(kept), dtrain.slice(held_out), dict(params))
        own_train, own_test, own_params = fpreproc(*parts) if fpreproc else parts
        packs.append(CVPack(own_train, own_test, Booster(own_params)))
    callbacks = _callbacks(callbacks, verbose_eval, early_stopping_rounds, maximize, show_stdv)
    model = _passed_through(_Folds(packs), callbacks, "before_training")
    with contextlib.ExitStack() as stack:
        runs = []
        for own_train, own_test, booster in packs:
            stack.callback(booster.reset)
            evals = [(own_train, "train"), (own_test, "test")]
            runs.append(booster._begin(own_train, num_boost_round, evals, obj, custom_metric, True))

        def step() -> list[tuple[Score, Any]]:
            means = _folds.averaged([run.step() for run in runs])
            return [(score, (score.value, spread)) for score, spread in means]

        history, was_stopped = _loop(model, num_boost_round, callbacks, step)
    end = model.best_iteration + 1 if was_stopped and model.attr("best_iteration") else None
    _passed_through(model, callbacks, "after_training")
    results = {
        f"{data}-{metric}-{part}": [it[at] for it in values[:end]]
        for data, scores in history.items()
        for metric, values in scores.items()
        for at, part in enumerate(("mean", "std"))
    }
    with contextlib.suppress(ImportError):
        import pandas as pd

        return pd.DataFrame(results) if as_pandas else results
    return results
