"""Each kind of model beside a peer's, on real tables, and what a fit chooses for itself."""

import catboost
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tilewise
import xgboost
from conftest import shop
from scipy import stats
from sklearn import datasets, metrics
from sklearn.model_selection import KFold
from sksurv.datasets import load_gbsg2

SETTINGS = {"n_estimators": 60, "max_depth": 3, "learning_rate": 0.1}
ALPHAS = np.array([0.1, 0.5, 0.9])


def held_out(model, X, y, method="predict", fit=None):
    """Each row's prediction by a model that has not seen it."""
    parts, order = [], []
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        fitted = fit(X[train], y[train]) if fit else getattr(model.fit(X[train], y[train]), method)
        parts.append(fitted(X[test]))
        order.append(test)
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]


def assert_as_good(loss, X, y, kind="Regressor", method="predict", ours=None, **settings):
    ours = getattr(tilewise, kind)(device="cpu", **SETTINGS | settings | (ours or {}))
    theirs = getattr(xgboost, f"XGB{kind}")(n_jobs=1, **SETTINGS | settings)
    found, bar = (loss(y, held_out(it, X, y, method)) for it in (ours, theirs))
    assert found < 1.02 * bar, (found, bar)


@pytest.fixture(scope="module")
def diabetes():
    return datasets.load_diabetes(return_X_y=True)


@pytest.fixture(scope="module")
def digits():
    return datasets.load_digits(return_X_y=True)


def test_several_targets(digits):
    X, y = digits[0][:, :32], digits[0][:, 34:38]
    assert_as_good(metrics.root_mean_squared_error, X, y, multi_strategy="multi_output_tree")


@pytest.mark.parametrize("depth", [3, 6])
def test_several_labels(digits, depth):
    X, y = digits[0], np.column_stack([digits[1] % 2, digits[1] > 4, digits[1] % 3 == 0])

    def loss(y, chances):
        return metrics.log_loss(y.ravel(), chances.ravel())

    assert_as_good(
        loss,
        X,
        y,
        "Classifier",
        "predict_proba",
        multi_strategy="multi_output_tree",
        max_depth=depth,
    )
    model = tilewise.Classifier(**SETTINGS).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)


def test_a_sparse_tables_labels_are_learned_as_a_dense_ones(device):
    X = scipy.sparse.random(900, 150, 0.02, "csr", rng=0).ceil()
    y = np.column_stack([X[:, :20].sum(axis=1) > 0, X[:, 20:50].sum(axis=1) > 0]).A
    sparse = tilewise.Classifier(n_estimators=4, device=device).fit(X, y)
    dense = tilewise.Classifier(n_estimators=4, device="cpu").fit(X.toarray(), y)
    np.testing.assert_array_equal(sparse.predict_proba(X), dense.predict_proba(X.toarray()))


def test_classes_in_one_tree(digits):
    settings = {"multi_strategy": "multi_output_tree", "max_depth": 6, "learning_rate": 0.2}
    assert_as_good(metrics.log_loss, *digits, "Classifier", "predict_proba", **settings)


def test_several_quantiles_never_cross(diabetes):
    def loss(y, guesses):
        errors = y[:, None] - guesses
        return np.maximum(ALPHAS * errors, (ALPHAS - 1) * errors).mean()

    settings = {"objective": "reg:quantileerror", "quantile_alpha": ALPHAS}
    assert_as_good(loss, *diabetes, **settings)
    model = tilewise.Regressor(objective="quantile:0.49,0.5,0.51", **SETTINGS).fit(*diabetes)
    assert (np.diff(model.predict(diabetes[0] * 1.3)) >= 0).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5},
        {"colsample_bylevel": 0.5},
        {"base_score": 100},
    ],
)
def test_options_of_regression(diabetes, settings):
    assert_as_good(metrics.root_mean_squared_error, *diabetes, **settings)


def test_soft_labels(diabetes):
    def loss(y, chances):
        return -np.mean(y * np.log(chances) + (1 - y) * np.log1p(-chances))

    assert_as_good(loss, diabetes[0], diabetes[1] / 350, objective="reg:logistic")


@pytest.fixture(scope="module")
def relapses():
    """The German breast cancer study. A time that is censored is negative."""
    table, y = load_gbsg2()
    return pd.get_dummies(table).to_numpy(float), np.where(y["cens"], y["time"], -y["time"])


def test_cox(relapses):
    def loss(y, risks):
        at_risk = np.abs(y)[None, :] >= y[y > 0, None]
        return np.mean(np.log(at_risk @ risks) - np.log(risks[y > 0]))

    assert_as_good(loss, *relapses, objective="survival:cox")


