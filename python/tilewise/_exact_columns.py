"""One column from any container to Arrow and back, without changing a value."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._tables import is_from

Array = NDArray[Any]

#: What PyArrow raises for values that have no Arrow type.
UNREADABLE = (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError, OverflowError)


def is_pandas(values: object) -> bool:
    kinds = [("pandas", "Series"), ("pandas", "Index"), ("pandas.api.extensions", "ExtensionArray")]
    return any(is_from(*kind, values) for kind in kinds)


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def to_arrow(values: Any, what: str) -> Any:
    """A chunked array. A mask, None and `pd.NA` are nulls, and so is NaN where pandas says so."""
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{what} must have one dimension, not the shape {values.shape}")
    try:
        column = _converted(values)
    except UNREADABLE as error:
        raise ValueError(f"{what} cannot be read: {error}") from None
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _converted(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_pandas(values):
        if values.dtype == object:
            return _from_objects(np.asarray(values), keeps_nan=False)
        array = pa.array(values, from_pandas=True)
        is_blank = pa.types.is_dictionary(array.type) and array.type.value_type == pa.null()
        return pa.nulls(len(array)) if is_blank else array
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    # NumPy would find one type for a list by rounding its integers, or by making all of it text.
    if isinstance(values, list | tuple):
        return _from_objects(np.fromiter(values, object, len(values)), keeps_nan=True)
    array, mask = np.asarray(values), np.ma.getmaskarray(values) if np.ma.isMA(values) else None
    if array.ndim != 1:
        raise TypeError(f"it must have one dimension, not the shape {array.shape}")
    # PyArrow ends NumPy's bytes at their first zero.
    if array.dtype.kind in "OST":
        cells = array.astype(object) if mask is None else np.where(mask, None, array.astype(object))  # type: ignore[call-overload]
        return _from_objects(cells, keeps_nan=False)
    if array.dtype.kind in "mM" and np.datetime_data(array.dtype)[0] in "YMWDhm":
        is_date = array.dtype == "M8[D]"
        array = array if is_date else array.astype(f"{array.dtype.kind}8[s]")
    return pa.array(array.astype(array.dtype.newbyteorder("="), copy=False), mask=mask)


def _from_objects(cells: Array, keeps_nan: bool) -> Any:
    """Beside anything but floats, NaN is a null in any case."""
    try:
        array = pa.array(cells, from_pandas=True)
    except OverflowError:
        return pa.array(cells, pa.uint64(), from_pandas=True)
    if (
        keeps_nan
        and array.null_count
        and (pa.types.is_floating(array.type) or array.type == pa.null())
    ):
        is_float = np.array([isinstance(it, float | np.floating) for it in cells])
        if is_float.any():
            floats = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
            return pa.array(floats, mask=gaps(array) & ~is_float)
    return array


def gaps(column: Any) -> Array:
    """Whether each cell is null."""
    return np.asarray(column.is_null(), bool)


def decoded(column: Any) -> Any:
    """The values of a dictionary, and any other column as it is."""
    if not pa.types.is_dictionary(column.type):
        return column
    kind = column.type.value_type
    # PyArrow cannot pick from views.
    kind = pa.large_string() if kind == pa.string_view() else kind
    return pa.chunked_array(
        [it.dictionary.cast(kind).take(it.indices) for it in column.chunks], kind
    )


def to_masked(column: Any) -> Any:
    """For numbers or booleans."""
    blank = False if pa.types.is_boolean(column.type) else 0
    is_float = pa.types.is_floating(column.type)
    return np.ma.array(
        (column if is_float else column.fill_null(blank)).to_numpy(), mask=gaps(column), copy=True
    )


def to_pandas(column: Any, dtype: Any = None) -> Any:
    """A series, of the `dtype` that the values had if that is known."""
    import pandas

    kind, has_gaps = column.type, column.null_count > 0
    if isinstance(dtype, pandas.CategoricalDtype):
        return pandas.Series(_categorical(column, dtype))
    if hasattr(dtype, "__from_arrow__"):
        return pandas.Series(dtype.__from_arrow__(column), copy=False)
    if dtype is not None and dtype.kind == "O":
        return pandas.Series(np.fromiter(column.to_pylist(), object, len(column)), dtype=object)
    if pa.types.is_dictionary(kind):
        return _without_repeats(column).to_pandas()
    # NumPy's types would turn the integers beside a null into floats, also inside a list.
    if has_gaps and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        masked = to_masked(column)
        array = pandas.arrays.BooleanArray if masked.dtype == bool else pandas.arrays.IntegerArray
        return pandas.Series(array(masked.data, np.ma.getmaskarray(masked)), copy=False)
    if pa.types.is_nested(kind):
        return pandas.Series(pandas.arrays.ArrowExtensionArray(column))
    return column.to_pandas()


def _categorical(column: Any, dtype: Any) -> Any:
    """A join may have added the other table's categories to those of `dtype`."""
    import pandas

    if not pa.types.is_dictionary(column.type):
        return pandas.Categorical([None] * len(column), dtype=dtype)
    own = to_arrow(dtype.categories, "the categories")
    # Every batch of a result has the same dictionary.
    found = column.chunk(0).dictionary
    if isinstance(own.type, pa.BaseExtensionType) and found.type != own.type:
        found = own.type.wrap_array(found)
    is_ordered = column.type.ordered
    if len(found) and not (own.equals(pa.chunked_array([found])) and is_ordered == dtype.ordered):
        categories = to_pandas(pa.chunked_array([found]), dtype.categories.dtype)
        dtype = pandas.CategoricalDtype(pandas.Index(categories, categories.dtype), is_ordered)
    codes = pa.chunked_array([it.indices for it in column.chunks]).fill_null(-1)
    return pandas.Categorical.from_codes(codes.to_numpy(), dtype=dtype)


