"""Sets the tilewise command beside the real XGBoost, in the current folder.

The arguments are a test's name without its prefix, the command, and the device.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

TEST, COMMAND, DEVICE = sys.argv[1:]
random = np.random.default_rng(1)


def tilewise(*arguments, status=0):
    call = [COMMAND, *arguments, "--device", DEVICE, "--quiet"]
    result = subprocess.run(call, capture_output=True, text=True, check=False)
    assert result.returncode == status, (arguments, result.stderr)
    return result.stderr


def train(frame, labels, flags):
    frame.assign(y=labels).to_csv("train.csv", index=False)
    tilewise("train", "train.csv", "--target", "y", "--model", "ours.json", *flags.split())


def predict(model, frame, *flags):
    """The numbers that the command writes; of two classes, only the second's."""
    frame.assign(unused=0).to_csv("rows.csv", index=False)
    tilewise("predict", model, "rows.csv", "--output", "out.csv", *flags)
    found = pd.read_csv("out.csv")
    shares = found.filter(regex="^p_")
    if not shares.empty:
        found = shares.iloc[:, 1:] if shares.shape[1] == 2 else shares
    return found.to_numpy(np.float64)


def export():
    tilewise("export", "ours.json", "--format", "xgboost", "--output", "theirs.json")
    return xgboost.Booster(model_file="theirs.json")


def matrix(frame, labels=None, **more):
    return xgboost.DMatrix(frame, labels, enable_categorical=True, **more)


def assert_same(ours, theirs, tolerance=1e-5):
    assert ours.std() > 0.01
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), rtol=tolerance, atol=tolerance)


def mixed(rows=1500):
    """Numbers, a flag that is 1 or missing, and few, many and numbered categories."""
    a, b = random.normal(size=(2, rows))
    few, many, code = (random.integers(0, count, rows) for count in (6, 150, 9))
    flag = random.random(rows) < 0.3
    score = a + a * b + flag + few % 2 + np.sin(many) + code % 3 + random.normal(size=rows) / 4
    frame = pd.DataFrame(
        {
            "a": np.where(random.random(rows) < 0.1, np.nan, a),
            'b, "größe" 大': b.round(1),
            "flag": np.where(flag, 1.0, np.nan),
            "few": pd.Categorical([f"f{it}" if it else None for it in few]),
            "many": pd.Categorical([f"m{it}" if it > 5 else None for it in many]),
            "code": pd.Categorical(code * 3 + 2),
        }
    )
    return frame, score


def with_some_categories(frame):
    """Rows with only some of the categories, numbered in another order."""
    some = frame[frame.few.isin(["f4", "f1"]) & (frame.code != 2)].copy()
    for name in ("few", "many", "code"):
        used = some[name].cat.remove_unused_categories()
        some[name] = used.cat.reorder_categories(list(used.cat.categories)[::-1])
    return some


def labels_for(objective, score):
    if objective.startswith(("binary", "reg:logistic")):
        return (score > 2).astype(int)
    if objective.startswith(("multi", "rank")):
        return np.clip(score.astype(int), 0, 3)
    if any(name in objective for name in ("poisson", "gamma", "tweedie", "cox", "aft")):
        return np.exp(score / 3)
    return score