@pytest.mark.parametrize("errors", ["normal", "logistic", "extreme"])
def test_accelerated_failure_times(relapses, errors):
    X, y = relapses
    bounds = np.column_stack([np.abs(y), np.where(y > 0, y, np.inf)])
    settings = {"objective": "survival:aft", "aft_loss_distribution": errors, "base_score": 1500}

    def theirs(X, y):
        data = xgboost.DMatrix(X, label_lower_bound=y[:, 0], label_upper_bound=y[:, 1])
        return xgboost.train(settings | {"max_depth": 3, "eta": 0.1}, data, 60).inplace_predict

    def loss(times):
        law = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}[errors]
        residuals = np.log(np.abs(y) / times)
        return -np.where(y > 0, law.logpdf(residuals), law.logsf(residuals)).mean()

    ours = held_out(tilewise.Regressor(**SETTINGS | settings), X, bounds)
    assert loss(ours) < 1.02 * loss(held_out(None, X, bounds, fit=theirs))


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:pairwise", "rank:map"])
def test_ranking(digits, objective):
    X, y = digits[0][:1780, 16:40], digits[1][:1780] // 3
    y, qid = y > 1 if objective == "rank:map" else y, np.arange(1200) // 20

    def ndcg(kind):
        model = kind(objective=objective, **SETTINGS).fit(X[:1200], y[:1200], qid=qid)
        gains, guesses = 2.0 ** y[1200:] - 1, model.predict(X[1200:])
        return metrics.ndcg_score(gains.reshape(-1, 20), guesses.reshape(-1, 20), k=10)

    assert ndcg(tilewise.Ranker) > 0.98 * ndcg(xgboost.XGBRanker)


def test_a_querys_weight_is_that_of_its_rows(digits):
    X, y, weights = digits[0][:200], digits[1][:200] // 3, np.arange(1.0, 11.0)
    by_query, by_row, even = (
        tilewise.Ranker(n_estimators=5).fit(X, y, group=[20] * 10, sample_weight=it).predict(X)
        for it in (weights, np.repeat(weights, 20), None)
    )
    assert (by_query == by_row).all() and (by_query != even).any()


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("aucpr", metrics.average_precision_score),
        ("f1", lambda y, it, **rest: metrics.f1_score(y, it > 0.5, **rest)),
        ("mape", metrics.mean_absolute_percentage_error),
        ("rmsle", metrics.root_mean_squared_log_error),
        ("r2", metrics.r2_score),
    ],
)
def test_metrics_are_scikit_learns(diabetes, device, name, score):
    (X, y), has_classes = diabetes, name in ("aucpr", "f1")
    y, weights = y > 150 if has_classes else y, 1 + np.arange(len(y)) % 3
    kind = tilewise.Classifier if has_classes else tilewise.Regressor
    model = kind(n_estimators=8, max_depth=2, eval_metric=name, device=device)
    model.fit(X[:99], y[:99], eval_set=[(X, y)], sample_weight_eval_set=[weights])
    guesses = model.predict_proba(X)[:, 1] if has_classes else model.predict(X)
    found = model.evals_result_["validation_0"][name][-1]
    assert found == pytest.approx(score(y, guesses, sample_weight=weights), 1e-5)


def test_interaction_values_are_xgboosts(diabetes, device, tmp_path):
    X = diabetes[0][:60].astype(np.float32)
    theirs = xgboost.train({"max_depth": 4}, xgboost.DMatrix(*diabetes), 6)
    theirs.save_model(tmp_path / "m.json")
    model = tilewise.Model.load(tmp_path / "m.json").on(device)
    expected = theirs.predict(xgboost.DMatrix(X), pred_interactions=True)
    np.testing.assert_allclose(model.shap_interaction_values(X), expected, atol=1e-3)


def test_what_was_chosen_makes_the_same_model(diabetes):
    (X, y), fixed = diabetes, tilewise.Regressor(n_estimators=100)
    model = tilewise.Regressor().fit(X, y)
    again = tilewise.Regressor(**model.chosen_).fit(X, y)
    assert {"n_estimators", "learning_rate"} <= set(model.chosen_) and not again.chosen_
    np.testing.assert_array_equal(model.predict(X), again.predict(X))
    errors = [metrics.root_mean_squared_error(y, held_out(it, X, y)) for it in (model, fixed)]
    assert errors[0] < 0.95 * errors[1]


def test_cross_validation_scores_the_fixed_defaults(diabetes):
    data = tilewise.Dataset(*diabetes)
    open_rounds, given = (tilewise.cv({}, data, it, nfold=2) for it in (None, 100))
    np.testing.assert_equal(dict(open_rounds), dict(given))


def test_text_is_recognised():
    (table, price), random = shop(400), np.random.default_rng(1)
    words = [f"word{it}" for it in range(50)]
    table["title"] += [" " + " ".join(random.choice(words, 4)) for _ in price]
    found, declared = (
        tilewise.Regressor(n_estimators=9, **it).fit(table, price).predict(table)
        for it in ({}, {"text_features": ["title"]})
    )
    np.testing.assert_array_equal(found, declared)


def test_symmetric_trees_are_as_good_as_catboosts(diabetes):
    ours = tilewise.Regressor(grow_policy="SymmetricTree", reg_lambda=3, **SETTINGS)
    theirs = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False, **SETTINGS)
    found, bar = (
        metrics.root_mean_squared_error(diabetes[1], held_out(it, *diabetes))
        for it in (ours, theirs)
    )
    assert found < 1.02 * bar
