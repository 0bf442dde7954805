import numpy as np
import pytest
import sklearn.cluster
import tilewise
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

#: These compare weights with repeated rows, under the defaults and on 15 rows.
TIES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{it}_data" for it in ["dense", "sparse"]],
    "the default of L2 follows the mean weight, and rounding chooses among equally good splits",
)
EXPECTED_FAILURES = {
    tilewise.Classifier: TIES,
    tilewise.Regressor: TIES,
    tilewise.HDBSCAN: dict.fromkeys(
        TIES, "clusters are numbered by their first rows, and the check shuffles the rows"
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [tilewise.Classifier, tilewise.Regressor, tilewise.HDBSCAN])
def test_check_estimator(kind):
    expected = EXPECTED_FAILURES[kind]
    results = check_estimator(kind(), expected_failed_checks=expected, on_fail=None)
    failed = {it["check_name"]: it["exception"] for it in results if it["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error!r:.600}" for name, error in failed.items())
    assert {it["check_name"] for it in results if it["status"] == "xfail"} >= {*expected} - {*TIES}
    assert len(results) > 40


@pytest.mark.parametrize("kind", [tilewise.Classifier, tilewise.Regressor])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_weights_equal_repeated_rows_where_no_splits_tie(kind, form, device):
    random = np.random.default_rng(0)
    X, weights = random.integers(0, 8, (600, 3)).astype(float), random.integers(0, 5, 600)
    y = np.digitize(X @ [1, 0.6, 0.3] + random.normal(size=600), [5, 8])

    def fitted(rows, **weights):
        # By default these two follow the mean weight, which is 1 for the repeated rows.
        model = kind(n_estimators=5, max_depth=3, reg_lambda=1, min_child_weight=1, device=device)
        model.fit(form(X[rows]), y[rows], **weights)
        return getattr(model, "predict_proba", model.predict)(form(X))

    rows = np.arange(600)
    repeated = fitted(rows.repeat(weights))
    assert np.abs(fitted(rows, sample_weight=weights) - repeated).max() < 1e-4
    assert np.abs(fitted(rows) - repeated).max() > 1e-2


def test_a_grid_search_over_a_pipeline_in_two_processes(device):
    X, y = load_breast_cancer(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), tilewise.Classifier(iterations=10, device=device))
    grid = {"classifier__max_depth": [1, 3], "classifier__l2_leaf_reg": [1.0, 1e5]}
    apart = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    alone = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert apart.best_params_["classifier__l2_leaf_reg"] == 1 and apart.best_score_ > 0.9
    assert list(apart.cv_results_["mean_test_score"]) == list(alone.cv_results_["mean_test_score"])


def test_a_clone_has_its_own_aliases():
    first = tilewise.Regressor(iterations=3)
    second = clone(first).set_params(iterations=4)
    assert (first.get_params()["iterations"], second.get_params()["iterations"]) == (3, 4)


def test_hdbscan_agrees_with_scikit_learn(device):
    X, _ = make_blobs(600, centers=4, cluster_std=0.5, random_state=3)
    settings = {"min_cluster_size": 20, "min_samples": 5, "store_centers": "both"}
    ours = tilewise.HDBSCAN(**settings, device=device).fit(X)
    theirs = sklearn.cluster.HDBSCAN(**settings, copy=True).fit(X)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.99
    for name in ("centroids_", "medoids_"):
        a, b = (np.sort(getattr(it, name), axis=0) for it in (ours, theirs))
        np.testing.assert_allclose(a, b, atol=0.15)
    np.testing.assert_array_equal(
        ours.dbscan_clustering(0.3) < 0, theirs.dbscan_clustering(0.3) < 0
    )
