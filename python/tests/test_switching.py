"""What `tilewise.xgboost`, `tilewise.lightgbm` and `tilewise.catboost` do beside growing trees."""

import inspect
import json
import pickle
import re
import threading

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import tilewise
import tilewise.catboost as cb
import tilewise.lightgbm as lgb
import tilewise.xgboost as xgb
import xgboost
from conftest import ROOT, shop
from sklearn.base import clone
from sklearn.model_selection import KFold
from tilewise.catboost._parameters import RULES as CATBOOST
from tilewise.lightgbm._parameters import RULES as LIGHTGBM
from tilewise.xgboost._parameters import RULES as XGBOOST


@pytest.fixture(scope="module")
def sales():
    """Two tables with gaps, and with few and many categories, and their prices."""
    X, y = shop(1400)
    X = X.drop(columns="title").astype({"seller": "category", "colour": "category"})
    X.loc[::17, "colour"] = None
    return X[:700], y[:700], X[700:], y[700:]


def test_every_parameter_of_each_library_has_its_rule():
    aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    assert {name: LIGHTGBM.names(name) for name in aliases} == aliases
    assert not CATBOOST.unknown(list(inspect.signature(catboost.CatBoostClassifier).parameters))

    def names(group):
        return [it for name, own in group.items() if name.endswith("_param") for it in own] + [
            it for own in group.values() if isinstance(own, dict) for it in names(own)
        ]

    for params in ({"booster": "dart", "objective": "rank:ndcg"}, {"objective": "reg:tweedie"}):
        model = xgboost.train(params, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
        assert set(XGBOOST.unknown(names(json.loads(model.save_config())))) <= {
            "num_trees",
            "updater_seq",
        }
    assert not XGBOOST.unknown(xgboost.XGBRegressor().get_xgb_params())
    assert xgb.XGBRanker().get_params().keys() == xgboost.XGBRanker().get_params().keys()
    assert lgb.LGBMRanker().get_params() == lightgbm.LGBMRanker().get_params()


def test_the_manual_names_each_parameter_that_is_refused_or_warned_of():
    page = (ROOT / "docs/switching.md").read_text()
    entries = [
        it for rules in (XGBOOST, LIGHTGBM, CATBOOST) for it in [*rules.refused, *rules.noted]
    ]
    assert not [it for it in entries if f"`{it.split()[0]}`" not in page]


@pytest.mark.parametrize(
    ("model", "refused"),
    [
        (
            xgb.XGBRegressor(
                booster="gblinear",
                objective="reg:none",
                eval_metric="ams@1",
                process_type="update",
                max_depth=2.5,
            ),
            "process_type max_depth objective booster eval_metric",
        ),
        (
            lgb.LGBMRegressor(
                linear_tree=True, sigmoid=2, metric="auc_mu", mc=[1], boosting_type="rf"
            ),
            "linear_tree sigmoid boosting monotone_constraints metric",
        ),
        (
            cb.CatBoostRegressor(
                dept=3,
                feature_weights=[1, 2],
                loss_function="RMSEWithUncertainty",
                eta=1,
                learning_rate=1,
                eval_metric="PFound",
            ),
            "dept eta feature_weights loss_function eval_metric",
        ),
    ],
    ids=["xgboost", "lightgbm", "catboost"],
)
def test_one_message_has_all_refusals(numbers, model, refused):
    with pytest.raises(ValueError, match="cannot honour") as caught:
        model.fit(*numbers)
    assert sorted(re.findall(r"^- (\w+)=.*: \w", str(caught.value), re.M)) == sorted(
        refused.split()
    )


def test_a_regulariser_that_we_lack_and_an_unknown_name_are_told(numbers, capsys):
    with pytest.warns(UserWarning, match="extra_trees=True: each split takes its best"):
        lgb.LGBMRegressor(n_estimators=1, extra_trees=True, num_leafs=3).fit(*numbers)
    assert "Unknown parameter: num_leafs" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="max_dept"):
        xgb.XGBRegressor(n_estimators=1, max_dept=3).fit(*numbers)


