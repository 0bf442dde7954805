import gc
import pickle

import numpy as np
import optuna
import psutil
import pytest
import tilewise
import xgboost
from conftest import shop
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold
from tilewise._device import Place


@pytest.fixture
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return (X[::2], y[::2]), (X[1::2], y[1::2])


def test_early_stopping_keeps_the_best_round(cancer, device):
    training, (X, y) = cancer
    metrics = ["error", roc_auc_score, "logloss"]
    model = tilewise.Classifier(learning_rate=0.6, early_stopping_rounds=3, device=device)
    model.fit(*training, eval_set=[(X, y)], eval_metric=metrics)
    scores, best = model.evals_result_["validation_0"], model.best_iteration_
    assert (
        best
        == np.argmin(scores["logloss"])
        == len(scores["logloss"]) - 4
        == model.model_.rounds - 1
    )
    chances = model.predict_proba(X)[:, 1]
    assert model.best_score_ == pytest.approx(log_loss(y, chances), rel=1e-4)
    assert scores["error"][best] == pytest.approx(1 - model.score(X, y), abs=1e-6)
    assert scores["roc_auc_score"][best] == pytest.approx(roc_auc_score(y, chances))


def test_callbacks_of_both_styles_can_stop_or_raise(cancer):
    training, valid = cancer

    class Third(xgboost.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            return len(evals_log["validation_0"]["logloss"]) == 3

    heard = []
    model = tilewise.Classifier(callbacks=[heard.append, Third()]).fit(*training, eval_set=valid)
    assert [it.iteration for it in heard] == [0, 1, 2] and model.model_.rounds == 3
    last = ("validation_0", "logloss", model.evals_result_["validation_0"]["logloss"][2], False)
    assert heard[2].evaluation_result_list[-1] == last
    with pytest.raises(ZeroDivisionError):
        model.fit(*training, callbacks=[lambda _: 1 / 0])


def test_a_callback_can_use_the_device_of_its_job(numbers, device):
    X, y = numbers
    model = tilewise.Regressor(n_estimators=2, max_depth=2, memory="64MiB", device=device)
    earlier, seen = tilewise.Regressor(**model.get_params()).fit(X, y), []
    model.fit(X, y, callbacks=[lambda _: seen.append(earlier.predict(X)[0])])
    assert seen == [earlier.predict(X)[0]] * 2


def test_optuna_prunes_a_poor_trial(cancer):
    data = tilewise.Dataset(*cancer[0])
    valid = tilewise.Dataset(*cancer[1], reference=data)

    def objective(trial):
        params = {"objective": "binary", "eta": [0.2, 1e-4][trial.number]}
        callbacks = [tilewise.OptunaPruning(trial)]
        return tilewise.train(params, data, 20, [(valid, "valid")], callbacks=callbacks).best_score

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(objective, n_trials=2)
    assert [it.state.name for it in study.trials] == ["COMPLETE", "PRUNED"]
    assert [len(it.intermediate_values) for it in study.trials] == [20, 1]


def test_an_objective_of_ones_own(numbers):
    X, y = numbers
    own = tilewise.Regressor(n_estimators=5, objective=lambda y, it: (it - y, np.ones_like(y)))
    expected = tilewise.Regressor(n_estimators=5).fit(X, y).predict(X)
    np.testing.assert_allclose(own.fit(X, y).predict(X), expected, atol=1e-3)
    with pytest.raises(ValueError, match=r"of shape \(600,\)"):
        own.fit(X, y, objective=lambda y, it: (y[1:], y))


def test_training_continues_and_resumes(penguins, tmp_path):
    whole = tilewise.Classifier(n_estimators=6).fit(*penguins)
    half = tilewise.Classifier(n_estimators=3, checkpoint=tmp_path / "state.json").fit(*penguins)
    more = tilewise.Classifier(n_estimators=3).fit(*penguins, xgb_model=half)
    heard = []
    resumed = half.set_params(n_estimators=6).fit(*penguins, callbacks=[heard.append])
    assert whole.model_.to_json() == more.model_.to_json() == resumed.model_.to_json()
    assert [it.iteration for it in heard] == [3, 4, 5]
    start = whole.predict_proba(penguins[0], iteration_range=(0, 3))
    assert (
        start == tilewise.Classifier(n_estimators=3).fit(*penguins).predict_proba(penguins[0])
    ).all()


def test_shap_values_and_importances(device):
    X, y = shop(500)
    model = tilewise.Regressor(n_estimators=5, max_depth=3, device=device).fit(X, y)
    values = model.shap_values(X)
    np.testing.assert_allclose(values.sum(axis=1), model.predict(X), atol=1e-4)
    assert values.shape == (500, 5) and model.apply(X).shape == (500, 5)
    assert (
        model.feature_importances_.argmax() == 0
        and model.feature_importances_.sum() == pytest.approx(1)
    )
    axes = tilewise.plot_importance(model, max_num_features=2)
    assert [it.get_text() for it in axes.get_yticklabels()] == ["title", "size"]


def test_xgboost_reads_an_export(cancer, tmp_path):
    training, (X, _) = cancer
    model = tilewise.Classifier(n_estimators=5).fit(training[0].astype("f4"), training[1])
    model.save_model(tmp_path / "x.json", format="xgboost")
    theirs = xgboost.Booster(model_file=tmp_path / "x.json")
    found = theirs.inplace_predict(X.astype("f4"), validate_features=False)
    np.testing.assert_allclose(found, model.predict_proba(X.astype("f4"))[:, 1], atol=1e-6)


def test_a_ranker_takes_queries_either_way(numbers):
    X, y = numbers
    grades, qid = np.digitize(y, [0, 60, 120]), np.arange(600) // 20
    model = tilewise.Ranker(n_estimators=20, eval_metric="ndcg@5")
    model.fit(X, grades, qid=qid, eval_set=[(X, grades)], eval_qid=[qid])
    assert (
        model.score(X, grades, qid) > 0.95
        and model.evals_result_["validation_0"]["ndcg@5"][-1] > 0.95
    )
    other = tilewise.Ranker(n_estimators=20).fit(X, grades, group=[20] * 30)
    assert other.model_.to_json() == model.model_.to_json()
    with pytest.raises(ValueError, match="must be neighbours"):
        model.fit(X, grades, qid=np.arange(600) % 7)


def test_cross_validation_is_training_on_each_fold(numbers):
    data, folds = tilewise.Dataset(*numbers), list(KFold(3).split(numbers[0]))
    scores = tilewise.cv({"metric": "mae"}, data, 4, folds=folds)
    models = [
        tilewise.train({"metric": "mae"}, data.subset(a), 4, [data.subset(b)]) for a, b in folds
    ]
    own = np.array([it.evals_result["validation_0"]["mae"] for it in models])
    np.testing.assert_allclose(scores["test-mae-mean"], own.mean(axis=0), rtol=1e-3)
    np.testing.assert_allclose(scores["test-mae-std"], own.std(axis=0), rtol=0.05)
    assert len(tilewise.cv({}, data, 2, nfold=2)["train-rmse-mean"]) == 2


def test_a_dataset_is_not_binned_again(numbers):
    data = tilewise.Dataset(*numbers, max_bin=16)
    assert tilewise.train({"max_bin": 16}, data, 1).rounds == 1
    with pytest.raises(ValueError, match="give it to the Dataset"):
        tilewise.train({"max_bin": 32}, data)
    with pytest.raises(ValueError, match="reference="):
        tilewise.train({}, data, evals=[tilewise.Dataset(*numbers)])
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(data)


def test_200_fits_keep_memory_flat_and_upload_once(device):
    X = np.random.default_rng(0).random((4000, 64), np.float32)
    data, opened = tilewise.Dataset(X, X[:, 0]), Place(device).open()

    def after(fits):
        for seed in range(fits):
            tilewise.train({"device": device, "max_depth": 1, "seed": seed}, data, 1)
        gc.collect()
        return np.array([psutil.Process().memory_info().rss, *opened.counters()])

    before = after(20)
    host, in_use, peak, uploaded = after(200) - before
    # A leak of just the bins would be 51 MB.
    assert host < 10e6 and in_use == peak == 0 and uploaded < 200 * X.size / 4


def test_a_bar_is_drawn_only_on_request(numbers, capsys):
    tilewise.Regressor(n_estimators=7).fit(*numbers)
    assert capsys.readouterr() == ("", "")
    tilewise.Regressor(n_estimators=7, verbose=True).fit(*numbers)
    assert "7/7" in capsys.readouterr().err


def test_train_stops_by_the_other_set_and_checks_the_classes(cancer):
    data = tilewise.Dataset(*cancer[0])
    valid = tilewise.Dataset(*cancer[1], reference=data)
    params = {"objective": "binary", "eta": 0.6, "early_stopping_rounds": 2, "scale_pos_weight": 2}
    expected = tilewise.train(params, data, valid_sets=valid)
    assert tilewise.train(params, data, valid_sets=[valid, data]).rounds == expected.rounds < 30
    assert len(tilewise.cv({}, data, 2, folds=KFold(2))["test-rmse-mean"]) == 2
    with pytest.raises(ValueError, match="the labels have 2 classes"):
        tilewise.train({"objective": "multi:softprob", "num_class": 3}, data)
    with pytest.raises(TypeError, match="give the table itself"):
        expected.predict(valid)


def test_a_checkpoint_knows_its_custom_objective(numbers, tmp_path, device):
    def fit(objective, rounds):
        settings = {"objective": objective, "n_estimators": rounds, "device": device}
        return tilewise.Regressor(**settings, checkpoint=tmp_path / "state.json").fit(*numbers)

    def squared(labels, margins):
        return margins - labels, np.ones_like(labels)

    def doubled(labels, margins):
        return margins - 2 * labels, np.ones_like(labels)

    fit(squared, 2)
    with pytest.raises(ValueError, match="cannot go on from.*function"):
        fit(doubled, 2)
    whole = tilewise.Regressor(objective=squared, n_estimators=4, device=device).fit(*numbers)
    assert fit(lambda *both: squared(*both), 4).model_.to_json() == whole.model_.to_json()


def test_the_check_holds_and_prints_as_a_report():
    found = tilewise.check("cpu")
    assert found and found.failures == {}
    assert "device  CPU" in str(found) and "ok      training, rank" in str(found)
