"""Times XGBoost on arrays that the boosting benchmark wrote.

Takes the job as one JSON argument, and prints the library's name and its runs as JSON.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Table = tuple[Floats, Floats]


def load(job: dict[str, Any], name: str) -> Table:
    x, y = (np.fromfile(Path(job["folder"]) / f"{name}.{part}", np.float32) for part in "xy")
    return x.reshape(-1, job["columns"]), y


def loss(objective: str, predictions: Floats, labels: Floats) -> float:
    if objective == "mae":
        return float(np.abs(labels - predictions).mean(dtype=np.float64))
    if predictions.ndim == 1:
        right = 1 - np.abs(labels - predictions)
    else:
        right = predictions[np.arange(len(labels)), labels.astype(int)]
    return float(-np.log(np.maximum(right.astype(np.float64), 1e-15)).mean())


def run(job: dict[str, Any], rounds: int, train: Table, test: Table) -> dict[str, float]:
    parameters = {
        "tree_method": "hist",
        "device": job["device"],
        "max_depth": job["depth"],
        "max_bin": 256,
        "eta": 0.1,
        "lambda": 1.0,
        "objective": "binary:logistic",
        "verbosity": 0,
    }
    if job["objective"] == "mae":
        parameters |= {"objective": "reg:absoluteerror"}
    elif job["objective"] == "multiclass":
        parameters |= {"objective": "multi:softprob", "num_class": job["classes"]}

    # Given a host array, XGBoost bins it on the CPU, which is several times slower than copying it
    # to the card first. The copies are part of the time.
    arrays = importlib.import_module("cupy" if job["device"] == "cuda" else "numpy")

    def predict(x: Floats) -> Floats:
        result: Any = booster.inplace_predict(arrays.asarray(x))
        return np.asarray(result.get() if job["device"] == "cuda" else result)

    start = time.perf_counter()
    matrix = xgboost.QuantileDMatrix(*map(arrays.asarray, train), max_bin=256)
    ingested = time.perf_counter()
    booster = xgboost.train(parameters, matrix, rounds)
    trained = time.perf_counter()
    predict(train[0])
    predicted = time.perf_counter()

    # Without a usable card XGBoost falls back to the CPU, which would flatter us.
    used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if not used.startswith(job["device"]):
        sys.exit(f"XGBoost ran on {used}, not on {job['device']}")
    return {
        "ingest": ingested - start,
        "train": trained - ingested,
        "predict": predicted - trained,
        "loss": loss(job["objective"], predict(test[0]), test[1]),
    }


def main() -> None:
    job = json.loads(sys.argv[1])
    train, test = load(job, "train"), load(job, "test")
    run(job, 2, test, test)
    runs = [run(job, job["rounds"], train, test) for _ in range(job["repeats"])]
    print(json.dumps([f"XGBoost {xgboost.__version__} {job['device']}", runs]))


if __name__ == "__main__":
    main()
