"""A value comes back from a group-by, a join or a hash table as it went in."""

import datetime
import decimal
import os
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
import tilewise

ID = 1234567890123456789
SIZES = ["small", "medium", "large"]
MOMENTS = pd.to_datetime(["2024-03-01 00:30:00.000000001", "1999-12-31 00:00:00.000000000", None])


def pandas_columns():
    """Three values of each type."""
    return [
        np.array([ID, -1, 0]),
        np.array([2**64 - 1, 0, 1], np.uint64),
        np.array([0.1, np.nan, -0.0], np.float32),
        np.array([0.5, 1, np.nan], np.float16),
        np.array([True, False, True]),
        np.array([1j, 2, 3]),
        np.array(["2024-01-01", "NaT", "9000-01-01"], "M8[s]"),
        np.array([1, 2, "NaT"], "m8[ms]"),
        pd.array([ID, None, 0], "Int64"),
        pd.array([1, 2, 3], "UInt8"),
        pd.array([0.5, None, 1], "Float32"),
        pd.array([True, None, False], "boolean"),
        pd.array(["a", None, ""], "str"),
        pd.array(["a", None, "é"], "string"),
        pd.array([ID, None, 1], "int64[pyarrow]"),
        pd.array([[ID, None], None, []], pd.ArrowDtype(pa.list_(pa.int64()))),
        pd.array(["2024-01", None, "1960-02"], "period[M]"),
        pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3], "left"),
        pd.arrays.SparseArray([0, 0, ID]),
        MOMENTS.tz_localize("Europe/Oslo").array,
        pd.Categorical(["large", None, "small"], SIZES, ordered=True),
        pd.Categorical([3, 1, None], [3, 2, 1]),
        pd.Categorical([1, "a", None]),
        pd.Categorical([None] * 3),
        pd.cut([1, 5, 9], 2),
        *[
            pd.Series(cells, dtype=object)
            for cells in (
                [ID, None, 10**30],
                ["a", None, np.nan],
                [1, "a", 2.5],
                [(1, 2), [ID, None], {"a": 1}],
                [decimal.Decimal("1.10"), uuid.UUID(int=5), datetime.date(2024, 1, 1)],
            )
        ],
    ]


def polars_columns():
    return [
        pl.Series([ID, None, 0]),
        pl.Series([10**30, None, 0], dtype=pl.Int128),
        pl.Series([0.1, float("nan"), None], dtype=pl.Float32),
        pl.Series(["a", None, "long " * 9]),
        pl.Series([b"\0", None, b""]),
        pl.Series(["large", None, "small"], dtype=pl.Enum(SIZES)),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series([["large"], None, []], dtype=pl.List(pl.Enum(SIZES))),
        pl.Series([[ID, None], None, [1, 2]], dtype=pl.Array(pl.Int64, 2)),
        pl.Series([{"a": ID, "b": "x"}, None, {"a": None, "b": None}]),
        pl.Series([decimal.Decimal("1.10"), None, decimal.Decimal(2)]),
        pl.Series([1, None, 3]).cast(pl.Datetime("ns", "Europe/Oslo")),
        *[pl.Series([1, None, 3]).cast(it) for it in (pl.Date, pl.Time, pl.Duration("ms"))],
        pl.Series([None] * 3),
    ]


def arrow_columns():
    return [
        pa.array([ID, None, 0]),
        pa.array(["a", None, ""], pa.large_string()),
        pa.array([1, None, 3], pa.timestamp("s", "+02:00")),
        pa.array([uuid.UUID(int=5).bytes, None, bytes(16)], pa.uuid()),
        pa.array(pd.array(["2024-01", None, "1960-02"], "period[M]")),
        pa.array(pd.Categorical(["large", None, "small"], SIZES, ordered=True)),
        pa.array([[("a", ID)], None, []], pa.map_(pa.string(), pa.int64())),
        pa.array([{"a": [1.5]}, None, {"a": None}]),
        pa.array([decimal.Decimal("1.10"), None, 2], pa.decimal256(50, 2)),
        pa.array([(1, 2, 3), None, (0, 0, 0)], pa.month_day_nano_interval()),
    ]


def draws(columns):
    """Tables as mappings: one with every column, and some with a few."""
    for seed in range(6):
        random = np.random.default_rng(seed)
        rows = random.integers(0, 3, [20, 0, 1, 7, 7, 40][seed])
        chosen = random.permutation(len(columns))[: len(columns) if seed < 2 else 5]
        yield {"id": ID - np.arange(len(rows))}, {f"c{at}": columns[at] for at in chosen}, rows


