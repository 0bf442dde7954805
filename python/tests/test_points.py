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
