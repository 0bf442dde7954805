import gc
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import tilewise
from conftest import PENGUINS, shop

FORMS = {
    **{it: lambda X, it=it: X.astype(it) for it in "f2 f4 g i1 i2 i4 i8 u1 u8 >f8 O".split()},
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "lists": lambda X: X.tolist(),
    "csr": scipy.sparse.csr_array,
    "csc": lambda X: scipy.sparse.csc_matrix(X.astype(np.float32)),
    "pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, schema=[f"x{it}" for it in range(5)]),
    "arrow": lambda X: pa.table({f"x{at}": it for at, it in enumerate(X.T)}),
    "iterator": lambda X: iter(np.array_split(X, 4)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model(numbers, form):
    X, y = numbers
    expected = tilewise.Regressor(n_estimators=3).fit(X, y)
    found = tilewise.Regressor(n_estimators=3).fit(FORMS[form](X), y)
    # An export has to know that the table was sparse, so such a model says so.
    content = [it.model_.to_json().rpartition(',"checksum"')[0] for it in (found, expected)]
    assert content[0].replace('"sparse":[],', "", form in ("csr", "csc")) == content[1]
    np.testing.assert_array_equal(expected.predict(FORMS[form](X)), expected.predict(X))


@pytest.mark.parametrize("form", ["f2", "fortran", "strided"])
def test_an_array_is_not_copied(form):
    X = FORMS[form](np.random.default_rng(0).random((20_000, 100)))
    tracemalloc.start()
    tilewise.Regressor(n_estimators=1).fit(X, np.arange(20_000.0)).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_frames_files_and_batches_agree(penguins, tmp_path, monkeypatch):
    X, y = penguins
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    whole = X.assign(species=y)
    pairs = ((X[at : at + 100], y[at : at + 100]) for at in range(0, len(X), 100))
    expected = tilewise.Classifier(n_estimators=5).fit(X, y)
    for arguments in [
        (PENGUINS, "species"),
        (whole, "species"),
        (X.astype({"island": "category"}), y.astype("category")),
        (pl.from_pandas(X).with_columns(pl.col("sex").cast(pl.Categorical)), pl.Series(y)),
        (pa.Table.from_pandas(whole).to_reader(50), "species"),
        (pairs,),
    ]:
        found = tilewise.Classifier(n_estimators=5).fit(*arguments)
        assert list(found.classes_) == ["Adelie", "Chinstrap", "Gentoo"]
        assert list(found.feature_names_in_) == list(X.columns)
        np.testing.assert_array_equal(found.predict_proba(PENGUINS), expected.predict_proba(X))
    np.testing.assert_array_equal(expected.predict(X[X.columns[::-1]]), expected.predict(X))
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_categories_and_text_by_name_or_place(device):
    (X, y), (test, truth) = shop(3000), shop(500, seed=1)
    named = tilewise.Regressor(n_estimators=40, max_depth=4, learning_rate=0.2, device=device)
    without = named.fit(X, y, ignored_features=["seller"]).score(test, truth)
    named.fit(X, y, cat_features=["seller"], text_features=["title"])
    # Sellers make 12% of the variance, and each has only 15 rows.
    assert named.score(test, truth) > without + 0.04 > 0.8
    placed = tilewise.Regressor(**named.get_params())
    placed.fit(X.to_numpy(), y, cat_features=[1], text_features=[3])
    np.testing.assert_array_equal(placed.predict(test.to_numpy()), named.predict(test))


def test_ignored_columns_of_an_array_are_passed_over(numbers):
    X, y = numbers
    model = tilewise.Regressor(n_estimators=2, ignored_features=[0]).fit(X, y)
    expected = tilewise.Regressor(n_estimators=2).fit(X[:, 1:], y).predict(X[:, 1:])
    np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    "labels", [["10", "9"], [False, True], [-1, 7], [0.0, 1.0], ["b", "a", "c"], [2**60, 2**60 + 1]]
)
def test_classes_come_back_as_they_were(labels, tmp_path):
    X = np.arange(90)[:, None] % len(labels)
    y = np.array(labels)[X[:, 0]]
    model = tilewise.Classifier(n_estimators=9).fit(X, y)
    assert model.predict(X).dtype == y.dtype and (model.predict(X) == y).all()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == y).all()
    model.save_model(tmp_path / "model.json")
    loaded = tilewise.Classifier().load_model(tmp_path / "model.json")
    assert (loaded.predict(X).astype(y.dtype) == y).all()


