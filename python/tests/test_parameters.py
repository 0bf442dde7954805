import json

import numpy as np
import pytest
import tilewise


def settings(numbers, **parameters):
    model = tilewise.Regressor(**parameters).fit(*numbers).model_
    return json.loads(model.to_json())["settings"]


def test_three_libraries_names_give_one_model(numbers):
    ours = settings(
        numbers, n_estimators=3, max_depth=2, reg_lambda=5, objective="mae", random_state=7
    )
    assert (ours["rounds"], ours["depth"], ours["l2"], ours["seed"]) == (3, 2, 5, 7)
    for theirs in [
        {
            "num_boost_round": 3,
            "max_depth": 2,
            "lambda": 5,
            "objective": "reg:absoluteerror",
            "seed": 7,
        },
        {"num_iterations": 3, "max_depth": 2, "lambda_l2": 5, "objective": "l1", "seed": 7},
        {"iterations": 3, "depth": 2, "l2_leaf_reg": 5, "loss_function": "MAE", "random_seed": 7},
    ]:
        assert settings(numbers, **theirs) == ours


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"use_quantized_grad": True, "num_grad_quant_bins": 8}, {"gradient_bits": 3}),
        ({"use_quantized_grad": False, "num_grad_quant_bins": 8}, {}),
        ({"objective": "quantile", "alpha": 0.9}, {"objective": "quantile:0.9"}),
        ({"loss_function": "Quantile:alpha=0.9"}, {"objective": "quantile:0.9"}),
        ({"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, {"objective": "tweedie:1.2"}),
        ({"loss": "Quantile", "alpha": 0.9}, {"objective": "quantile:0.9"}),
        ({"objective": "huber", "tweedie_variance_power": 1.2}, {"objective": "huber"}),
        ({"bootstrap_type": "Bayesian"}, {"bagging_temperature": 1}),
        ({"alpha": 0.9}, {"reg_alpha": 0.9}),
        ({"max_depth": -1, "num_leaves": 9, "verbose": -1}, {"max_leaves": 9}),
        ({"bootstrap_type": "MVS"}, {"sampling_method": "gradient_based"}),
        ({"monotone_constraints": "(1,0,-1)"}, {"monotone_constraints": {"x0": 1, 2: -1}}),
        ({"subsample": 0.1, "subsample_freq": 0}, {}),
        ({"bagging_fraction": 0.1}, {}),
        ({"bagging_fraction": "0.1", "bagging_freq": "1"}, {"subsample": 0.1}),
        ({"boosting": "goss", "subsample": 1.0}, {"sampling_method": "gradient_based"}),
        ({"bootstrap_type": "Bernoulli"}, {"subsample": 0.66}),
        ({"max_depth": "-1"}, {"max_leaves": 31}),
        ({"max_depth": 0}, {"max_depth": 16}),
        ({"use_quantized_grad": "false", "absent_is_missing": "false"}, {}),
        ({"num_grad_quant_bins": 8}, {}),
        ({"objective": "regression", "alpha": 0.9, "is_unbalance": True}, {}),
        ({"interaction_constraints": "[0,1]"}, {"interaction_constraints": [[0, 1]]}),
        ({"task_type": "GPU", "devices": "0"}, {"device": "cuda"}),
    ],
)
def test_a_value_is_converted(numbers, theirs, ours):
    X, y = numbers
    data = X, np.abs(y)
    assert settings(data, n_estimators=1, **theirs) == settings(data, n_estimators=1, **ours)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_estimator": 3}, "no parameter 'n_estimator'; did you mean 'n_estimators'"),
        ({"l2_leaf_regg": 3}, "did you mean 'reg_lambda'"),
        ({"zzz": 3}, "there are n_estimators, learning_rate"),
        ({"n_estimators": 3, "iterations": 4}, "n_estimators and iterations both"),
        ({"reg_alpha": 0, "alpha": 9}, "reg_alpha and alpha both"),
        ({"eval_metric": "error@0.7"}, "takes no number"),
        ({"eval_metric": "NDCG:top=5"}, "type=Exp"),
        ({"loss_function": "Quantile:delta=0.1"}, "the setting delta"),
        ({"objective": "quantile:0.9", "quantile_alpha": 0.5}, "disagree"),
        ({"loss": "huber", "alpha": 0.9}, "give that error as huber_slope"),
        ({"grow_policy": "depthwise", "max_leaves": 9}, "best splits first"),
        ({"bootstrap_type": "No", "subsample": 0.5}, "rules out subsample"),
        ({"monotone_constraints": "0:1,2:-1"}, "must be a list"),
        ({"zero_as_missing": True}, "replace the zeros"),
        ({"booster": "gblinear"}, "booster='gblinear' is not supported: it can be gbdt"),
        ({"colsample_bylevel": 1.5}, "columns by level must be"),
        ({"max_depth": 2.5}, "max_depth must be a whole number"),
        ({"learning_rate": "fast"}, "learning_rate must be a number"),
        ({"subsample": 3}, "must be"),
        ({"objective": "binary"}, "a Regressor takes squared"),
        ({"objective": "binary:hinge"}, "must be one of squared"),
        ({"memory": "lots"}, "no size such as"),
        ({"cat_features": [9]}, "no column 9"),
        ({"cat_features": ["x11"]}, 'no column "x11"'),
    ],
)
def test_a_wrong_parameter_is_named(numbers, parameters, message):
    with pytest.raises(ValueError, match=message):
        tilewise.Regressor(**parameters).fit(*numbers)


def test_errors_have_their_kinds(numbers, tmp_path):
    with pytest.raises(MemoryError, match="raise the memory budget"):
        tilewise.Regressor(memory=100).fit(*numbers)
    for name in ("abacus", "cuda:99"):
        with pytest.raises(tilewise.DeviceError, match="no adapter is called"):
            tilewise.Regressor(device=name).fit(*numbers)
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        tilewise.Regressor().fit(tmp_path / "absent.csv", "y")
