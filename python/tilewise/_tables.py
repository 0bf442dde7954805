"""From any table that users have to one that the Rust crate reads."""

import dataclasses
import numbers
import os
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array

from . import _core

Array = NDArray[Any]


@dataclasses.dataclass
class Sparse:
    columns: int
    starts: Array
    indices: Array
    values: Array
    absent_is_missing: bool


@dataclasses.dataclass
class Table:
    #: A matrix, a `Sparse`, a list of at least one record batch, or a file.
    data: Any
    columns: list[str]
    #: Whether the names of the columns are the user's own.
    is_named: bool = False
    #: Those that an iterator gave beside its batches.
    labels: Array | None = None

    @classmethod
    def of_arrow(cls, table: Any, is_named: bool = True) -> "Table":
        batches = table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
        return cls(batches, table.column_names, is_named)

    def renamed(self, columns: list[str]) -> "Table":
        """A matrix needs no names, since it is read by place, and a file keeps its own."""
        if not isinstance(self.data, list):
            return self
        return Table([batch.rename_columns(columns) for batch in self.data], columns, True)

    def matched(self, columns: list[str]) -> "Table":
        """Renamed to `columns`, if it has others and either side has no real names."""
        is_by_place = not self.is_named or columns == numbered(len(columns))
        if is_by_place and len(self.columns) == len(columns) and set(columns) != set(self.columns):
            return self.renamed(columns)
        return self

    def notes(self) -> None:
        """Warns of what had to be guessed about a file."""
        for note in self.data.notes() if isinstance(self.data, _core.File) else []:
            warnings.warn(note, stacklevel=4)


