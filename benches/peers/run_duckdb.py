"""Times DuckDB on arrays that the hash benchmark wrote.

Takes the job as one JSON argument, and prints the median time and the result's rows as JSON. The
input is in DuckDB's own tables before the clock starts, and the result stays in one.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import duckdb
import numpy as np

QUERIES = {
    "group": "SELECT key, sum(value) FROM a GROUP BY key",
    "join": "SELECT a.rowid AS a, b.rowid AS b FROM a JOIN b USING (key)",
}


def main() -> None:
    job = json.loads(sys.argv[1])
    folder = Path(job["folder"])
    tables = {"a": {"key": np.fromfile(folder / "first", np.int64)}}
    if job["query"] == "group":
        tables["a"]["value"] = np.fromfile(folder / "second", np.float32)
    else:
        tables["b"] = {"key": np.fromfile(folder / "second", np.int64)}

    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    for name, columns in tables.items():
        database.register("arrays", columns)
        database.execute(f"CREATE TABLE {name} AS FROM arrays")
    database.execute("SET preserve_insertion_order = false")

    times = []
    for _ in range(1 + job["repeats"]):
        database.execute("DROP TABLE IF EXISTS result")
        start = time.perf_counter()
        database.execute(f"CREATE TEMP TABLE result AS {QUERIES[job['query']]}")
        times.append(time.perf_counter() - start)
    rows = database.execute("SELECT count(*) FROM result").fetchall()[0][0]
    seconds = statistics.median(times[1:])
    print(json.dumps({"version": duckdb.__version__, "seconds": seconds, "rows": rows}))


if __name__ == "__main__":
    main()
