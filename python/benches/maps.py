"""Times UMAP of embeddings or of a file, beside umap-learn, and judges both maps."""

import argparse
import importlib
import time
from pathlib import Path

import numpy as np
import tilewise
from neighbors import NEIGHBORS, SAMPLES, Array, topics


def quality(points: Array, places: Array) -> tuple[float, float]:
    """Trustworthiness, and the share of neighbours that are kept, over a sample of the rows."""
    sample, rows = np.random.default_rng(0).permutation(len(points))[:SAMPLES], len(points)
    ranks = []
    points, places = points.astype(float), places.astype(float)
    lengths = [(it**2).sum(axis=1) for it in (points, places)]
    for block in np.array_split(sample, 10):
        true, drawn = (
            length - 2 * it[block] @ it.T
            for it, length in zip((points, places), lengths, strict=True)
        )
        for row, gaps, seen in zip(block, true, drawn, strict=True):
            gaps[row] = seen[row] = np.inf
            near = np.argpartition(seen, NEIGHBORS)[:NEIGHBORS]
            ranks += [1 + np.count_nonzero(gaps < gaps[it]) for it in near]
    excess = np.maximum(np.array(ranks) - NEIGHBORS, 0)
    return 1 - 2 * float(excess.mean()) / (2 * rows - 3 * NEIGHBORS - 1), float(
        (excess == 0).mean()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--points", type=Path, help="a file of NumPy's, in place of made points")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--alone", action="store_true", help="leave the peer out")
    options = parser.parse_args()
    points = np.load(options.points) if options.points else topics(options.rows, 384)
    mappers = {"Tilewise": tilewise.UMAP(device=options.device)}
    if not options.alone:
        mappers["umap-learn"] = importlib.import_module("umap").UMAP()
    for name, mapper in mappers.items():
        # With this many rows umap-learn compiles its search too.
        mapper.fit(points[:5000])
        start = time.perf_counter()
        places = mapper.fit_transform(points)
        seconds, (trust, kept) = time.perf_counter() - start, quality(points, places)
        print(f"{name}: {seconds:.2f} s, trustworthiness {trust:.3f}, kept {kept:.3f}", flush=True)


if __name__ == "__main__":
    main()
