"""From any table that users have to one that the Rust crate reads."""

import contextlib
import dataclasses
import datetime
import decimal
import numbers
import os
import sys
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array

from . import _core, _sparse_frames

Array = NDArray[Any]
Earlier = _core.Model | _core.Dataset


@dataclasses.dataclass
class Sparse:
    columns: int
    starts: Array
    indices: Array
    values: Array
    absent_is_missing: bool
    #: Those of a data frame's columns.
    names: list[str] | None = None


@dataclasses.dataclass
class Table:
    #: A matrix, a `Sparse`, a list of at least one record batch, or a file.
    data: Any
    columns: list[str]
    #: Whether the names of the columns are the user's own.
    is_named: bool = False
    #: Those that an iterator gave beside its batches.
    labels: Array | None = None
    #: The categories of pandas' categorical columns and Polars' enums, in the order of their codes.
    levels: list[tuple[str, Any]] = dataclasses.field(default_factory=list)
    #: The frame of pandas that a `Sparse` stands for.
    frame: Any = None

    @classmethod
    def of_arrow(cls, table: Any, is_named: bool = True) -> "Table":
        batches = table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]
        return cls(batches, table.column_names, is_named)

    def renamed(self, columns: list[str]) -> "Table":
        """A matrix needs no names, since it is read by place, and a file keeps its own."""
        if self.frame is not None:
            sparse = dataclasses.replace(self.data, names=columns)
            return Table(sparse, columns, True, frame=self.frame.set_axis(columns, axis=1))
        if not isinstance(self.data, list):
            return self
        return Table([batch.rename_columns(columns) for batch in self.data], columns, True)

    def by_cells(self) -> "Table":
        """A frame's columns in their own types, if only its entries were read."""
        return self if self.frame is None else _from_pandas(self.frame, as_codes=False)

    def column(self, name: str) -> Any:
        """One of a table in memory, as an array of Arrow."""
        if self.frame is not None:
            return pa.array(
                np.asarray(self.frame.iloc[:, self.columns.index(name)]), from_pandas=True
            )
        return as_arrow(self)[name]

    def keeps_spelling(self, names: Iterable[str]) -> bool:
        """Whether these columns can be read as names from the table as it is."""
        places = [self.columns.index(it) for it in names if it in self.columns]
        return self.frame is None or all(
            _sparse_frames.keeps_spelling(self.frame.iloc[:, it]) for it in places
        )

    def matched(self, columns: list[str]) -> "Table":
        """Renamed to `columns`, if it has others and either side has no real names."""
        is_by_place = not self.is_named or columns == numbered(len(columns))
        if is_by_place and len(self.columns) == len(columns) and set(columns) != set(self.columns):
            return self.renamed(columns)
        return self

    def category_codes(self) -> list[tuple[str, list[str]]]:
        """The `levels` of text and integers, which are the kinds that XGBoost takes."""
        is_kind = (pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)
        kept = [it for it in self.levels if any(test(it[1].type) for test in is_kind)]
        return [(name, levels.cast(pa.large_string()).to_pylist()) for name, levels in kept]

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


def collected(table: Any) -> Any:
    """A lazy frame of Polars as a frame, and any other table as it is."""
    return table.collect() if is_from("polars", "LazyFrame", table) else table


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def read(data: Any, *, model: Earlier | None = None, absent_is_missing: bool = False) -> Table:
    """The table is read as that of `model` was, which may also be a training set."""
    if isinstance(data, Table):
        return data
    if is_from("tilewise", "Dataset", data):
        raise TypeError("a Dataset is only for train and cv; give the table itself here")
    absent_is_missing = model.absent_is_missing() if model else bool(absent_is_missing)
    data = collected(data)
    items = data if isinstance(data, list | tuple) and data else [data]
    if all(map(_is_path, items)):
        reading = model.reading() if model else None
        file = _core.File([os.fspath(path) for path in items], reading, absent_is_missing)
        return Table(file, file.columns(), is_named=True)
    if all(isinstance(it, pa.RecordBatch) for it in items):
        return Table.of_arrow(pa.Table.from_batches(items))
    # One of SciPy's formats is a dict.
    if all(isinstance(it, Mapping) for it in items) and not scipy.sparse.issparse(data):
        as_codes = isinstance(model, _core.Model) and model.takes_codes()
        return _from_dict(data, as_codes) if isinstance(data, Mapping) else _from_rows(items)
    if is_from("pandas", "DataFrame", data):
        if (model is None or model.is_numeric()) and (found := _sparse_frames.entries(data)):
            names, is_named = _names_in(data)
            sparse = dataclasses.replace(_from_sparse(*found).data, names=names)
            return Table(sparse, names, is_named, frame=data)
        return _from_pandas(data, isinstance(model, _core.Model) and model.takes_codes())
    if isinstance(data, Iterator | pa.RecordBatchReader):
        return _from_batches(data, model)
    if hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        table = Table.of_arrow(data if isinstance(data, pa.Table) else pa.table(data))
        return dataclasses.replace(table, levels=_enum_levels(data))
    if scipy.sparse.issparse(data):
        return _from_sparse(data, absent_is_missing)
    return _from_matrix(data)


