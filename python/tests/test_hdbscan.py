"""`tilewise.hdbscan` beside the hdbscan package, and the host's metrics beside scikit-learn."""

import inspect
import pickle
from pathlib import Path

import hdbscan as theirs
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
import tilewise
from matplotlib import pyplot
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from tilewise import hdbscan as ours

SCRIPTS = sorted(Path(__file__).with_name("hdbscan_scripts").glob("*.py"))
X, _ = make_blobs(240, n_features=3, centers=5, cluster_std=0.9, random_state=2)
CPU = {"device": "cpu"}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def assert_same_clusters(found, expected):
    assert adjusted_rand_score(found, expected) == 1 and ((found < 0) == (expected < 0)).all()


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda it: it.stem)
def test_a_script_needs_only_another_import(path):
    def results(code):
        exec(compile(code, path, "exec"), names := {})
        return names["results"]

    code = path.read_text()
    assert code.count("import hdbscan\n") == 1
    found = results(code.replace("import hdbscan\n", "from tilewise import hdbscan\n"))
    for name, expected in results(code).items():
        if name.startswith("labels"):
            assert len(set(expected) - {-1}) == len(set(found[name]) - {-1}) > 1, name
            assert adjusted_rand_score(expected, found[name]) > 0.98, name
        else:
            np.testing.assert_allclose(found[name], expected, rtol=0.02, atol=0.005, err_msg=name)


@pytest.mark.parametrize("kind", ["HDBSCAN", "RobustSingleLinkage"])
def test_the_parameters_have_the_packages_order_and_defaults(kind):
    def listed(module):
        given = inspect.signature(getattr(module, kind)).parameters.values()
        own = [it for it in given if it.kind == it.POSITIONAL_OR_KEYWORD]
        return [(it.name, it.name in ("memory", "metric_params") or it.default) for it in own]

    assert listed(ours) == listed(theirs)


def test_all_refusals_come_in_one_message():
    wrong = {
        "cluster_selection_persistence": 0.1,
        "cluster_selection_epsilon_max": 2.0,
        "match_reference_implementation": True,
        "branch_detection_data": True,
        "min_cluster_size": 1,
        "alpha": 0,
        "cluster_selection_epsilon": -1,
        "algorithm": "quick",
        "metric": "arccos",
        "min_sample": 3,
    }
    with pytest.raises(ValueError, match="did you mean 'min_samples'") as caught:
        ours.HDBSCAN(**wrong).fit(X)
    assert len(str(caught.value).splitlines()) == len(wrong)
    assert all(name in str(caught.value) for name in wrong)
    with pytest.raises(AttributeError, match="does not look for branches"):
        _ = ours.BranchDetector


def test_what_only_tunes_the_search_changes_nothing(tmp_path, device):
    tuned = ours.HDBSCAN(
        8,
        algorithm="prims_balltree",
        leaf_size=7,
        memory=str(tmp_path),
        core_dist_n_jobs=-1,
        build_algo="nn_descent",
        build_kwds={"nnd_n_clusters": 4},
        device=device,
        device_memory="2MiB",
    )
    plain = tilewise.HDBSCAN(8, 9, **CPU).fit(X)
    np.testing.assert_array_equal(clone(tuned).fit(X).probabilities_, plain.probabilities_)


@pytest.mark.parametrize("more", [{}, {"cluster_selection_method": "leaf"}, {"metric": "l1"}])
def test_without_ties_every_attribute_is_the_packages(more):
    """With one neighbour no two edges weigh the same."""
    settings = {"gen_min_span_tree": True, "prediction_data": True, "algorithm": "generic"} | more
    found, expected = ours.HDBSCAN(8, 1, **settings, **CPU), theirs.HDBSCAN(8, 1, **settings)
    assert_same_clusters(found.fit_predict(X), expected.fit_predict(X))
    order = [expected.labels_[found.labels_ == it][0] for it in range(found.labels_.max() + 1)]
    assert len(order) > 3
    for name in ("probabilities_", "outlier_scores_", "relative_validity_"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-6)
    np.testing.assert_allclose(found.cluster_persistence_, expected.cluster_persistence_[order])
    own = ours.all_points_membership_vectors(found)
    wanted = theirs.all_points_membership_vectors(expected)[:, order]
    np.testing.assert_allclose(own[found.labels_ >= 0], wanted[found.labels_ >= 0], atol=1e-5)
    # The package scales a row of noise by whichever cluster it happens to number first.
    np.testing.assert_allclose(*(it.T / it.sum(axis=1) for it in (own, wanted)), atol=1e-5)
    for label, other in enumerate(order):
        assert {*map(tuple, found.exemplars_[label])} == {*map(tuple, expected.exemplars_[other])}
        for name in ("weighted_cluster_centroid", "weighted_cluster_medoid"):
            own, wanted = getattr(found, name)(label), getattr(expected, name)(other)
            np.testing.assert_allclose(own, wanted, atol=1e-5)
    for name, weight in [
        ("condensed_tree_", "lambda_val"),
        ("single_linkage_tree_", "distance"),
        ("minimum_spanning_tree_", "distance"),
    ]:
        own, wanted = getattr(found, name), getattr(expected, name)
        assert dict(own.to_pandas().dtypes) == dict(wanted.to_pandas().dtypes)
        np.testing.assert_allclose(*(np.sort(it.to_pandas()[weight]) for it in (own, wanted)))
        assert own.to_numpy().shape == wanted.to_numpy().shape
        sizes = [it.to_networkx().size(weight="weight") for it in (own, wanted)]
        assert sizes[0] == pytest.approx(sizes[1])


