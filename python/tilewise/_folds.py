"""Which rows each fold of a cross-validation trains on, and which it holds out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: Sets the folds apart from the other uses of the seed, as in the crate.
_PURPOSE = 2**64 - 2


class Fold(NamedTuple):
    """Numbers of rows, ascending."""

    training: Array
    held_out: Array


def groups_of(groups: Any, rows: int) -> Array | None:
    if groups is None:
        return None
    array = np.asarray(groups)
    if array.shape != (rows,):
        raise ValueError(
            f"groups needs a value for each of {rows} rows, not the shape {array.shape}"
        )
    return array


def checked(pairs: Any, rows: int, groups: Array | None) -> list[Fold]:
    """From pairs of rows, by numbers or by masks. No row or group may be on both sides."""
    if not hasattr(pairs, "__iter__"):
        raise TypeError(
            f"folds must be a splitter or pairs of rows, not {pairs!r}; a number goes in nfold"
        )
    folds = []
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"fold {number} must be a pair of training rows and held-out rows")
        fold = Fold(*(_rows(it, rows, number) for it in pair))
        if len(both := np.intersect1d(*fold)):
            raise ValueError(f"fold {number} both trains on row {both[0]} and holds it out")
        if groups is not None and len(both := np.intersect1d(groups[fold[0]], groups[fold[1]])):
            raise ValueError(
                f"fold {number} has the group {both.tolist()[0]!r} on both sides; use a splitter "
                "that keeps groups whole, such as GroupKFold"
            )
        folds.append(fold)
    if not folds:
        raise ValueError("there are no folds; an iterator of them can be used only once")
    return folds


def _rows(given: Any, rows: int, number: int) -> Array:
    array = np.asarray(given)
    if array.dtype == bool and array.shape == (rows,):
        array = np.flatnonzero(array)
    if array.size == 0:
        raise ValueError(f"fold {number} must train on some rows and hold out others")
    if array.ndim != 1 or array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= rows:
        raise ValueError(f"fold {number} must have masks, or numbers of rows from 0 to {rows - 1}")
    return np.sort(array.astype(np.int64))


def fold_of_row(folds: list[Fold], rows: int) -> list[int] | None:
    """None unless each row is held out once, and is trained on once in every other fold."""
    numbers = np.full(rows, -1)
    for number, fold in enumerate(folds):
        numbers[fold.held_out] = number
    for number, fold in enumerate(folds):
        sides = (np.flatnonzero(numbers != number), np.flatnonzero(numbers == number))
        if not all(map(np.array_equal, fold, sides)):
            return None
    return None if (numbers < 0).any() else list(numbers.tolist())


def stretches(folds: list[Fold], rows: int) -> list[int]:
    """0 and 1 in turn for the runs of neighbouring rows that every fold treats alike."""
    changes = np.zeros(rows, bool)
    for fold in folds:
        sides = np.zeros(rows, np.int8)
        sides[fold.training], sides[fold.held_out] = 1, 2
        changes[1:] |= sides[1:] != sides[:-1]
    return list((np.cumsum(changes) % 2).tolist())


def dealt(
    count: int, rows: int, seed: int, classes: Array | None, groups: Array | None
) -> list[Fold]:
    """Shuffles the rows or groups, sorts them by class, and deals them out as the crate does."""
    firsts = units = np.arange(rows)
    if groups is not None:
        _, firsts, units = np.unique(groups, return_index=True, return_inverse=True)
    if not 2 <= count <= len(firsts):
        raise ValueError(f"nfold must be from 2 to the {len(firsts)} rows or groups, not {count}")
    key = np.zeros(1, np.uint32)
    for part in (seed, seed >> 32, _PURPOSE, _PURPOSE >> 32):
        key = _mix(key ^ np.uint32(part % 2**32)) + np.uint32(0x9E3779B9)
    low, high = firsts.astype(np.uint32), (firsts >> 32).astype(np.uint32)
    keys = [_mix((_mix(low ^ key) + high) ^ key)]
    if classes is not None:
        keys.append(np.unique(classes[firsts], return_inverse=True)[1])
    numbers = (np.argsort(np.lexsort(keys)) % count)[units]
    return [
        Fold(np.flatnonzero(numbers != it), np.flatnonzero(numbers == it)) for it in range(count)
    ]


def _mix(values: Array) -> Array:
    """The hash of `src/random.rs`."""
    values = (values ^ (values >> 16)) * np.uint32(0x85EBCA6B)
    values = (values ^ (values >> 13)) * np.uint32(0xC2B2AE35)
    mixed: Array = values ^ (values >> 16)
    return mixed
