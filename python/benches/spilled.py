"""Groups and joins tables of several times a hard memory cap, and checks the rows against DuckDB's.

The cap is on all writable memory of the command, as `ulimit -d` sets it on Linux.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from functools import partial

import duckdb

# A row has four numbers of 8 bytes, and a text of 64 with its offset.
ROW_BYTES = 100
TABLE = """
    select (hash(i, {seed}) % (4 * {rows}))::bigint as key, md5(key::text) || md5(i::text) as note,
        i as id, (hash(i) % 1000)::bigint as units, (hash(id, 2) % 4096) / 8 as price
    from range({rows}) as numbers(i)
"""
JOBS = {
    "group a.parquet --by key,note --agg count,sum:units,mean:price,min:id": (
        "select key, note, count(*), sum(units)::bigint, avg(price), min(id) "
        "from 'a.parquet' group by all"
    ),
    "join a.parquet b.parquet --on key --how left": (
        "select * from 'a.parquet' left join 'b.parquet' using (key)"
    ),
}


def digest(database: duckdb.DuckDBPyConnection, query: str) -> list[tuple[int, int]]:
    """The number of rows, and a sum of their hashes."""
    columns = ", ".join(f"#{it + 1}" for it in range(len(database.sql(query).columns)))
    return database.sql(f"select count(*), sum(hash({columns})) from ({query})").fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the absolute path of the tilewise command")
    parser.add_argument("--cap", type=int, default=500, help="in MB")
    parser.add_argument("--times", type=int, default=4, help="a table's bytes over the cap")
    options = parser.parse_args()
    cap = options.cap * 10**6
    rows = options.times * cap // ROW_BYTES
    limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (cap, cap))
    with tempfile.TemporaryDirectory() as folder:
        database = duckdb.connect(config={"file_search_path": folder, "temp_directory": folder})
        for seed, name in enumerate("ab"):
            database.sql(TABLE.format(seed=seed, rows=rows)).to_parquet(f"{folder}/{name}.parquet")
        for job, query in JOBS.items():
            call = f"{job} --device cpu --threads 2 --quiet --output out.parquet".split()
            start = time.perf_counter()
            subprocess.run([options.command, *call], cwd=folder, preexec_fn=limit, check=True)
            seconds, found = time.perf_counter() - start, digest(database, "from 'out.parquet'")
            if found != digest(database, query):
                raise SystemExit(f"{job} gave other rows than DuckDB")
            print(f"{job}: {found[0][0]:,} rows in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
