"""A parameter or a metric of `tilewise.xgboost` and its kin means what it does in the real library.

The features have few values, so that both sides have the same bins, and can grow the same trees.
"""

import catboost
import catboost.utils
import lightgbm
import numpy as np
import pytest
import scipy.sparse
import tilewise.catboost as cb
import tilewise.lightgbm as lgb
import tilewise.xgboost as xgb
import xgboost

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 12, (1500, 4)).astype(np.float64)
SIGNAL = X[:, 0] * 0.3 - np.abs(X[:, 1] - 5) * 0.4 + (X[:, 2] > 7) + RANDOM.normal(size=len(X))
WEIGHTS, GROUPS = RANDOM.uniform(0.5, 2, len(X)), [15] * 100
LABELS = {
    "number": SIGNAL,
    "positive": np.exp(SIGNAL / 3),
    "count": RANDOM.poisson(np.exp(SIGNAL / 3)).astype(np.float64),
    "binary": (SIGNAL > 1.5) * 1.0,
    "share": 1 / (1 + np.exp(-SIGNAL)),
    "class": np.digitize(SIGNAL, [-0.5, 0.5, 2]) * 1.0,
}


def assert_near(ours, theirs, share=0.01):
    """On average, and by the spread of the predictions."""
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
    assert np.abs(ours - theirs).mean() <= share * theirs.std(axis=0).mean()


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        ("number", {}),
        ("number", {"eta": 0.1, "lambda": 50, "alpha": 20, "gamma": 15, "base_score": 2}),
        ("number", {"max_depth": 0, "max_leaves": 9, "grow_policy": "lossguide"}),
        ("number", {"min_child_weight": 200, "max_delta_step": 0.4, "num_parallel_tree": 3}),
        ("number", {"monotone_constraints": "(1,-1,0)", "interaction_constraints": "[[0],[1,2]]"}),
        ("number", {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
        ("positive", {"objective": "reg:squaredlogerror"}),
        ("count", {"objective": "count:poisson"}),
        ("count", {"objective": "reg:tweedie", "tweedie_variance_power": 1.3}),
        ("binary", {"objective": "binary:logistic"}),
        ("binary", {"objective": "binary:logistic", "scale_pos_weight": 4}),
        ("binary", {"objective": "binary:logitraw"}),
        ("binary", {"objective": "binary:hinge"}),
        ("share", {"objective": "reg:logistic"}),
        ("class", {"objective": "multi:softprob", "num_class": 4}),
        ("class", {"objective": "multi:softprob", "num_class": 4, "gamma": 9, "lambda": 30}),
    ],
    ids=str,
)
def test_xgboosts_parameters_give_its_model(labels, params):
    def fit(library):
        data, log = library.DMatrix(X, LABELS[labels], weight=WEIGHTS), {}
        model = library.train(
            {"max_depth": 3} | params, data, 4, evals=[(data, "own")], evals_result=log
        )
        gains = [model.get_score(importance_type=it)["f0"] for it in ("gain", "cover")]
        return model.predict(data, output_margin=True), log["own"], gains

    (ours, our_log, our_gains), (theirs, their_log, their_gains) = fit(xgb), fit(xgboost)
    assert_near(ours, theirs, 0.05 if "quantile_alpha" in params else 0.01)
    assert our_log == {name: pytest.approx(it, rel=0.01) for name, it in their_log.items()}
    assert "quantile_alpha" in params or our_gains == pytest.approx(their_gains, rel=0.02)


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        ("number", {}),
        ("number", {"lambda_l1": 20, "reg_lambda": 50, "min_split_gain": 15, "min_data": 90}),
        ("number", {"max_depth": 2, "max_delta_step": 0.5, "boost_from_average": "false"}),
        ("number", {"subsample": 0.1, "eta": 0.5, "learning_rate": 0.2}),
        ("number", {"zero_as_missing": True, "interaction_constraints": "[0],[1,2]"}),
        ("number", {"objective": "huber"}),
        ("number", {"objective": "fair", "fair_c": 2}),
        ("count", {"objective": "poisson"}),
        ("count", {"objective": "tweedie"}),
        ("binary", {"objective": "binary", "is_unbalance": True}),
        ("binary", {"objective": "binary", "scale_pos_weight": 3}),
        ("share", {"objective": "xentropy"}),
        ("class", {"objective": "multiclass", "num_class": 4}),
        ("class", {"objective": "ova", "num_class": 4}),
    ],
    ids=str,
)
def test_lightgbms_parameters_give_its_model(labels, params):
    def fit(library):
        data = library.Dataset(X, LABELS[labels], weight=WEIGHTS)
        model = library.train({"num_leaves": 6, "verbose": -1} | params, data, 4, [data])
        return (
            model.predict(X),
            dict(model.best_score["training"]),
            model.feature_importance("gain"),
        )

    ours, theirs = fit(lgb), fit(lightgbm)
    assert_near(ours[0], theirs[0])
    assert ours[1] == pytest.approx(theirs[1], rel=0.005)
    assert ours[2] == pytest.approx(theirs[2], abs=0.02 * theirs[2].sum())


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        ("number", {"loss_function": "RMSE", "l2_leaf_reg": 100}),
        (
            "number",
            {"loss_function": "RMSE", "grow_policy": "Lossguide", "depth": 4, "max_leaves": 5},
        ),
        ("binary", {"loss_function": "Logloss", "class_weights": [1, 3]}),
        ("binary", {"loss_function": "Logloss", "auto_class_weights": "SqrtBalanced"}),
        ("share", {"loss_function": "CrossEntropy"}),
    ],
    ids=str,
)
def test_catboosts_parameters_give_its_model(labels, params):
    plain = {"iterations": 4, "depth": 1, "learning_rate": 0.3, "bootstrap_type": "No"}
    plain |= {"random_strength": 0, "score_function": "L2", "leaf_estimation_iterations": 1}
    plain |= {"verbose": False, "allow_writing_files": False}
    ours, theirs = (
        it.CatBoost(plain | params).fit(X, LABELS[labels], sample_weight=WEIGHTS)
        for it in (cb, catboost)
    )
    assert_near(ours.predict(X), theirs.predict(X), 0.1)
    assert ours.best_score_["learn"] == pytest.approx(theirs.best_score_["learn"], rel=0.01)


