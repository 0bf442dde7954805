"""Times group-by and join from an Arrow table and from Parquet, beside DuckDB and Polars."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet
import tilewise
from numpy.typing import NDArray

#: The keys and the aggregates. Keys that end in 1 or 2 have 100 values, and those in 3 have many.
GROUPINGS = {
    "an integer of 100 values": (["i1"], ["mean:x", "mean:y"]),
    "a text of 100": (["t1"], ["sum:x"]),
    "two such texts": (["t1", "t2"], ["sum:x"]),
    "an integer of many": (["i3"], ["sum:x", "sum:y"]),
    "a text of many": (["t3"], ["sum:x", "mean:y"]),
    "all five keys": (["i1", "t1", "t2", "i3", "t3"], ["sum:x"]),
}
FROM_FILES = ["an integer of 100 values", "a text of many"]
BATCH_ROWS = 1 << 20
#: A name, our call, DuckDB's query, Polars' call, and the columns that are rounded.
Job = tuple[str, Callable[[], Any], str, Callable[[], Any], list[str]]


def tables(rows: int, many: int, is_skewed: bool) -> tuple[pa.Table, pa.Table]:
    """The table, and one with a row for each of its many texts."""
    random = np.random.default_rng(0)
    words = pa.array([f"id{it:010}" for it in range(max(many, 100))])

    def batch(size: int) -> pa.RecordBatch:
        def draw(count: int) -> NDArray[np.int64]:
            if is_skewed:
                return (count ** random.random(size)).astype(np.int64) - 1
            return random.integers(count, size=size)

        columns = {"i1": draw(100), "i3": draw(many)}
        columns |= {it: words.take(draw(many if it == "t3" else 100)) for it in ("t1", "t2", "t3")}
        return pa.record_batch(columns | {it: 100 * random.random(size) for it in "xy"})

    batches = [batch(min(BATCH_ROWS, rows - it)) for it in range(0, rows, BATCH_ROWS)]
    return pa.Table.from_batches(batches), pa.table({"t3": words, "z": np.arange(len(words))})


def jobs(
    table: pa.Table, right: pa.Table, options: argparse.Namespace, folder: Path
) -> Iterator[Job]:
    frame, right_frame = (polars.DataFrame(it) for it in (table, right))
    source, result = folder / "table.parquet", folder / "result.parquet"
    if options.command:
        pyarrow.parquet.write_table(table, source)

    def run_command(keys: list[str], aggregates: list[str]) -> Path:
        words = ["group", source, "--by", ",".join(keys), "--agg", ",".join(aggregates)]
        words += ["--unordered", "--device", options.device, "--output", result]
        subprocess.run([options.command, *map(str, words)], check=True, capture_output=True)
        return result

    for name, (keys, aggregates) in GROUPINGS.items():
        pairs = {it.replace(":", "_"): it.split(":") for it in aggregates}
        terms = [f"{function}({column}) AS {it}" for it, (function, column) in pairs.items()]
        query = f"SELECT {', '.join(keys + terms)} FROM {{}} GROUP BY ALL"
        named = {it: getattr(polars, function)(column) for it, (function, column) in pairs.items()}
        ours = partial(tilewise.group_by, unordered=True, device=options.device)
        yield (
            name,
            partial(ours, table, keys, aggregates),
            "CREATE TABLE result AS " + query.format("own"),
            partial(frame.group_by(keys).agg, **named),
            list(pairs),
        )
        if options.command and name in FROM_FILES:
            lazy = polars.scan_parquet(source).group_by(keys).agg(**named)
            yield (
                f"{name}, by the command",
                partial(run_command, keys, aggregates),
                f"COPY ({query.format(repr(str(source)))}) TO '{folder / 'peer.parquet'}'",
                partial(lazy.sink_parquet, folder / "polars.parquet"),
                list(pairs),
            )
    left = ["t3", "i1", "x"]
    yield (
        "a join on the text of many",
        partial(tilewise.join, table.select(left), right, "t3", device=options.device),
        "CREATE TABLE result AS SELECT t3, i1, x, z FROM own JOIN own_right USING (t3)",
        partial(frame.select(left).join, right_frame, "t3"),
        [],
    )


def timed(repeats: int, call: Callable[[], Any], reset: Callable[[], object]) -> tuple[float, Any]:
    """The median after a warm-up, and the last result."""
    times, result = [], None
    for _ in range(1 + repeats):
        result = None
        reset()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), result


def check(
    database: duckdb.DuckDBPyConnection, found: pa.Table | Path, rounded: list[str], folder: Path
) -> None:
    """The rows must be DuckDB's, but for its rounding errors in sums."""
    peer = "result"
    if isinstance(found, Path):
        found, peer = pyarrow.parquet.read_table(found), f"'{folder / 'peer.parquet'}'"
    database.register("found", found)
    exact = ", ".join(it for it in found.column_names if it not in rounded)
    summary = f"SELECT count(*), sum(hash({exact})) FROM "
    agrees = database.sql(summary + "found").fetchall() == database.sql(summary + peer).fetchall()
    if agrees and rounded:
        close = " AND ".join(f"abs(a.{it} - b.{it}) <= 1e-9 * abs(b.{it})" for it in rounded)
        query = f"SELECT bool_and({close}) FROM found a JOIN {peer} b USING ({exact})"
        agrees = database.sql(query).fetchall() == [(True,)]
    database.unregister("found")
    if not agrees:
        raise SystemExit("the rows are not DuckDB's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of the jobs to run")
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--many", type=int, default=500_000, help="the values of a key of many")
    parser.add_argument("--skewed", action="store_true", help="low values are far more frequent")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--command", help="the path of the command, to time that too")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # A set opens the GPU, which one call of a job would not repay.
    tilewise.HashSet(device=options.device)
    table, right = tables(options.rows, options.many, options.skewed)
    with tempfile.TemporaryDirectory() as name, duckdb.connect() as database:
        folder = Path(name)
        database.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
        for title, rows in [("own", table), ("own_right", right)]:
            database.from_arrow(rows).create(title)
        reset = partial(database.execute, "DROP TABLE IF EXISTS result")
        for title, ours, query, other, rounded in jobs(table, right, options, folder):
            if options.names and not any(it in title for it in options.names):
                continue
            by_polars = timed(options.repeats, other, reset)[0]
            seconds, found = timed(options.repeats, ours, reset)
            by_duckdb = timed(options.repeats, partial(database.execute, query), reset)[0]
            check(database, found, rounded, folder)
            del found
            print(
                f"{title}: {seconds:.3f} s; DuckDB {by_duckdb:.3f} s, {by_duckdb / seconds:.2f}x;"
                f" Polars {by_polars:.3f} s, {by_polars / seconds:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
