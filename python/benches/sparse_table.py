"""Times training and prediction on a sparse matrix, from SciPy, beside XGBoost."""

import argparse
import statistics
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import tilewise
import xgboost
from numpy.typing import NDArray
from sklearn.metrics import log_loss

TEST_ROWS = 20_000


def table(rows: int, columns: int, draws: int, are_ones: bool) -> tuple[Any, NDArray[np.int64]]:
    """A row draws column `floor(columns^u) - 1` for a uniform u, so low columns are frequent."""
    random = np.random.default_rng(0)
    indices = (columns ** random.random(rows * draws)).astype(np.int32) - 1
    values = random.random(rows * draws, np.float32)
    X = scipy.sparse.csr_matrix((values, indices, np.arange(rows + 1) * draws), (rows, columns))
    X.sum_duplicates()
    if are_ones:
        X.data[:] = 1
    score = X @ random.standard_normal(columns)
    return X, (score > np.median(score)).astype(np.int64)


def median_seconds(repeats: int, call: Callable[..., object], *arguments: object) -> float:
    return statistics.median(timeit.repeat(lambda: call(*arguments), repeat=repeats, number=1))


def status_bytes(name: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(dict(line.split(":", 1) for line in lines)[name].split()[0])


def growth_in_gb(call: Callable[..., object], *arguments: object) -> float:
    """How far the process's resident memory rises above what it is now. It needs Linux."""
    Path("/proc/self/clear_refs").write_text("5")
    before = status_bytes("VmRSS")
    call(*arguments)
    return (status_bytes("VmHWM") - before) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--columns", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=100, help="entries in a row, with repeats")
    parser.add_argument("--ones", action="store_true", help="every entry is 1, as for words")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--depth", type=int, default=6)
    parser.add_argument("--devices", nargs="*", default=["auto", "cpu"], help="for Tilewise")
    parser.add_argument("--peers", nargs="*", default=["cpu"], help="for XGBoost: cpu, cuda")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="the first fit's peak, on Linux")
    options = parser.parse_args()
    X, y = table(options.rows + TEST_ROWS, options.columns, options.draws, options.ones)
    (test, truth), (X, y) = (X[:TEST_ROWS], y[:TEST_ROWS]), (X[TEST_ROWS:], y[TEST_ROWS:])
    settings = {"n_estimators": options.rounds, "max_depth": options.depth, "learning_rate": 0.1}
    models: dict[str, Any] = {
        f"Tilewise, {it}": tilewise.Classifier(**settings, device=it, absent_is_missing=True)
        for it in options.devices
    }
    for device in options.peers:
        models[f"XGBoost, {device}"] = xgboost.XGBClassifier(**settings, device=device)
    for name, model in models.items():
        model.fit(test[:1000, :100], truth[:1000])
        if options.memory:
            print(f"{name}: {growth_in_gb(model.fit, X, y):.2f} GB beside the input", flush=True)
        fit = median_seconds(options.repeats, model.fit, X, y)
        predict = median_seconds(options.repeats, model.predict_proba, X)
        loss = log_loss(truth, model.predict_proba(test))
        print(f"{name}: fit {fit:.2f} s, predict {predict:.2f} s, test loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    main()
