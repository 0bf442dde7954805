"""A setting of another library keeps the meaning that it has there."""

import json

import numpy as np
import pandas as pd
import pytest
import tilewise
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold


@pytest.fixture
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return (X[::2], y[::2]), (X[1::2], y[1::2])


def trees(model):
    return json.loads(model.model_.to_json())["trees"]


def stopped(training, eval_set, **parameters):
    settings = {"learning_rate": 0.3, "max_depth": 3, "early_stopping_rounds": 3, "device": "cpu"}
    return tilewise.Classifier(**settings | parameters).fit(*training, eval_set=eval_set)


def test_catboosts_custom_metric_is_only_reported(cancer):
    training, valid = cancer
    plain = stopped(training, valid)
    reported = stopped(training, valid, custom_metric=["Accuracy"])
    by_accuracy = stopped(training, valid, eval_metric="Accuracy", custom_metric="AUC")
    assert trees(reported) == trees(plain) and reported.best_score_ == plain.best_score_
    assert set(reported.evals_result_["validation_0"]) == {"Accuracy", "logloss"}
    scores = by_accuracy.evals_result_["validation_0"]
    assert by_accuracy.best_iteration_ == np.argmax(scores["Accuracy"]) < plain.best_iteration_


def test_each_of_lightgbms_metrics_can_stop_training(cancer):
    training, valid = cancer
    names = ["binary_error", "binary_logloss"]
    error, loss = (stopped(training, valid, metric=it).best_iteration_ for it in names)
    assert error < loss
    for order in (names, names[::-1], ",".join(names)):
        assert stopped(training, valid, metric=order).best_iteration_ == error
    first = stopped(training, valid, metric=names[::-1], first_metric_only=True)
    assert first.best_iteration_ == stopped(training, valid, eval_metric=names).best_iteration_
    assert first.best_iteration_ == loss


def test_the_training_rows_never_decide(cancer, device):
    (X, y), valid = cancer
    expected, heard = stopped((X, y), valid, device=device), []
    found = stopped((X, y), [valid, (X[::-1], y[::-1])], device=device, callbacks=[heard.append])
    assert trees(found) == trees(expected) and found.model_.rounds < 50
    assert (found.best_iteration_, found.best_score_) == (
        expected.best_iteration_,
        expected.best_score_,
    )
    assert heard[0].evaluation_result_list[-1][0] == "validation_0"
    alone = stopped((X, y), (X, y), eval_metric="error", n_estimators=20, device=device)
    assert alone.model_.rounds == 20 == alone.best_iteration_ + 1


def test_is_unbalance_weighs_only_two_classes_and_only_if_true(numbers):
    X, y = numbers

    def fit(edges, **parameters):
        model = tilewise.Classifier(n_estimators=2, device="cpu", **parameters)
        return trees(model.fit(X, np.digitize(y, edges)))

    assert fit([120], is_unbalance="false") == fit([120]) != fit([120], class_weight="balanced")
    assert fit([120], is_unbalance="true") == fit([120], class_weight="balanced")
    assert fit([120, 160], is_unbalance=True) == fit([120, 160])
    with pytest.raises(ValueError, match="is_unbalance must be true or false"):
        fit([120], is_unbalance="maybe")
    with pytest.raises(ValueError, match="rules out"):
        fit([120], is_unbalance=True, scale_pos_weight=3)


def test_no_limit_of_depth_leaves_lightgbms_31_leaves(numbers):
    model = tilewise.Regressor(n_estimators=1, max_depth=-1, device="cpu").fit(*numbers)
    assert len(np.unique(model.apply(numbers[0]))) == 31


def test_catboost_saves_no_snapshot_if_told_not_to(numbers, tmp_path):
    model = tilewise.Regressor(n_estimators=1, snapshot_file=tmp_path / "s", save_snapshot=False)
    model.fit(*numbers)
    assert not (tmp_path / "s").exists()


def test_cross_validation_stops_by_the_mean(cancer, device):
    data, folds = tilewise.Dataset(*cancer[0]), KFold(3)
    params = {"objective": "binary", "eta": 0.9, "max_depth": 2, "device": device}
    whole = tilewise.cv(params, data, 30, folds=folds)["test-logloss-mean"]
    best = next(np.argmin(whole[:end]) for end in range(1, 30) if np.argmin(whole[:end]) < end - 4)
    found = tilewise.cv(params, data, 500, folds=folds, early_stopping_rounds=4)
    assert found["test-logloss-mean"] == whole[: best + 1]
    assert len(found["train-logloss-std"]) == best + 1


def test_a_rankers_score_is_its_training_metric(numbers):
    X, y = numbers
    sizes = [1, 19] + [20] * 29
    qid = np.repeat(np.arange(31), sizes)
    grades, weights = np.digitize(y, [0, 60, 120]) * (qid % 2), 1.0 + qid % 3
    model = tilewise.Ranker(n_estimators=1, max_depth=1, device="cpu")
    for options in ({}, {"sample_weight": weights}):
        metric = model.fit(X, grades, qid=qid, **options).evals_result_["train"]["ndcg:10"][-1]
        assert model.score(X, grades, qid, **options) == pytest.approx(metric, abs=1e-4)
        assert model.score(X, grades, group=sizes, **options) == pytest.approx(metric, abs=1e-4)
        assert 0.5 < metric < 0.99


@pytest.mark.parametrize(
    ("name", "by_place", "by_name"),
    [
        ("monotone_constraints", [0, -1, 0], {"b": -1}),
        ("monotone_constraints", {1: -1}, {"b": -1}),
        ("interaction_constraints", [[0, 2]], [["a", "c"]]),
        ("cat_features", [1], ["b"]),
        ("cat_features", [False, True, False], ["b"]),
        ("text_features", [2], ["c"]),
        ("ignored_features", [0], ["a"]),
    ],
)
def test_positions_count_features(numbers, tmp_path, name, by_place, by_name):
    X, y = numbers
    table = pd.DataFrame({"y": y, "a": X[:, 0], "w": 1 + X[:, 3], "b": X[:, 1], "c": X[:, 2]})
    table.to_parquet(tmp_path / "table.parquet")

    def fit(rows, value):
        model = tilewise.Regressor(n_estimators=2, device="cpu", **{name: value})
        return model.fit(rows, "y", "w").model_.to_json()

    assert fit(table, by_place) == fit(table, by_name) != fit(table, None)
    assert fit(tmp_path / "table.parquet", by_place) == fit(tmp_path / "table.parquet", by_name)
