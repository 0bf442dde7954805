import json
import os
import signal
import threading
import time
import zlib

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pytest
import scipy.sparse
import tilewise
import tilewise.dask
from conftest import shop
from tilewise._boosting import Rows
from tilewise.dask._job import Cluster

TABLE, PRICE = shop(2400)
TABLE = TABLE.assign(price=PRICE, dear=np.where(PRICE > 5, "yes", "no"))
FEATURES = ["size", "seller", "colour", "title"]
SETTINGS = {
    "n_estimators": 4,
    "cat_features": ["seller"],
    "text_features": ["title"],
    "subsample": 0.8,
}


def cluster(workers, **options):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    )


@pytest.fixture(scope="module")
def growing():
    with cluster(0) as own, distributed.Client(own) as client:
        yield client


def with_workers(client, count):
    client.cluster.scale(count)
    while len(client.nthreads()) != count:
        time.sleep(0.05)
    return client


def dealt(client, parts):
    """Each part on the next worker."""
    workers = sorted(client.nthreads())
    return [
        client.scatter([it], workers=[workers[at % len(workers)]], hash=False)[0]
        for at, it in enumerate(parts)
    ]


def frame(client, ends=(500, 900, 1000, 1700, 2400)):
    parts = [TABLE[start:end] for start, end in zip((0, *ends), ends, strict=False)]
    return dd.from_delayed(dealt(client, parts), meta=TABLE[:0], verify_meta=False).persist()


@pytest.mark.parametrize(
    ("kind", "target", "objective"),
    [("Classifier", "dear", "binary"), ("Regressor", "price", "mae")],
)
@pytest.mark.parametrize("workers", [1, 2, 3])
def test_any_number_of_workers_gives_the_model_of_one_process(
    growing, workers, kind, target, objective
):
    table = frame(with_workers(growing, workers))
    local = getattr(tilewise, kind)(objective=objective, **SETTINGS).fit(
        TABLE[FEATURES], TABLE[target]
    )
    spread = getattr(tilewise.dask, kind)(objective=objective, **SETTINGS).fit(
        table[FEATURES], table[target]
    )
    assert spread.model_.to_json() == local.model_.to_json()
    assert (
        len(spread.workers_) == workers
        and sum(it["rows"] for it in spread.workers_.values()) == 2400
    )
    np.testing.assert_array_equal(spread.predict(table[FEATURES]).compute(), local.predict(TABLE))


def test_workers_choose_as_one_process_does_for_several_targets(growing):
    table, X, y = (
        frame(with_workers(growing, 2), ends=(150, 300)),
        ["size", "colour"],
        ["price", "seller"],
    )
    spread = tilewise.dask.Regressor(max_depth=2, device="cpu").fit(table[X], table[y])
    local = tilewise.Regressor(**spread.get_params()).fit(TABLE[X][:300], TABLE[y][:300])
    assert (
        spread.model_.to_json() == local.model_.to_json() and spread.chosen_ == local.chosen_ != {}
    )
    np.testing.assert_array_equal(spread.predict(table[X]).compute(), local.predict(TABLE[X][:300]))


def test_a_worker_may_have_no_rows(growing, device):
    table = frame(with_workers(growing, 3), ends=(0, 1000, 2400))[[*FEATURES, "dear"]]
    spread = tilewise.dask.Classifier(**SETTINGS, max_depth=3, device=device).fit(table, "dear")
    local = tilewise.Classifier(**spread.get_params()).fit(TABLE[[*FEATURES, "dear"]], "dear")
    assert spread.model_.to_json() == local.model_.to_json()
    assert sorted(it["rows"] for it in spread.workers_.values()) == [0, 1000, 1400]