def test_the_modules_need_none_of_the_libraries(script):
    printed = script("""
        import sys
        sys.modules.update(dict.fromkeys("xgboost lightgbm catboost graphviz matplotlib".split()))
        from sklearn.datasets import load_iris
        from tilewise import catboost, lightgbm, xgboost

        X, y = load_iris(return_X_y=True)
        kinds = [xgboost.XGBClassifier, lightgbm.LGBMClassifier, catboost.CatBoostClassifier]
        print(min(it(n_estimators=10).fit(X, y).score(X, y) for it in kinds))
    """)
    assert float(printed.split()[-1]) > 0.9


@pytest.mark.parametrize("keeps_best", [False, True])
def test_xgboosts_own_callbacks_do_what_ours_do(sales, keeps_best, tmp_path):
    X, y, *valid = sales

    def fit(library):
        folder = tmp_path / library.__name__
        folder.mkdir()
        callbacks = [
            library.callback.LearningRateScheduler(lambda epoch: 0.6 if epoch < 2 else 0.4),
            library.callback.EarlyStopping(rounds=3, save_best=keeps_best, min_delta=0.01),
            library.callback.TrainingCheckPoint(folder, interval=2, as_pickle=keeps_best),
        ]
        model = xgb.XGBRegressor(callbacks=callbacks).fit(
            X, y, eval_set=[tuple(valid)], verbose=False
        )
        rounds = model.get_booster().num_boosted_rounds()
        assert rounds == model.best_iteration + (1 if keeps_best else 4) < 50
        return (
            model.evals_result(),
            model.best_iteration,
            sorted(it.name for it in folder.iterdir()),
        )

    assert fit(xgboost) == fit(xgb)
    ours, theirs = (
        xgb.cv({}, xgb.DMatrix(X, y), 50, callbacks=[it.callback.EarlyStopping(rounds=2)])
        for it in (xgb, xgboost)
    )
    assert ours.equals(theirs) and len(ours) < 40


def test_lightgbms_own_callbacks_do_what_ours_do(sales):
    X, y, *valid = sales

    def callbacks(library, log, patience):
        rates = library.reset_parameter(learning_rate=lambda it: 0.5 if it < 3 else 0.3)
        stopping = library.early_stopping(patience, min_delta=0.01)
        return [stopping, rates, library.log_evaluation(2), library.record_evaluation(log)]

    def fit(library, patience):
        data, log, of_folds = lgb.Dataset(X, y), {}, {}
        sets = [data, lgb.Dataset(*valid)]
        model = lgb.train({}, data, 30, sets, callbacks=callbacks(library, log, patience))
        assert model.best_iteration == model.num_trees() < 25
        found = lgb.cv(
            {},
            data,
            30,
            nfold=2,
            stratified=False,
            eval_train_metric=True,
            callbacks=callbacks(library, of_folds, patience),
        )
        return model.best_iteration, model.best_score, log, found, of_folds

    # The training rows must not decide, also where the rounds run out first.
    for patience in (3, 100):
        assert fit(lightgbm, patience) == fit(lgb, patience)


def test_a_plain_estimator_sends_their_callbacks_to_the_modules(numbers):
    with pytest.raises(TypeError, match="which tilewise.lightgbm has"):
        tilewise.Regressor(n_estimators=1, callbacks=[lightgbm.log_evaluation()]).fit(*numbers)


def test_lightgbms_model_ends_where_no_split_is_left(numbers):
    def objective(labels, margins):
        return margins - labels, np.ones(len(labels))

    settings = {"objective": objective, "min_child_samples": 400, "n_estimators": 5, "verbose": -1}
    with pytest.warns(UserWarning, match="no split met the requirements after 0 rounds"):
        model = lgb.LGBMRegressor(**settings).fit(*numbers)
    assert model.n_estimators_ == 1 and not model.predict(numbers[0]).any()


