"""A frame of pandas that is mostly sparse columns, as its entries."""

import sys
from typing import Any

import numpy as np
import scipy.sparse

#: With fewer cells than this for each entry, the crate stores a byte for every cell anyway.
_CELLS_PER_ENTRY = 32


def entries(frame: Any) -> tuple[Any, bool] | None:
    """Its CSC matrix, and whether an absent entry is NaN and not 0.

    None unless all columns hold plain numbers, and the entries are few.
    """
    sparse_dtype, dtypes = sys.modules["pandas"].SparseDtype, list(frame.dtypes)
    fills = [it.fill_value for it in dtypes if isinstance(it, sparse_dtype)]
    kinds = [it.subtype if isinstance(it, sparse_dtype) else it for it in dtypes]
    if not fills or not all(isinstance(it, np.dtype) and it.kind in "biuf" for it in kinds):
        return None
    is_missing = 2 * sum(it != 0 for it in _numbers(fills)) > len(fills)
    room, rows, values = frame.size // _CELLS_PER_ENTRY, [], []

    def are_stored(numbers: Any) -> Any:
        return ~np.isnan(numbers) if is_missing else numbers != 0

    for (_, column), dtype in zip(frame.items(), dtypes, strict=True):
        if isinstance(dtype, sparse_dtype) and not are_stored(_numbers([dtype.fill_value])[0]):
            rows.append(column.array.sp_index.to_int_index().indices)
            values.append(column.array.sp_values.astype(np.float64))
        else:
            cells = column.to_numpy(np.float64, na_value=np.nan)
            rows.append(np.flatnonzero(are_stored(cells)))
            values.append(cells[rows[-1]])
        room -= len(rows[-1])
        if room <= 0:
            return None
    parts = np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csc_matrix(parts, frame.shape), bool(is_missing)


def _numbers(fills: list[Any]) -> Any:
    return np.array([np.nan if it is sys.modules["pandas"].NA else it for it in fills], np.float64)


def keeps_spelling(column: Any) -> bool:
    """Whether its values, as names of classes or queries, read the same from float64."""
    dtype = getattr(column.dtype, "subtype", column.dtype)
    if dtype.kind in "iu":
        return bool(np.abs(column.to_numpy(np.float64)).max(initial=0) < 2**53)
    return bool(dtype == np.float64)
