"""A column means the same to a model in every container, width and spelling."""

import datetime
import decimal
import json
import pickle
import unicodedata
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import scipy.sparse
import tilewise

pytestmark = pytest.mark.filterwarnings("error:in the column")


def fit(X, y, device="cpu", **parameters):
    settings = {"n_estimators": 4, "learning_rate": 1, "max_depth": 4, "device": device}
    return tilewise.Regressor(**settings | parameters).fit(X, y)


def learned(model):
    """All of a model but the record of where its rows came from."""
    content = json.loads(model.model_.to_json())
    return {name: content[name] for name in ("features", "derived", "base_margins", "trees")}


def random_columns(random, rows):
    """Columns of one random table, each in all the Arrow types that hold its values."""

    def forms(values, *kinds):
        pairs = zip(values, random.random(rows) < 0.1, strict=True)
        cells = [None if gap else it for it, gap in pairs]
        return [pa.array(cells, it) if it else pa.array(cells).dictionary_encode() for it in kinds]

    whole, tenths = random.integers(0, 100, (2, rows)).tolist()
    start = datetime.datetime(2024, 1, 1)
    days = [start + datetime.timedelta(it) for it in random.integers(0, 60, rows).tolist()]
    few, many = ([f"é{it}" for it in random.integers(0, top, rows)] for top in (5, 90))
    texts = (pa.string(), pa.large_string(), pa.string_view(), None)
    floats = forms([it / 10 for it in tenths], pa.float64(), pa.float32())
    decimals = [it if it is None else decimal.Decimal(str(it)) for it in floats[0].to_pylist()]
    moments = forms(days, *[pa.timestamp(it) for it in ("s", "ms", "us", "ns")])
    grades = forms(random.integers(1, 5, rows) / 10, pa.float64(), pa.float32())
    return {
        "whole": forms(whole, pa.int64(), pa.int8(), pa.uint16(), pa.float32(), pa.float64()),
        "tenths": [*floats, pa.array(decimals, pa.decimal128(5, 2))],
        "day": [*moments, moments[0].cast(pa.date32())],
        "flag": forms((random.random(rows) < 0.4).tolist(), pa.bool_()),
        "few": forms(few, *texts),
        "many": forms(many, *texts),
        "grade": grades,
        "code": forms(random.integers(0, 6, rows).tolist(), pa.int32(), pa.float64(), None),
    }


def containers(table, folder):
    plain = pa.table(
        [it.cast(pa.string()) if it.type == pa.string_view() else it for it in table.columns],
        table.column_names,
    )
    pyarrow.parquet.write_table(plain, folder / "t.parquet", row_group_size=150)
    pyarrow.feather.write_feather(table, folder / "t.arrow")
    frame = plain.to_pandas()
    frame["flag"] = frame["flag"].astype("boolean")
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
    frame.to_csv(folder / "t.csv", index=False)
    yield from (table, table.to_batches(70), frame, pl.from_arrow(table))
    yield plain.to_pandas(types_mapper=pd.ArrowDtype)
    yield from (folder / name for name in ("t.parquet", "t.arrow", "t.csv"))


@pytest.mark.parametrize("seed", range(4))
def test_a_table_gives_the_same_model_in_any_container(device, seed, tmp_path):
    random, rows = np.random.default_rng(seed), 400
    columns = random_columns(random, rows)
    first = pa.table({name: forms[0] for name, forms in columns.items()})
    codes = [it.dictionary_encode().combine_chunks().indices.fill_null(-1) for it in first.columns]
    y = sum(np.sin(np.asarray(it)) for it in codes)
    settings = {"device": device, "cat_features": ["grade", "code"], "n_estimators": 3}
    expected = fit(first, y, **settings)
    predicted = expected.predict(first)
    assert np.corrcoef(predicted, y)[0, 1] > 0.5

    mixed = pa.table({name: it[random.integers(len(it))] for name, it in columns.items()})
    for table in containers(mixed, tmp_path):
        model = fit(table, y, **settings)
        np.testing.assert_array_equal(expected.predict(table), predicted, str(type(table)))
        np.testing.assert_array_equal(model.predict(first), predicted, str(type(table)))
        assert learned(model)["trees"] == learned(expected)["trees"]


@pytest.mark.parametrize("seed", range(3))
def test_a_matrix_gives_the_same_model_in_any_container(device, seed, tmp_path):
    random = np.random.default_rng(seed)
    X = random.integers(-50, 50, (300, 3)) / 10 * (random.random((300, 3)) < 0.7)
    y = np.sin(X * 3).sum(axis=1)
    expected = fit(X, y, device)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    masked = np.ma.array(X, mask=False)
    tables = [X.astype(np.float32), np.asfortranarray(X), X.astype(object), X.tolist(), masked]
    for table in [*tables, pd.DataFrame(X), scipy.sparse.csc_array(X), tmp_path / "X.npy"]:
        assert learned(fit(table, y, device)) == learned(expected)
        np.testing.assert_array_equal(expected.predict(table), expected.predict(X))


@pytest.mark.parametrize("trained", [np.float16, np.float32, np.float64])
def test_fractions_are_the_same_categories_in_any_width(device, trained):
    levels = np.array([[0.1], [0.2], [0.3], [0.4]])
    y = np.array([5.0, -3, 8, 1])
    X = np.repeat(levels, 50, axis=0).astype(trained)
    model = fit(X, np.repeat(y, 50), device, cat_features=[0])
    for width in (np.float16, np.float32, np.float64):
        np.testing.assert_allclose(model.predict(levels.astype(width)), y, atol=0.01)