def _enum_levels(data: Any) -> list[tuple[str, Any]]:
    kinds = data.schema.items() if is_from("polars", "DataFrame", data) else []
    enums = [(name, it) for name, it in kinds if is_from("polars", "Enum", it)]
    return [(name, pa.array(it.categories.to_list(), pa.large_string())) for name, it in enums]


def name_of(label: object) -> str:
    """The name of a column of pandas. The label 3 is `x3`, as in an array."""
    return f"x{label}" if isinstance(label, numbers.Integral) else str(label)


def _names_in(frame: Any) -> tuple[list[str], bool]:
    """Those of its columns, and whether they are the user's own."""
    labels = list(frame.columns)
    return [name_of(label) for label in labels], labels != list(range(len(labels)))


def _array_of(column: Any) -> Any:
    if column.dtype.name == "category" and len(column) and (codes := column.array.codes).min() >= 0:
        # Without gaps the codes need neither a copy nor a mask.
        empty = pa.array(column.iloc[:0])
        return pa.DictionaryArray.from_arrays(
            codes, empty.dictionary, ordered=empty.type.ordered, safe=False
        )
    return pa.array(column.sparse.to_dense() if hasattr(column, "sparse") else column)


def _from_pandas(frame: Any, as_codes: bool) -> Table:
    """With `as_codes`, categorical columns are their codes, as XGBoost read them before 3.1."""
    names, is_named = _names_in(frame)
    arrays, levels = [], []
    for name, (_, column) in zip(names, frame.items(), strict=True):
        try:
            array = _array_of(column)
        except (pa.ArrowException, TypeError) as error:
            raise ValueError(f"the column {name!r} cannot be read: {error}") from None
        if isinstance(array, pa.DictionaryArray):
            if as_codes:
                array = array.indices
            elif array.type.value_type == pa.null():
                array = pa.nulls(len(array))
            elif column.dtype.name == "category":
                levels.append((name, array.dictionary))
        arrays.append(array)
    return dataclasses.replace(Table.of_arrow(pa.table(arrays, names), is_named), levels=levels)


def _is_cell(value: object) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return isinstance(value, str | bytes) or not is_sized


def _from_rows(rows: Sequence[Mapping[Any, Any]]) -> Table:
    """A key that only other rows have is a missing value."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return _from_dict({key: [row.get(key) for row in rows] for key in keys}, as_codes=False)


def _from_dict(data: Mapping[Any, Any], as_codes: bool) -> Table:
    """One row if all values are single ones, and else columns."""
    if not data:
        raise ValueError("the dict is empty, but needs a key for each column")
    single = [key for key, value in data.items() if _is_cell(value)]
    if len(single) == len(data):
        return _from_rows([data])
    if single:
        raise ValueError(
            f"a dict holds one row or whole columns, but {single[0]!r} is one value beside columns"
        )
    columns = {name_of(key): _dict_column(key, values, as_codes) for key, values in data.items()}
    if len({len(it) for it, _ in columns.values()}) > 1:
        lengths = {name: len(it) for name, (it, _) in columns.items()}
        raise ValueError(f"the columns of a dict must be equally long, but have {lengths} values")
    table = Table.of_arrow(pa.table({name: it for name, (it, _) in columns.items()}))
    levels = [(name, it) for name, (_, own) in columns.items() for it in own]
    return dataclasses.replace(table, levels=levels)


def _dict_column(key: object, values: Any, as_codes: bool) -> tuple[Any, list[Any]]:
    """As an array of Arrow, with its categories if it is a categorical of pandas."""
    if is_from("pandas", "Series", values) or is_from("pandas", "Categorical", values):
        table = _from_pandas(sys.modules["pandas"].DataFrame({key: values}), as_codes)
        return as_arrow(table).column(0), [it for _, it in table.levels]
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pa.chunked_array([values] if isinstance(values, pa.Array) else values), []
    is_typed = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object
    if not is_typed and (isinstance(values, Mapping) or not all(map(_is_cell, values))):
        raise ValueError(f"the column {key!r} must be a list of single values")
    try:
        if is_typed:
            array = _cells(np.ma.getdata(values), np.ma.getmaskarray(values))
        else:
            cells = np.array([_plain_time(it) for it in values], dtype=object)
            array = _cells(cells, np.zeros(len(cells), bool))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise ValueError(f"the column {key!r} cannot be read: {error}") from None
    # Nothing shows the type of a column without values, so it has to suit any feature.
    return (pa.nulls(len(array)) if array.null_count == len(array) else array), []


def _plain_time(cell: Any) -> Any:
    """NumPy's dates and durations would turn into numbers of their own unit."""
    cell = cell[()] if isinstance(cell, np.ndarray) else cell
    is_time = isinstance(cell, np.datetime64 | np.timedelta64)
    return cell.astype(f"{cell.dtype.kind}8[us]").item() if is_time else cell