def _without_repeats(column: Any) -> Any:
    """A dictionary may repeat values or hold a null, which pandas refuses."""
    chunks, ordered = [], column.type.ordered
    for chunk in column.chunks:
        listed = chunk.dictionary
        values = (
            listed.cast(pa.large_string()) if is_text(listed.type) else listed
        ).dictionary_encode()
        keys = values.indices.take(chunk.indices)
        chunks.append(pa.DictionaryArray.from_arrays(keys, values.dictionary, ordered=ordered))
    return pa.chunked_array(chunks) if chunks else column


def like(given: Any, column: Any) -> Any:
    """Some of the values of `given` as a NumPy array, which is masked where a number is null.

    Where NumPy has no such type, they are in an array of the library that they came from.
    """
    if isinstance(given, np.ndarray) and given.dtype.kind != "O":
        present = column.drop_null() if np.ma.isMA(given) else column
        values = np.require(present.to_numpy(), given.dtype, "W")
        if not np.ma.isMA(given):
            return values
        masked = np.ma.MaskedArray(np.zeros(len(column), given.dtype), mask=True)
        masked[~gaps(column)] = values
        return masked
    if is_pandas(given) and not isinstance(given.dtype, np.dtype) and not is_text(column.type):
        return to_pandas(column, given.dtype).array
    plain = decoded(column)
    kind = plain.type
    has_zone = pa.types.is_timestamp(kind) and kind.tz is not None
    is_foreign = has_zone or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)
    is_whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    holds_objects = isinstance(given, list | tuple) or getattr(given, "dtype", None) is np.dtype(
        object
    )
    if holds_objects and (is_foreign or (is_whole and plain.null_count)):
        return np.fromiter(plain.to_pylist(), object, len(plain))
    if is_foreign and is_from("polars", "Series", given):
        import polars

        return polars.Series(given.name, column)
    if is_foreign:
        return column
    has_nan_too = pa.types.is_floating(kind) and np.isnan(plain.drop_null().to_numpy()).any()
    if plain.null_count and (is_whole or has_nan_too):
        return to_masked(plain)
    return np.require(plain.to_numpy(), None, "W")
