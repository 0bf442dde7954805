import pickle

import numpy as np
import pandas as pd
import pytest
import tilewise
from conftest import shop
from sklearn import metrics
from sklearn import model_selection as splitters

PARAMS = {"max_depth": 3, "eta": 0.5, "device": "cpu"}
GROUPS = np.arange(300) % 17


@pytest.fixture(scope="module")
def sales():
    X, y = shop(300)
    return X, y, tilewise.Dataset(X, y, cat_features=["seller"])


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (splitters.TimeSeriesSplit(3, gap=10, max_train_size=120), None),
        (splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), None),
        (splitters.ShuffleSplit(1, random_state=0), None),
        (splitters.GroupKFold(3), GROUPS),
        (splitters.GroupShuffleSplit(2, random_state=0), GROUPS.astype(str)),
        (splitters.PredefinedSplit(np.arange(300) % 3 - 1), None),
    ],
)
def test_any_splitter_scores_its_own_folds(sales, splitter, groups):
    X, y, data = sales
    options = {"folds": splitter, "groups": groups}
    found = tilewise.cv(PARAMS, data, 4, keep_folds=True, **options)
    pairs, predictions, errors = list(splitter.split(X, y, groups)), [], []
    for (kept, held_out), model in zip(pairs, found.models, strict=True):
        assert model.to_json() == tilewise.train(PARAMS, data.subset(np.sort(kept)), 4).to_json()
        predictions.append(pd.Series(model.predict(X.iloc[held_out]), held_out))
        errors.append(metrics.root_mean_squared_error(y[held_out], predictions[-1]))
        assert model.evals_result["test"]["rmse"][-1] == pytest.approx(errors[-1], rel=1e-4)
    assert found["test-rmse-mean"][-1] == pytest.approx(np.mean(errors), rel=1e-4)
    assert found["test-rmse-std"][-1] == pytest.approx(np.std(errors), abs=1e-3)
    expected = pd.concat(predictions).groupby(level=0).mean().reindex(range(300))
    np.testing.assert_allclose(found.out_of_fold(X), expected, atol=1e-5)
    plain = tilewise.cv(PARAMS, data, 4, **options)
    assert type(plain) is dict
    pd.testing.assert_frame_equal(pd.DataFrame(plain), pd.DataFrame(found))


def test_held_out_labels_do_not_reach_a_folds_model(sales):
    X, y, _ = sales
    roles, later = {"cat_features": ["seller"], "text_features": ["title"]}, np.arange(300) >= 200
    models = [
        tilewise.cv(
            PARAMS, tilewise.Dataset(X, it, **roles), 4, folds=[(~later, later)], keep_folds=True
        ).models[0]
        for it in (y, np.where(later, 1e4 - y, y))
    ]
    assert models[0].to_json() == models[1].to_json()


@pytest.mark.parametrize(
    "more",
    [
        {"early_stopping_rounds": 3},
        {"early_stopping_rounds": 2, "metric": ["auc", "binary_error", "logloss"]},
        {"early_stopping_rounds": 3, "eval_metric": "error", "subsample": 0.7, "seed": 2**40 + 1},
        {"callbacks": [lambda round: round.iteration == 12]},
    ],
)
def test_kept_folds_stop_where_the_crates_do(sales, more):
    X, y, _ = sales
    data = tilewise.Dataset(X.assign(dear=y > 4), "dear", cat_features=["seller"])
    params = PARAMS | {"objective": "binary"} | more
    plain, kept = (tilewise.cv(params, data, 60, 3, keep_folds=it) for it in (False, True))
    pd.testing.assert_frame_equal(pd.DataFrame(plain), pd.DataFrame(kept))
    rounds = len(kept["train-logloss-mean"])
    assert 1 < rounds < 60 and {it.rounds for it in kept.models} == {rounds}


def test_callbacks_and_early_stopping_follow_the_mean(sales, device):
    data, heard = sales[2], []
    params, folds = PARAMS | {"eta": 0.9, "device": device}, splitters.TimeSeriesSplit(2)
    whole = tilewise.cv(params, data, 12, folds=folds)["test-rmse-mean"]
    found = tilewise.cv(
        params, data, 500, folds=folds, early_stopping_rounds=2, callbacks=[heard.append]
    )
    best = next(np.argmin(whole[:end]) for end in range(1, 12) if np.argmin(whole[:end]) < end - 2)
    assert found["test-rmse-mean"] == pytest.approx(whole[: best + 1])
    assert [it.evaluation_result_list[-1][2] for it in heard] == pytest.approx(whole[: best + 3])


