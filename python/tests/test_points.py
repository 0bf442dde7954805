import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.cluster.hierarchy
import scipy.sparse.csgraph
import sklearn.neighbors
import tilewise
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs

X, BLOBS = make_blobs(300, n_features=3, centers=3, cluster_std=0.4, random_state=1)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_neighbors_are_scikit_learns(device, metric):
    theirs = sklearn.neighbors.NearestNeighbors(n_neighbors=6, metric=metric).fit(X)
    for queries in (None, X[:20] + 0.3):
        found = tilewise.nearest_neighbors(X, 6, queries=queries, metric=metric, device=device)
        distances, indices = theirs.kneighbors(X if queries is None else queries)
        np.testing.assert_array_equal(found.indices, indices)
        np.testing.assert_allclose(found.distances, distances, atol=1e-5)
    others = tilewise.nearest_neighbors(X, 6, include_self=False, metric=metric, device=device)
    np.testing.assert_array_equal(others.indices, theirs.kneighbors()[1])


def test_the_spanning_tree_is_scipys(device):
    theirs = scipy.sparse.csgraph.minimum_spanning_tree(squareform(pdist(X))).tocoo()
    first, second, weight = tilewise.minimum_spanning_tree(X, device=device)
    pairs = np.sort([theirs.row, theirs.col], axis=0)
    assert set(zip(first, second, strict=True)) == set(zip(*pairs, strict=True))
    np.testing.assert_allclose(weight, np.sort(theirs.data), atol=1e-5)


def test_a_clustering_as_bertopic_uses_it(device):
    model = tilewise.HDBSCAN(min_cluster_size=15, prediction_data=True, device=device)
    labels = model.fit(X.astype(np.float16), y=None).labels_
    assert model.n_clusters_ == len(set(zip(labels, BLOBS, strict=True))) == 3
    assert list(model.predict(np.r_[X[:9], [[99, 99, 99]]])) == [*labels[:9], -1]
    assert (model.membership(2)[0][:, 0] == labels).all()
    assert scipy.cluster.hierarchy.is_valid_linkage(model.single_linkage_tree_)
    assert model.relative_validity_ > 0.5 and len(model.cluster_persistence_) == 3
    assert sorted(it.get_text() for it in tilewise.plot_condensed_tree(model).texts) == list("012")


def test_points_come_from_frames_lists_and_files(tmp_path):
    expected, frame = tilewise.HDBSCAN(15).fit(X), pd.DataFrame(X, columns=list("abc"))
    frame.to_parquet(tmp_path / "points.parquet")
    for table in (pa.table({"vector": X.tolist()}), tmp_path / "points.parquet", frame):
        model = tilewise.HDBSCAN(15).fit(table)
        np.testing.assert_array_equal(model.probabilities_, expected.probabilities_)
    np.testing.assert_array_equal(model.predict(frame[list("cab")]), expected.predict(X))


def test_memberships_have_a_column_for_each_cluster(device):
    model = tilewise.HDBSCAN(15, prediction_data=True, device=device).fit(X[:280], y=None)
    shares = model.all_points_membership_vectors()
    assert shares.shape == (280, 3) and (shares.argmax(axis=1) == model.labels_).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1 - model.outlier_scores_, atol=1e-6)
    clusters, top = model.membership(3)
    np.testing.assert_allclose(np.take_along_axis(shares, clusters, axis=1), top, atol=1e-6)

    (labels, chances), new = model.approximate_predict(X), model.membership_vector(X)
    assert len(set(zip(labels, BLOBS, strict=True))) == 3 and chances.shape == (300,)
    assert (new[:280] == shares).all() and (new.argmax(axis=1) == labels).all()


