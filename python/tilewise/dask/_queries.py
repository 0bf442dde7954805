"""Keeps each query of a ranking on one worker, wherever the partitions end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _labels


class Queries(NamedTuple):
    """Those of one partition, in order."""

    names: NDArray[Any]
    #: The rows of the first.
    first_rows: int

    @classmethod
    def of(cls, qid: Any) -> "Queries":
        sizes, names = _labels.query_sizes(qid), _labels.vector(qid)
        return cls(names[np.cumsum(sizes) - sizes], sizes[0])


def continuing_rows(partitions: Sequence[Queries | None]) -> list[int]:
    """For each partition, how many of its first rows belong to the query before it."""
    counts = []
    names: list[Any] = []
    for queries in partitions:
        own = queries.names.tolist() if queries else []
        continues = bool(own) and own[:1] == names[-1:]
        counts.append(queries.first_rows if queries and continues else 0)
        names += own[continues:]
    if len(set(names)) < len(names):
        raise ValueError("the rows of each query must be neighbours; sort them by qid")
    return counts
