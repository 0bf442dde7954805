"""Counts the bytes and messages that a worker of Dask sends in a round of the workload `tall`."""

import argparse

import dask.array
import distributed
import tilewise.dask
from workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8])
    options = parser.parse_args()
    X, y = WORKLOADS["tall"].table(options.rows, 0)
    for count in options.workers:
        with distributed.Client(
            n_workers=count, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as client:
            size = -(-len(X) // count)
            parts = [
                [
                    dask.array.from_array(it[at * size :][:size])
                    .rechunk(-1)
                    .persist(workers=worker)
                    for at, worker in enumerate(client.nthreads())
                ]
                for it in (X, y)
            ]
            sent, messages = [], []
            for rounds in (1, 6):
                model = tilewise.dask.Classifier(n_estimators=rounds, max_depth=8)
                workers = model.fit(*map(dask.array.concatenate, parts)).workers_
                sent.append(max(it["bytes_sent"] for it in workers.values()) / 1e6)
                messages.append(max(it["messages_sent"] for it in workers.values()))
        each = (sent[1] - sent[0]) / 5
        print(
            f"{len(workers)} workers: {each:.1f} MB a round in {(messages[1] - messages[0]) / 5:g}"
            f" messages, and {sent[0] - each:.1f} MB before"
        )


if __name__ == "__main__":
    main()
