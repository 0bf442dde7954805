"""Parts of a model: ranges of rounds, its trees as text, frame and plot, and its explanations."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import shap
import tilewise
import xgboost
from conftest import shop
from matplotlib import pyplot

CPU = {"device": "cpu"}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def mixed():
    """A model with every kind of split, and its table."""
    X, y = shop(1500)
    random = np.random.default_rng(1)
    X["a"], X["b"] = (random.choice(list("abcdefghijklmnopq"), len(X)) for _ in "ab")
    X["gap"] = np.where(random.random(len(X)) < 0.3, np.nan, 1.0)
    rare = [f"w{it}" for it in range(80)]
    said = random.integers(0, 80, len(X))
    X["title"] += [f" {rare[it]}" for it in said]
    y = (
        y
        + 6 * ((X["a"] + X["b"]).map(lambda it: sum(it.encode())) % 2)
        + 3 * X["gap"].isna()
        + 3 * (said % 2)
    )
    for name in ("colour", "title", "a"):
        X.loc[random.random(len(X)) < 0.05, name] = None
    roles = {"cat_features": ["seller"], "text_features": ["title"]}
    model = tilewise.Regressor(n_estimators=12, max_depth=5, learning_rate=0.4, **roles, **CPU)
    return model.fit(X, y), X


@pytest.mark.parametrize("classes", [2, 3])
def test_ranges_and_base_margins_mean_what_xgboosts_do(numbers, classes):
    X, y = numbers
    task = {"objective": "multi:softprob", "num_class": 3} if classes == 3 else {}
    params = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1} | task
    theirs = xgboost.train(params, xgboost.DMatrix(X, np.digitize(y, [0, 90][: classes - 1])), 6)
    ours = tilewise.Model(theirs.save_raw("json").decode()).on("cpu")
    start = np.random.default_rng(0).normal(size=(600, 3) if classes == 3 else 600)
    for rounds in [(0, 0), (0, 3), (2, 5), (5, 6), (2, 0), (3, 3)]:
        for base in (None, start):
            for margin in (False, True):
                options = {"iteration_range": rounds, "output_margin": margin}
                expected = theirs.predict(xgboost.DMatrix(X, base_margin=base), **options)
                found = ours.predict(X, base_margin=base, **options)
                np.testing.assert_allclose(found, expected, atol=2e-6)
                assert found.dtype == np.float32
    for wrong in [(4, 2), (1, 7), (-1, 2), (1, 2, 3), (7, 0)]:
        with pytest.raises(ValueError, match="iteration_range"):
            ours.predict(X, iteration_range=wrong)
    with pytest.raises(ValueError, match="base_margin must have"):
        ours.predict(X, base_margin=start[:5], output_margin=True)


@pytest.mark.parametrize(("offset", "more"), [(0, {}), (1.7e9, {}), (0, {"rate_drop": 0.5})])
def test_two_ranges_add_up(offset, more):
    X, y = shop(300)
    X = X.rename(columns={"size": "größe"})
    model = tilewise.Regressor(n_estimators=8, cat_features=["seller"], **more, **CPU)
    model = model.fit(X, y + offset).model_.first_rounds(6)
    head, tail, none = (model.predict(X, iteration_range=it) for it in [(1, 3), (3, 6), (1, 1)])
    whole = model.predict(X, iteration_range=(1, 6))
    assert whole.std() > 0.5 and np.ptp(none) == 0
    if "rate_drop" in more:
        # The third round's model has not yet been rescaled by the later ones.
        assert np.abs(head + tail - none - whole).max() > 1e-3
    else:
        np.testing.assert_allclose(head + (tail - none), whole, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("offset", "more"), [(0, {}), (0, {"base_score": 5}), (1.7e9, {})])
def test_base_margins_predict_as_they_trained(numbers, offset, more):
    X, y = numbers
    start = offset + 30 + X[:, 3]
    model = tilewise.Regressor(n_estimators=5, **more, **CPU).fit(X, y + offset, base_margin=start)
    for margin in (False, True):
        errors = model.predict(X, base_margin=start, output_margin=margin) - (y + offset)
        trained = model.evals_result_["train"]["rmse"][-1]
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(trained, rel=1e-3)
    # In a model that was trained without any, they replace the constant.
    model = tilewise.Regressor(n_estimators=5, **more, **CPU).fit(X, y + offset)
    constant = model.predict(X, iteration_range=(1, 1))
    np.testing.assert_allclose(
        model.predict(X, base_margin=constant + 2) - model.predict(X), 2, atol=1e-4
    )


def test_a_dict_predicts_as_its_frame(mixed):
    model, X = mixed
    expected, rows = model.predict(X[:60]), X[:60].to_dict("records")
    sparse_rows = [{key: it for key, it in row.items() if it == it} for row in rows]
    forms = [rows, sparse_rows, X[:60].to_dict("list"), X[:60].to_dict("series")]
    for data in [*forms, {name: X[name][:60].to_numpy() for name in reversed(X.columns)}]:
        np.testing.assert_array_equal(model.predict(data), expected)
    np.testing.assert_array_equal([model.model_.predict(it)[0] for it in rows], expected)
    assert model.predict(rows[0] | {"size": np.array(rows[0]["size"])}) == expected[0]
    gaps = X[:1].map(lambda _: None)
    np.testing.assert_array_equal(model.predict(dict.fromkeys(X)), model.predict(gaps))
    for wrong, said in [
        ({}, "empty"),
        ({"size": 1.0}, "seller"),
        (rows[0] | {"size": [1, 2]}, "one value beside columns"),
        ({"size": [1, 2], "a": ["p"]}, "equally long"),
        (X[:2].to_dict(), "list of single values"),
        (rows[0] | {"size": object()}, "'size' cannot be read"),
    ]:
        with pytest.raises(ValueError, match=said):
            model.predict(wrong)


def test_a_dict_keeps_dates_and_long_integers():
    days = np.datetime64("2024-01-01") + np.arange(200)
    X = pd.DataFrame({"day": days, "id": 2**60 + np.arange(200) % 2})
    model = tilewise.Regressor(n_estimators=5, cat_features=["id"], **CPU)
    expected = model.fit(X, np.arange(200) + 90 * (np.arange(200) % 2)).predict(X)[[20, 151]]
    for when in (days, days.tolist(), list(X["day"]), days.astype("M8[ns]")):
        rows = [{"day": when[at], "id": 2**60 + at % 2} for at in (20, 151)]
        np.testing.assert_array_equal(model.predict(rows), expected)


def follow(nodes, row, weights):
    """The leaf that the frame's own description sends a row to."""
    node = nodes[0]
    while node.kind != "leaf":
        if node.kind == "combination":
            pair = tuple(None if pd.isna(row[it]) else str(row[it]) for it in node.feature)
            node = nodes[node.yes if pair in node.categories else node.no]
        elif pd.isna(value := row[node.feature]):
            node = nodes[node.missing]
        else:
            words = str(value).split()
            words = {*words, *map(" ".join, zip(words, words[1:], strict=False))}
            meets = {
                "number": lambda it, value, _: value < it.threshold,
                "presence": lambda *_: True,
                "word": lambda it, _, words: it.word in words,
                "bayes": lambda it, _, words: sum(weights.get(w, 0) for w in words) < it.threshold,
            }.get(node.kind, lambda it, value, _: str(value) in it.categories)
            node = nodes[node.yes if meets(node, value, words) else node.no]
    return node


