"""Labels, weights and queries, as the Rust crate takes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ._relations import unique

Array = NDArray[Any]


def vector(values: Any, warn: bool = True) -> Array:
    array: Array = column_or_1d(np.asarray(values), warn=warn)
    return array


def matrix(labels: Any) -> Array | None:
    """The labels of several targets, or None if there is one.

    The pairs of an event and a time that scikit-survival uses become times, negative if censored.
    """
    array = np.asarray(labels.toarray() if hasattr(labels, "toarray") else labels)
    if array.dtype.names and len(array.dtype.names) == 2 and array.dtype[0] == np.bool_:
        events, times = (array[name] for name in array.dtype.names)
        return np.where(events, times, -times).astype(np.float64)[:, None]
    if array.ndim == 2 and array.shape[1] > 1:
        return np.require(array, np.float64, "A")
    return None


def numbers(values: Array) -> Array:
    """In a type that the crate reads as it is."""
    if values.dtype in (np.bool_, np.int8) and values.min(initial=0) >= 0:
        return values.astype(np.uint8)
    is_read = values.dtype in (np.float32, np.int64, np.uint8)
    return np.require(values, None if is_read else np.float64, "A")


def weights(values: Any) -> Array:
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"the weights must have one dimension, but have the shape {array.shape}")
    return numbers(array)


def spell(label: object) -> str:
    """A class as a model file names it."""
    is_whole = isinstance(label, float | np.floating) and label == int(label)
    return str(int(label) if is_whole else label)  # type: ignore[call-overload]


def parse(names: Sequence[str]) -> Array:
    """The classes of a model file, in the narrowest type that keeps their spelling."""
    if [name.lower() for name in names] == ["false", "true"]:
        return np.array([False, True])
    for kind in (int, float):
        try:
            classes = [kind(name) for name in names]
            if list(map(spell, classes)) == list(names):
                return np.array(classes)
        except (ValueError, OverflowError):
            pass
    return np.array(names)


def are_text(classes: Array) -> bool:
    return any(isinstance(it, str) for it in classes[:1])


def distinct(labels: Array) -> Array:
    """Sorted. Hashing them first is far quicker than NumPy's sort of all."""
    if labels.dtype.kind in "biuf":
        labels = unique(labels, device="cpu")
    elif labels.dtype == object:
        labels = np.array(list(set(labels)), dtype=object)
        if not all(isinstance(it, str) or it == it and it is not None for it in labels):
            raise ValueError("a label is missing")
    assert_all_finite(labels, input_name="y")
    return np.unique(labels)


def classes(labels: Array) -> Array:
    found = distinct(labels)
    # Each is repeated, since scikit-learn warns of labels that are mostly different.
    check_classification_targets(np.repeat(found, 3))
    return found


def places(labels: Array, classes: Array) -> Array:
    """Each label's place among the sorted `classes`."""
    if classes.dtype.kind in "iuf" and np.array_equal(classes, np.arange(len(classes))):
        if labels.dtype.kind in "biuf":
            return numbers(labels)
    known = {label: place for place, label in enumerate(classes.tolist())}
    if unknown := [it for it in distinct(labels).tolist() if it not in known]:
        raise ValueError(f"the label {unknown[0]!r} is none of the classes {classes.tolist()}")
    if labels.dtype == object:
        return np.fromiter(map(known.__getitem__, labels), np.int64, len(labels))
    order = np.argsort(classes)
    return numbers(order[np.searchsorted(classes, labels, sorter=order)])


def query_sizes(queries: Any) -> list[int]:
    """From each row's query."""
    names = vector(queries)
    starts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]][: len(names)])
    if len(set(names[starts].tolist())) < len(starts):
        raise ValueError("the rows of each query must be neighbours; sort them by qid")
    return [int(size) for size in np.diff(np.r_[starts, len(names)])]
