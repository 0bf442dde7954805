"""Models that leave for ONNX Runtime and XGBoost, and those that come from LightGBM and XGBoost."""

import json
import os
import subprocess
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import real_tables
import tilewise
import xgboost
from conftest import BUILT, PENGUINS, shop

INDEX = Path(os.environ.get("TILEWISE_DATA", ""), "defaults.json")
TABLES = [it for it in json.loads(INDEX.read_text()) if not it["text"]] if INDEX.exists() else []
on_real_tables = pytest.mark.parametrize("table", TABLES, ids=lambda it: it["name"])
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same(ours, theirs):
    """Within 1e-5 of the largest result."""
    assert np.std(ours) > 0
    np.testing.assert_allclose(np.squeeze(theirs), ours, rtol=0, atol=1e-5 * np.abs(ours).max())


def by_onnx(model, X, folder):
    model.save_model(folder / "model.onnx", format="onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")

    def given(port):
        values = X if port.name == "input" else X[[port.name]]
        if port.type in TYPES:
            return np.asarray(values, TYPES[port.type])
        return values.astype(object).fillna("").astype(str).to_numpy(object)

    return session.run(None, {it.name: given(it) for it in session.get_inputs()})


def fitted_on(table):
    X, X_test, y, _ = real_tables.load(table["name"], 5000)
    kind = tilewise.Regressor if table["metric"] == "rmse" else tilewise.Classifier
    return kind(n_estimators=15, learning_rate=0.3, device="cpu").fit(X, y), X_test


@on_real_tables
def test_onnx_runtime_and_xgboost_predict_real_tables_as_we_do(table, tmp_path):
    model, X = fitted_on(table)
    ours, found = outputs(model, X), by_onnx(model, X, tmp_path)
    assert_same(ours, found[-1])
    if len(found) == 2:
        assert (found[0].ravel().astype(str) == model.predict(X).astype(str)).mean() > 0.999
    model.save_model(tmp_path / "model.json", format="xgboost")
    theirs = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(X)
    assert_same(ours[:, 1] if ours.ndim > theirs.ndim else ours, theirs)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"objective": "count:poisson"},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]},
        {"booster": "dart", "rate_drop": 0.3},
        {"grow_policy": "symmetrictree"},
    ],
    ids=str,
)
def test_onnx_has_missing_and_unseen_values(settings, tmp_path):
    (X, y), (new, _) = shop(3000), shop(400, seed=1)
    X, new = (it.drop(columns="title").astype({"seller": str}) for it in (X, new))
    X.loc[::9, "colour"] = None
    new.loc[::5, "colour"], new.loc[1::5, "colour"], new.loc[::7, "seller"] = None, "pink", "new"
    model = tilewise.Regressor(n_estimators=10, device="cpu", **settings).fit(X, np.abs(y))
    assert_same(model.predict(new), by_onnx(model, new, tmp_path)[0])


def test_onnx_keeps_apart_what_only_doubles_do_and_refuses_text(tmp_path):
    X = pd.DataFrame({"at": 1.7e9 + np.arange(200.0), "other": 0.0})
    model = tilewise.Regressor(n_estimators=5, device="cpu").fit(X, np.arange(200) // 20)
    assert_same(model.predict(X), by_onnx(model, X, tmp_path)[0])
    model.fit(*shop(1000), text_features=["title"])
    with pytest.raises(ValueError, match="title"):
        model.save_model(tmp_path / "text.onnx", format="onnx")
    assert not (tmp_path / "text.onnx").exists()


def test_a_combination_is_exported(tmp_path):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 30, (2, 20_000))
    X = pd.DataFrame({"a": a, "b": b}).map("v{}".format).astype("category")
    X.loc[::50, "a"] = None
    model = tilewise.Regressor(n_estimators=5, max_depth=3, learning_rate=0.5, device="cpu")
    model.fit(X, random.normal(size=(30, 30))[a, b])
    assert "combination" in set(model.model_.trees_frame()["kind"])
    assert_same(model.predict(X), by_onnx(model, X, tmp_path)[0])
    model.save_model(tmp_path / "model.json", format="xgboost")
    theirs = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(X)
    assert_same(model.predict(X), theirs)


@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_an_export_keeps_unused_levels(form, tmp_path):
    levels = ["small", "never", "large", "medium"]
    X = pd.DataFrame({"size": pd.Categorical(["small", "large", "medium"] * 40, levels)})
    given = X if form == "pandas" else pl.DataFrame([*X["size"]], {"size": pl.Enum(levels)})
    model = tilewise.Regressor(n_estimators=5, device="cpu").fit(given, [1, 5, 3] * 40)
    model.save_model(tmp_path / "model.json", format="xgboost")
    X.loc[0, "size"] = "never"
    theirs = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(X)
    assert_same(model.predict(X), theirs)