def test_the_frame_leads_each_row_to_its_leaf(mixed):
    model, X = mixed
    frame, fields = model.model_.trees_frame(), model.model_._document().fields
    kinds = {"leaf", "number", "presence", "category", "statistic", "combination", "word", "bayes"}
    assert set(frame["kind"]) == kinds
    (bayes,) = (it["source"]["bayes"] for it in fields["derived"] if "bayes" in it["source"])
    weights = dict(zip(fields["features"][3]["words"], bayes["weights"], strict=True))
    trees = [list(nodes.itertuples()) for _, nodes in frame.groupby("tree")]
    ends = [[follow(it, row, weights) for it in trees] for row in X[:200].to_dict("records")]
    np.testing.assert_array_equal([[it.node for it in row] for row in ends], model.apply(X[:200]))
    sums = np.array([sum(it.value for it in row) for row in ends]) + fields["base_margins"][0]
    np.testing.assert_allclose(sums, model.predict(X[:200]), atol=1e-4)


def test_a_tree_as_text():
    X = pd.DataFrame({"x": [1, 1, 2, 2] * 2, "c": ["u"] * 4 + ["v"] * 4})
    plain = {"learning_rate": 1, "reg_lambda": 0, "base_score": 0, "max_depth": 2}
    model = tilewise.Regressor(n_estimators=1, **plain, **CPU).fit(X, [0, 0, 8, 8, 2, 2, 8, 8])
    lines = re.sub(r" \(.*|, missing", "", model.model_.tree_text()).splitlines()
    assert lines[:2] == ["tree 0, round 0", "[0] x < 1.5"] and lines[-1] == "  no: [2] leaf 8"
    inside = {"u": "0", "v": "2"}[re.fullmatch(r'  yes: \[1\] c in \{"(.)"\}', lines[2])[1]]
    assert lines[3] == f"    yes: [4] leaf {inside}" and len(lines) == 6
    with pytest.raises(ValueError, match="from 0 to 0, but is 1"):
        model.model_.tree_text(1)