def test_a_filter_may_leave_partitions_without_categories(growing):
    def chosen(table):
        return table[table["price"].isin(list(PRICE[1500:]))][["size", "colour", "dear"]].astype(
            {"colour": "category"}
        )

    table = chosen(
        frame(with_workers(growing, 3)).map_partitions(lambda it: it.astype({"colour": object}))
    )
    spread = tilewise.dask.Classifier(n_estimators=2, scale_pos_weight=2).fit(table, "dear")
    local = tilewise.Classifier(**spread.get_params()).fit(chosen(TABLE), "dear")
    assert spread.model_.to_json() == local.model_.to_json()


def test_arrays_with_weights_and_early_stopping(growing, numbers):
    with_workers(growing, 3)
    X, y = numbers[0], np.digitize(numbers[1], [0, 80]) * 10
    weights = np.arange(600) % 3
    settings = {"learning_rate": 0.9, "early_stopping_rounds": 2, "eval_metric": "merror"}
    local = tilewise.Classifier(**settings).fit(
        X[:400], y[:400], weights[:400], eval_set=(X[400:], y[400:])
    )
    A, b, w = da.from_array(X, (90, 2)), da.from_array(y, 250), da.from_array(weights, 70)
    spread = tilewise.dask.Classifier(**settings).fit(
        A[:400], b[:400], w[:400], eval_set=(A[400:], b[400:])
    )
    assert (
        spread.model_.to_json() == local.model_.to_json()
        and spread.best_iteration_ == local.best_iteration_ < 90
    )
    for method in ("predict", "predict_proba", "decision_function", "shap_values", "apply"):
        lazy, expected = getattr(spread, method)(A), getattr(local, method)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(lazy.compute(), expected)
    assert type(spread.to_local()) is tilewise.Classifier


def test_the_auc_is_that_of_one_process(growing):
    table = frame(with_workers(growing, 3))
    settings = SETTINGS | {"eval_metric": "auc"}
    local, spread = (
        kind(**settings).fit(
            it[FEATURES],
            it["dear"],
            eval_set=[(it[FEATURES], it["dear"])],
            sample_weight_eval_set=[it["price"].abs()],
        )
        for kind, it in [(tilewise.Classifier, TABLE), (tilewise.dask.Classifier, table)]
    )
    assert spread.evals_result_ == local.evals_result_
    assert 0.6 < spread.best_score_ < 1