@on_real_tables
def test_imports_predict_real_tables_as_their_libraries_do(table, tmp_path):
    X, X_test, y, _ = real_tables.load(table["name"], 3000)
    kind = "Regressor" if table["metric"] == "rmse" else "Classifier"
    y = y if kind == "Regressor" else pd.factorize(y)[0]
    light = getattr(lightgbm, f"LGBM{kind}")(n_estimators=5, verbose=-1, n_jobs=1).fit(X, y)
    light.booster_.save_model(tmp_path / "model.txt")
    ours = tilewise.Model.load(tmp_path / "model.txt")
    assert_same(ours.predict(X_test), light.booster_.predict(X_test))

    extreme = getattr(xgboost, f"XGB{kind}")(n_estimators=3, enable_categorical=True, n_jobs=1)
    extreme.fit(X, y).save_model(tmp_path / "model.ubj")
    ours = tilewise.Model.load(tmp_path / "model.ubj")
    assert_same(ours.predict(X_test), extreme.get_booster().inplace_predict(X_test))


@pytest.mark.parametrize(
    "settings",
    [
        *({"objective": it} for it in "l1 huber fair poisson quantile mape gamma tweedie".split()),
        {"objective": "cross_entropy"},
        {"objective": "binary", "sigmoid": 2.5},
        {"objective": "multiclassova", "num_class": 2},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting": "dart"},
        {"boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
    ],
    ids=str,
)
def test_every_kind_of_lightgbm_model_is_read(settings, device, tmp_path):
    random = np.random.default_rng(0)
    X = random.integers(-5, 6, (1200, 4)) / 3
    X[:, 3] = random.integers(0, 9, 1200)
    y = 1 / (1 + np.exp(X[:, 0] - X[:, 1] - (X[:, 2] == 0) - X[:, 3] % 2))
    y = y > 0.6 if settings.get("objective") in ("binary", "multiclassova") else y
    X[::7, 0] = X[1000::3, 1] = X[::11, 3] = np.nan
    X[1100::5, 3] = 40
    data = lightgbm.Dataset(X[:1000], y[:1000], categorical_feature=[3])
    theirs = lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, data, 6)
    theirs.save_model(tmp_path / "model.txt")
    tilewise.Model.load(tmp_path / "model.txt").save(tmp_path / "model.json")
    command = [BUILT / "tilewise", "predict", tmp_path / "model.json", tmp_path / "rows.parquet"]
    pd.DataFrame(X).add_prefix("x").to_parquet(command[-1])
    subprocess.run([*command, "--device", device, "--output", tmp_path / "out.csv"], check=True)
    expected = theirs.predict(X).reshape(len(X), -1)[:, -1]
    assert_same(pd.read_csv(tmp_path / "out.csv").iloc[:, -1].to_numpy(), expected)


def test_a_cut_or_linear_lightgbm_model_is_refused(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    for settings, share, cause in [({"linear_tree": True}, 1, "linear"), ({}, 0.3, "cut off")]:
        model = lightgbm.train(settings | {"verbose": -1}, lightgbm.Dataset(X, X[:, 0]), 4)
        text = model.model_to_string()
        (tmp_path / "model.txt").write_text(text[: int(len(text) * share)])
        with pytest.raises(ValueError, match=cause):
            tilewise.Model.load(tmp_path / "model.txt")


def test_predict_keeps_columns_as_they_are_spelled(tmp_path):
    table = pd.read_csv(PENGUINS)
    model = tilewise.Classifier(n_estimators=3, device="cpu").fit(table, "species")
    model.save_model(tmp_path / "model.json")
    table.assign(id=table.index.map("{:05}".format)).to_csv(tmp_path / "new.csv", index=False)
    command = [BUILT / "tilewise", "predict", "model.json", "new.csv", "--keep"]
    subprocess.run([*command, "id,island", "--output", "out.csv"], cwd=tmp_path, check=True)
    found = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(found)[:3] == ["id", "island", "prediction"] and found["id"][7] == "00007"
    assert list(found["prediction"]) == list(model.predict(table))
    refusal = subprocess.run([*command, "key"], cwd=tmp_path, capture_output=True, text=True)
    assert refusal.returncode == 1 and 'no column "key"' in refusal.stderr