def round_trips(table, device):
    """The results that must equal `table`, each as a table and the names of its columns there."""
    names = list(getattr(table, "column_names", table.columns))
    yield tilewise.group_by(table, "id", None, device=device), names
    for how in ("inner", "full"):
        joined = tilewise.join(table, table, "id", how, device=device)
        yield joined, names
        yield joined, ["id"] + [f"{it}_right" for it in names[1:]]


def test_any_pandas_frame_comes_back(device):
    for ids, columns, rows in draws(pandas_columns()):
        picked = {
            name: pd.Series(it).take(rows).reset_index(drop=True) for name, it in columns.items()
        }
        frame = pd.DataFrame(ids | picked)
        for found, names in round_trips(frame, device):
            found = found[names].set_axis(frame.columns, axis=1)
            pd.testing.assert_frame_equal(found, frame, check_exact=True)


def test_any_polars_frame_comes_back(device):
    for ids, columns, rows in draws(polars_columns()):
        frame = pl.DataFrame(ids | {name: it.gather(rows) for name, it in columns.items()})
        frame = pl.concat([frame[:3], frame[3:]], rechunk=False)
        for found, names in round_trips(frame, device):
            found = found.select(names).rename(dict(zip(names, frame.columns, strict=True)))
            polars.testing.assert_frame_equal(found, frame, check_exact=True)


def test_any_arrow_table_comes_back(device):
    for ids, columns, rows in draws(arrow_columns()):
        table = pa.table(ids | {name: it.take(rows) for name, it in columns.items()})
        table = pa.concat_tables([table[:3], table[3:]])
        for found, names in round_trips(table, device):
            assert found.select(names).rename_columns(table.column_names).equals(table)
        assert tilewise.group_by(table, table.column_names, None, device=device).equals(table)


def test_a_key_of_any_pandas_type_comes_back(device):
    for values in pandas_columns():
        series = pd.Series(values)
        is_mixed = (
            series.dtype == object or getattr(values, "categories", np.zeros(0)).dtype == object
        )
        if is_mixed or series.dtype.kind == "c" or isinstance(series.dtype, pd.SparseDtype):
            continue
        frame = pd.DataFrame({"k": series})
        firsts = frame[~frame["k"].astype(str).duplicated()].reset_index(drop=True)
        found = tilewise.group_by(pd.concat([frame, frame]), "k", "first:k", device=device)
        pd.testing.assert_series_equal(found["k"], firsts["k"], check_exact=True)
        pd.testing.assert_series_equal(found["first_k"], firsts["k"], check_names=False)
        assert tilewise.join(frame, frame, "k", "full", device=device)["k"].dtype == series.dtype


def test_integers_beside_nulls_stay_integers(device):
    left, right = pd.DataFrame({"k": [1, 2]}), {"k": [1], "id": [ID], "ok": [True]}
    for kind in (pd.DataFrame, pl.DataFrame, pa.table, dict):
        found = tilewise.join(left, kind(right), "k", "left", device=device)
        assert found["id"].tolist() == [ID, pd.NA] and found["ok"].dtype == "boolean"
    frame = pd.DataFrame({"k": [1, 2], "id": pd.array([ID, None])})
    found = tilewise.group_by(frame, "k", {"id": ["sum", "max", "last"]}, device=device)
    assert found.iloc[0].tolist() == [1, ID, ID, ID] and found.iloc[1, 1:].isna().all()


def with_a_null():
    cells = [ID, None, ID + 1, ID]
    masked = np.ma.array([ID, ID + 1, ID + 1, ID], mask=[0, 1, 0, 0])
    series = [pd.Series(cells, dtype=it) for it in ("Int64", "int64[pyarrow]", object)]
    return [
        cells,
        [ID, pd.NA, ID + 1, ID],
        masked,
        *series,
        pd.array(cells),
        pl.Series(cells),
        pa.array(cells),
    ]


@pytest.mark.parametrize("values", with_a_null(), ids=lambda it: type(it).__name__)
def test_a_mask_or_na_is_a_null(device, values):
    codes, keys = tilewise.factorize(values, device=device)
    found, counts = tilewise.unique(values, return_counts=True, device=device)
    assert list(codes) == [0, 1, 2, 0] and list(counts) == [2, 1, 1] and counts.dtype == np.int64
    for result in (keys, found):
        assert [None if it is pd.NA else it for it in result.tolist()] == [ID, None, ID + 1]
    assert tilewise.group_by({"k": values}, "k", device=device)["k"].to_pylist() == [
        ID,
        None,
        ID + 1,
    ]

    table = tilewise.HashMap(np.int64, np.int64, device=device)
    table.insert([ID + 1], [ID])
    assert [list(it) for it in table.find(values)] == [[0, 0, ID, 0], [False, False, True, False]]
    for keys, stored in [(values, range(4)), (range(4), values)]:
        with pytest.raises(ValueError, match="cannot hold a null"):
            table.insert(keys, stored)
    assert table.erase(values) == 1


