"""Places on a map, sets of tags, and a matrix of distances."""

import hdbscan
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances

random = np.random.default_rng(0)
towns = np.array([[48.86, 2.35], [51.51, -0.13], [52.52, 13.40]])
stops = pd.DataFrame(
    towns.repeat(80, axis=0) + random.normal(0, 0.05, (240, 2)), columns=["lat", "lon"]
)
places = hdbscan.HDBSCAN(15, metric="haversine", cluster_selection_epsilon=5 / 6371)
stops["cluster"] = places.fit_predict(np.radians(stops[["lat", "lon"]]))

tags = np.eye(3, dtype=bool).repeat(40, axis=0).repeat(12, axis=1) ^ (
    random.random((120, 36)) < 0.05
)
flowers = load_iris().data
distances = pairwise_distances(flowers, metric="cosine")
gappy = flowers.copy()
gappy[[3, 70], 1] = np.nan

results = {
    "labels of places": stops["cluster"].to_numpy(),
    "labels of tags": hdbscan.HDBSCAN(10, metric="jaccard").fit_predict(tags),
    "labels from distances": hdbscan.HDBSCAN(10, metric="precomputed").fit_predict(distances),
    "labels by blocks": hdbscan.HDBSCAN(10, metric="manhattan").fit_predict(flowers),
    "labels by a power": hdbscan.HDBSCAN(10, metric="minkowski", p=3).fit_predict(flowers),
    "labels with gaps": hdbscan.HDBSCAN(10).fit_predict(gappy),
}
