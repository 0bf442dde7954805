"""Times each command in a new process, with the device `auto` beside `cpu` and `gpu`.

The three must write the same bytes.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from workloads import normal

DEVICES = ("auto", "cpu", "gpu")
COMMANDS = {
    "train": "train table.parquet --target label --rounds 100 --model {}",
    "predict": "predict train-cpu.json table.parquet --output {}",
    "group": "group table.parquet --by key --agg mean:x0 --output {}",
    "cluster": "cluster points.parquet --min-cluster-size 15 --output {}",
    "neighbors": "neighbors wide.parquet -k 10 --output {}",
}


def write_tables(folder: Path, rows: int) -> None:
    X, score = normal((rows, 30), 1)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.iloc[:, :3].to_parquet(folder / "points.parquet")
    # The time of neighbours in many dimensions grows with the square of the rows.
    frame[: int(100 * rows**0.5)].to_parquet(folder / "wide.parquet")
    frame.assign(key=np.arange(rows) % 1000, label=score > 0).to_parquet(folder / "table.parquet")


def seconds(arguments: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run([*arguments, "--quiet"], cwd=folder, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the program tilewise")
    parser.add_argument("--rows", type=int, nargs="*", default=[1000, 30_000, 300_000, 3_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            write_tables(folder := Path(name), rows)
            for job, line in COMMANDS.items():
                times, written = {}, set()
                for device in DEVICES:
                    output = f"{job}-{device}.{'json' if job == 'train' else 'parquet'}"
                    call = [options.command.resolve(), *line.format(output).split()]
                    runs = [
                        seconds([*call, "--device", device], folder) for _ in range(options.repeats)
                    ]
                    times[device] = statistics.median(runs)
                    written.add((folder / output).read_bytes())
                if len(written) > 1:
                    sys.exit(f"the devices wrote different results for {job}")
                cells = ", ".join(f"{device} {taken:.3f} s" for device, taken in times.items())
                ratio = times["auto"] / min(times["cpu"], times["gpu"])
                print(f"{job}, {rows:,} rows: {cells}; {ratio:.2f}x the sooner", flush=True)


if __name__ == "__main__":
    main()
