"""The tables and settings of the boosting benchmarks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
#: Rows, and their scores or labels.
Table = tuple[Any, Array]

TEST_ROWS = 100_000
QUERY_ROWS = 125
_BLOCK_CELLS = 1 << 21


def _in_blocks(
    shape: tuple[int, int], dtype: type, seed: int, fill: Callable[[Generator, Array], Array]
) -> Table:
    """`fill` takes a generator and a block of rows to fill, and returns their scores."""
    X: Array = np.empty(shape, dtype)
    step = max(_BLOCK_CELLS // shape[1], 1)

    def block(first: int) -> Array:
        return fill(np.random.default_rng([seed, first]), X[first : first + step])

    with ThreadPoolExecutor() as pool:
        return X, np.concatenate(list(pool.map(block, range(0, shape[0], step))))


def _score(random: Generator, X: Array) -> Array:
    """A noisy, non-linear function of the first 21 columns, or of all if there are fewer."""
    used = X[:, :21].astype(np.float32)
    terms = np.sin(2 * used[:, :-1]) + 0.5 * used[:, :-1] * used[:, 1:]
    score: Array = (terms / np.sqrt(np.arange(1, used.shape[1]), dtype=np.float32)).sum(axis=1)
    score += 0.5 * random.standard_normal(len(X), np.float32)
    return score


def normal(shape: tuple[int, int], seed: int) -> Table:
    def fill(random: Generator, X: Array) -> Array:
        return _score(random, random.standard_normal(dtype=np.float32, out=X))

    return _in_blocks(shape, np.float32, seed, fill)


def five_values(shape: tuple[int, int], seed: int) -> Table:
    def fill(random: Generator, X: Array) -> Array:
        X[:] = random.integers(0, 5, X.shape, np.int8)
        return _score(random, (X[:, :21] - 2) * 0.7)

    return _in_blocks(shape, np.int8, seed, fill)


def hundred_classes(shape: tuple[int, int], seed: int) -> Table:
    """The class is the largest of a hundred random linear scores."""
    X = normal(shape, seed)[0]
    return X, (X @ np.random.default_rng(0).standard_normal((shape[1], 100), np.float32)).argmax(1)


def clicks(shape: tuple[int, int], seed: int) -> Table:
    """Beside 13 numbers, categories of 4 to 300,000 values, of which the first are frequent."""
    X, score = normal((shape[0], 13), seed)

    def column(index: int, size: int) -> tuple[Any, Array]:
        codes = (size + 1) ** np.random.default_rng([seed, 0, index]).random(shape[0]) - 1
        effects = 0.3 * np.random.default_rng(index).standard_normal(size, np.float32)
        values = pd.Categorical.from_codes(codes.astype(np.int32), np.arange(size))
        return values, effects[values.codes]

    sizes = np.geomspace(4, 300_000, shape[1] - 13).astype(int)
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(column, range(len(sizes)), sizes))
    frame = (
        pd.DataFrame(X).add_prefix("n").assign(**{f"c{at}": it[0] for at, it in enumerate(made)})
    )
    return frame, score + sum(it[1] for it in made)


_LABELS: dict[str, Callable[[Array], Array]] = {
    "binary": lambda score: (score > 0).astype(np.int8),
    "seven": lambda score: np.clip(np.floor(score + 3.5), 0, 6).astype(np.int8),
    "classes": lambda classes: classes,
    "mae": lambda score: score,
    "rank": lambda score: np.clip(np.floor(score), 0, 4).astype(np.int8),
}


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, int]
    depth: int
    rounds: int
    task: str = "binary"
    rows_of: Callable[[tuple[int, int], int], Table] = normal
    #: Further parameters, by XGBoost's names.
    settings: dict[str, Any] = field(default_factory=dict)
    #: The rows that are scored after each round.
    validation_rows: int = 0

    def table(self, rows: int, seed: int) -> Table:
        X, score = self.rows_of((rows, self.shape[1]), seed)
        return X, _LABELS[self.task](score)


_TALL = (10_000_000, 28)
_AUC = {"eval_metric": "auc"}
WORKLOADS = {
    "small": Workload((100_000, 50), 6, 500),
    "tall": Workload(_TALL, 8, 500),
    "wide": Workload((483_903, 2897), 6, 100),
    "classes": Workload((581_012, 54), 8, 100, "seven"),
    "deep": Workload((20_000_000, 100), 12, 50, "mae"),
    "auc": Workload((4_000_000, 50), 6, 200, settings=_AUC, validation_rows=1_000_000),
    "hundred": Workload((300_000, 100), 6, 30, "classes", hundred_classes),
    "clicks": Workload((5_000_000, 39), 8, 100, rows_of=clicks),
    "few": Workload(
        (2_000_000, 2000), 8, 500, rows_of=five_values, settings={"colsample_bytree": 0.1}
    ),
    "leaves": Workload(_TALL, 0, 200, settings={"max_leaves": 255, "grow_policy": "lossguide"}),
    "half": Workload(_TALL, 8, 200, settings={"subsample": 0.5, "colsample_bytree": 0.5}),
    "ranking": Workload((2_000_000, 50), 8, 100, "rank"),
}
