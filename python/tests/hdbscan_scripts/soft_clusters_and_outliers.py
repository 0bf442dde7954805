"""Soft memberships, outlier scores, and new points."""

import pickle

import hdbscan
import numpy as np
from sklearn.datasets import make_blobs

random = np.random.default_rng(0)
points, _ = make_blobs(700, centers=[(0, 0), (5, 1), (2, 6)], cluster_std=0.6, random_state=0)
data, new_points = np.vstack([points[:600], random.uniform(-4, 10, (30, 2))]), points[600:]

clusterer = hdbscan.HDBSCAN(min_cluster_size=25, prediction_data=True).fit(data)
clusterer = pickle.loads(pickle.dumps(clusterer))
soft = hdbscan.all_points_membership_vectors(clusterer)
threshold = np.quantile(clusterer.outlier_scores_, 0.95)
labels, strengths = hdbscan.approximate_predict(clusterer, new_points)
new_soft = hdbscan.prediction.membership_vector(clusterer, new_points)

results = {
    "labels": clusterer.labels_,
    "labels by the largest share": soft.argmax(axis=1),
    "mean largest share": soft.max(axis=1).mean(),
    "outliers": np.flatnonzero(clusterer.outlier_scores_ > threshold),
    "exemplars": sorted(map(len, clusterer.exemplars_)),
    "labels of new points": labels,
    "labels of new points by share": new_soft.argmax(axis=1),
    "mean strength": strengths.mean(),
    "mean largest new share": new_soft.max(axis=1).mean(),
    "far score": hdbscan.approximate_predict_scores(clusterer, np.array([[30.0, 30.0]])),
}
