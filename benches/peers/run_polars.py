"""Times Polars on a CSV file, and prints the median time and what it read as JSON."""

import json
import statistics
import sys
import time

import polars as pl


def main() -> None:
    path, repeats = sys.argv[1], int(sys.argv[2])
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        frame = pl.read_csv(path)
        times.append(time.perf_counter() - start)
        rows, total = frame.height, frame["price"].sum()
        del frame
    seconds = statistics.median(times[1:])
    print(json.dumps({"version": pl.__version__, "seconds": seconds, "rows": rows, "sum": total}))


if __name__ == "__main__":
    main()
