import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tilewise
from conftest import PENGUINS


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8"])
def test_a_set_is_pythons(device, dtype):
    keys = np.random.default_rng(0).integers(-500, 500, 800).astype(dtype)
    table = tilewise.HashSet(dtype, device=device)
    assert table.insert(keys) == len(set(keys)) == len(table) <= table.capacity
    assert table.erase(range(-500, 0)) == len(set(keys[keys < 0]))
    assert (table.contains(keys) == (keys >= 0)).all() and keys.max() in table
    assert sorted(table.retrieve_all()) == sorted(set(keys[keys >= 0]))
    table.clear()
    assert len(table) == 0


@pytest.mark.parametrize("keep", ["first", "last", "min", "max", "sum"])
def test_a_map_combines_as_pandas_does(device, keep):
    keys, values = np.random.default_rng(0).integers(-50, 50, (2, 400))
    table = tilewise.HashMap(np.int64, np.int32, device=device)
    table.insert(keys, values, keep=keep)
    expected = pd.Series(values).groupby(keys).agg(keep)
    assert dict(zip(*table.retrieve_all(), strict=True)) == dict(expected)
    assert [list(it) for it in table.find([keys[0], 99])] == [[expected[keys[0]], 0], [True, False]]


def test_a_key_is_never_changed_to_fit():
    for dtype, key in [("u8", -1), ("i4", 2**31), ("i8", 0.5), ("f4", 0.1), ("i8", 2**63)]:
        with pytest.raises(ValueError, match="not exactly"):
            tilewise.HashSet(dtype).insert([key])
    with pytest.raises(ValueError, match="32 or 64 bits"):
        tilewise.HashSet("u1")


@pytest.mark.parametrize(
    "values",
    [
        np.array([3, 1, 3, 2], np.int16),
        np.array([0.5, np.nan, 0.5, np.nan]),
        np.array(["b", "a", "b"]),
        np.array(["2020-01-02", "2020-01-01", "2020-01-02"], "datetime64[s]"),
        np.array([], np.int64),
    ],
)
def test_unique_and_factorize(device, values):
    codes, expected = pd.factorize(values, use_na_sentinel=False)
    found, counts = tilewise.unique(values, return_counts=True, device=device)
    assert found.dtype == values.dtype and list(counts) == list(np.bincount(codes))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_equal(tilewise.factorize(values, device=device), (codes, found))


def test_group_by_is_pandas(device):
    table = pd.read_csv(PENGUINS)
    named = {"mass": ("body_mass_g", "mean"), "years": ("year", "nunique")}
    expected = table.groupby(["species", "sex"], sort=False, dropna=False, as_index=False).agg(
        **named
    )
    found = tilewise.group_by(table, ["species", "sex"], device=device, **named)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    counted = tilewise.group_by(PENGUINS, "island", ["count", "max:year"], device=device)
    assert isinstance(counted, pa.Table) and counted.column_names == ["island", "count", "max_year"]
    firsts = tilewise.group_by(table, "island", None, device=device)
    assert list(firsts["bill_depth_mm"]) == list(table.drop_duplicates("island")["bill_depth_mm"])
    assert len(tilewise.group_by(table[:0], "year", {"body_mass_g": "sum"}, device=device)) == 0


@pytest.mark.parametrize("how", ["inner", "left", "full", "semi", "anti"])
def test_join_is_polars(device, how):
    left = pl.DataFrame({"key": ["a", "b", None, "a"], "x": [1, 2, 3, 4]})
    for keys in (["a", "a", "c", None], ["w", "x", "y", "z"]):
        right = pl.DataFrame({"key": keys, "x": [5, 6, 7, 8]})
        expected = left.join(right, "key", how=how, coalesce=True)
        found = tilewise.join(left, right, "key", how, device=device)
        assert found.sort(found.columns).equals(expected.sort(expected.columns))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_text_that_is_not_valid_is_refused_where_it_is_read(n_jobs):
    good = pa.array(["a"] * 300_000)
    text = pa.chunked_array([good, good, pa.array([b"\xff"]).view(pa.string()), good])
    table = pa.table({"k": np.zeros(len(text)), "text": text})
    assert tilewise.group_by(table, "k", n_jobs=n_jobs)["count"].to_pylist() == [len(text)]
    with pytest.raises(ValueError, match='"text" is not valid'):
        tilewise.group_by(table, "text", n_jobs=n_jobs)
    with pytest.raises(ValueError, match='"text" is not valid'):
        tilewise.Regressor(n_estimators=1).fit(table, "k")


def test_categories_from_several_batches_reach_pandas():
    sizes = pa.array(["small", "large"]).dictionary_encode()
    right = [pa.record_batch({"key": keys, "size": sizes}) for keys in ([0, 1], [2, 3])]
    found = tilewise.join(pd.DataFrame({"key": np.arange(20) % 4}), right, "key")
    assert list(found["size"]) == ["small", "large"] * 10 and found["size"].dtype == "category"
