"""Sets and maps that live on a device between calls."""

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core, _exact_columns, _settings
from ._device import Place, Size

Array = NDArray[Any]

_NONE = np.zeros(0, np.uint8)


def _present(values: ArrayLike, what: str) -> tuple[Array, Array | None]:
    """The numbers that are not null, and if some are, which are not. NaN in NumPy is a number."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O" and not np.ma.isMA(values):
        return np.asarray(values), None
    column = _exact_columns.decoded(_exact_columns.to_arrow(values, f"the {what}"))
    is_there = ~_exact_columns.gaps(column) if column.null_count else None
    if column.null_count == len(column):
        return np.zeros(0, np.uint8), is_there
    return np.asarray(column.drop_null() if column.null_count else column), is_there


def _exactly(given: Array, dtype: np.dtype[Any], what: str) -> Array:
    """Converts nothing that would come out as another number, but rounds between floats' widths."""
    if given.ndim != 1 or given.dtype.kind not in "biuf":
        raise ValueError(f"the {what} must be numbers in one dimension")
    with np.errstate(invalid="ignore"):
        array = np.require(given, dtype, ["C", "A"])
        is_rounded = what == "values" and dtype.kind == given.dtype.kind == "f"
        if given.dtype != dtype and not is_rounded:
            is_kept = np.array_equal(array.astype(given.dtype), given, equal_nan=True)
            if not is_kept or ((array < 0) != (given < 0)).any():
                raise ValueError(f"some of the {what} are not exactly of type {dtype}")
    return array


def _spread(found: Array, has_key: Array) -> Array:
    """With a zero for each key that is null, which no table has."""
    every = np.zeros(len(has_key), found.dtype)
    every[has_key] = found
    return every


class _Table:
    def __init__(
        self, keys: DTypeLike, values: DTypeLike | None, capacity: int, load: float, place: Place
    ) -> None:
        self._keys = np.dtype(keys)
        self._values = None if values is None else np.dtype(values)
        self._stored = np.dtype(f"u{self._keys.itemsize}") if self._keys.kind == "i" else self._keys
        self._lock = threading.Lock()
        self._core = _core.HashTable(
            place.open(),
            self._stored.name,
            None if self._values is None else self._values.name,
            _settings.count("capacity", capacity, bits=64),
            load,
        )

    def _call(self, method: str, keys: ArrayLike = _NONE, values: ArrayLike = _NONE) -> Any:
        (keys, has_key), (values, has_value) = _present(keys, "keys"), _present(values, "values")
        if method not in ("contains", "find", "erase") and (
            has_key is not None or has_value is not None
        ):
            raise ValueError("a set or a map cannot hold a null; drop or fill those rows first")
        own_keys = _exactly(keys, self._keys, "keys").view(self._stored)
        own_values = None if self._values is None else _exactly(values, self._values, "values")
        with self._lock:
            found = self._core.call(method, own_keys, own_values)
        if has_key is None or method == "erase":
            return found
        return (
            [_spread(it, has_key) for it in found] if method == "find" else _spread(found, has_key)
        )

    def contains(self, keys: ArrayLike) -> Array:
        """For each key, whether it is there."""
        flags: Array = self._call("contains", keys)
        return flags

    def erase(self, keys: ArrayLike) -> int:
        """Removes the keys, and returns how many were there."""
        return int(self._call("erase", keys))

    def clear(self) -> None:
        """Removes all keys, and keeps the capacity."""
        self._call("clear")

    @property
    def capacity(self) -> int:
        """The keys that it holds before it grows."""
        with self._lock:
            return self._core.sizes()[1]

    def __len__(self) -> int:
        with self._lock:
            return self._core.sizes()[0]

    def __contains__(self, key: float) -> bool:
        return bool(self.contains([key])[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self):,} keys of {self._keys})"


class HashSet(_Table):
    """A set of integers or floats of 32 or 64 bits, which takes its keys in bulk and grows."""

    def __init__(
        self,
        dtype: DTypeLike = np.int64,
        *,
        capacity: int = 0,
        load_factor: float = 0.5,
        device: str | None = None,
        memory: Size = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(dtype, None, capacity, load_factor, Place(device, memory, n_jobs))

    def insert(self, keys: ArrayLike) -> int:
        """Adds the keys, and returns how many were new."""
        return int(self._call("insert", keys))

    def retrieve_all(self) -> Array:
        """All keys, in no order."""
        keys: Array = self._call("retrieve_all").view(self._keys)
        return keys


class HashMap(_Table):
    """A map between integers or floats of 32 or 64 bits, which takes its entries in bulk."""

    def __init__(
        self,
        key_dtype: DTypeLike = np.int64,
        value_dtype: DTypeLike = np.float64,
        *,
        capacity: int = 0,
        load_factor: float = 0.5,
        device: str | None = None,
        memory: Size = None,
        n_jobs: int | None = None,
    ) -> None:
        place = Place(device, memory, n_jobs)
        super().__init__(key_dtype, value_dtype, capacity, load_factor, place)

    def insert(self, keys: ArrayLike, values: ArrayLike, *, keep: str = "first") -> int:
        """Adds the entries, and returns how many keys were new.

        Of a key's stored and given values, it keeps the "first", "last", "min", "max" or "sum".
        """
        if keep not in ("first", "last", "min", "max", "sum"):
            raise ValueError(f"keep must be first, last, min, max or sum, but is {keep!r}")
        return int(self._call(keep, keys, values))

    def find(self, keys: ArrayLike) -> tuple[Array, Array]:
        """For each key its value, or 0, and whether it is there."""
        values, found = self._call("find", keys)
        return values, found

    def retrieve_all(self) -> tuple[Array, Array]:
        """All keys and their values, in no order."""
        keys, values = self._call("retrieve_all")
        return keys.view(self._keys), values