@pytest.mark.parametrize("vectors", [False, True])
def test_trees_of_several_outputs(penguins, vectors):
    model = tilewise.Classifier(n_estimators=2, max_depth=2, vector_leaves=vectors, **CPU)
    model, X = model.fit(*penguins).model_, penguins[0]
    frame, margins = model.trees_frame().set_index(["tree", "node"]), np.zeros((len(X), 3))
    for tree, leaves in enumerate(model.leaves(X).T):
        ends = frame.loc[tree].loc[leaves]
        if vectors:
            margins += ends[["value_0", "value_1", "value_2"]].to_numpy()
        else:
            margins[:, ends["output"].iloc[0]] += ends["value"]
    assert np.ptp(model.predict(X, output_margin=True) - margins, axis=0).max() < 1e-5
    assert "Chinstrap" in model.tree_text(1).splitlines()[0]
    assert ("Adelie" in tilewise.plot_tree(model, 1).get_title("left")) == vectors


def test_a_plot_has_every_node_in_a_place_of_its_own(mixed):
    model, _ = mixed
    nodes = model.model_.trees_frame().query("tree == 3")
    for depth in (None, 2):
        axes = tilewise.plot_tree(model, 3, max_depth=depth)
        axes.figure.canvas.draw()
        boxes = [it.get_window_extent() for it in axes.texts]
        assert len(boxes) == 2 * (nodes["depth"] <= (depth or 5)).sum() - 1
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(axes.figure.bbox.contains(*it) for box in boxes for it in box.corners())
    counts = re.findall(r"(\d+) leaves", " ".join(it.get_text() for it in axes.texts))
    assert sum(map(int, counts)) == len(nodes.query("kind == 'leaf' and depth > 2"))


def test_names_stay_text():
    name, kinds = "$a^^$\x1b[2J\n", ["$1_$2\x07", "$^$"]
    X = pd.DataFrame({name: kinds * 20, "cost $": np.arange(40.0)})
    model = tilewise.Regressor(n_estimators=1, max_depth=1, **CPU).fit(X, [0, 1] * 20)
    text = model.model_.tree_text()
    assert r"$a^^$\x1b[2J\n in" in text and all(it.isprintable() for it in text.split("\n"))
    assert model.model_.trees_frame()["feature"][0] == name
    explanation = model.explain(X)
    assert explanation[:, "cost $"].data[3] == 3
    shap.plots.waterfall(explanation[0], show=False)
    for figure in (pyplot.gcf(), *(it(model).figure for it in PLOTS)):
        figure.canvas.draw()


