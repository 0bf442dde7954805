"""Compare settings by their validity, and try other ways to select clusters."""

import hdbscan
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import StandardScaler

spreads = [0.3, 0.3, 0.6, 0.9]
centres = [(0, 0), (2, 0), (8, 5), (-5, 8)]
data, _ = make_blobs(500, centers=centres, cluster_std=spreads, random_state=3)
data = StandardScaler().fit_transform(data)

results = {}
for params in ParameterGrid({"min_cluster_size": [20, 60], "min_samples": [1, 5, None]}):
    clusterer = hdbscan.HDBSCAN(gen_min_span_tree=True, approx_min_span_tree=False, **params)
    clusterer.fit(data)
    results[f"labels of {params}"] = clusterer.labels_
    results[f"validity of {params}"] = clusterer.relative_validity_

results["DBCV"] = hdbscan.validity.validity_index(data, clusterer.labels_)
for name, params in {
    "leaves": {"cluster_selection_method": "leaf", "min_samples": 1},
    "merged": {"cluster_selection_epsilon": 0.5},
    "limited": {"max_cluster_size": 130, "core_dist_n_jobs": 1},
}.items():
    results[f"labels, {name}"] = hdbscan.HDBSCAN(25, **params).fit_predict(data)
results["labels of DBSCAN"] = clusterer.dbscan_clustering(cut_distance=0.3, min_cluster_size=5)
results["noise"] = np.mean(results["labels, leaves"] == -1)
