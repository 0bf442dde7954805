"""From Dask's collections to partitions that stay on their workers."""

import dataclasses
import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from dask.base import is_dask_collection
from dask.delayed import delayed
from numpy.typing import NDArray

from .. import _labels, _tables
from .._boosting import Rows
from ._queries import Queries

Array = NDArray[Any]


def pieces(collection: Any) -> list[Any]:
    """Its blocks of whole rows, in order."""
    if not is_dask_collection(collection) or not hasattr(collection, "_meta"):
        raise TypeError(f"expected a Dask array or data frame, not {type(collection).__name__}")
    if hasattr(collection, "chunks") and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    # Under new keys: Dask can deadlock on one that an earlier `compute` has fused in another way.
    token, meta = uuid.uuid4().hex, collection._meta
    if hasattr(collection, "chunks"):
        collection = collection.map_blocks(_same, token, meta=meta)
    else:
        collection = collection.map_partitions(_same, token, meta=meta, enforce_metadata=False)
    return list(np.ravel(np.array(collection.to_delayed(), dtype=object)))


def _same(block: Any, _token: str) -> Any:
    return block


def split(rows: Rows) -> list[Any]:
    """A delayed `Rows` for each partition."""
    tables = pieces(rows.X)

    def beside(name: str, side: Any) -> list[Any]:
        if side is None or isinstance(side, str):
            return [side] * len(tables)
        sizes = getattr(rows.X, "chunks", [[np.nan]])[0]
        if hasattr(side, "chunks") and sum(sizes) == side.shape[0]:
            side = side.rechunk({0: sizes})
        own = pieces(side)
        if len(own) != len(tables):
            raise ValueError(f"X has {len(tables)} partitions, but {name} has {len(own)}")
        return own

    names = list(rows.sides)
    sides = [beside(name, side) for name, side in rows.sides.items()]
    bundles = zip(tables, beside("y", rows.y), *sides, strict=True)
    return [delayed(_bundle, pure=False)(names, *parts) for parts in bundles]


def _bundle(names: list[str], X: Any, y: Any, *sides: Any) -> Rows:
    for name, side in zip(["y", *names], [y, *sides], strict=True):
        if side is not None and not isinstance(side, str) and len(side) != X.shape[0]:
            raise ValueError(f"a partition has {X.shape[0]} rows of X, but {len(side)} of {name}")
    return Rows(X, y, dict(zip(names, sides, strict=True)))


@dataclasses.dataclass
class Summary:
    """What the client learns of a partition."""

    rows: int
    #: With no rows.
    blank: Rows
    columns: list[str]
    is_named: bool
    #: The different labels, if they are classes.
    classes: Array | None
    #: If it has rows, and they are ranked.
    queries: Queries | None


def summarize(part: Rows, has_classes: bool) -> Summary:
    table = _tables.read(part.X).by_cells()
    if isinstance(table.data, _tables.Sparse):
        whole: Any = scipy.sparse.csr_matrix(part.X)
    else:
        whole = table.data if isinstance(table.data, np.ndarray) else _tables.as_arrow(table)

    def values(side: Any) -> Any:
        if not isinstance(side, str):
            return side
        if side not in table.columns or not isinstance(whole, pa.Table):
            raise ValueError(f"the table has no column {side!r}")
        return whole[side].to_numpy()

    rows, qid = whole.shape[0], part.sides.get("qid")
    has_classes = has_classes and _labels.matrix(values(part.y)) is None
    classes = _labels.distinct(_labels.vector(values(part.y))) if has_classes else None
    queries = Queries.of(values(qid)) if qid is not None and rows else None

    def emptied(side: Any) -> Any:
        return side if side is None or isinstance(side, str) else np.asarray(side)[:0].copy()

    shape = whole.schema if isinstance(whole, pa.Table) else whole[:0].copy()
    blank = Rows(shape, emptied(part.y), {name: emptied(it) for name, it in part.sides.items()})
    return Summary(rows, blank, table.columns, table.is_named, classes, queries)


def sliced(part: Rows, start: int, end: int) -> Rows:
    def cut(it: Any) -> Any:
        if scipy.sparse.issparse(it):
            it = it.tocsr()
        return it if it is None or isinstance(it, str) else getattr(it, "iloc", it)[start:end]

    return Rows(cut(part.X), cut(part.y), {name: cut(it) for name, it in part.sides.items()})


def common_blank(summaries: list[Summary]) -> Rows:
    """No rows, with types that hold those of all partitions."""
    blanks = [it.blank for it in summaries if it.rows] or [summaries[0].blank]
    if len({scipy.sparse.issparse(it.X) for it in blanks}) > 1:
        raise ValueError("the partitions must be all sparse, or all dense")
    if not isinstance(blanks[0].X, pa.Schema):
        return blanks[0]
    try:
        schema = pa.unify_schemas([it.X for it in blanks], promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the partitions differ in their columns: {error}") from None
    return blanks[0]._replace(X=schema)


def joined(parts: list[Rows], blank: Rows) -> Rows:
    """One worker's partitions as one table. Those of an array are copied for that."""
    parts = [it for it in parts if it.X.shape[0]]

    def join(sides: list[Any], empty: Any) -> Any:
        if empty is None or isinstance(empty, str):
            return empty
        return np.asarray(sides[0]) if len(sides) == 1 else np.concatenate(sides or [empty])

    if isinstance(blank.X, np.ndarray):
        X = join([it.X for it in parts], blank.X)
    elif scipy.sparse.issparse(blank.X):
        X = scipy.sparse.vstack([it.X for it in parts] or [blank.X], format="csr")
    else:
        tables = [_tables.as_arrow(_tables.read(it.X)).cast(blank.X) for it in parts]
        X = pa.concat_tables(tables or [blank.X.empty_table()])
    sides = {
        name: join([it.sides[name] for it in parts], empty) for name, empty in blank.sides.items()
    }
    return Rows(X, join([it.y for it in parts], blank.y), sides)
