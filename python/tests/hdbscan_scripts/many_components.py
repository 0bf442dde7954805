"""The clustering of docs/failures.md, small: few neighbours leave very many components."""

import hdbscan
import numpy as np

data = np.random.default_rng(0).random((6000, 2), np.float32) + np.arange(6000)[:, None] % 3 * 5
clusterer = hdbscan.HDBSCAN(
    min_cluster_size=1000, min_samples=1, approx_min_span_tree=False, gen_min_span_tree=True
)
results = {
    "labels": clusterer.fit_predict(data),
    "weights of the tree": np.sort(clusterer.minimum_spanning_tree_.to_numpy()[:, 2]) * 1000,
    "probabilities": clusterer.probabilities_,
}