def test_classes_and_several_targets_have_a_column_each(penguins, numbers):
    X, y = penguins
    data, folds = tilewise.Dataset(X.assign(kind=y), "kind"), splitters.StratifiedKFold(3)
    found = tilewise.cv(PARAMS, data, 3, folds=folds, keep_folds=True, objective="multiclass")
    found = pickle.loads(pickle.dumps(found))
    assert all(y[it.held_out].nunique() == 3 for it in found.folds)
    loss = metrics.log_loss(y, found.out_of_fold(X))
    assert loss == pytest.approx(found["test-logloss-mean"][-1], rel=0.01)
    with pytest.raises(ValueError, match="of 344 rows, but the table has 5"):
        found.out_of_fold(X[:5])
    X, Y = numbers[0], np.c_[numbers[1], -numbers[1]]
    found = tilewise.cv(PARAMS, tilewise.Dataset(X, Y), 8, 2, keep_folds=True)
    assert metrics.r2_score(Y, found.out_of_fold(X)) > 0.9


def test_a_class_that_comes_late(numbers):
    X, codes = numbers[0], np.where(np.arange(600) >= 500, 2, numbers[1] > 40)
    options = {"folds": splitters.TimeSeriesSplit(3), "keep_folds": True, "objective": "multiclass"}
    with pytest.raises(ValueError, match="fold 2: .* give the labels as strings"):
        tilewise.cv(PARAMS, tilewise.Dataset(X, codes), 3, **options)
    found = tilewise.cv(PARAMS, tilewise.Dataset(X, codes.astype(str)), 3, **options)
    chances = found.out_of_fold(X)
    assert chances.shape == (600, 3) and np.isnan(chances[:150]).all()
    assert (chances[150:500].argmax(axis=1) == codes[150:500]).mean() > 0.9
    assert chances[150:, 2].max() < 0.1 and [it.rounds for it in found.models] == [3] * 3
    last = -np.log(chances[np.arange(450, 600), codes[450:]]).mean()
    assert found.models[-1].evals_result["test"]["logloss"][-1] == pytest.approx(last, rel=0.01)


def test_queries_and_groups_stay_whole(numbers):
    X, queries = numbers[0], np.arange(600) // 7
    data = tilewise.Dataset(X, np.digitize(numbers[1], [0, 60]), qid=queries)
    params = PARAMS | {"objective": "rank"}
    kept = tilewise.cv(params, data, 2, 3, groups=queries, keep_folds=True)
    pd.testing.assert_frame_equal(pd.DataFrame(kept), pd.DataFrame(tilewise.cv(params, data, 2, 3)))
    for options in ({"keep_folds": True}, {"folds": splitters.TimeSeriesSplit(2)}):
        with pytest.raises(ValueError, match="all rows of a query must be in one fold"):
            tilewise.cv(params, data, 2, **options)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"folds": [([0, 1, 2], [2, 3])]}, "both trains on row 2"),
        ({"folds": [([0, 1], [300])]}, "from 0 to 299"),
        ({"folds": [([0, 1], [])]}, "hold out others"),
        ({"folds": [[0, 1, 2]]}, "must be a pair"),
        ({"folds": iter([])}, "no folds"),
        ({"folds": 5}, "goes in nfold"),
        ({"folds": [([0, 1], [17])], "groups": GROUPS}, "group 0 on both sides"),
        ({"groups": [1, 2]}, "each of 300 rows"),
        ({"groups": GROUPS, "nfold": 18}, "17 rows or groups"),
        ({"keep_folds": True, "checkpoint": "state.json"}, "cannot keep a checkpoint"),
    ],
)
def test_bad_folds_are_refused(sales, options, said):
    with pytest.raises((ValueError, TypeError), match=said):
        tilewise.cv(PARAMS, sales[2], 2, **options)


def test_a_model_that_has_seen_the_folds_is_refused(sales):
    start = tilewise.train(PARAMS, sales[2], 1)
    with pytest.raises(ValueError, match="may have seen the folds"):
        tilewise.cv(PARAMS, sales[2], 2, keep_folds=True, init_model=start)