def _checked(matrix: Any, dtype: Any, **options: Any) -> Any:
    return check_array(
        matrix, dtype=dtype, ensure_all_finite=False, ensure_min_samples=0, **options
    )


def _from_matrix(data: Any) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        if data.dtype.kind == "f" or data.ndim != 2:
            data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float16)), np.nan)
        else:
            columns = zip(data.data.T, np.ma.getmaskarray(data).T, strict=True)
            return _from_columns([_cells(cells, gaps) for cells, gaps in columns])
    elif isinstance(data, list | tuple) and np.asarray(data).dtype.kind == "U":
        data = np.array(data, dtype=object)
    matrix = _checked(data, dtype=None)
    if matrix.dtype.kind in "OUSTMm":
        return _from_columns([_cells(cells, np.zeros(len(cells), bool)) for cells in matrix.T])
    is_native = matrix.dtype.kind in "biuf" and matrix.dtype.itemsize <= 8
    dtype = matrix.dtype.newbyteorder("=") if is_native else np.dtype(np.float64)
    is_strided_by_items = all(stride % dtype.itemsize == 0 for stride in matrix.strides)
    matrix = np.require(matrix, dtype, "A" if is_strided_by_items else "C")
    return Table(matrix, numbered(matrix.shape[1]))


def _from_columns(arrays: list[Any]) -> Table:
    return Table.of_arrow(pa.table(arrays, numbered(len(arrays))), is_named=False)


def _cells(column: Array, gaps: Array) -> Any:
    """One column of an array, without its `gaps`. A column of objects is of text if any is."""
    if column.dtype.kind in "Mm" and np.datetime_data(column.dtype)[0] not in ("ms", "us", "ns"):
        column = column.astype(f"{column.dtype.kind}8[s]")
    if column.dtype.kind not in "OUST":
        return pa.array(np.ascontiguousarray(column), mask=gaps | (column != column))
    gaps = gaps | np.array(
        [it is None or is_from("pandas.api.typing", "NAType", it) or it != it for it in column],
        bool,
    )
    present = column[~gaps]
    if any(isinstance(cell, str | bytes) for cell in present):
        texts = [it.decode() if isinstance(it, bytes) else str(it) for it in column]
        return pa.array(texts, pa.string(), gaps)
    # These keep their own type, in which no digit of an id and no unit of a time is lost.
    exact = (
        numbers.Integral,
        np.bool_,
        decimal.Decimal,
        datetime.date,
        datetime.time,
        datetime.timedelta,
    )
    if len(present) and all(isinstance(cell, exact) for cell in present):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(column, mask=gaps)
    return pa.array(np.where(gaps, 0, column).astype(np.float64), mask=gaps)


def _from_sparse(data: Any, absent_is_missing: bool) -> Table:
    matrix = _checked(data, dtype=[np.float64, np.float32], accept_sparse="csr")
    indices = matrix.indices
    if indices.dtype != np.int32:
        indices = np.minimum(indices, np.iinfo(np.int32).max).astype(np.int32)
    sparse = Sparse(
        matrix.shape[1],
        matrix.indptr.astype(np.uint64),
        np.require(indices, requirements=["C", "A"]).view(np.uint32),
        np.require(matrix.data, requirements=["C", "A"]),
        absent_is_missing,
    )
    return Table(sparse, numbered(matrix.shape[1]))


def as_arrow(table: Table) -> Any:
    table = table.by_cells()
    if isinstance(table.data, np.ndarray):
        return pa.table(list(table.data.T), table.columns)
    if not isinstance(table.data, list):
        raise ValueError("a batch must be an array or a data frame")
    return pa.Table.from_batches(table.data)


def _from_batches(batches: Iterable[Any], model: Earlier | None) -> Table:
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
                part = read(item, model=model)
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
        file = _core.File([path], None, False)
    except BaseException:
        folder.cleanup()
        raise
    table = Table(file, file.columns(), part.is_named, np.concatenate(labels) if labels else None)
    weakref.finalize(table, folder.cleanup)
    return table
