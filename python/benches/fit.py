"""Times `Classifier.fit` on the workload `tall` of `benches/boost`, from an array to a model."""

import argparse
import statistics
import time

import numpy as np
import tilewise
from numpy.typing import NDArray
from sklearn.metrics import log_loss


def table(rows: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 28), np.float32)
    score = 0.5 * random.standard_normal(rows)
    for j in range(20):
        score += (np.sin(2 * X[:, j]) + 0.5 * X[:, j] * X[:, j + 1]) / np.sqrt(1 + j)
    return X, (score > 0).astype(np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=500)
    options = parser.parse_args()
    (X, y), (test, truth) = table(options.rows, 0), table(100_000, 1)
    model = tilewise.Classifier(n_estimators=options.rounds, max_depth=8)
    model.fit(test, truth, n_estimators=2)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    loss = log_loss(truth, model.predict_proba(test))
    print(f"{tilewise.adapters()[:1]}: {statistics.median(times):.3f} s, test loss {loss:.4f}")


if __name__ == "__main__":
    main()
