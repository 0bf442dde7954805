import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilewise
from conftest import ROOT

forks = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork")


def test_what_was_pickled_on_a_gpu_predicts_without_one(numbers, script, tmp_path):
    X, y = numbers
    model = tilewise.Regressor(n_estimators=3, device="cuda").fit(X, y)
    clusters = tilewise.HDBSCAN(20, device="cuda").fit(X[:, :2])
    saved = (model, clusters, X, model.predict(X), clusters.predict(X[:, :2]))
    (tmp_path / "saved").write_bytes(pickle.dumps(saved))
    code = """
        import pickle, pytest, tilewise
        model, clusters, X, predictions, labels = pickle.load(open("saved", "rb"))
        with pytest.warns(UserWarning, match="running on the CPU"):
            same = [model.predict(X) == predictions, clusters.predict(X[:, :2]) == labels]
        print(tilewise.adapters(), *map(all, same))
    """
    assert script(code, WGPU_BACKEND="noop") == "[] True True"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_the_first_release_open():
    saved = pickle.loads((ROOT / "tests/formats/estimators-1.pickle").read_bytes())
    model, clusters, X = saved["classifier"], saved["hdbscan"], np.array(saved["X"])
    np.testing.assert_allclose(model.predict_proba(X), saved["chances"], atol=1e-6)
    assert list(model.classes_) == ["high", "low"] and model.get_params()["iterations"] == 3
    assert len(model.evals_result_["train"]["logloss"]) == 3
    assert list(clusters.predict(X)) == list(clusters.labels_) == saved["labels"]


@forks
def test_a_forked_worker_predicts_but_cannot_use_the_gpu(script):
    code = """
        import multiprocessing, numpy as np, pytest, tilewise
        X = np.random.default_rng(0).random((5000, 3))
        model = tilewise.Regressor(n_estimators=3, device="gpu").fit(X, X[:, 0])
        expected, keys = model.predict(X), tilewise.HashSet(device="gpu")
        fit = lambda **more: tilewise.Regressor(n_estimators=3, **more).fit(X, X[:, 0]).predict(X)
        on_cpu = fit(device="cpu", n_jobs=2)

        def serve(_):
            global keys
            for use in (lambda: keys.insert([1]), lambda: model.fit(X, X[:, 0])):
                with pytest.raises(tilewise.DeviceError, match="before this process was forked"):
                    use()
            del keys
            same = model.predict(X) == expected, fit() == on_cpu, fit(n_jobs=2) == on_cpu
            return list(map(all, same))

        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.apply(serve, [0]), keys.insert([1]))
    """
    assert script(code) == "True True True 1"


@forks
def test_ctrl_c_ends_a_fit_while_other_threads_run(script, device):
    code = f"""
        import os, signal, threading, time, numpy as np, tilewise
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((2000, 3))
        model = tilewise.Regressor(n_estimators=1, max_depth=2, device="{device}").fit(X, X[:, 0])
        # This thread needs the GIL, which the fit would hold for hours.
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(X, X[:, 0], n_estimators=10**8)
        except KeyboardInterrupt:
            print(model.model_.rounds, model.fit(X, X[:, 0], n_estimators=2).model_.rounds)
    """
    assert script(code) == "1 2"


@forks
def test_ctrl_c_ends_an_insert_and_leaves_the_set_sound(script):
    code = """
        import os, signal, threading, numpy as np, tilewise
        signal.signal(signal.SIGINT, signal.default_int_handler)
        keys, table = np.arange(40_000_000, dtype="u4"), tilewise.HashSet("u4", device="cpu")
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            table.insert(keys)
        except KeyboardInterrupt:
            print(len(table) < len(keys), table.insert([len(keys)]))
    """
    assert script(code) == "True 1"


def test_threads_share_a_device(numbers, device):
    def fit(depth):
        model = tilewise.Regressor(n_estimators=3, max_depth=depth, device=device, memory="64MiB")
        return model.fit(*numbers).predict(numbers[0])

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, [1, 2, 3])), [fit(it) for it in [1, 2, 3]])