def test_a_run_that_is_looked_at_grows_the_same_trees(sales, device):
    X, y, *valid = sales
    params = {"subsample": 0.7, "colsample_bynode": 0.7, "max_depth": 3, "device": device}
    data, seen = xgb.DMatrix(X, y), []

    class Looking(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            if epoch % 2:
                seen.append(model.predict(data))

    def error(predicted, data):
        return "own", float(np.abs(predicted - data.get_label()).mean())

    log, evals = {}, [(xgb.DMatrix(*valid), "valid")]
    plain, stepped = xgb.train(params, data, 6), xgb.Booster(params)
    looked = xgb.train(
        params | {"eval_metric": "mae"},
        data,
        6,
        evals,
        callbacks=[Looking()],
        custom_metric=error,
        evals_result=log,
    )
    for at in range(6):
        stepped.update(data, at)
    assert looked.get_dump() == plain.get_dump() == stepped.get_dump()
    np.testing.assert_equal(
        seen, [plain.predict(data, iteration_range=(0, it)) for it in (2, 4, 6)]
    )
    assert log["valid"]["own"] == pytest.approx(log["valid"]["mae"], rel=1e-4)


def test_folds_that_grow_ahead_score_as_single_runs_do(sales):
    X, y, *_ = sales
    params, folds, curves = {"num_leaves": 5, "verbose": -1}, list(KFold(2).split(X)), []

    def callbacks():
        return [lgb.reset_parameter(learning_rate=lambda it: 0.3 if it < 5 else 0.1)]

    for kept, held_out in folds:
        own, valid = (lgb.Dataset(X.iloc[it], y[it]) for it in (kept, held_out))
        lgb.train(
            params, own, 25, valid, callbacks=[*callbacks(), lgb.record_evaluation(log := {})]
        )
        curves.append(log["valid_0"]["l2"])
    found = lgb.cv(params, lgb.Dataset(X, y), 25, folds, callbacks=callbacks())
    assert found == {
        "valid l2-mean": np.mean(curves, 0).tolist(),
        "valid l2-stdv": np.std(curves, 0).tolist(),
    }


@pytest.mark.parametrize("where", ["objective", "metric", "callback"])
def test_an_error_in_a_users_function_ends_the_run(numbers, where):
    def fail(*_):
        raise KeyboardInterrupt

    data, before = lgb.Dataset(*numbers), threading.active_count()
    more = {"metric": {"feval": fail}, "callback": {"callbacks": [fail]}}.get(where, {})
    with pytest.raises(KeyboardInterrupt):
        lgb.train(
            {"objective": fail if where == "objective" else "l2"}, data, 10**6, [data], **more
        )
    assert threading.active_count() == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "reg:squarederror", "num_parallel_tree": 2, "subsample": 0.8},
        {"objective": "binary:logistic"},
        {"objective": "binary:logitraw"},
        {"objective": "binary:hinge"},
        {"objective": "multi:softmax", "num_class": 3},
    ],
    ids=lambda it: it["objective"],
)
def test_xgboost_reads_our_file(sales, tmp_path, params, name):
    X, y, X_new, _ = sales
    labels = (
        y
        if "reg" in params["objective"]
        else np.digitize(y, [4, 7][: params.get("num_class", 2) - 1])
    )
    model = xgb.train(params, xgb.DMatrix(X, labels), 3)
    model.save_model(path := tmp_path / name)
    expected = model.predict(xgb.DMatrix(X_new))
    np.testing.assert_array_equal(
        xgb.Booster(model_file=path).predict(xgb.DMatrix(X_new)), expected
    )
    found = xgboost.Booster(model_file=path).predict(
        xgboost.DMatrix(X_new, enable_categorical=True)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_we_read_xgboosts_file(sales, tmp_path):
    X, y, X_new, y_new = sales
    theirs = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=2)
    theirs.fit(X, y > 5, eval_set=[(X_new, y_new > 5)], verbose=False).save_model(
        tmp_path / "m.json"
    )
    (ours := xgb.XGBClassifier()).load_model(tmp_path / "m.json")
    assert (ours.best_iteration, ours.best_score) == (theirs.best_iteration, theirs.best_score)
    np.testing.assert_allclose(ours.predict_proba(X_new), theirs.predict_proba(X_new), atol=1e-5)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "params",
    [
        {"objective": "huber"},
        {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "ova", "num_class": 3},
        {"objective": "poisson", "zero_as_missing": True, "boosting": "dart", "skip_drop": 0},
    ],
    ids=lambda it: it["objective"],
)
def test_lightgbm_reads_our_file(sales, params):
    X, y, X_new, _ = sales
    X, X_new = (it.assign(size=it["size"].round()) for it in (X, X_new))
    labels = np.digitize(y, [4, 7][: params.get("num_class", 2) - 1])
    model = lgb.train(params, lgb.Dataset(X, labels), 5)
    text, expected = model.model_to_string(), model.predict(X_new)
    np.testing.assert_array_equal(lgb.Booster(model_str=text).predict(X_new), expected)
    theirs = lightgbm.Booster(model_str=text)
    np.testing.assert_allclose(theirs.predict(X_new), expected, atol=1e-5)
    np.testing.assert_array_equal(
        theirs.predict(X_new, pred_leaf=True), model.predict(X_new, pred_leaf=True)
    )


