"""Times fast_hdbscan on points that the clustering benchmark wrote.

Takes the job as one JSON argument, and prints the version, median time and clusters as JSON.
"""

import importlib
import importlib.metadata
import json
import statistics
import sys
import time

import numpy as np


def main() -> None:
    job = json.loads(sys.argv[1])
    points = np.load(job["file"])
    # Its min_samples does not count the point itself.
    model = importlib.import_module("fast_hdbscan").HDBSCAN(
        min_cluster_size=job["size"], min_samples=max(job["samples"] - 1, 1)
    )
    # The first run compiles it.
    model.fit(points[:20_000])
    times = []
    for _ in range(job["repeats"]):
        start = time.perf_counter()
        model.fit(points)
        times.append(time.perf_counter() - start)
    version = importlib.metadata.version("fast_hdbscan")
    print(json.dumps([version, statistics.median(times), int(model.labels_.max()) + 1]))


if __name__ == "__main__":
    main()