def test_arrays_and_lists_lose_nothing_on_the_way():
    masked = np.ma.array([[ID, 1], [ID, 2]], mask=[[0, 0], [1, 0]])
    for table in (masked, [[ID, 1], [None, 2]], np.array([[ID, 1], [None, 2]], object)):
        assert tilewise.group_by(table, 0)["x0"].to_pylist() == [ID, None]
    assert list(tilewise.unique(np.array([b"a\0b", b"a\0c"]))) == [b"a\0b", b"a\0c"]
    months = pd.Series(pd.period_range("2024-01", periods=2, freq="M"))
    assert list(tilewise.unique(months)) == list(months)
    for call in (lambda: tilewise.unique([ID, 0.5]), lambda: tilewise.HashMap().insert([1], [ID])):
        with pytest.raises(ValueError):
            call()


def test_ordered_categories_have_their_own_extremes(device):
    cells = ["medium", "large", "small"]
    for frame in (
        pd.DataFrame({"k": 1, "size": pd.Categorical(cells, SIZES, ordered=True)}),
        pl.DataFrame({"k": [1] * 3, "size": pl.Series(cells, dtype=pl.Enum(SIZES))}),
    ):
        found = tilewise.group_by(frame, "k", {"size": ["min", "max"]}, device=device)
        assert (found["min_size"][0], found["max_size"][0]) == ("small", "large")
        assert found["min_size"].dtype == frame["size"].dtype


def test_unlike_periods_never_match(device):
    months, days = (
        pd.DataFrame({"k": pd.array([it], f"period[{unit}]")})
        for it, unit in [("2024-01", "M"), ("1971-10-11", "D")]
    )
    for pair in [
        (months, days),
        (months, pd.DataFrame({"k": [648]})),
        (months.astype("category"), days.astype("category")),
    ]:
        with pytest.raises(ValueError, match="differ in type"):
            tilewise.join(*pair, "k", device=device)


def test_a_full_join_has_the_categories_of_both_tables():
    left, right = (pd.DataFrame({"k": pd.Categorical([it])}) for it in "ba")
    assert tilewise.join(left, right, "k", "full")["k"].cat.categories.tolist() == ["b", "a"]
    left, right = (pl.DataFrame({"k": pl.Series([it], dtype=pl.Enum([it]))}) for it in "ba")
    assert tilewise.join(left, right, "k", "full")["k"].to_list() == ["b", "a"]


def test_counts_are_signed(device):
    frame = pd.DataFrame({"k": [1, 2, 2], "ok": True})
    found = tilewise.group_by(frame, "k", ["count", "count:ok", "sum:ok"], device=device)
    assert all((found[it] - 2).tolist() == [-1, 0] for it in ("count", "count_ok", "sum_ok"))


def test_a_named_index_is_a_column(device):
    left = pd.DataFrame({"k": [1, 2]}, pd.Index(["a", "b"], name="name"))
    right = pd.DataFrame({"k": [2], "year": [2024], "v": [5]}).set_index(["k", "year"])
    found = tilewise.join(left, right, "k", device=device)
    assert found.to_dict("list") == {"k": [2], "name": ["b"], "year": [2024], "v": [5]}
    assert list(tilewise.group_by(left.set_index("k", drop=False), "k")) == ["k", "count"]
    with pytest.raises(ValueError, match="both called 'k'"):
        tilewise.group_by(left.rename_axis("k"), "k")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_what_cannot_fit_is_a_memory_error(script):
    printed = script("""
        import resource, numpy as np, pandas as pd, tilewise

        same = pd.DataFrame({"k": np.zeros(30_000, int)})
        with open("/proc/self/statm") as sizes:
            cap = int(sizes.read().split()[0]) * resource.getpagesize() + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for right in (same, pd.DataFrame({"k": [0], "text": ["x" * 100_000]}), same[:2]):
            try:
                print(len(tilewise.join(same, right, "k", device="cpu", n_jobs=2)))
            except MemoryError as error:
                print(str(error).split(";")[0])
    """)
    assert printed.splitlines() == [
        "the host has no room for 6.7 GiB of the 900,000,000 rows of a join",
        "the host has no room for 2.8 GiB of the 30,000 rows of a join",
        "60000",
    ]


def test_a_machine_with_no_display_hears_nothing_of_it():
    bare = {name: it for name, it in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    code = "import tilewise; tilewise.unique([1], device='gpu')"
    done = subprocess.run([sys.executable, "-c", code], env=bare, capture_output=True, check=True)
    assert done.stderr == b""