@pytest.mark.parametrize("kind", [xgb.XGBRegressor, lgb.LGBMRegressor], ids=lambda it: it.__name__)
def test_a_category_is_found_in_any_order_and_by_its_code(sales, kind):
    X, y, X_new, _ = sales
    model = kind(n_estimators=5).fit(X, y)
    expected, colours = model.predict(X_new), X_new["colour"].cat
    reordered = X_new.assign(colour=colours.reorder_categories(colours.categories[::-1]))
    codes = X_new.assign(
        **{it: X_new[it].cat.codes.replace(-1, np.nan) for it in ("seller", "colour")}
    )
    assert model.feature_importances_.all()
    for table in (reordered, codes.to_numpy(float)):
        np.testing.assert_array_equal(model.predict(table), expected)


def test_columns_are_matched_as_each_library_does(numbers):
    X, y = pd.DataFrame(numbers[0], columns=list("abcde")), numbers[1]
    swapped = X[list("bacde")]
    by_place = lgb.LGBMRegressor(n_estimators=2).fit(X, y)
    np.testing.assert_array_equal(by_place.predict(swapped), by_place.predict(swapped.to_numpy()))
    by_name = cb.CatBoostRegressor(iterations=2, verbose=0).fit(X, y)
    np.testing.assert_array_equal(by_name.predict(swapped.assign(f=1)), by_name.predict(X))
    with pytest.raises(cb.CatBoostError, match=r"lacks the features \['a'\]"):
        by_name.predict(X.rename(columns={"a": "z"}))
    with pytest.raises(ValueError, match="feature_names mismatch"):
        xgb.XGBRegressor(n_estimators=2).fit(X, y).predict(swapped)
    with pytest.raises(ValueError, match="'a' is not declared categorical"):
        by_name.fit(X.assign(a="word"), y)


@pytest.mark.parametrize("kind", [xgb.XGBClassifier, lgb.LGBMClassifier, cb.CatBoostClassifier])
def test_an_estimator_clones_pickles_and_is_explained(sales, kind):
    X, y, X_new, _ = sales
    X, X_new = (it.dropna(subset="colour") for it in (X, X_new))
    more = {"cat_features": ["seller", "colour"]} if kind is cb.CatBoostClassifier else {}
    model = clone(kind(n_estimators=4, max_depth=3, **more)).fit(X, y[X.index] > 5)
    model = pickle.loads(pickle.dumps(model))
    chances, explainer = model.predict_proba(X_new)[:, 1], tilewise.TreeExplainer(model)
    margins = explainer.shap_values(X_new).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), chances, atol=1e-5)
    assert explainer(X_new).feature_names == list(X.columns)


@pytest.mark.parametrize("labels", [2, 3, 1000])
@pytest.mark.parametrize("is_watched", [False, True])
def test_catboosts_default_rate_is_its_own(numbers, labels, is_watched):
    X, y = numbers[0], np.arange(600) % labels

    class Stop:
        def after_iteration(self, info):
            return False

    def rate(library):
        kind = library.CatBoostRegressor if labels > 3 else library.CatBoostClassifier
        model = kind(iterations=300, verbose=0, allow_writing_files=False)
        return model.fit(
            X, y, eval_set=(X, y) if is_watched else None, callbacks=[Stop()]
        ).learning_rate_

    assert rate(cb) == pytest.approx(rate(catboost), rel=1e-4)


