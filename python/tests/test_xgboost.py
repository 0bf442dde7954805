"""A model predicts the same here and in XGBoost, whichever of the two trained it."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tilewise
import xgboost

COLOURS = ["red", "green", "blue", "black", "white"]


def assert_same(ours, theirs):
    assert np.std(theirs) > 0.01
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def frame(random, rows=500):
    """Its categories are not in the order of the alphabet, nor of their frequency."""
    table = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows).round(1)),
            "colour": pd.Categorical(random.choice(COLOURS, rows), COLOURS),
            "shop": pd.Categorical(random.choice([30, 7, 12], rows)),
        }
    )
    codes = as_codes(table)
    return table, np.nan_to_num(codes[:, 0], nan=2) + np.sin(codes[:, 1] * 2) + codes[:, 2] % 2


def as_codes(table):
    return np.column_stack([table["size"], table["colour"].cat.codes, table["shop"].cat.codes])


def sparse(random, rows=500):
    X = random.integers(-20, 20, (rows, 4)) / 10 * (random.random((rows, 4)) < 0.5)
    return scipy.sparse.csr_matrix(X), np.sin(3 * X).sum(axis=1) + (X[:, 0] == 0)


def without_names(path):
    """Rewrites a model as release 2.1 reads and writes it: categories are only their codes."""
    content = json.loads(path.read_text())
    content["learner"]["gradient_booster"]["model"]["cats"] = {
        "enc": [],
        "feature_segments": [],
        "sorted_idx": [],
    }
    path.write_text(json.dumps(content))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def case(seed):
    """An objective, training rows with labels, other rows to predict, and parameters."""
    random = np.random.default_rng(seed)
    objective = ["reg:squarederror", "binary:logistic", "multi:softprob", "count:poisson"][seed % 4]
    parameters = {"objective": objective, "n_estimators": 5, "max_depth": random.integers(2, 6)}
    form = ["frame", "sparse", "tenths", "marked"][(seed + seed // 4) % 4]
    (X, y), (test, _) = (frame(random) if form == "frame" else sparse(random) for _ in range(2))
    if form in ("tenths", "marked"):
        X, test = X.toarray(), random.integers(-200, 200, (500, 4)) / 100
    if form == "marked":
        X[X == 0], test[::3, 0], parameters["missing"] = -999, -999, -999
    y = {1: y > 0.5, 2: np.digitize(y, [0, 1]), 3: np.exp(y / 2)}.get(seed % 4, y)
    kind = "Classifier" if seed % 4 in (1, 2) else "Regressor"
    return kind, X, y, test, parameters


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("seed", range(16))
def test_any_import_predicts_as_xgboost_does(device, seed, path):
    kind, X, y, test, parameters = case(seed)
    theirs = getattr(xgboost, f"XGB{kind}")(enable_categorical=True, **parameters).fit(X, y)
    theirs.save_model(path)
    ours = getattr(tilewise, kind)(device=device, missing=parameters.get("missing"))
    assert_same(outputs(ours.load_model(path), test), outputs(theirs, test))


@pytest.mark.parametrize("seed", range(16))
def test_xgboost_predicts_any_export_as_we_do(device, seed, path):
    kind, X, y, test, parameters = case(seed)
    ours = getattr(tilewise, kind)(device=device, **parameters).fit(X, y)
    ours.save_model(path, format="xgboost")
    rows = xgboost.DMatrix(test, missing=parameters.get("missing"), enable_categorical=True)
    assert_same(ours.model_.predict(test), xgboost.Booster(model_file=path).predict(rows))
    assert_same(ours.model_.predict(test), tilewise.Model.load(path).predict(test))


def test_an_early_stopped_import_ends_at_its_best_round(device, path):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 3))
    y = X[:, 0] + random.normal(size=600) > 0
    theirs = xgboost.XGBClassifier(early_stopping_rounds=10, learning_rate=0.5)
    theirs.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False).save_model(path)
    ours = tilewise.Classifier(device=device).load_model(path)
    assert_same(ours.predict_proba(X), theirs.predict_proba(X))
    rounds = (theirs.best_iteration + 1, theirs.best_iteration + 11)
    assert (ours.model_.rounds, ours.model_.stored_rounds) == rounds
    whole = {"iteration_range": (0, rounds[1])}
    assert_same(ours.predict_proba(X, **whole), theirs.predict_proba(X, **whole))


def test_missing_is_honoured_where_the_file_says_it_and_can_be_given(device, path):
    X = np.array([[1.0], [2], [-999], [3]] * 30)
    theirs = xgboost.XGBRegressor(missing=-999, n_estimators=9).fit(X, np.tile([1, 2, 9, 8], 30))
    theirs.save_model(path)
    assert_same(tilewise.Model.load(path, missing=-999).on(device).predict(X), theirs.predict(X))
    # The estimators of earlier releases record it.
    content = json.loads(path.read_text())
    content["learner"]["attributes"]["scikit_learn"] = json.dumps({"missing": -999})
    path.write_text(json.dumps(content))
    assert_same(tilewise.Model.load(path).on(device).predict(X), theirs.predict(X))


def test_a_model_with_bare_codes_takes_codes_and_refuses_strings(device, path):
    table, y = frame(np.random.default_rng(0))
    theirs = xgboost.XGBRegressor(enable_categorical=True, n_estimators=5).fit(table, y)
    theirs.save_model(path)
    with_names = tilewise.Model.load(path).on(device)
    assert_same(with_names.predict(as_codes(table)), theirs.predict(table))

    without_names(path)
    bare = tilewise.Model.load(path).on(device)
    for rows in (table, as_codes(table)):
        assert_same(bare.predict(rows), theirs.predict(table))
    with pytest.raises(ValueError, match='"colour".*give the codes'):
        bare.predict(table.astype({"colour": str}))


def test_an_export_has_the_codes_of_its_training_frame(device, path):
    table, y = frame(np.random.default_rng(0))
    ours = tilewise.Regressor(n_estimators=5, device=device).fit(table, y)
    ours.save_model(path, format="xgboost")
    without_names(path)
    assert_same(ours.predict(table), xgboost.Booster(model_file=path).inplace_predict(table))


def test_an_export_that_xgboost_would_read_otherwise_is_refused(path):
    X = np.array([[0.0], [1], [np.nan]] * 30)
    model = tilewise.Regressor(n_estimators=2, device="cpu")
    model.fit(scipy.sparse.csr_matrix(X), np.tile([0, 5, 9], 30))
    with pytest.raises(ValueError, match="absent entries"):
        model.save_model(path, format="xgboost")
    model.fit(np.nan_to_num(X, nan=0.5), np.tile([0, 5, 9], 30), cat_features=[0])
    with pytest.raises(ValueError, match="for codes"):
        model.save_model(path, format="xgboost")
    assert not path.exists()


def test_names_that_xgboost_has_garbled_are_not_taken_for_new_ones(path):
    table = pd.DataFrame({"town": pd.Categorical(["Bülach", "Chur", "Davos"] * 30)})
    theirs = xgboost.XGBRegressor(enable_categorical=True, n_estimators=5)
    theirs.fit(table, np.tile([1, 5, 9], 30)).save_model(path)
    model = tilewise.Model.load(path)
    with pytest.raises(ValueError, match='"town".*outside ASCII'):
        model.predict(table)
    assert_same(model.predict(table["town"].cat.codes.to_numpy()[:, None]), theirs.predict(table))