def test_degrees_keep_their_differences_in_every_container(device, tmp_path):
    random = np.random.default_rng(0)
    towns = random.uniform([25, -125], [49, -67], (10, 2))
    degrees = towns[np.arange(400) % 10] + random.normal(0, 2e-5, (400, 2))
    all_pairs = squareform(pdist(degrees))
    frame = pd.DataFrame(degrees, columns=["lat", "lon"])
    frame.to_csv(tmp_path / "places.csv", index=False)
    lists = pa.table({"at": degrees.tolist()})
    for table in (degrees, degrees.tolist(), frame, lists, tmp_path / "places.csv"):
        found = tilewise.nearest_neighbors(table, 4, device=device)
        np.testing.assert_array_equal(found.indices, all_pairs.argsort()[:, :4])
        np.testing.assert_allclose(found.distances, np.sort(all_pairs)[:, :4], rtol=1e-6)


def test_integers_beyond_float64_stay_apart(tmp_path):
    times = 1_700_000_000_000_000_001 + np.array([[0], [7], [9]])
    frame = pd.DataFrame(times, columns=["t"])
    frame.to_csv(tmp_path / "times.csv", index=False)
    for table in (times, times.tolist(), frame, tmp_path / "times.csv"):
        assert list(tilewise.minimum_spanning_tree(table, device="cpu").weight) == [2, 7]


def test_settings_can_be_text():
    blob = X[BLOBS == 0]
    assert tilewise.HDBSCAN("60", allow_single_cluster="true").fit(blob).n_clusters_ == 1
    assert tilewise.HDBSCAN("60", allow_single_cluster="false").fit(blob).n_clusters_ == 0


def test_an_index_answers_as_scikit_learn_does(device):
    frame, queries = pd.DataFrame(X, columns=["a", "b", "c"]), X[:20] + 0.3
    index = tilewise.NeighborIndex(frame, device=device)
    theirs = sklearn.neighbors.NearestNeighbors().fit(X)
    shuffled = pd.DataFrame(queries, columns=frame.columns)[["c", "a", "b"]]
    for asked in (queries, shuffled):
        np.testing.assert_array_equal(
            index.nearest(asked, 4).indices, theirs.kneighbors(queries, 4)[1]
        )
    starts, indices, distances = index.within(queries, 0.9)
    expected = theirs.radius_neighbors(queries, 0.9, sort_results=True)
    np.testing.assert_array_equal(np.diff(starts), [len(it) for it in expected[1]])
    np.testing.assert_array_equal(indices, np.concatenate(expected[1]))
    np.testing.assert_allclose(distances, np.concatenate(expected[0]), rtol=1e-6)


def test_the_haversine_distance_is_scikit_learns(device):
    places = np.random.default_rng(0).uniform([-1.5, -3.1], [1.5, 3.1], (300, 2))
    found = tilewise.nearest_neighbors(places, 4, metric="haversine", device=device)
    theirs = sklearn.neighbors.NearestNeighbors(n_neighbors=4, metric="haversine").fit(places)
    distances, indices = theirs.kneighbors(places)
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-6)
    swapped = pd.DataFrame(places[:, ::-1] / 3, columns=["lng", "lat"])
    for call in (tilewise.nearest_neighbors, tilewise.NeighborIndex):
        with pytest.raises(ValueError, match="a latitude and then a longitude"):
            call(swapped, metric="haversine", device=device)
    with pytest.raises(ValueError, match="radians"):
        tilewise.HDBSCAN(metric="haversine", device=device).fit(np.degrees(places))


def test_another_cut_is_a_fit_with_the_same_min_samples():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = tilewise.HDBSCAN(4, cluster_selection_method="leaf", device="cpu").fit(frame)
    before, cut = fitted.labels_.copy(), fitted.recut(min_cluster_size=40)
    again = tilewise.HDBSCAN(40, 4, cluster_selection_method="leaf", device="cpu").fit(frame)
    assert cut.get_params() == again.get_params()
    assert cut.n_clusters_ < fitted.n_clusters_
    np.testing.assert_array_equal(cut.probabilities_, again.probabilities_)
    np.testing.assert_array_equal(cut.predict(frame[["c", "b", "a"]]), again.labels_)
    np.testing.assert_array_equal(fitted.labels_, before)
    for label, rows in enumerate(cut.exemplar_indices_):
        assert set(cut.labels_[rows]) == {label}
        assert set(cut.probabilities_[rows]) == {1}
    with pytest.raises(ValueError, match="min_samples"):
        fitted.recut(min_samples=9)