@pytest.mark.parametrize("qid", ["query", None])
def test_queries_may_cross_partitions(growing, qid):
    # One query covers the third partition and more. Another ends with the fourth.
    queries = np.minimum(np.arange(2400) // 34, 25) + np.maximum(np.arange(2400) // 34 - 31, 0)
    whole = TABLE[FEATURES].assign(query=queries, grade=np.digitize(PRICE, [3, 5, 8]))
    ends = (500, 900, 1000, 1000, 1700, 2400)
    parts = [whole[start:end] for start, end in zip((0, *ends), ends, strict=False)]
    table = dd.from_delayed(dealt(with_workers(growing, 3), parts), whole[:0], verify_meta=False)
    table = table.persist()

    def fit(kind, it):
        X, own = (it, qid) if qid else (it[[*FEATURES, "grade"]], it["query"])
        return kind(**SETTINGS).fit(X, "grade", qid=own, eval_set=[(X, "grade")], eval_qid=[own])

    local, spread = fit(tilewise.Ranker, whole), fit(tilewise.dask.Ranker, table)
    assert spread.model_.to_json() == local.model_.to_json()
    assert spread.evals_result_ == local.evals_result_
    np.testing.assert_array_equal(spread.predict(table[FEATURES]).compute(), local.predict(whole))
    with pytest.raises(ValueError, match="must be neighbours"):
        fit(tilewise.dask.Ranker, dd.concat([table, table]))
    with pytest.raises(ValueError, match="qid in place of group"):
        tilewise.dask.Ranker().fit(table, "grade", group=[2400])


@pytest.mark.parametrize("absent_is_missing", [False, True])
def test_sparse_blocks_give_the_model_of_the_matrix(growing, absent_is_missing):
    with_workers(growing, 3)
    X = scipy.sparse.random(1200, 300, 0.02, "csr", np.float32, np.random.default_rng(0))
    y = X @ np.cos(np.arange(300))
    ends = (0, 500, 500, 700, 1200)
    parts = [X[start:end] for start, end in zip(ends, ends[1:], strict=False)]
    blocks = zip(dealt(growing, parts), parts, strict=True)
    A = da.concatenate([da.from_delayed(it, part.shape, meta=X[:0]) for it, part in blocks])
    settings = {"n_estimators": 3, "absent_is_missing": absent_is_missing}
    local = tilewise.Regressor(**settings).fit(X, y)
    spread = tilewise.dask.Regressor(**settings).fit(A, da.from_array(y, 100))
    assert spread.model_.to_json() == local.model_.to_json() and len(spread.workers_) > 1
    np.testing.assert_array_equal(spread.predict(A).compute(), local.predict(X))


def test_callbacks_run_on_the_client(growing):
    table = frame(with_workers(growing, 3))
    X, y = table[FEATURES], table["price"]
    heard, expected, lock = [], [], threading.Lock()

    def stop_at_third(round):
        with lock:
            heard.append(round)
        return round.iteration == 2

    tilewise.Regressor(**SETTINGS, callbacks=[expected.append]).fit(TABLE[FEATURES], PRICE)
    spread = tilewise.dask.Regressor(**SETTINGS, callbacks=[stop_at_third]).fit(X, y)
    assert heard == expected[:3] and spread.model_.rounds == 3
    assert len(spread.predict(X).compute()) == 2400
    with pytest.raises(ZeroDivisionError):
        tilewise.dask.Regressor(**SETTINGS).fit(X, y, callbacks=[lambda _: 1 / 0])
    with pytest.raises(ValueError, match="the weight is negative"):
        tilewise.dask.Regressor().fit(X, y, y * 0 - 1, callbacks=[heard.append])
    deadline = time.monotonic() + 30
    while any(growing.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
        assert time.monotonic() < deadline, "a worker still trains"
        time.sleep(0.05)


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_a_fit_reads_its_partitions_under_keys_of_its_own(growing, kind):
    table = frame(with_workers(growing, 2))
    X, y = table[["size"]], table["price"]
    if kind == "array":
        X, y = (it.to_dask_array(lengths=True).persist() + 1 for it in (X, y))

    def inputs(keys, dask_scheduler):
        return {it.key for key in keys for it in dask_scheduler.tasks[key].dependencies}

    fits = [Cluster(growing, [Rows(X, y, {})], has_classes=False) for _ in range(2)]
    first, second = (
        growing.run_on_scheduler(inputs, [part.key for part in it._parts[0]]) for it in fits
    )
    assert len(first) == len(second) == 10 and not first & second


def test_two_workers_send_one_message_a_level(growing):
    table = frame(with_workers(growing, 2))
    fits = [
        tilewise.dask.Regressor(n_estimators=rounds, max_depth=depth).fit(
            table[["size"]], table["price"]
        )
        for rounds, depth in [(1, 2), (1, 5), (2, 2)]
    ]
    first, deeper, longer = (
        max(it["messages_sent"] for it in fit.workers_.values()) for fit in fits
    )
    assert (deeper - first, longer - first) == (3, 2 + 4)


def test_refusals_and_a_fault_on_one_worker(growing):
    table = frame(with_workers(growing, 3))
    X, y = table[FEATURES], table["price"]
    for parameters, message in [
        ({"eval_metric": max}, "a custom eval_metric cannot be spread"),
        (
            {"sample_weight": y.where(y != PRICE[950], -1.0).where(y == PRICE[950], 1.0)},
            "on the worker tcp://.*the weight is negative",
        ),
        ({"sample_weight": y.repartition(npartitions=2)}, "5 partitions, but weight has 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            tilewise.dask.Regressor().fit(X, y, **parameters)
    assert tilewise.dask.Regressor(n_estimators=1).fit(X, y).model_.rounds == 1


def test_a_worker_can_be_given_its_own_gpu(growing):
    table, worker = frame(with_workers(growing, 3)), min(growing.nthreads())
    growing.run(lambda: os.environ.update(TILEWISE_GPU="99"), workers=[worker])
    try:
        with pytest.raises(tilewise.DeviceError, match="gpu:99"):
            tilewise.dask.Regressor().fit(table[FEATURES], table["price"])
    finally:
        growing.run(lambda: os.environ.pop("TILEWISE_GPU"), workers=[worker])


def test_a_cpu_worker_and_a_gpu_worker_give_the_model_of_one_process(growing):
    table, (first, second) = frame(with_workers(growing, 2)), sorted(growing.nthreads())
    # The crate is built without OpenGL, so the second worker finds no adapter.
    for worker, name, value in [(first, "TILEWISE_GPU", "0"), (second, "WGPU_BACKEND", "gl")]:
        growing.run(lambda it: os.environ.update(it), {name: value}, workers=[worker])
    try:
        spread = tilewise.dask.Classifier(**SETTINGS).fit(table[FEATURES], table["dear"])
    finally:
        growing.run(lambda: [os.environ.pop(it, None) for it in ("TILEWISE_GPU", "WGPU_BACKEND")])
    on_cpu = [spread.workers_[it]["device"].startswith("CPU") for it in (first, second)]
    local = tilewise.Classifier(**SETTINGS, device="cpu").fit(TABLE[FEATURES], TABLE["dear"])
    assert on_cpu == [False, True] and spread.model_.to_json() == local.model_.to_json()


def test_workers_may_share_a_process():
    with cluster(5, processes=False, protocol="tcp") as own, distributed.Client(own) as client:
        table = frame(client)
        spread = tilewise.dask.Regressor(**SETTINGS).fit(table[FEATURES], table["price"])
    local = tilewise.Regressor(**SETTINGS).fit(TABLE[FEATURES], PRICE)
    assert len(spread.workers_) == 5 and spread.model_.to_json() == local.model_.to_json()


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_lost_worker_ends_the_job_which_then_resumes(growing, tmp_path, fate):
    client, path = with_workers(growing, 3), tmp_path / "state.json"
    address, process = max(client.run(os.getpid).items())
    table = frame(client)
    model = tilewise.dask.Regressor(
        **SETTINGS | {"n_estimators": 10**6}, max_depth=2, checkpoint=path
    )

    def strike():
        while not path.exists():
            time.sleep(0.1)
        os.kill(process, getattr(signal, fate))

    threading.Thread(target=strike, daemon=True).start()
    try:
        with pytest.raises(tilewise.dask.WorkerLost, match=address):
            model.fit(table[FEATURES], table["price"], timeout=2)
    finally:
        if fate == "SIGSTOP":
            os.kill(process, signal.SIGKILL)
    while address in client.nthreads():
        time.sleep(0.05)

    # A mark in the checkpoint shows that its rounds are not trained again.
    state = json.loads(path.read_text())
    rounds, state["curves"][0][0] = state["model"]["settings"]["rounds"], 0
    del state["checksum"]
    content = json.dumps(state)[:-1]
    path.write_text(f'{content},"checksum":"{zlib.crc32(content.encode()):08x}"}}')
    table = frame(with_workers(client, 3))
    model.set_params(n_estimators=rounds + 3).fit(table[FEATURES], table["price"])
    local = tilewise.Regressor(**model.get_params() | {"checkpoint": None}).fit(
        TABLE[FEATURES], PRICE
    )
    assert model.model_.to_json() == local.model_.to_json()
    assert rounds > 0 and model.evals_result_["train"]["rmse"][0] == 0