PLOTS = (tilewise.plot_tree, tilewise.plot_importance)


def test_shaps_plots_take_an_explanation(mixed):
    model, X = mixed
    found = model.explain(X[X.columns[::-1]][:40])
    assert isinstance(found, shap.Explanation) and found.feature_names == list(X)
    totals = found.values.sum(axis=1) + found.base_values
    np.testing.assert_allclose(totals, model.predict(X[:40]), atol=1e-4)
    np.testing.assert_array_equal(found[:, "size"].data, X["size"][:40])
    for draw, shown in [
        (lambda: shap.plots.beeswarm(found, show=False), "seller"),
        (lambda: shap.plots.bar(found, show=False), "colour"),
        (lambda: shap.plots.heatmap(found, show=False), "title"),
        (lambda: shap.plots.waterfall(found[0], show=False), X["colour"][0]),
        (lambda: shap.plots.scatter(found[:, "colour"], show=False), "green"),
        (lambda: shap.plots.scatter(found[:, "size"], color=found, show=False), "size"),
        (lambda: shap.plots.force(found[0], matplotlib=True, show=False), "size"),
    ]:
        draw()
        assert any(shown in it.get_text() for it in pyplot.gcf().findobj(pyplot.Text))
        pyplot.close("all")
    assert "colour" in shap.plots.force(found[:5]).html()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_explainer_gives_what_shaps_gives_for_xgboost(numbers, classes):
    X, y = numbers[0][:50], np.digitize(numbers[1], [0, 90][: classes - 1])
    trained = xgboost.XGBClassifier(n_estimators=3, max_depth=3, n_jobs=1).fit(numbers[0], y)
    model = tilewise.Model(trained.get_booster().save_raw("json").decode()).on("cpu")
    ours, theirs = tilewise.TreeExplainer(model), shap.TreeExplainer(trained)
    for read in (
        lambda it: it.shap_values(X),
        lambda it: it.expected_value,
        lambda it: it.shap_interaction_values(X),
        lambda it: it(X).values,
        lambda it: it(X).base_values,
        lambda it: it(X).data,
    ):
        np.testing.assert_allclose(read(ours), read(theirs), atol=1e-5)
        assert np.shape(read(ours)) == np.shape(read(theirs))
    with pytest.raises(ValueError, match="no background data"):
        tilewise.TreeExplainer(model, X)


def test_explanations_of_classes_sparse_rows_and_ignored_columns(penguins, numbers):
    model = tilewise.Classifier(n_estimators=2, ignored_features=["year"], **CPU).fit(*penguins)
    found = tilewise.TreeExplainer(model)(penguins[0])[:, :, "Gentoo"]
    margins = model.decision_function(penguins[0])[:, 2]
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, margins, atol=1e-5)
    shap.plots.waterfall(found[0], show=False)
    coded = penguins[0].astype({"island": "category", "sex": "category"})
    for table in (coded, pl.from_pandas(coded), pl.from_pandas(penguins[0])):
        shown = model.explain(table)[:, :, 0].display_data
        assert shown[:, 0].tolist() == penguins[0]["island"].tolist() and shown[3, -1] == "missing"
    sparse = scipy.sparse.csr_array(numbers[0])
    model = tilewise.Regressor(n_estimators=2, **CPU).fit(sparse, numbers[1])
    np.testing.assert_array_equal(model.explain(sparse).data, numbers[0])
    assert pickle.loads(pickle.dumps(model)).model_.tree_text() == model.model_.tree_text()


def test_shap_is_optional(script):
    said = script("""
        import sys
        sys.modules["shap"] = None
        import tilewise
        model = tilewise.Regressor(n_estimators=1, device="cpu").fit([[0], [1]], [0, 1])
        print(tilewise.TreeExplainer(model).shap_values([[0]]).shape)
        try:
            model.explain([[0]])
        except ImportError as error:
            print(error)
    """)
    assert said.startswith("(1, 1)") and "tilewise[shap]" in said