def test_new_points_join_where_a_brute_force_says():
    clusterer = ours.HDBSCAN(8, 4, alpha=1.25, **CPU).fit(X)
    new = np.random.default_rng(0).normal(X[:80], 1.5)
    gaps, cores = cdist(new, X), np.sort(cdist(X, X))[:, 4]
    reach = np.maximum(np.maximum(gaps / 1.25, cores), np.sort(gaps)[:, [3]])
    labels, _, rows = ours.approximate_predict(clusterer, new, return_connecting_points=True)
    np.testing.assert_allclose(reach[np.arange(80), rows], reach.min(axis=1), rtol=1e-6)
    assert 0 < (labels < 0).sum() < 80 and (labels == clusterer.labels_[rows])[labels >= 0].all()
    scores = ours.approximate_predict_scores(clusterer, X)
    np.testing.assert_allclose(scores, clusterer.outlier_scores_, atol=1e-6)


def test_rows_that_are_not_finite_copies_and_no_clusters():
    odd = pd.DataFrame(np.vstack([X, X[:1].repeat(20, axis=0)]), columns=list("abc"))
    odd.loc[1, "a"], odd.loc[2, "b"] = np.nan, np.inf
    clusterer = ours.HDBSCAN(8, **CPU).fit(odd)
    assert list(clusterer.labels_[1:3]) == [-1, -1] and not clusterer.probabilities_[1:3].any()
    np.testing.assert_array_equal(
        ours.approximate_predict(clusterer, odd[list("cba")])[0], clusterer.labels_
    )
    for shares in (
        ours.all_points_membership_vectors(clusterer),
        ours.membership_vector(clusterer, odd),
    ):
        assert ((shares >= 0) & (shares.sum(axis=1, keepdims=True) < 1 + 1e-9)).all()
        assert not shares[1:3].any() and shares[0, clusterer.labels_[0]] == pytest.approx(1)
    assert np.isfinite(ours.approximate_predict_scores(clusterer, odd)).all()
    clusterer.condensed_tree_.plot(select_clusters=True).figure.canvas.draw()
    with pytest.raises(ValueError, match="2 features"):
        ours.approximate_predict(clusterer, X[:, :2])
    with pytest.raises(ValueError, match="none of the"):
        clusterer.weighted_cluster_centroid(-1)
    few = ours.HDBSCAN(50, **CPU).fit(X[:9])
    assert set(few.labels_) == {-1} and ours.membership_vector(few, X).shape == (240, 0)


def test_the_plots_draw_what_the_trees_hold():
    clusterer = ours.HDBSCAN(8, **CPU).fit(X[:, :2])
    axes = clusterer.condensed_tree_.plot(select_clusters=True, label_clusters=True, log_size=True)
    assert len(axes.patches) == len(axes.texts) == clusterer.labels_.max() + 1
    linkage = clusterer.single_linkage_tree_
    for options, joins in [({}, 239), ({"truncate_mode": "lastp", "p": 12}, 11)]:
        tops = [it[:, 1].max() for it in linkage.plot(**options).collections[0].get_segments()]
        np.testing.assert_allclose(np.sort(tops), linkage.to_numpy()[-joins:, 2])
    edges = clusterer.minimum_spanning_tree_.plot().collections[0].get_segments()
    assert {tuple(end) for it in edges for end in it} == {*map(tuple, X[:, :2])}


@pytest.mark.parametrize("more", [{}, {"metric": "cityblock"}, {"mst_raw_dist": True}])
def test_the_validity_index_is_the_packages(more):
    labels = tilewise.HDBSCAN(8, **CPU).fit_predict(X)
    found, expected = (
        it.validity_index(X, labels, per_cluster_scores=True, **more) for it in (ours, theirs)
    )
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-6)