def test_catboost_keeps_the_best_round_of_symmetric_trees(sales):
    X, y, X_new, y_new = sales
    pools = [
        cb.Pool(it[["size"]].assign(noise=np.arange(700) % 97), own)
        for it, own in ((X, y), (X_new, y_new))
    ]
    model = cb.CatBoostRegressor(iterations=30, learning_rate=0.7, verbose=0)
    curve = model.fit(pools[0], eval_set=pools[1]).evals_result_["validation"]["RMSE"]
    assert len(curve) == 30 > model.tree_count_ == np.argmin(curve) + 1
    nodes = model._fitted().trees_frame().dropna(subset="condition")
    # A node passes over the test of a level where that gains nothing.
    tests = nodes.groupby("tree")["condition"]
    assert tests.nunique().max() <= 6 < tests.size().max()
    assert model.fit(pools[0], eval_set=pools[1], use_best_model=False).tree_count_ == 30
    assert model.eval_metrics(pools[1], "RMSE")["RMSE"] == pytest.approx(curve, rel=1e-4)
    model.fit(pools[0], eval_set=pools[1], early_stopping_rounds=4)
    assert len(model.evals_result_["validation"]["RMSE"]) == model.best_iteration_ + 5


def test_a_snapshot_goes_on_where_it_ended(numbers, tmp_path):
    def fit(iterations, **more):
        model = cb.CatBoostRegressor(
            iterations=iterations, learning_rate=0.2, train_dir=tmp_path, verbose=0
        )
        return model.set_params(**more).fit(*numbers)

    fit(3, save_snapshot=True)
    resumed, whole = fit(7, save_snapshot=True), fit(7)
    assert resumed.evals_result_ == whole.evals_result_
    np.testing.assert_array_equal(resumed.predict(numbers[0]), whole.predict(numbers[0]))
    with pytest.raises(cb.CatBoostError, match="other rows or parameters"):
        fit(7, save_snapshot=True, depth=2)


@pytest.mark.parametrize(
    "loss",
    """MAPE Huber:delta=1 LogCosh Expectile:alpha=0.3 Lq:q=3 Poisson Tweedie:variance_power=1.5
    MultiQuantile:alpha=0.1,0.9 MultiClassOneVsAll QuerySoftMax""".split(),
)
def test_each_of_catboosts_objectives_lowers_its_own_loss_as_far(numbers, loss):
    X, y = numbers[0], np.digitize(numbers[1], [-50, 0, 50, 100, 150]) + 1
    # Quantiles of labels with few values converge more slowly here, as the manual says.
    y = numbers[1] if "Quantile" in loss else y
    params = {"loss_function": loss, "iterations": 30, "depth": 3, "learning_rate": 0.1}
    ours, theirs = (
        it.CatBoost(params | {"verbose": 0, "allow_writing_files": False})
        .fit(it.Pool(X, y, group_id=np.arange(600) // 20))
        .best_score_["learn"][loss]
        for it in (cb, catboost)
    )
    assert ours <= theirs + 0.02 * abs(theirs)


def test_an_iterator_may_reuse_its_array(numbers):
    X, y = numbers

    class Batches(xgb.DataIter):
        batch, start = np.empty((200, 5)), 0

        def reset(self):
            self.start = 0

        def next(self, input_data):
            if is_left := self.start < len(X):
                self.batch[:] = X[self.start : self.start + 200]
                input_data(data=self.batch, label=y[self.start : self.start + 200])
                self.start += 200
            return is_left

    joined, whole = (
        xgb.train({}, it, 2) for it in (xgb.QuantileDMatrix(Batches()), xgb.DMatrix(X, y))
    )
    assert joined.get_dump() == whole.get_dump()


def test_catboost_selects_the_features_that_matter(numbers):
    model = cb.CatBoostRegressor(iterations=20, verbose=0)
    found = model.select_features(
        *numbers, features_for_select="0-4", num_features_to_select=2, steps=2
    )
    assert (
        found["selected_features"] == [0, 1] == np.flatnonzero(model.feature_importances_).tolist()
    )