def test_a_bad_table_is_explained(penguins):
    X, y = penguins
    model = tilewise.Classifier(n_estimators=1).fit(X, y)
    for call, message in [
        (lambda: model.predict(X.drop(columns="sex")), 'no column "sex"'),
        (lambda: model.fit(X, y[1:]), "344 rows, but there are 343 labels"),
        (lambda: model.fit(X, y.where(y != "Gentoo")), "a label is missing"),
        (lambda: model.fit(X.assign(odd=[1, "a"] * 172), y), "'odd' cannot be read"),
        (lambda: model.fit(X[:0], y[:0]), "no rows"),
        (lambda: model.fit(iter([]), y), "no batches"),
        (lambda: model.fit(iter([X, X[["sex"]]]), y), "batch 1 differs"),
        (lambda: model.fit(X, y, eval_set=(X[:1], ["Emperor"])), "'Emperor' is none of"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_numbers_as_labels_of_columns_are_names(numbers):
    X, y = pd.DataFrame(numbers[0]), numbers[1]
    model = tilewise.Regressor(n_estimators=2).fit(numbers[0], y, eval_set=(X.add_prefix("c"), y))
    np.testing.assert_array_equal(model.predict(X[[4, 3, 2, 1, 0]]), model.predict(X))
    assert list(tilewise.group_by(X[[1, 2]], 1)[1]) == list(X[1].unique())


def test_a_frame_as_an_array_of_objects_predicts_the_same():
    X = pd.DataFrame(
        {"truth": [True, False] * 20, "gaps": pd.array([1, 2, None, 4] * 10), "s": "a"}
    )
    model = tilewise.Regressor(n_estimators=5, cat_features=["truth"]).fit(X, np.arange(40) % 4)
    np.testing.assert_array_equal(model.predict(X.to_numpy()), model.predict(X))


def test_places_count_ignored_columns(numbers):
    model = tilewise.Regressor(n_estimators=2, ignored_features=[0], monotone_constraints={1: -1})
    assert '[["x1","decreasing"]]' in model.fit(*numbers).model_.to_json()
    assert len(model.feature_importances_) == 5 and model.feature_importances_[0] == 0


@pytest.mark.parametrize("labels", [["2", "10"], [False, True], ["no", "yes"], [3, 4]])
@pytest.mark.parametrize("is_named", [False, True])
def test_class_weights_find_their_classes(labels, is_named):
    table = pd.DataFrame({"x": 1.0, "y": labels * 20})
    data = (table, "y") if is_named else (table[["x"]], table["y"])
    classes = list(tilewise.Classifier(n_estimators=1).fit(*data).classes_)
    assert sorted(classes) == sorted(labels)
    for weights in [
        {"class_weight": {classes[1]: 3}},
        {"class_weights": [1, 3]},
        {"scale_pos_weight": 3},
    ]:
        chances = tilewise.Classifier(n_estimators=1, **weights).fit(*data).predict_proba(table)
        np.testing.assert_allclose(chances[0], [0.25, 0.75], atol=1e-3)


def sparse_frame(fill):
    """Counts, truths and a column with another fill value, beside a dense column and a target."""
    random = np.random.default_rng(0)
    counts = random.integers(0, 5, (900, 200)) * (random.random((900, 200)) < 0.01)
    cells = pd.DataFrame(np.where(counts > 0, counts - 1, fill).astype(np.float32)).add_prefix("w")
    frame = cells.astype(pd.SparseDtype(np.float32, fill))
    frame["flag"] = pd.arrays.SparseArray(random.random(900) < 0.1)
    frame["sevens"] = pd.arrays.SparseArray(np.where(random.random(900) < 0.1, 3, 7), fill_value=7)
    frame["size"] = np.where(random.random(900) < 0.1, np.nan, random.normal(size=900))
    frame["y"] = (counts[:, :40].sum(axis=1) + frame["size"].fillna(1) > 1).astype(int) * 5
    return frame, pd.DataFrame({name: np.asarray(it) for name, it in frame.items()})


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize(
    ("settings", "target"), [({}, "y"), ({}, "flag"), ({"cat_features": ["flag"]}, "y")]
)
def test_sparse_columns_of_pandas_give_the_model_of_dense_ones(fill, settings, target):
    frame, dense = sparse_frame(fill)
    found, expected = (
        tilewise.Classifier(n_estimators=3, **settings).fit(it, target, eval_set=(it, target))
        for it in (frame, dense)
    )
    assert found.model_.to_json() == expected.model_.to_json()
    assert found.evals_result_ == expected.evals_result_
    assert found.classes_.tolist() == expected.classes_.tolist()
    shuffled = frame[frame.columns[::-1]]
    np.testing.assert_array_equal(found.predict_proba(shuffled), expected.predict_proba(dense))
    np.testing.assert_array_equal(found.shap_values(shuffled), expected.shap_values(dense))


def test_a_sparse_frame_is_never_made_dense():
    X = scipy.sparse.random(100_000, 500, 0.001, "csc", rng=np.random.default_rng(0))
    frame = pd.DataFrame.sparse.from_spmatrix(X)
    tracemalloc.start()
    try:
        tilewise.Regressor(n_estimators=1, device="cpu").fit(frame, X @ np.ones(500)).predict(frame)
        assert tracemalloc.get_traced_memory()[1] < frame.size // 2
    finally:
        tracemalloc.stop()
