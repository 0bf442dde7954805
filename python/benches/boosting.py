"""Times boosting from Python, from a table in host memory, beside XGBoost and CatBoost.

It takes names of workloads, `predict`, and `options`, which tries one option at a time.
It fails if Tilewise's test loss is over 2% above a peer's.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tilewise
from contenders import CONTENDERS, Fit, loss
from workloads import QUERY_ROWS, TEST_ROWS, WORKLOADS, Table, Workload

T = TypeVar("T")

TOLERANCE = 1.02
PREDICTED = Workload((1_000_000, 50), 8, 500)
EXPLAINED_ROWS = 20_000
SWEPT = Workload((2_000_000, 50), 6, 100, validation_rows=500_000)
SETTINGS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "63 leaves": {"max_leaves": 63, "grow_policy": "lossguide", "max_depth": 0},
    "min_rows": {"min_child_samples": 20},
    "monotone": {"monotone_constraints": (0,) * 40 + (1,) * 10},
    "interactions": {"interaction_constraints": str([list(range(25)), list(range(25, 50))])},
    "L1": {"reg_alpha": 1},
    "half of the rows": {"subsample": 0.5},
    "rows by gradient": {"subsample": 0.3, "sampling_method": "gradient_based"},
    "columns by tree": {"colsample_bytree": 0.5},
    "columns by node": {"colsample_bynode": 0.5},
    **{it: {"eval_metric": it} for it in ("logloss", "error", "auc", "aucpr")},
}


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.lines: list[dict[str, Any]] = []
        self.worse: list[str] = []

    def timed(self, library: str, call: Callable[[], T]) -> tuple[float, T]:
        repeats = self.options.repeats if library == "Tilewise" else self.options.peer_repeats
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        return statistics.median(times), result

    def report(self, name: str, results: dict[str, tuple[float, float]]) -> None:
        """Each library has its seconds and its loss."""
        seconds, own_loss = results["Tilewise"]
        cells = [f"Tilewise {seconds:.3f} s, loss {own_loss:.4f}"]
        for library, (taken, found) in results.items():
            line = {"workload": name, "library": library, "seconds": round(taken, 4)}
            self.lines.append(line | {"loss": round(found, 4)})
            if library != "Tilewise":
                cells.append(f"{library} {taken:.3f} s ({taken / seconds:.1f}x), loss {found:.4f}")
            if own_loss > TOLERANCE * found:
                self.worse.append(f"{name} beside {library}")
        print(f"{name}: {'; '.join(cells)}", flush=True)

    def prepare(self, workload: Workload) -> Fit:
        def table(rows: int, seed: int) -> Table:
            return workload.table(int(rows * self.options.scale) // QUERY_ROWS * QUERY_ROWS, seed)

        validation = table(workload.validation_rows, 3) if workload.validation_rows else None
        return Fit(workload, self.options.device, table(workload.shape[0], 1), validation)

    def train(self, name: str, fit: Fit, libraries: list[str]) -> None:
        (X, y), results = fit.workload.table(TEST_ROWS, 2), {}
        few = (X[: 40 * QUERY_ROWS], y[: 40 * QUERY_ROWS])
        warm_up = replace(fit, workload=replace(fit.workload, rounds=2), table=few, weights=None)
        for library in libraries:
            CONTENDERS[library](warm_up)
            seconds, fitted = self.timed(library, partial(CONTENDERS[library], fit))
            results[library] = seconds, loss(fit.workload.task, y, fitted.predict(X))
        self.report(name, results)

    def predict(self, libraries: list[str]) -> None:
        """Each library predicts with a model of its own. SHAP values are judged by their sums."""
        fit, predicted, explained = self.prepare(PREDICTED), {}, {}
        X, y = PREDICTED.table(len(fit.table[1]), 2)
        for library in libraries:
            fitted = CONTENDERS[library](fit)
            fitted.predict(X[:1000])
            seconds, found = self.timed(library, partial(fitted.predict, X))
            predicted[library] = seconds, loss("binary", y, found)
            if fit.device != "cpu":
                fitted.explain(X[:1000])
                seconds, found = self.timed(library, partial(fitted.explain, X[:EXPLAINED_ROWS]))
                chances = 1 / (1 + np.exp(-found.sum(axis=1)))
                explained[library] = seconds, loss("binary", y[:EXPLAINED_ROWS], chances)
        self.report("predict", predicted)
        if explained:
            self.report("shap", explained)

    def sweep(self, libraries: list[str]) -> None:
        scored = self.prepare(SWEPT)
        plain = replace(scored, validation=None)
        for name, settings in SETTINGS.items():
            fit = scored if "eval_metric" in settings else plain
            self.train(name, replace(fit, workload=replace(SWEPT, settings=settings)), libraries)
        weights = np.random.default_rng(0).uniform(0.5, 1.5, len(plain.table[1]))
        self.train("weights", replace(plain, weights=weights.astype(np.float32)), libraries)
        for duty in ("callback", "checkpoint"):
            self.train(duty, replace(plain, duties=frozenset([duty])), libraries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, "predict", "options"])
    parser.add_argument("--device", default="gpu", help="the peers use their CPU with cpu")
    parser.add_argument("--peers", nargs="*", default=["XGBoost", "CatBoost"])
    parser.add_argument("--scale", type=float, default=1, help="a factor on the rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-repeats", type=int, default=3)
    parser.add_argument("--results", type=Path, help="a JSON file to write")
    options = parser.parse_args()
    contest, libraries = Contest(options), ["Tilewise", *options.peers]
    beside_xgboost = [it for it in libraries if it != "CatBoost"]
    for name in options.names:
        if name == "options":
            contest.sweep(beside_xgboost)
        elif name == "predict":
            contest.predict(beside_xgboost)
        else:
            contest.train(name, contest.prepare(WORKLOADS[name]), libraries)
        if options.results:
            device = "the CPU" if options.device == "cpu" else tilewise.adapters()[0]
            options.results.write_text(json.dumps({"device": device, "lines": contest.lines}))
    if contest.worse:
        sys.exit(f"the test loss is worse on {', '.join(contest.worse)}")


if __name__ == "__main__":
    main()
