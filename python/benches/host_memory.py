"""Trains from Parquet files under a limit on host memory, and watches what the process holds.

That is its anonymous memory, as Linux counts it. The pages of files are the system's to take back.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

FILE_ROWS = 500_000
WORDS = pa.array([f"w{it}" for it in range(5000)])
TRAIN = """
import sys, tilewise
folder, objective, device, limit = sys.argv[1:]
tilewise.Regressor(
    n_estimators=5, objective=objective, device=device, host_memory=limit or None,
    cat_features=["id"], text_features=["note"],
).fit(folder, "y").save_model(folder + ".json")
"""


def write(path: Path, seed: int, rows: int, columns: int) -> None:
    random = np.random.default_rng(seed)
    x = random.integers(0, 100, (columns, rows), np.uint8)
    ids, notes = random.integers(0, 10_000, rows), random.integers(0, len(WORDS), rows)
    y = np.sin(x[0] / 9) * x[1] + ids % 50 + notes % 20 + random.standard_normal(rows)
    table = {f"x{at}": it for at, it in enumerate(x)}
    pyarrow.parquet.write_table(
        pa.table(table | {"id": ids, "note": WORDS.take(notes), "y": y}), path
    )


def peak_bytes(command: list[str]) -> int:
    peak, process = 0, subprocess.Popen(command)
    while process.poll() is None:
        held = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = max(peak, 1024 * int(held[1]) if held else 0)
        time.sleep(0.005)
    if process.returncode:
        raise SystemExit("training failed")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--columns", type=int, default=64, help="beside a category and a text")
    parser.add_argument("--objective", default="mae")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, models = Path(scratch, "table"), set()
        folder.mkdir()
        for start in range(0, options.rows, FILE_ROWS):
            rows = min(FILE_ROWS, options.rows - start)
            write(folder / f"{start:012}.parquet", start, rows, options.columns)
        for limit in ["", f"{options.rows * options.columns // 4}B"]:
            began = time.perf_counter()
            arguments = [str(folder), options.objective, options.device, limit]
            peak = peak_bytes([sys.executable, "-c", TRAIN, *arguments])
            seconds = time.perf_counter() - began
            print(f"{limit or 'no limit'}: {peak / 1e6:.0f} MB, {seconds:.1f} s", flush=True)
            models.add(hashlib.sha256(folder.with_suffix(".json").read_bytes()).digest())
    if len(models) > 1:
        raise SystemExit("the limit gave another model")


if __name__ == "__main__":
    main()
