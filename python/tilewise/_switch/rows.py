"""A table with its labels, weights and queries, as the three libraries' containers hold them."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from .. import _labels, _tables

Array = NDArray[Any]


def is_frame(data: object) -> bool:
    return _tables.is_from("pandas", "DataFrame", data)


def as_table(data: Any) -> Any:
    """Lists and other things like arrays become arrays, so that the result has a shape."""
    data = _tables.collected(data)
    if scipy.sparse.issparse(data):
        return data.tocsr()
    if data is None or isinstance(data, str | dict):
        raise TypeError(f"the rows must be an array or a data frame, not {type(data).__name__}")
    if _tables.is_from("pandas", "Series", data):
        return data.to_frame()
    if is_frame(data):
        # The user's frame may get more columns later.
        return data.copy(deep=False)
    if hasattr(data, "__arrow_c_stream__") or isinstance(data, np.ma.MaskedArray):
        return data
    array = np.asarray(data)
    return np.array(data, dtype=object) if array.dtype.kind in "US" else array


def floats(values: Any, what: str) -> Array | None:
    """A single column comes without its axis."""
    if values is None:
        return None
    array = np.asarray(values.toarray() if scipy.sparse.issparse(values) else values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in the {what}")
    try:
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the {what} must be numbers ({error})") from None
    return array[:, 0] if array.shape[1:] == (1,) else array


def sizes_of(group: Any, qid: Any = None) -> Array | None:
    """The rows of each query, from their number or from each row's query."""
    if group is not None and qid is not None:
        raise ValueError("give either group or qid")
    if qid is not None:
        return np.array(_labels.query_sizes(qid))
    sizes = floats(group, "sizes of the groups")
    return None if sizes is None else sizes[sizes != 0].astype(np.int64)


@dataclasses.dataclass(eq=False)
class Rows:
    data: Any
    labels: Array | None = None
    #: For each row, or for each query.
    weights: Array | None = None
    base_margin: Array | None = None
    sizes: Array | None = None
    #: The number that stands for a missing value.
    missing: float = np.nan
    #: The last binned form, after what it was made for. A changed copy starts without one.
    binned: tuple[Any, Any] | None = dataclasses.field(default=None, init=False)

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"binned": None}

    def but(self, **changes: Any) -> "Rows":
        return dataclasses.replace(self, **changes)

    @property
    def y(self) -> Array:
        if self.labels is None:
            raise ValueError("the rows have no labels: y should be a 1d array, but is None")
        return self.labels

    @property
    def row_weights(self) -> Array | None:
        weights, sizes = self.weights, self.sizes
        if weights is not None and sizes is not None and len(weights) == len(sizes) != len(self):
            return np.repeat(weights, sizes)
        return weights

    def margins(self, outputs: int) -> Array | None:
        """The base margins, with a column for each output."""
        if self.base_margin is None:
            return None
        if self.base_margin.size != len(self) * outputs:
            raise ValueError(
                f"there are {self.base_margin.size} starting margins, but {len(self)} rows with "
                f"{outputs} each"
            )
        return self.base_margin.reshape(len(self), outputs)

    def queries(self) -> Array:
        """Each row's query, counted from 0."""
        sizes = np.array([len(self)]) if self.sizes is None else self.sizes
        if sizes.sum() != len(self):
            raise ValueError(f"the groups have {sizes.sum()} rows, but the table has {len(self)}")
        return np.repeat(np.arange(len(sizes)), sizes)

    def take(self, chosen: Any) -> "Rows":
        """The rows of a query must stay neighbours."""
        chosen = np.arange(len(self))[np.asarray(chosen)]
        sides = {"labels": self.labels, "weights": self.row_weights}
        if self.base_margin is not None:
            sides["base_margin"] = floats(self.base_margin.reshape(len(self), -1), "margins")
        return self.but(
            data=_safe_indexing(self.data, chosen),
            sizes=None if self.sizes is None else sizes_of(None, self.queries()[chosen]),
            **{name: None if it is None else it[chosen] for name, it in sides.items()},
        )