def test_the_functions_give_the_packages_tuples():
    found, expected = (it.hdbscan(X, 8, 1, gen_min_span_tree=True) for it in (ours, theirs))
    assert [it.shape for it in found] == [it.shape for it in expected]
    assert_same_clusters(found[0], expected[0])
    # The package's other algorithms cut a hierarchy whose edges they have not sorted.
    plain = {"alpha": 1.0, "algorithm": "generic"}
    found, expected = (it.robust_single_linkage(X, 1.2, **plain) for it in (ours, theirs))
    assert_same_clusters(found[0], expected[0])


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        ("chebyshev", None),
        ("canberra", None),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1}),
        ("seuclidean", {"V": np.array([1, 2, 0.5])}),
        ("mahalanobis", {"VI": np.diag([1, 2, 0.5])}),
        (lambda a, b, power: abs(a - b).sum() ** power, {"power": 0.5}),
    ],
)
def test_other_metrics_give_scikit_learns_clusters(metric, parameters):
    settings = {"metric": metric, "metric_params": parameters, "store_centers": "both"}
    points = X[:120].copy()
    found = tilewise.HDBSCAN(6, 2, **settings, **CPU).fit(points)
    expected = sklearn.cluster.HDBSCAN(6, 2, algorithm="brute", copy=True, **settings).fit(points)
    assert_same_clusters(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.probabilities_, expected.probabilities_, atol=1e-6)
    for name in ("centroids_", "medoids_"):
        both = (np.sort(getattr(it, name), axis=0) for it in (found, expected))
        np.testing.assert_allclose(*both, atol=1e-5)


def test_precomputed_distances_give_the_tree_of_their_points():
    settings = {"min_samples": 5, "alpha": 1.25, **CPU}
    expected = tilewise.HDBSCAN(8, **settings).fit(X)
    found = tilewise.HDBSCAN(8, metric="precomputed", **settings).fit(cdist(X, X))
    found = pickle.loads(pickle.dumps(found))
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.minimum_spanning_tree_, expected.minimum_spanning_tree_)
    np.testing.assert_array_equal(
        *(it.recut(min_cluster_size=40).labels_ for it in (found, expected))
    )
    with pytest.raises(ValueError, match="only the tree is kept"):
        found.predict(cdist(X, X))
    odd = np.vstack([[np.nan, 0, 0], X, [0, np.inf, 0]])
    labels = tilewise.HDBSCAN(8, metric="minkowski", metric_params={"w": np.ones(3)}, **settings)
    assert list(labels.fit_predict(odd)) == [-3, *expected.labels_, -2]
    sparse = tilewise.HDBSCAN(8, **settings).fit(scipy.sparse.csr_array(X))
    np.testing.assert_array_equal(sparse.predict(scipy.sparse.csr_array(X)), expected.labels_)


def test_unknown_distances_are_never_crossed():
    graph = kneighbors_graph(X, 100, mode="distance")
    graph, settings = graph.maximum(graph.T), {"metric": "precomputed", "min_samples": 1}
    for own, peer in [(tilewise.HDBSCAN, sklearn.cluster.HDBSCAN), (ours.HDBSCAN, theirs.HDBSCAN)]:
        assert_same_clusters(*(it(8, **settings).fit_predict(graph.copy()) for it in (own, peer)))
    is_across = (np.arange(240) % 2)[:, None] != np.arange(240) % 2
    labels = tilewise.HDBSCAN(8, **settings).fit_predict(np.where(is_across, np.inf, cdist(X, X)))
    assert (labels >= 0).mean() > 0.9 and set(labels[::2]) & set(labels[1::2]) <= {-1}


@pytest.mark.parametrize(
    ("settings", "data", "said"),
    [
        ({}, X, "must be square"),
        ({}, np.triu(cdist(X, X)), "the same both ways"),
        ({}, -cdist(X, X), "NaN or negative"),
        ({}, np.full((9, 9), np.nan), "NaN or negative"),
        ({}, np.ones((3, 3)), "from 1 to the 3"),
        ({}, scipy.sparse.eye(9), "stores 1 distances"),
        ({}, scipy.sparse.block_diag([np.ones((6, 6))] * 3), "3 separate parts"),
        ({"store_centers": "both"}, cdist(X, X), "needs the points"),
        ({"min_cluster_size": 1}, cdist(X, X), "at least 2"),
        ({"algorithm": "kd_tree"}, cdist(X, X), "leave algorithm out"),
        ({"metric": "l2", "metric_params": {"V": 1}}, X, "no parameter V"),
        ({"metric": "minkowski", "p": -1}, X, "above 0"),
        ({"metric": lambda a, b: np.nan}, X[:9], "NaN or negative"),
    ],
)
def test_bad_distances_are_refused(settings, data, said):
    with pytest.raises(ValueError, match=said):
        tilewise.HDBSCAN(**{"metric": "precomputed"} | settings).fit(data)


def test_a_pickle_without_the_later_parameters_opens():
    fitted = tilewise.HDBSCAN(8, p=2, **CPU).fit(X)
    del fitted.metric_params, fitted._is_all_pairs
    loaded = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(loaded.predict(X), clone(loaded).fit_predict(X))
