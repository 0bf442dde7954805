"""Times a round of training under several budgets, and checks that the model stays the same.

A round is the difference between a long fit and a short one, and the start is what is left.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import tilewise
from numpy.typing import NDArray
from sklearn.metrics import log_loss

PARTS = 64
SHORT_ROUNDS = 2
PAGE_ROWS = 1 << 20


def table(rows: int, columns: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """The features and the score are those of `benches/boost`."""
    X, y = np.empty((rows, columns), np.float32), np.empty(rows, np.int8)

    def fill(part: int) -> None:
        own = slice(rows * part // PARTS, rows * (part + 1) // PARTS)
        random, x = np.random.default_rng([seed, part]), X[own]
        random.standard_normal(dtype=np.float32, out=x)
        terms = np.sin(2 * x[:, :20]) + 0.5 * x[:, :20] * x[:, 1:21]
        score = (terms / np.sqrt(np.arange(1, 21))).sum(axis=1)
        y[own] = score + 0.5 * random.standard_normal(len(x)) > 0

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(PARTS)))
    return X, y


def timed(fit: Callable[[int], Any], rounds: int, repeats: int) -> tuple[Any, str]:
    """The model of so many rounds, and the medians of a round's time and the start's."""
    fit(1)
    pairs = []
    for _ in range(repeats):
        start = time.perf_counter()
        fit(SHORT_ROUNDS)
        middle = time.perf_counter()
        model = fit(rounds)
        short, long = middle - start, time.perf_counter() - middle
        each = (long - short) / (rounds - SHORT_ROUNDS)
        pairs.append((each, short - SHORT_ROUNDS * each))
    each, first = map(statistics.median, zip(*pairs, strict=True))
    return model, f"{each * 1e3:.0f} ms a round, {first:.2f} s to start"


def with_xgboost(X: NDArray[np.float32], y: NDArray[np.int8], depth: int) -> Callable[[int], Any]:
    """Its external memory on CUDA, with every page on the host."""
    import cupy
    import xgboost

    class Pages(xgboost.DataIter):
        start = 0

        def next(self, input_data: Callable[..., None]) -> bool:
            rows, self.start = slice(self.start, self.start + PAGE_ROWS), self.start + PAGE_ROWS
            if rows.start < len(X):
                input_data(data=cupy.asarray(X[rows]), label=cupy.asarray(y[rows]))
            return bool(rows.start < len(X))

        def reset(self) -> None:
            self.start = 0

    pages = Pages(cache_prefix="pages", on_host=True, min_cache_page_bytes=0)
    data = xgboost.ExtMemQuantileDMatrix(pages, cache_host_ratio=1.0)
    settings = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.1, "device": "cuda"}
    return partial(xgboost.train, settings, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", default=["2GB", "1GB", "512MB", "256MB"])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=22, help=f"more than {SHORT_ROUNDS}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--xgboost", action="store_true", help="beside it; needs CUDA and CuPy")
    options = parser.parse_args()
    X, y = table(options.rows, options.columns, 0)
    data, (test, truth) = tilewise.Dataset(X, y), table(100_000, options.columns, 1)
    first = None
    for budget in [None, *options.budgets]:
        settings = {"objective": "binary", "max_depth": options.depth, "learning_rate": 0.1}
        settings |= {"device": "gpu"} | ({"memory": budget} if budget else {})
        fit = partial(tilewise.train, settings, data)
        model, times = timed(fit, options.rounds, options.repeats)
        first = first or model.to_json()
        if model.to_json() != first:
            raise SystemExit(f"{budget} gave another model")
        loss = log_loss(truth, model.predict(test))
        print(f"{budget or 'no budget'}: {times}, test loss {loss:.4f}", flush=True)
    if options.xgboost:
        model, times = timed(with_xgboost(X, y, options.depth), options.rounds, options.repeats)
        print(f"XGBoost: {times}, test loss {log_loss(truth, model.inplace_predict(test)):.4f}")


if __name__ == "__main__":
    main()
