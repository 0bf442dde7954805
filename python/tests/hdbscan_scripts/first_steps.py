"""Cluster some shapes, and look at the three trees."""

import hdbscan
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_moons

moons, _ = make_moons(n_samples=160, noise=0.05, random_state=1)
blobs, _ = make_blobs(160, centers=[(-1, 2.5), (1.5, 2.2)], cluster_std=0.22, random_state=1)
data = np.vstack([moons, blobs])

clusterer = hdbscan.HDBSCAN(min_cluster_size=10, gen_min_span_tree=True)
clusterer.fit(data)

_, (left, middle, right) = plt.subplots(1, 3, figsize=(15, 4))
clusterer.minimum_spanning_tree_.plot(axis=left, edge_cmap="viridis", node_size=10)
clusterer.single_linkage_tree_.plot(axis=middle, cmap="viridis", colorbar=True)
clusterer.condensed_tree_.plot(axis=right)

robust = hdbscan.RobustSingleLinkage(cut=0.2, k=7, alpha=1.0, algorithm="generic")
tree = clusterer.condensed_tree_.to_pandas()
results = {
    "labels": clusterer.labels_,
    "labels at a cut": clusterer.single_linkage_tree_.get_clusters(0.25, min_cluster_size=4),
    "labels of robust single linkage": robust.fit_predict(data),
    "mean probability": clusterer.probabilities_.mean(),
    "persistence": np.sort(clusterer.cluster_persistence_),
    "weight of the tree": clusterer.minimum_spanning_tree_.to_pandas()["distance"].sum(),
    "last join": clusterer.single_linkage_tree_.to_pandas()["distance"].max(),
    "forks": (tree["child_size"] > 1).sum(),
    "nodes": clusterer.condensed_tree_.to_networkx().number_of_nodes(),
    "centroids": sorted(
        tuple(clusterer.weighted_cluster_centroid(it)) for it in range(clusterer.labels_.max() + 1)
    ),
}
