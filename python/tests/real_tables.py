"""The real tables of `TILEWISE_DATA`, as the scripts in `switching/` read them."""

import functools
import os

import numpy as np
import pandas as pd


@functools.cache
def _whole(name):
    stem = os.path.join(os.environ["TILEWISE_DATA"], "boosting", name)
    parts = [pd.read_csv(f"{stem}.{part}.csv.gz") for part in ("train", "test")]
    return pd.concat(parts, ignore_index=True), len(parts[0])


def load(name, rows, words="category"):
    """So many training rows and all test rows, and then the labels of both.

    Columns of words become `"category"`, `"codes"`, or `"text"` without gaps.
    """
    table, end = _whole(name)
    X, y = table.iloc[:, :-1].copy(), table.iloc[:, -1]
    for column in X.select_dtypes(exclude="number"):
        kinds = X[column].astype("category")
        forms = {"category": kinds, "codes": kinds.cat.codes, "text": X[column].fillna("none")}
        X[column] = forms[words]
    if name == "adult":
        y = (y == ">50K").astype(int)
    return X[: min(rows, end)], X[end:], y[: min(rows, end)], y[end:]


def searches(rows):
    """As `load`, and then the queries: 20 districts each, graded by their prices."""
    X, X_test, *prices = load("california", rows, "codes")
    grades = [np.digitize(it, [120_000, 180_000, 260_000, 400_000]) for it in prices]
    return X, X_test, *grades, np.arange(len(X)) // 20, np.arange(len(X_test)) // 20


def ndcg(grades, scores, queries, top=10):
    table = pd.DataFrame({"gain": 2.0**grades - 1, "score": scores, "query": queries})

    def total(by):
        ranks = table.groupby("query")[by].rank(method="first", ascending=False)
        return (table["gain"] * (ranks <= top) / np.log2(ranks + 1)).groupby(queries).sum()

    return (total("score") / total("gain")).mean()