def test_times_are_the_same_categories_in_any_unit():
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "M8[D]")
    y = np.array([4.0, 9, 2])
    model = fit(pa.table({"d": np.repeat(days, 50)}), np.repeat(y, 50), cat_features=["d"])
    for unit in ("s", "ms", "ns"):
        found = model.predict(pd.DataFrame({"d": days.astype(f"M8[{unit}]")}))
        np.testing.assert_allclose(found, y, atol=0.01)


@pytest.mark.parametrize("trained", [np.float32, np.float64])
def test_a_number_between_trained_values_takes_one_path_in_both_widths(device, trained):
    tenths = np.repeat(np.arange(-40, 40) / 10, 5)[:, None]
    model = fit(tenths.astype(trained), np.sin(tenths[:, 0] * 40), device, max_depth=8)
    hundredths = (np.arange(-400, 400) / 100)[:, None]
    leaves = model.apply(hundredths)
    np.testing.assert_array_equal(leaves, model.apply(hundredths.astype(np.float32)))
    assert len(np.unique(leaves, axis=0)) > 30


@pytest.mark.parametrize("others", [0, 100])
def test_an_unknown_spelling_finds_its_one_category(device, others):
    names = ["Zürich", "01234", "Bern", "bern", *(f"town {it}" for it in range(others))]
    y = np.arange(len(names)) % 7 * 3.0
    model = fit(pd.DataFrame({"c": names * 30}), np.tile(y, 30), device)

    def predict(*cells):
        return model.predict(pd.DataFrame({"c": [*cells, *names]}))[: len(cells)].tolist()

    zurich, number, bern, missing = predict("Zürich", "01234", "Bern", None)
    assert len({zurich, number, bern}) == 3
    spellings = [unicodedata.normalize("NFD", "Zürich"), "ZÜRICH", " Zürich", "1234"]
    assert predict(*spellings) == [zurich] * 3 + [number]
    assert model.predict(pd.DataFrame({"c": [1234]})).tolist() == [number]
    # Two categories differ from this only in case, and just one in spaces.
    assert predict("BERN", "Bern ") == [missing, bern]


def test_text_is_normalised(device):
    texts = ["un café crème", "un thé vert", "une bière"] * 40
    decomposed = [unicodedata.normalize("NFD", it) for it in texts]
    tables, y = [pd.DataFrame({"t": it}) for it in (texts, decomposed)], np.tile([1.0, 5, 9], 40)
    models = [fit(it, y, device, text_features=["t"]) for it in tables]
    assert learned(models[0]) == learned(models[1])
    np.testing.assert_allclose(models[0].predict(tables[1]), y, atol=0.5)


@pytest.mark.parametrize("count", [4, 100])
def test_codes_in_place_of_words_are_an_error(device, count):
    codes = np.arange(600) % count
    words = pd.DataFrame({"n": 1.0, "colour": [f"c{it}" for it in codes]})
    model = fit(words, codes * 1.0, device)
    for table in (words.assign(colour=codes), np.column_stack([codes, codes])):
        with pytest.raises(ValueError, match='"colour".*not their codes|"x1".*not their codes'):
            model.predict(table)
    with pytest.raises(ValueError, match="not their codes"):
        model.fit(words, codes, eval_set=[(words.assign(colour=codes), codes)])


def test_new_categories_are_missing_with_a_warning_if_they_are_most(device):
    model = fit(pd.DataFrame({"c": ["a", "b", None] * 30}), [1.0, 2, 7] * 30, device)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = model.predict(pd.DataFrame({"c": ["a", "b", "new", None]}))
    assert found[2] == found[3] == pytest.approx(7, abs=0.01)
    with pytest.warns(UserWarning, match='"c".*2 of 3 values are categories that training did not'):
        model.predict(pd.DataFrame({"c": ["a", "new", "newer"]}))


@pytest.mark.parametrize(
    "classes",
    [["0", "1"], ["1", "1.0", "01"], ["False", "True"], [0, 1], [False, True], [0.0, 2.0, 5.0]],
    ids=str,
)
def test_classes_keep_their_type(classes, tmp_path):
    table = pd.DataFrame({"x": np.arange(90) % len(classes)})
    table["y"] = [classes[it] for it in table["x"]]
    table.to_parquet(tmp_path / "t.parquet")
    rows = [(table[["x"]], table["y"]), (table, "y"), (tmp_path / "t.parquet", "y")]
    for X, y in rows:
        model = tilewise.Classifier(n_estimators=5, device="cpu").fit(X, y)
        copies = [model, pickle.loads(pickle.dumps(model))]
        for form in ("tilewise", "xgboost"):
            model.save_model(tmp_path / "m.json", format=form)
            copies.append(tilewise.Classifier(device="cpu").load_model(tmp_path / "m.json"))
        for copy in copies:
            found = copy.predict(table[["x"]]).tolist()
            assert found == table["y"].tolist()
            assert isinstance(found[0], str) == isinstance(classes[0], str)


def test_a_number_can_stand_for_missing_values(device):
    X = np.array([[1.0], [2], [np.nan], [3]] * 30)
    y, marked = np.tile([1.0, 2, 9, 3], 30), np.nan_to_num(X, nan=-999)
    model = fit(marked, y, device, missing=-999)
    for table in (X, marked, marked.astype(np.int32), pd.DataFrame(marked)):
        np.testing.assert_array_equal(model.predict(table), fit(X, y, device).predict(X))
    assert model.predict([[-1000.0]]) == pytest.approx(1, abs=0.01)
