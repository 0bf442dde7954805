"""The jobs of docs/failures.md at a small size, in the words of the libraries that they broke."""

import numpy as np
import pandas as pd
import tilewise
from conftest import shop


def test_deep_mae_in_catboosts_names():
    X, y = shop(3000)
    model = tilewise.Regressor(
        iterations=8,
        depth=12,
        learning_rate=0.05,
        loss_function="MAE",
        grow_policy="Depthwise",
        bootstrap_type="Bayesian",
        bagging_temperature=0.5,
        task_type="GPU",
        devices="0",
        random_seed=1,
        memory="12MiB",
    )
    model.fit(X, y, cat_features=["seller", "colour"], text_features=["title"], eval_set=(X, y))
    losses = model.evals_result_["validation_0"]["mae"]
    assert (np.diff(losses) < 0).all() and losses[-1] < 0.85 * np.abs(y - np.median(y)).mean()


def test_wide_table_in_xgboosts_names():
    random = np.random.default_rng(0)
    halves, doubles = random.random((600, 2683)).astype("f2"), random.random((600, 214))
    X = pd.concat(
        [pd.DataFrame(halves).add_prefix("h"), pd.DataFrame(doubles).add_prefix("d")], axis=1
    )
    y = X["h2000"] + X["d100"] > 1
    data = tilewise.Dataset(X, label=y)
    params = {
        "objective": "binary:logistic",
        "tree_method": "hist",
        "device": "cuda",
        "max_depth": 6,
        "eta": 0.3,
    }
    free, tight = (
        tilewise.train(params, data, num_boost_round=1, memory=it) for it in (None, "60MB")
    )
    assert free.to_json() == tight.to_json() and ((free.predict(X) > 0.5) == y).mean() > 0.9


def test_low_bit_in_lightgbms_names():
    X = np.random.default_rng(0).random((20_000, 4), np.float32)
    y = X[:, 0] + X[:, 1] > 1
    params = {
        "objective": "binary",
        "device_type": "cuda",
        "use_quantized_grad": True,
        "num_grad_quant_bins": 4,
        "num_leaves": 31,
        "num_iterations": 8,
        "metric": "binary_error",
        "verbosity": -1,
    }
    data = tilewise.Dataset(X, y)
    model = tilewise.train(params, data, valid_sets=[data], valid_names=["own"])
    assert model.evals_result["own"]["binary_error"][-1] < 0.04
    assert '"gradient_bits":2' in model.to_json()


def test_components_in_cumls_names():
    X = np.random.default_rng(0).random((6000, 2), np.float32) + np.arange(6000)[:, None] % 3 * 5
    settings = {
        "min_cluster_size": 1000,
        "min_samples": 2,
        "build_algo": "nn_descent",
        "build_kwds": {"nnd_n_clusters": 4},
        "device": "cuda",
    }
    free, tight = (tilewise.HDBSCAN(**settings, memory=it).fit(X) for it in (None, "2MiB"))
    np.testing.assert_equal(tuple(free.minimum_spanning_tree_), tuple(tight.minimum_spanning_tree_))
    assert (tight.labels_ == np.arange(6000) % 3).all()
