"""Group-by and join on the tables that users bring, against DuckDB and pandas."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tilewise


def sales(rows, seed):
    random = np.random.default_rng(seed)
    shops = random.integers(0, rows // 4, rows)
    return pa.table(
        {
            "id": pa.array(shops, mask=random.random(rows) < 0.02),
            "shop": [f"shop {it}" for it in shops],
            "price": pa.array(random.normal(size=rows), mask=random.random(rows) < 0.1),
            "units": random.integers(-9, 9, rows),
        }
    )


def in_order(table):
    return table.to_pandas().sort_values(table.column_names).reset_index(drop=True)


@pytest.mark.parametrize("host_memory", [None, "1MB"])
def test_groups_are_duckdbs(device, host_memory):
    table = sales(8000, 0)
    agg = ["sum:units", "median:price", "quantile:0.9:units", "std:price"]
    found = tilewise.group_by(table, ["id", "shop"], agg, device=device, host_memory=host_memory)
    columns = "sum(units)::bigint, median(price), quantile_cont(units, 0.9), stddev(price)"
    expected = duckdb.from_arrow(table).aggregate(f"id, shop, {columns}").to_arrow_table()
    expected = expected.rename_columns(found.column_names)
    pd.testing.assert_frame_equal(in_order(found), in_order(expected), rtol=1e-12)


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer", "semi", "anti"])
def test_a_spilled_join_is_duckdbs(how):
    left = sales(12_000, 1)
    right = pa.table({"id": np.arange(1000, 21_000, dtype="u2") // 2, "rank": np.arange(20_000)})
    found = tilewise.join(left, right, "id", how, device="cpu", host_memory="200KB")
    sides = [duckdb.from_arrow(it).set_alias(name) for it, name in [(left, "a"), (right, "b")]]
    expected = sides[0].join(sides[1], "id", how).to_arrow_table()
    pd.testing.assert_frame_equal(in_order(found), in_order(expected), check_dtype=False)


@pytest.mark.parametrize("edges", [4, [-9, 0, 9], [-9.5, 0.25, 9.5]])
def test_intervals_are_keys(edges):
    frame = sales(200, 2).to_pandas()
    frame["band"] = pd.cut(frame["units"], edges)
    found = tilewise.group_by(frame, "band", {"units": ["sum", "median"]})
    expected = frame.groupby("band", sort=False, dropna=False)["units"].agg(["sum", "median"])
    pd.testing.assert_series_equal(
        found["band"].astype(object), expected.reset_index()["band"].astype(object)
    )
    assert found["band"].dtype == frame["band"].dtype
    assert found.iloc[:, 1:].to_numpy().tolist() == expected.to_numpy().tolist()
    assert len(tilewise.join(frame, found, "band")) == frame["band"].count()


def test_durations_add_up_and_times_join_in_any_unit():
    days = pd.to_datetime(["2025-03-04", "2025-03-05", "2025-03-04"])
    frame = pd.DataFrame({"day": days.as_unit("s"), "wait": pd.to_timedelta([1, 2, 6], "h")})
    found = tilewise.group_by(frame, agg={"wait": ["sum", "mean"]})
    assert found.iloc[0].tolist() == [pd.Timedelta(hours=9), pd.Timedelta(hours=3)]
    notes = pd.DataFrame({"day": days[:1].as_unit("ns"), "note": "rain"})
    assert tilewise.join(frame, notes, "day")["wait"].tolist() == frame["wait"][::2].tolist()


def test_lazy_frames_lists_and_patterns_are_tables(tmp_path):
    frame = pl.from_arrow(sales(100, 3))
    expected = tilewise.group_by(frame, "shop", "sum:units")
    assert tilewise.group_by(frame.lazy(), "shop", "sum:units").equals(expected)
    joined = tilewise.join(frame.lazy(), expected.lazy(), "shop", "semi")
    assert joined.select(frame.columns).equals(frame)
    paths = [tmp_path / f"part-{it}.jsonl" for it in range(2)]
    for path, part in zip(paths, frame.iter_slices(50), strict=True):
        part.write_ndjson(path)
    for files in (paths, tmp_path / "part-*.jsonl"):
        assert pl.from_arrow(tilewise.group_by(files, "shop", "sum:units")).equals(expected)
