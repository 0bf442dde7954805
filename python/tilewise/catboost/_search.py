"""Searches for parameters and for features."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.model_selection import train_test_split

from .._switch import folds
from .._switch.columns import places_of
from .._switch.rows import Rows
from .._switch.rules import Parameters
from ._kinds import CatBoostError, name_of
from ._metrics import parsed
from ._parameters import OF_CLASSES, PLAIN_RATE, RULES
from ._pool import Pool, sort_out

if TYPE_CHECKING:
    from ._model import CatBoost


def _has_classes(model: "CatBoost", pool: Pool) -> bool:
    loss = RULES.canonical(model.get_params()).get("loss_function")
    is_classifier = model._KIND == "classifier" if loss is None else parsed(loss)[0] in OF_CLASSES
    return (
        is_classifier
        and np.asarray(pool._label).ndim == 1
        and model.get_param("target_border") is None
    )


def _units(rows: Rows) -> Any:
    return np.arange(len(rows)) if rows.sizes is None else rows.queries()


def folds_for(
    model: "CatBoost",
    pool: Pool,
    cv: Any,
    seed: int,
    shuffle: bool,
    stratified: bool | None,
    in_time: bool = False,
) -> list[folds.Fold]:
    """`cv` is a number of folds, a splitter or its pairs. Classes are stratified by default."""
    rows = pool._rows.but(labels=pool.get_label())
    if not isinstance(cv, int):
        return folds.stated_folds(cv, rows)
    if in_time:
        parts = [held_out for _, held_out in folds.random_folds(rows, cv + 1, False, False, 0)]
        return [(np.arange(it[0]), it) for it in parts[1:]]
    stratified = _has_classes(model, pool) if stratified is None else stratified
    return folds.random_folds(rows, cv, stratified, shuffle, seed)


def split(
    pool: Pool, share: float, seed: int, shuffle: bool, stratified: bool
) -> tuple[Pool, Pool]:
    """The first part has about this share of the rows. Queries stay whole."""
    units = _units(pool._rows)
    by = pool.get_label() if stratified and shuffle and pool._rows.sizes is None else None
    kept = train_test_split(
        np.unique(units), train_size=share, random_state=seed, shuffle=shuffle, stratify=by
    )[0]
    is_kept = np.isin(units, kept)
    return pool.slice(is_kept), pool.slice(~is_kept)


def search(
    model: "CatBoost",
    candidates: list[Parameters],
    pool: Pool,
    cv: Any,
    partition_random_seed: int = 0,
    calc_cv_statistics: bool = True,
    search_by_train_test_split: bool = True,
    refit: bool = True,
    shuffle: bool = True,
    stratified: bool | None = None,
    train_size: float = 0.8,
    verbose: bool | int = True,
    **others: Any,
) -> Parameters:
    sort_out(others)
    splits = folds_for(model, pool, cv, partition_random_seed, shuffle, stratified)
    by_class = _has_classes(model, pool) if stratified is None else stratified
    own, held_out = split(pool, train_size, partition_random_seed, shuffle, by_class)

    def trial(changes: Parameters) -> "CatBoost":
        tried = model._with(**changes, verbose=False)
        return (
            tried
            if "learning_rate" in RULES.canonical(tried.get_params())
            else tried._with(learning_rate=PLAIN_RATE)
        )

    losses = []
    for at, changes in enumerate(candidates):
        if search_by_train_test_split:
            fitted = trial(changes).fit(own, eval_set=held_out)
            metric, is_maximized = next(iter(fitted._ways.items()))
            curve = fitted.get_evals_result()["validation"][metric]
        else:
            results, models = trial(changes)._cross_validate(pool, splits)
            metric, is_maximized = next(iter(models[0]._ways.items()))
            curve = results[f"test-{metric}-mean"]
        losses.append(-max(curve) if is_maximized else min(curve))
        if verbose and at % int(verbose) == 0:
            print(f"{at}:\t{metric}: {max(curve) if is_maximized else min(curve):.7f}\t{changes}")
    found: Parameters = {"params": candidates[int(np.argmin(losses))]}
    if calc_cv_statistics or not search_by_train_test_split:
        found["cv_results"] = trial(found["params"])._cross_validate(pool, splits)[0]
    if refit:
        model.set_params(**found["params"]).fit(pool, verbose=False)
    return found


def select_features(
    model: "CatBoost",
    pool: Pool,
    eval_set: Any,
    features_for_select: Any,
    num_features_to_select: int,
    algorithm: Any = None,
    steps: int | None = None,
    shap_calc_type: Any = None,
    train_final_model: bool = True,
    verbose: Any = None,
    logging_level: str | None = None,
    **others: Any,
) -> Parameters:
    """Each step fits once, and drops an equal share of what is left."""
    sort_out(others)
    names, steps = pool._shown_names(), steps or 1
    if isinstance(features_for_select, str):
        spans = [it.strip().split("-") for it in features_for_select.split(",")]
        features_for_select = [at for it in spans for at in range(int(it[0]), int(it[-1]) + 1)]
    kept = places_of(features_for_select, names, "features_for_select")
    if not 0 < num_features_to_select <= len(kept):
        raise CatBoostError(f"num_features_to_select must be from 1 to {len(kept)}")
    judged = eval_set[0] if isinstance(eval_set, list) else pool if eval_set is None else eval_set
    judged = judged if isinstance(judged, Pool) else Pool(*judged)
    by_gain = name_of(algorithm).endswith("PredictionValuesChange")
    ignored, dropped = (
        places_of(model.get_param("ignored_features"), names, "ignored_features"),
        list[int](),
    )
    counts = np.geomspace(len(kept), num_features_to_select, steps + 1).round().astype(int)
    graph: dict[str, list[Any]] = {"removed_features_count": [], "loss_values": []}
    for count in [*counts[1:], None]:
        tried = model._with(ignored_features=ignored + dropped)
        tried.fit(pool, eval_set=eval_set, verbose=verbose, logging_level=logging_level)
        rows = tried._scored_rows(judged)
        graph["removed_features_count"].append(len(dropped))
        graph["loss_values"].append(tried._score(tried._loss(), rows, tried._forest.margins(rows)))
        if count is not None:
            worth = tried.get_feature_importance(
                judged, "PredictionValuesChange" if by_gain else "LossFunctionChange"
            )
            dropped += sorted(kept, key=worth.__getitem__)[: len(kept) - count]
            kept = [it for it in kept if it not in dropped]
    if train_final_model:
        model.__dict__.update(
            {
                name: it
                for name, it in vars(tried).items()
                if name[0] == "_" and name != "_other_names"
            }
        )
    return {
        "selected_features": kept,
        "selected_features_names": [names[it] for it in kept],
        "eliminated_features": dropped,
        "eliminated_features_names": [names[it] for it in dropped],
        "loss_graph": graph | {"main_indices": list(range(steps + 1))},
    }
