"""Prints each table's test metric over the best peer's, and the time of the fit.

The folder is laid out as docs/testing.md describes. CatBoost is timed if it is installed.
"""

import argparse
import importlib.util
import json
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tilewise
from sklearn import metrics

Entry = dict[str, Any]
PEERS = ("xgboost", "lightgbm", "catboost")
MATCHED = {"n_estimators": 200, "max_depth": 6, "learning_rate": 0.1, "reg_lambda": 1}
SCORES = {
    "logloss": metrics.log_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}


def read(folder: Path, entry: Entry, part: str) -> tuple[pd.DataFrame, Any]:
    texts = dict.fromkeys(entry["categorical"] + entry["text"], "str")
    path = folder / f"boosting/{entry['name']}.{part}.csv.gz"
    table = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
    return table, table.pop(entry["target"])


def catboost_seconds(entry: Entry, X: pd.DataFrame, y: pd.Series) -> float:
    catboost = importlib.import_module("catboost")
    kind = (
        catboost.CatBoostClassifier if entry["metric"] == "logloss" else catboost.CatBoostRegressor
    )
    filled = X.fillna(dict.fromkeys(entry["categorical"] + entry["text"], ""))
    columns = {"cat_features": entry["categorical"], "text_features": entry["text"] or None}
    start = time.perf_counter()
    kind(verbose=0, allow_writing_files=False).fit(filled, y, **columns)
    return time.perf_counter() - start


def compare(folder: Path, name: str, settings: Entry, times_catboost: bool) -> None:
    ratios, shares = [], []
    for entry in json.loads((folder / name).read_text()):
        (X, y), (X_test, y_test) = (read(folder, entry, part) for part in ("train", "test"))
        has_classes = entry["metric"] == "logloss"
        kind = tilewise.Classifier if has_classes else tilewise.Regressor
        model: Any = kind(objective=entry["objective"], **settings)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        guesses = model.predict_proba(X_test) if has_classes else model.predict(X_test)
        ratios.append(SCORES[entry["metric"]](y_test, guesses) / min(entry[it] for it in PEERS))
        line = f"{entry['name']:18} {entry['metric']:8} {len(y_test):6} test rows"
        line += f"  {ratios[-1]:.3f}  {seconds:6.2f} s"
        if times_catboost:
            theirs = catboost_seconds(entry, X, y)
            shares.append(seconds / theirs)
            line += f"  CatBoost {theirs:6.2f} s"
        print(line, *model.chosen_.values(), flush=True)
    mean = statistics.geometric_mean
    print(f"{name}: {mean(ratios):.3f} in geometric mean, at worst {max(ratios):.3f}")
    if shares:
        print(f"{mean(shares):.2f} of CatBoost's time, at worst {max(shares):.2f}")


def queries(count: int, seed: int) -> tuple[Any, Any, Any]:
    """The boosting benchmark's score as a relevance from 0 to 4, in queries of 125 rows."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((count * 125, 50), np.float32)
    terms = (np.sin(2 * X[:, :20]) + 0.5 * X[:, :20] * X[:, 1:21]) / np.sqrt(np.arange(1, 21))
    score = terms.sum(axis=1) + 0.5 * random.standard_normal(len(X))
    return X, np.floor(score).clip(0, 4), np.repeat(np.arange(count), 125)


def rank(count: int, device: str) -> None:
    (X, y, qid), (X_test, y_test, _) = queries(count, 1), queries(2000, 2)
    settings: Entry = {"n_estimators": 100, "max_depth": 8, "learning_rate": 0.1}
    xgboost = importlib.import_module("xgboost")
    for model in tilewise.Ranker(device=device, **settings), xgboost.XGBRanker(**settings):
        start = time.perf_counter()
        model.fit(X, y, qid=qid)
        seconds, guesses = time.perf_counter() - start, model.predict(X_test).reshape(-1, 125)
        ndcg = metrics.ndcg_score(2 ** y_test.reshape(-1, 125) - 1, guesses, k=10)
        print(f"{type(model).__name__:10} NDCG at 10 {ndcg:.4f}  {seconds:6.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="of the real tables")
    parser.add_argument("--queries", type=int, help="also rank so many, beside XGBoost")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    if given.folder:
        has_catboost = importlib.util.find_spec("catboost") is not None
        compare(given.folder, "defaults.json", {"device": given.device}, has_catboost)
        compare(given.folder, "boosting.json", {"device": given.device} | MATCHED, False)
    if given.queries:
        rank(given.queries, given.device)


if __name__ == "__main__":
    main()
