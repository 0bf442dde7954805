"""Times a round of training under several budgets, and checks that the model stays the same."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tilewise
from numpy.typing import NDArray
from sklearn.metrics import log_loss

PARTS = 64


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("budgets", nargs="*", default=["2GB", "1GB", "512MB", "256MB"])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    data = tilewise.Dataset(*table(options.rows, options.columns, 0))
    test, truth = table(100_000, options.columns, 1)
    first = None
    for budget in [None, *options.budgets]:
        settings = {"objective": "binary", "max_depth": options.depth, "device": "gpu"}
        settings |= {"memory": budget} if budget else {}
        tilewise.train(settings, data, 1)
        start = time.perf_counter()
        model = tilewise.train(settings, data, options.rounds)
        each = (time.perf_counter() - start) / options.rounds
        first = first or model.to_json()
        if model.to_json() != first:
            raise SystemExit(f"{budget} gave another model")
        loss = log_loss(truth, model.predict(test))
        name = budget or "no budget"
        print(f"{name}: {each * 1e3:.0f} ms a round, test loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    main()
