"""The folds of a cross-validation, and their mean scores."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from .formulas import Score
from .rows import Array, Rows

#: The rows to train on, and those held out.
Fold = tuple[Array, Array]


def stated_folds(folds: Any, rows: Rows) -> list[Fold]:
    """From a splitter of scikit-learn, or from its pairs."""
    if hasattr(folds, "split"):
        groups = {} if rows.sizes is None else {"groups": rows.queries()}
        folds = folds.split(np.empty((len(rows), 1)), rows.labels, **groups)
    if not isinstance(folds, Iterable):
        raise TypeError("folds must be a splitter, or pairs of training and held-out rows")
    return [(np.sort(kept), np.sort(held_out)) for kept, held_out in folds]


def random_folds(rows: Rows, count: int, stratified: bool, shuffle: bool, seed: int) -> list[Fold]:
    """Queries stay whole."""
    units = np.arange(len(rows)) if rows.sizes is None else rows.queries()
    if not 2 <= count <= units[-1] + 1:
        raise ValueError(f"there can be from 2 to {units[-1] + 1} folds, but not {count}")
    if stratified and rows.sizes is None:
        splitter = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
        return stated_folds(splitter, rows)
    order = np.arange(units[-1] + 1)
    parts = np.array_split(
        np.random.RandomState(seed).permutation(order) if shuffle else order, count
    )
    masks = [np.isin(units, part) for part in parts]
    return [(np.flatnonzero(~it), np.flatnonzero(it)) for it in masks]


def averaged(of_folds: Sequence[list[Score]], lost_degrees: int = 0) -> list[tuple[Score, float]]:
    """Each score's mean over the folds, and its deviation."""
    values = np.array([[it.value for it in scores] for scores in of_folds])
    means, spreads = values.mean(axis=0), values.std(axis=0, ddof=lost_degrees)
    return [
        (score._replace(value=float(mean)), float(spread))
        for score, mean, spread in zip(of_folds[0], means, spreads, strict=True)
    ]
