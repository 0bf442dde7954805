"""Each library's fastest way from a table in host memory to a model, and from that to results."""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tilewise
from sklearn.metrics import ndcg_score
from workloads import QUERY_ROWS, Array, Table, Workload


@dataclass(frozen=True)
class Fit:
    workload: Workload
    device: str
    table: Table
    validation: Table | None = None
    weights: Array | None = None
    #: What else it does after each round: "callback" or "checkpoint".
    duties: frozenset[str] = field(default_factory=frozenset)

    def groups(self) -> Array | None:
        is_ranked = self.workload.task == "rank"
        return np.full(len(self.table[1]) // QUERY_ROWS, QUERY_ROWS) if is_ranked else None


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[Any], Array]
    explain: Callable[[Any], Array]


def with_tilewise(fit: Fit) -> Fitted:
    workload, more = fit.workload, dict[str, Any]()
    settings = {"n_estimators": workload.rounds, "max_depth": workload.depth, "learning_rate": 0.1}
    settings |= {"reg_lambda": 1, **workload.settings}
    if workload.task == "mae":
        model: Any = tilewise.Regressor(objective="mae", device=fit.device)
    elif workload.task == "rank":
        model, more = tilewise.Ranker(device=fit.device), {"group": fit.groups()}
    else:
        model = tilewise.Classifier(device=fit.device)
    if "callback" in fit.duties:
        more["callbacks"] = [lambda _: False]
    with tempfile.TemporaryDirectory() as folder:
        if "checkpoint" in fit.duties:
            more["checkpoint"] = f"{folder}/checkpoint.json"
        model.fit(*fit.table, fit.weights, eval_set=fit.validation, **settings, **more)
    return Fitted(model.model_.predict, model.shap_values)


def with_xgboost(fit: Fit) -> Fitted:
    xgboost, workload, (X, y) = importlib.import_module("xgboost"), fit.workload, fit.table
    on_gpu = fit.device != "cpu"
    objectives = {"binary": "binary:logistic", "mae": "reg:absoluteerror", "rank": "rank:ndcg"}
    settings = {"objective": objectives.get(workload.task, "multi:softprob"), "eta": 0.1}
    settings |= {"max_depth": workload.depth, "device": "cuda" if on_gpu else "cpu"}
    if workload.task not in objectives:
        settings["num_class"] = int(y.max()) + 1
    # It has no count of rows, and its nearest setting is a sum of hessians.
    settings |= {it.replace("_samples", "_weight"): to for it, to in workload.settings.items()}

    def placed(X: Any) -> Any:
        """XGBoost bins a host array on the CPU, which is slower than copying it to the card."""
        is_copied = on_gpu and isinstance(X, np.ndarray)
        return importlib.import_module("cupy").asarray(X) if is_copied else X

    def matrix(X: Any, y: Array, **more: Any) -> Any:
        return xgboost.QuantileDMatrix(placed(X), placed(y), enable_categorical=True, **more)

    rows = matrix(X, y, weight=fit.weights, group=fit.groups())
    evals = [(matrix(*fit.validation, ref=rows), "valid")] if fit.validation else []
    with tempfile.TemporaryDirectory() as folder:
        duties = {
            "callback": type("Idle", (xgboost.callback.TrainingCallback,), {})(),
            "checkpoint": xgboost.callback.TrainingCheckPoint(folder, interval=workload.rounds - 1),
        }
        callbacks = [duties[it] for it in fit.duties]
        booster = xgboost.train(
            settings, rows, workload.rounds, evals=evals, verbose_eval=False, callbacks=callbacks
        )
    # Without a usable card it falls back to the CPU, which would flatter us.
    used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if on_gpu and not used.startswith("cuda"):
        sys.exit(f"XGBoost ran on {used}")

    def predict(X: Any) -> Array:
        result = booster.inplace_predict(placed(X))
        return np.asarray(result.get() if hasattr(result, "get") else result)

    return Fitted(predict, lambda X: booster.predict(xgboost.DMatrix(X), pred_contribs=True))


def with_catboost(fit: Fit) -> Fitted:
    """With its own, symmetric trees, unless the leaves are limited."""
    catboost, workload, (X, y) = importlib.import_module("catboost"), fit.workload, fit.table
    losses = {"binary": "Logloss", "mae": "MAE", "rank": "YetiRank"}
    settings: dict[str, Any] = {"loss_function": losses.get(workload.task, "MultiClass")}
    settings |= {"iterations": workload.rounds, "depth": workload.depth or 16, "l2_leaf_reg": 1}
    settings |= {"learning_rate": 0.1, "border_count": 254, "boosting_type": "Plain"}
    settings |= {"task_type": "CPU" if fit.device == "cpu" else "GPU", "logging_level": "Silent"}
    # On a GPU it samples no columns.
    given = workload.settings
    if "max_leaves" in given:
        settings |= {"grow_policy": "Lossguide", "max_leaves": given["max_leaves"]}
    if "subsample" in given:
        settings |= {"bootstrap_type": "Bernoulli", "subsample": given["subsample"]}
    if "eval_metric" in given:
        settings |= {"eval_metric": given["eval_metric"].upper(), "metric_period": 1}
    categories = None if isinstance(X, np.ndarray) else list(X.select_dtypes("category"))
    queries = None if fit.groups() is None else np.arange(len(y)) // QUERY_ROWS
    model = catboost.CatBoost(settings | {"allow_writing_files": False})
    model.fit(catboost.Pool(X, y, categories, group_id=queries), eval_set=fit.validation)
    kind = "RawFormulaVal" if workload.task in ("mae", "rank") else "Probability"
    return Fitted(
        lambda X: model.predict(X, prediction_type=kind),
        lambda X: model.get_feature_importance(catboost.Pool(X), type="ShapValues"),
    )


CONTENDERS = {"Tilewise": with_tilewise, "XGBoost": with_xgboost, "CatBoost": with_catboost}


def loss(task: str, labels: Array, predicted: Array) -> float:
    """The log loss, the mean absolute error, or what the NDCG at 10 lacks to 1."""
    if task == "mae":
        return float(np.abs(labels - predicted).mean(dtype=np.float64))
    if task == "rank":
        gains, scores = (it.reshape(-1, QUERY_ROWS) for it in (2.0**labels - 1, predicted))
        return 1 - float(ndcg_score(gains, scores, k=10))
    if predicted.ndim == 1:
        predicted = np.column_stack([1 - predicted, predicted])
    right = predicted[np.arange(len(labels)), labels].astype(np.float64)
    return float(-np.log(np.maximum(right, 1e-15)).mean())
