"""No default depends on the unit of the weights or the labels."""

import json

import numpy as np
import pytest
import tilewise

REGRESSIONS = ["squared", "mae", "quantile:0.7", "huber", "poisson", "gamma", "tweedie:1.5"]


def problem(seed, rows=600):
    """Features, positive labels near 1, and the mean that those scatter around."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4)).astype(np.float32)
    mean = np.exp(0.6 * np.sin(2 * X[:, 0]) + 0.4 * (X[:, 1] > 0)).astype(np.float64)
    return X, mean * random.gamma(50, 1 / 50, rows), mean


def fit(X, y, weights=None, kind=tilewise.Regressor, **parameters):
    settings = {"n_estimators": 12, "learning_rate": 0.3, "max_depth": 3, "device": "cpu"}
    return kind(**settings | parameters).fit(X, y, weights)


def error(found, expected):
    """As a share of the error of the best constant."""
    return np.sqrt(np.mean((found - expected) ** 2)) / np.std(expected)


@pytest.mark.parametrize("objective", [*REGRESSIONS, "binary", "multiclass", "rank"])
def test_scaling_the_weights_changes_nothing(device, objective):
    random = np.random.default_rng(len(objective))
    X, y, _ = problem(random.integers(100))
    weights = np.repeat(random.uniform(0.2, 3, 30), 20)
    settings = {"objective": objective, "device": device, "n_estimators": 4}

    def margins(weights):
        if objective == "rank":
            grades = np.digitize(y, [1, 1.5])
            model = tilewise.Ranker(**settings).fit(X, grades, weights, group=[20] * 30)
        elif objective in REGRESSIONS:
            model = fit(X, y, weights, **settings)
        else:
            classes = np.digitize(y, [1.2] if objective == "binary" else [1, 1.5])
            model = fit(X, classes, weights, tilewise.Classifier, **settings)
        return model.model_.predict(X, output_margin=True)

    expected = margins(weights / weights.mean())
    assert expected.std() > 0.05
    for factor in (1 / weights.sum(), *10 ** random.uniform(-25, 25, 2)):
        np.testing.assert_allclose(margins(weights * factor), expected, atol=1e-5)


@pytest.mark.parametrize("objective", REGRESSIONS)
def test_scaling_the_labels_scales_the_predictions(device, objective):
    random = np.random.default_rng(len(objective))
    X, y, mean = problem(random.integers(100))
    expected = fit(X, y, objective=objective, device=device).predict(X)
    assert error(expected, mean) < 0.4
    for factor in (1e-4, 1e-6, *10 ** random.uniform(-15, 15, 2)):
        found = fit(X, y * factor, objective=objective, device=device).predict(X) / factor
        # Gradients are rounded, so a close choice between two splits can fall the other way.
        assert error(found, expected) < 0.15
        assert error(found, mean) < 1.15 * error(expected, mean)


def test_weights_that_sum_to_1_give_the_model_of_mean_1(device):
    X, y, _ = problem(0)
    found = fit(X, y, np.full(len(y), 1 / len(y)), device=device).predict(X)
    np.testing.assert_array_equal(found, fit(X, y, device=device).predict(X))


def test_a_given_value_is_taken_as_given(device):
    X, y = np.repeat([[0.0], [1.0]], 50, axis=0), np.repeat([0.0, 8.0], 50)
    weights, one_step = np.full(100, 0.01), {"n_estimators": 1, "learning_rate": 1}
    found = fit(X, y, weights, reg_lambda=1.5, device=device, **one_step).predict(X)
    assert found[-1] == pytest.approx(4 + 4 * 0.5 / (0.5 + 1.5))
    assert np.ptp(fit(X, y, weights, min_child_weight=0.6, device=device).predict(X)) == 0
    assert fit(X, y, objective="huber:2.5", device=device).model_.objective == "huber:2.5"


@pytest.mark.parametrize("objective", ["squared", "mae", "quantile:0.5", "huber"])
def test_labels_far_from_zero_are_fitted(device, objective, tmp_path):
    X = np.random.default_rng(0).uniform(0, 10, (800, 1))
    y = 1.7e9 + X[:, 0]
    model = tilewise.Regressor(objective=objective, n_estimators=30, eta=0.3, device=device)
    model.fit(X, y, eval_set=[(X[:99] + 0.001, y[:99])]).save_model(tmp_path / "m.json")
    found = model.predict(X)
    assert np.abs(found - y).mean() < 0.1 and model.best_score_ < 0.2
    np.testing.assert_allclose(model.shap_values(X).sum(axis=1), found, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(model.load_model(tmp_path / "m.json").predict(X), found)
    more = tilewise.Regressor(objective=objective, n_estimators=2, device=device)
    assert np.abs(more.fit(X, y, init_model=model.model_).predict(X) - y).mean() < 0.1


def test_labels_that_no_float_can_fit_are_refused():
    X, y, _ = problem(0)
    with pytest.raises(ValueError, match="too small"):
        fit(X, y * 1e-40)
    with pytest.raises(ValueError, match="use squared loss"):
        fit(X, y + 1.7e9, objective="poisson")


@pytest.mark.parametrize("width", [np.float32, np.float64])
def test_a_rare_value_has_a_bin_of_its_own(device, width):
    X = np.random.default_rng(0).integers(0, 100, (600_000, 1)).astype(width)
    y = np.zeros(len(X))
    for value, rows in [(50.5, [7, 300_001, 599_000]), (20.5, [1234]), (20.25, [98_765])]:
        X[rows], y[rows] = value, 1000 * value
    model = fit(X, y, n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=6, device=device)
    cuts = json.loads(model.model_.to_json())["features"][0]["cuts"]
    assert len(set(np.searchsorted(cuts, np.unique(X), "right"))) == 103
    np.testing.assert_allclose(model.predict([[50], [50.5], [51]]), [0, 50_500, 0], atol=1)