def test_an_absent_entry_is_missing_to_xgboost_and_0_to_lightgbm():
    table = scipy.sparse.csr_matrix(X - 5)
    for fit in (
        lambda it: (xgb, xgboost)[it].XGBRegressor(n_estimators=3, max_depth=3),
        lambda it: (lgb, lightgbm)[it].LGBMRegressor(n_estimators=3, num_leaves=6, verbose=-1),
    ):
        assert_near(*(fit(it).fit(table, SIGNAL).predict(table) for it in (0, 1)))


def margins_for(labels):
    random = np.random.default_rng(1)
    if labels == "class":
        return random.normal(size=(len(X), 4)) + (LABELS[labels][:, None] == np.arange(4))
    return (SIGNAL + random.normal(size=len(X))) / 3


@pytest.mark.parametrize(
    ("labels", "params", "metrics"),
    [
        (
            "positive",
            {"objective": "reg:gamma"},
            "rmse rmsle mae mape mphe gamma-deviance gamma-nloglik",
        ),
        ("count", {"objective": "count:poisson"}, "poisson-nloglik tweedie-nloglik@1.2"),
        ("binary", {"objective": "binary:logistic"}, "logloss error error@0.3 auc aucpr rmse"),
        ("class", {"objective": "multi:softprob", "num_class": 4}, "mlogloss merror auc aucpr"),
        (
            "binary",
            {"objective": "rank:map"},
            "map map@3 map@3- ndcg ndcg@4 ndcg@4- pre@2 auc aucpr",
        ),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_xgboosts_metrics_have_its_values(labels, params, metrics):
    """The trees are too slight to matter, so both sides score the base margins."""

    def scores(library):
        sides = {"group": GROUPS} if "rank" in params["objective"] else {"weight": WEIGHTS}
        data, log = library.DMatrix(X, LABELS[labels], base_margin=margins_for(labels), **sides), {}
        own = params | {"eta": 1e-9, "eval_metric": metrics.split()}
        model = library.train(own, data, 1, evals=[(data, "own")], evals_result=log)
        again = dict(
            it.removeprefix("own-").split(":") for it in model.eval(data, "own").split()[1:]
        )
        return {it: values[0] for it, values in log["own"].items()}, again

    (ours, again), (theirs, _) = scores(xgb), scores(xgboost)
    assert ours == pytest.approx(theirs, rel=1e-4)
    assert {name: float(it) for name, it in again.items()} == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize(
    ("labels", "params", "metrics"),
    [
        ("number", {}, "l1,l2,rmse,quantile,mape,huber,fair,r2"),
        ("positive", {"objective": "gamma"}, "gamma,gamma_deviance,poisson,tweedie"),
        ("binary", {"objective": "binary"}, "binary,binary_error,auc,average_precision"),
        ("share", {"objective": "xentropy"}, "xentropy,kldiv"),
        ("class", {"objective": "multiclass", "num_class": 4}, "multi_logloss,multi_error,auc_mu"),
        ("class", {"objective": "softmax", "num_class": 4, "multi_error_top_k": 2}, "multi_error"),
        ("count", {"objective": "lambdarank"}, "ndcg,map"),
        ("count", {"objective": "lambdarank", "label_gain": list(range(40))}, "ndcg"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_lightgbms_metrics_have_its_values(labels, params, metrics):
    def scores(library):
        sides = {"group": GROUPS} if "rank" in str(params) else {"weight": WEIGHTS}
        data = library.Dataset(X, LABELS[labels], init_score=margins_for(labels), **sides)
        own = params | {"learning_rate": 1e-9, "metric": metrics, "verbose": -1}
        return dict(library.train(own, data, 1, [data]).best_score["training"])

    assert scores(lgb) == pytest.approx(scores(lightgbm), rel=1e-4)


@pytest.mark.parametrize(
    ("labels", "metrics"),
    [
        ("number", "RMSE MAE MAPE SMAPE R2 MedianAbsoluteError LogCosh Quantile:alpha=0.8 Lq:q=3"),
        ("number", "Huber:delta=1 Expectile:alpha=0.2 RMSE:use_weights=false"),
        ("count", "Poisson Tweedie:variance_power=1.4"),
        ("binary", "Logloss Accuracy Precision Recall F1 F:beta=2 BalancedAccuracy MCC BrierScore"),
        ("binary", "AUC AUC:use_weights=true PRAUC NormalizedGini ZeroOneLoss HammingLoss"),
        ("class", "MultiClass MultiClassOneVsAll Accuracy F1 Recall TotalF1 MCC Kappa WKappa AUC"),
        ("class", "TotalF1:average=Macro TotalF1:average=Micro"),
        ("count", "NDCG NDCG:top=3;type=Exp MAP MAP:top=3 PrecisionAt:top=3 RecallAt:top=3 MRR"),
        ("count", "QueryRMSE QuerySoftMax"),
    ],
)
def test_catboosts_metrics_have_its_values(labels, metrics):
    is_ranked = metrics.startswith(("NDCG", "Query"))
    sides = {"group_id": np.arange(len(X)) // 15} if is_ranked else {"weight": WEIGHTS}
    ours, theirs = (
        {
            it: library.utils.eval_metric(LABELS[labels], margins_for(labels), it, **sides)
            for it in metrics.split()
        }
        for library in (cb, catboost)
    )
    assert ours == {name: pytest.approx(it, rel=1e-4) for name, it in theirs.items()}


@pytest.mark.parametrize("base", [0.0, 1e4])
def test_base_margins_replace_the_start_of_labels_far_from_0(base):
    margins = np.full(len(X), base)
    ours, theirs = (
        it.XGBRegressor(n_estimators=40, max_depth=2).fit(X, SIGNAL + 1e4, base_margin=margins)
        for it in (xgb, xgboost)
    )
    assert np.abs(ours.predict(X, base_margin=margins) - SIGNAL - 1e4).mean() == pytest.approx(
        np.abs(theirs.predict(X, base_margin=margins) - SIGNAL - 1e4).mean(), rel=0.1
    )
    data = xgb.DMatrix(X, base_margin=margins)
    sums = ours.get_booster().predict(data, pred_contribs=True).sum(axis=1)
    np.testing.assert_allclose(sums, ours.predict(X, base_margin=margins), atol=0.01)


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_a_loop_of_boost_gives_xgboosts_model(objective):
    def fit(library):
        data = library.DMatrix(X, LABELS["binary"])
        model = library.Booster({"objective": objective, "max_depth": 2, "base_score": 0.4}, [data])
        for at in range(3):
            errors = model.predict(data) - LABELS["binary"]
            model.boost(data, at, grad=errors, hess=np.ones(len(X)))
        return model.predict(data)

    assert_near(fit(xgb), fit(xgboost))
