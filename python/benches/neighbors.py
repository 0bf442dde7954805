"""Times exact neighbours of embeddings, beside PyTorch in f16 or scikit-learn's brute force."""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import tilewise
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

Array = NDArray[Any]
NEIGHBORS = 15
SAMPLES = 1000
BLOCK_ROWS = 1 << 14


def topics(rows: int, columns: int) -> Array:
    """Rows of length 1 around 1,000 centres, of which the first are far more frequent."""
    spread = (1 / np.sqrt(1 + np.arange(columns))).astype(np.float32)
    centres = np.random.default_rng(0).standard_normal((1000, columns), np.float32)
    points = np.empty((rows, columns), np.float32)

    def fill(start: int) -> None:
        random, block = np.random.default_rng(1 + start), points[start : start + BLOCK_ROWS]
        own = centres[(1000 ** random.random(len(block))).astype(int) - 1]
        block[:] = (own + 0.6 * random.standard_normal(block.shape, np.float32)) * spread
        block /= np.linalg.norm(block, axis=1, keepdims=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, rows, BLOCK_ROWS)))
    return points


def by_torch(points: Array) -> Array:
    torch = importlib.import_module("torch")
    rows = torch.from_numpy(points).cuda().half()
    found = [(block @ rows.T).topk(NEIGHBORS).indices for block in rows.split(4096)]
    return np.asarray(torch.cat(found).cpu())


def by_scikit_learn(points: Array) -> Array:
    search = NearestNeighbors(n_neighbors=NEIGHBORS, algorithm="brute").fit(points)
    return np.asarray(search.kneighbors(points, return_distance=False))


def timed(repeats: int, call: Callable[[Array], Array], points: Array) -> tuple[float, Array]:
    """The median after a warm-up on some of the points, and the last result."""
    found, times = call(points[: len(points) // 10]), []
    for _ in range(repeats):
        start = time.perf_counter()
        found = call(points)
        times.append(time.perf_counter() - start)
    return statistics.median(times), found


def judge(points: Array) -> Callable[[Array], float]:
    """Gives the share of sampled rows whose neighbours are the nearest, by brute force in f64."""
    sample = np.linspace(0, len(points) - 1, SAMPLES).astype(int)

    def distances(row: int, others: Array) -> Array:
        return np.sort(np.linalg.norm(points[others].astype(float) - points[row], axis=1))

    def nearest(row: int, products: Array) -> Array:
        # Rounding in f32 cannot move one of the nearest this far down the list.
        return distances(row, np.argpartition(-products, 20 * NEIGHBORS)[: 20 * NEIGHBORS])

    with ThreadPoolExecutor() as pool:
        best = [it[:NEIGHBORS] for it in pool.map(nearest, sample, points[sample] @ points.T)]

    def share(found: Array) -> float:
        pairs = zip(sample, best, strict=True)
        return float(np.mean([np.allclose(distances(a, found[a]), b, 1e-6) for a, b in pairs]))

    return share


def ours(device: str, points: Array) -> Array:
    return tilewise.nearest_neighbors(points, NEIGHBORS, device=device).indices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=384)
    parser.add_argument("--device", default="auto", help="with cpu, the peer is scikit-learn")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave the peer out")
    options = parser.parse_args()
    points = topics(options.rows, options.columns)
    share_right = judge(points)
    seconds, found = timed(options.repeats, partial(ours, options.device), points)
    if share_right(found) < 1:
        raise SystemExit("some neighbours are not the nearest")
    print(f"{options.rows} x {options.columns}: {seconds:.2f} s, and exact", flush=True)
    if not options.alone:
        is_cpu = options.device == "cpu"
        name, peer = ("scikit-learn", by_scikit_learn) if is_cpu else ("PyTorch", by_torch)
        theirs, found = timed(options.repeats, peer, points)
        right = f"{share_right(found):.0%} of the rows right"
        print(f"  {name}: {theirs:.2f} s, {right}; {theirs / seconds:.2f}x")


if __name__ == "__main__":
    main()