def numbered(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def column_names(chosen: Any, columns: Sequence[str]) -> list[str]:
    """From a name or a place, or a list of them, or a mask."""
    items: list[Any] = [chosen] if isinstance(chosen, str | numbers.Integral) else list(chosen)
    if items and all(isinstance(it, bool | np.bool_) for it in items):
        items = np.flatnonzero(items).tolist()
    for item in items:
        if not isinstance(item, str) and not 0 <= item < len(columns):
            raise ValueError(f"there is no column {item}, since there are {len(columns)}")
    return [it if isinstance(it, str) else columns[it] for it in items]


def is_from(library: str, kind: str, value: object) -> bool:
    """Imports nothing: if the library is not loaded, it has made no value."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def read(data: Any, *, model: _core.Model | None = None, absent_is_missing: bool = False) -> Table:
    if isinstance(data, Table):
        return data
    if is_from("tilewise", "Dataset", data):
        raise TypeError("a Dataset is only for train and cv; give the table itself here")
    items = data if isinstance(data, list | tuple) and data else [data]
    if all(map(_is_path, items)):
        file = _core.File([os.fspath(path) for path in items], model)
        return Table(file, file.columns(), is_named=True)
    if all(isinstance(it, pa.RecordBatch) for it in items):
        return Table.of_arrow(pa.Table.from_batches(items))
    if is_from("pandas", "DataFrame", data):
        return _from_pandas(data)
    if isinstance(data, Iterator | pa.RecordBatchReader):
        return _from_batches(data, model)
    if hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        return Table.of_arrow(data if isinstance(data, pa.Table) else pa.table(data))
    if scipy.sparse.issparse(data):
        return _from_sparse(data, model.absent_is_missing() if model else absent_is_missing)
    return _from_matrix(data)


def name_of(label: object) -> str:
    """The name of a column of pandas. The label 3 is `x3`, as in an array."""
    return f"x{label}" if isinstance(label, numbers.Integral) else str(label)


def _from_pandas(frame: Any) -> Table:
    names = [name_of(label) for label in frame.columns]
    is_named = list(frame.columns) != list(range(len(names)))
    arrays = []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            array = pa.array(column)
        except (pa.ArrowException, TypeError) as error:
            raise ValueError(f"the column {name!r} cannot be read: {error}") from None
        has_no_categories = (
            pa.types.is_dictionary(array.type) and array.type.value_type == pa.null()
        )
        arrays.append(pa.nulls(len(array)) if has_no_categories else array)
    return Table.of_arrow(pa.table(arrays, names), is_named)


def _checked(matrix: Any, dtype: Any, **options: Any) -> Any:
    return check_array(
        matrix, dtype=dtype, ensure_all_finite=False, ensure_min_samples=0, **options
    )


def _from_matrix(data: Any) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    elif isinstance(data, list | tuple) and np.asarray(data).dtype.kind == "U":
        data = np.array(data, dtype=object)
    matrix = _checked(data, dtype=None)
    names = numbered(matrix.shape[1])
    if matrix.dtype.kind in "OUST":
        return Table.of_arrow(pa.table(list(map(_cells, matrix.T)), names), is_named=False)
    is_native = matrix.dtype.kind in "biuf" and matrix.dtype.itemsize <= 8
    dtype = matrix.dtype.newbyteorder("=") if is_native else np.dtype(np.float64)
    is_strided_by_items = all(stride % dtype.itemsize == 0 for stride in matrix.strides)
    matrix = np.require(matrix, dtype, "A" if is_strided_by_items else "C")
    return Table(matrix, names)


def _cells(column: Array) -> Any:
    """A column of objects is of text if any is a string."""
    gaps = np.array(
        [it is None or is_from("pandas.api.typing", "NAType", it) or it != it for it in column],
        bool,
    )
    present = column[~gaps]
    if any(isinstance(cell, str | bytes) for cell in present):
        return pa.array(list(map(str, column)), pa.string(), gaps)
    are_truths = len(present) and all(isinstance(cell, bool | np.bool_) for cell in present)
    return pa.array(np.where(gaps, 0, column).astype(bool if are_truths else np.float64), mask=gaps)


def _from_sparse(data: Any, absent_is_missing: bool) -> Table:
    matrix = _checked(data, dtype=[np.float64, np.float32], accept_sparse="csr")
    indices = matrix.indices
    if indices.dtype != np.int32:
        indices = np.minimum(indices, np.iinfo(np.int32).max).astype(np.int32)
    sparse = Sparse(
        matrix.shape[1],
        matrix.indptr.astype(np.uint64),
        np.ascontiguousarray(indices).view(np.uint32),
        np.ascontiguousarray(matrix.data),
        bool(absent_is_missing),
    )
    return Table(sparse, numbered(matrix.shape[1]))


def as_arrow(table: Table) -> Any:
    if isinstance(table.data, np.ndarray):
        return pa.table(list(table.data.T), table.columns)
    if not isinstance(table.data, list):
        raise ValueError("a batch must be an array or a data frame")
    return pa.Table.from_batches(table.data)


def _from_batches(batches: Iterable[Any], model: _core.Model | None) -> Table:
    """An iterator can be read only once, and a job reads several times. So it goes to a file."""
    folder = tempfile.TemporaryDirectory(prefix="tilewise-", ignore_cleanup_errors=True)
    path, labels = os.path.join(folder.name, "batches.arrow"), []
    try:
        with pa.OSFile(path, "wb") as sink:
            writer = schema = None
            for number, item in enumerate(batches):
                if isinstance(item, tuple):
                    item, own_labels = item
                    labels.append(np.asarray(own_labels))
                part = read(item)
                batch = as_arrow(part)
                if writer is None:
                    schema, writer = batch.schema, pa.ipc.new_stream(sink, batch.schema)
                try:
                    writer.write_table(batch.cast(schema))
                except (pa.ArrowException, ValueError) as error:
                    raise ValueError(f"batch {number} differs from the first: {error}") from None
            if writer is None:
                raise ValueError("the iterator gave no batches")
            writer.close()
        file = _core.File([path], model)
    except BaseException:
        folder.cleanup()
        raise
    table = Table(file, file.columns(), part.is_named, np.concatenate(labels) if labels else None)
    weakref.finalize(table, folder.cleanup)
    return table