def test_xgboost_predicts_our_exports():
    frame, score = mixed()
    objectives = "squared binary multiclass mae quantile:0.8 huber:1 poisson gamma tweedie:1.3 rank"
    for objective in [*objectives.split(), "cox", "aft-logistic:0.7"]:
        flags = f"--objective {objective} --rounds 6 --learning-rate 0.4 --categorical code"
        flags += " --leaves 20 --bins 600" if objective == "mae" else " --depth 4"
        ranks = objective == "rank"
        table = frame.assign(query=frame.index // 30) if ranks else frame
        train(table, labels_for(objective, score), flags + " --query query" * ranks)
        booster = export()
        assert booster.feature_names == list(frame.columns)
        for rows in (frame, with_some_categories(frame)):
            assert_same(predict("ours.json", rows), booster.predict(matrix(rows)))
        if objective in ("squared", "multiclass"):
            theirs = booster.predict(matrix(frame), pred_contribs=True)
            assert_same(predict("ours.json", frame, "--shap"), theirs)
            assert_same(predict("theirs.json", frame), predict("ours.json", frame))


def test_xgboost_predicts_our_vector_leaves():
    frame, score = mixed()
    frame.assign(y=score, z=score**2).to_csv("train.csv", index=False)
    flags = "--target y,z --model ours.json --rounds 5 --symmetric --drop-rate 0.3"
    tilewise("train", "train.csv", *flags.split(), "--categorical", "code")
    assert_same(predict("ours.json", frame), export().predict(matrix(frame)))


def test_an_export_reads_a_plain_array_and_keeps_odd_names():
    x = np.column_stack([random.normal(size=900), random.integers(0, 40, 900) * 2])
    labels = x[:, 0] + np.sin(x[:, 1])
    train(pd.DataFrame(x, columns=["x0", "x1"]), labels, "--rounds 5 --categorical x1")
    x[::5, 1], x[1::5, 1], x[2::5] = 7, 500, np.nan
    ours = predict("ours.json", pd.DataFrame(x, columns=["x0", "x1"]))
    assert_same(ours, export().inplace_predict(x))

    names = ["a [b] <c>", "\\ 'д' \"e\", f"]
    train(pd.DataFrame(x, columns=names), labels, "--rounds 5")
    assert export().feature_names == names

    train(pd.DataFrame({"t": [1_700_000_000, 1_700_000_001] * 9}), [0, 1] * 9, "--rounds 1")
    refusal = tilewise("export", "ours.json", "--format", "xgboost", "--output", "no", status=1)
    assert '"t"' in refusal and "32-bit" in refusal and not Path("no").exists()


def test_we_predict_and_explain_its_models():
    frame, score = mixed()
    for objective, more in [
        ("reg:squarederror", {"gamma": 2, "grow_policy": "lossguide", "max_depth": 20}),
        ("reg:squarederror", {"booster": "dart", "rate_drop": 0.3}),
        ("binary:logistic", {"max_cat_to_onehot": 200}),
        ("binary:logitraw", {}),
        ("multi:softprob", {"num_class": 4, "num_parallel_tree": 2, "subsample": 0.7}),
        ("reg:absoluteerror", {}),
        ("reg:quantileerror", {"quantile_alpha": 0.2}),
        ("reg:pseudohubererror", {"huber_slope": 3}),
        ("count:poisson", {}),
        ("reg:gamma", {}),
        ("reg:tweedie", {}),
        ("rank:ndcg", {}),
        ("survival:cox", {}),
    ]:
        queries = {"qid": frame.index // 30} if objective.startswith("rank") else {}
        data = matrix(frame, labels_for(objective, score), **queries)
        booster = xgboost.train({"objective": objective, "max_depth": 4, **more}, data, 6)
        booster.save_model("theirs.json")
        for rows in (frame, with_some_categories(frame)):
            assert_same(predict("theirs.json", rows), booster.predict(matrix(rows)))
        theirs = booster.predict(matrix(frame), pred_contribs=True)
        assert_same(predict("theirs.json", frame, "--shap"), theirs)


def test_its_thresholds_and_bare_codes_hold_for_doubles():
    x = np.column_stack([random.integers(0, 30, 900) / 10, random.integers(0, 12, 900)])
    x[::7, 1] = np.nan
    labels = np.sin(x[:, 0] * 9) + np.nan_to_num(x[:, 1] % 3, nan=5) * (x[:, 1] != 11)
    types = {"feature_types": ["q", "c"]}
    booster = xgboost.train({}, matrix(x, labels, **types), 5)
    booster.save_model("ours.json")
    x[::5, 1] = 20
    frame = pd.DataFrame(x, columns=["x0", "x1"])
    theirs = booster.predict(matrix(x, **types))
    assert_same(predict("ours.json", frame), theirs)
    assert_same(export().predict(matrix(x, **types)), theirs)


def test_its_other_models_are_refused_with_the_cause():
    x, labels = random.normal(size=(50, 2)), random.random(50)
    for parameters, y, name, cause in [
        ({"booster": "gblinear"}, labels, "m.json", "gblinear"),
        ({"objective": "binary:hinge"}, labels > 0.5, "m.json", "binary:hinge"),
        ({}, np.column_stack([labels, labels]), "m.json", "several targets"),
        ({"booster": "gblinear"}, labels, "m.ubj", "gblinear"),
    ]:
        xgboost.train(parameters, matrix(x, y), 2).save_model(name)
        assert cause in tilewise("importances", name, status=1)
    model = json.loads(xgboost.train({}, matrix(x, labels), 1).save_raw("json"))
    model["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][0] = 0
    Path("m.json").write_text(json.dumps(model))
    assert "tree 0 is damaged" in tilewise("importances", "m.json", status=1)


def both(frame, labels, test, objective, weights=None, rounds=100):
    """Our predictions and XGBoost's, with the same settings."""
    flags = f"--objective {objective} --rounds {rounds} --learning-rate 0.3 --depth 4"
    if weights is None:
        train(frame, labels, flags)
    else:
        train(frame.assign(w=weights), labels, flags + " --weight w")
    name = {"squared": "reg:squarederror", "binary": "binary:logistic"}[objective]
    data = matrix(frame, labels, weight=weights)
    booster = xgboost.train({"objective": name, "eta": 0.3, "max_depth": 4}, data, rounds)
    return predict("ours.json", test)[:, 0], booster.predict(matrix(test))


def test_outliers_and_heavy_weights_cost_no_more_than_with_floats():
    def table(rows):
        frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd")).assign(flag=0)
        signal = 1 + 0.3 * np.sin(2 * frame.a) + 0.2 * frame.b * frame.c
        return frame, (signal + 0.1 * random.normal(size=rows)).to_numpy(copy=True)

    test, truth = table(5000)
    # XGBoost's own error moves by 2% with its cut points.
    for outliers, heavy, allowed in [(1, 0, 1.02), (50, 0, 2.5), (0, 200, 1.1)]:
        frame, labels = table(10_000 + outliers)
        frame.loc[frame.index < outliers, "flag"] = 1
        labels[:outliers] = 1e9 * (1 + np.arange(outliers) / 1000)
        weights = np.where(frame.index < heavy, 1e6, 1e-3) if heavy else None
        predictions = both(frame, labels, test, "squared", weights)
        ours, theirs = (np.sqrt(np.mean((it - truth) ** 2)) for it in predictions)
        print(f"{outliers} outliers, {heavy} heavy rows: {ours:.4f} against {theirs:.4f}")
        assert ours <= theirs * allowed and ours < truth.std()


def test_rare_positives_are_ranked_as_well_as_with_floats():
    def table(rows, positives):
        x = random.normal(size=(rows, 3)) + 1.2 * (np.arange(rows) < positives)[:, None]
        return pd.DataFrame(x, columns=list("abc")), (np.arange(rows) < positives).astype(int)

    (frame, labels), (test, truth) = table(300_000, 30), table(6000, 1000)
    areas = []
    for scores in both(frame, labels, test, "binary", rounds=20):
        ranks = pd.Series(scores).rank().to_numpy()
        areas.append((ranks[truth == 1].mean() - 500.5) / 5000)
    print(f"AUC {areas[0]:.4f} against {areas[1]:.4f}")
    assert areas[0] > max(areas[1] - 0.01, 0.8)


globals()[f"test_{TEST}"]()
