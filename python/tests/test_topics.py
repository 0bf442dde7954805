"""The real BERTopic on our HDBSCAN, and labels for new points."""

import os
import pickle
from pathlib import Path

import bertopic
import hdbscan
import numpy as np
import pandas as pd
import pytest
import tilewise
import tilewise.hdbscan
from bertopic import BERTopic
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

REVIEWS = Path(os.environ.get("TILEWISE_DATA", ""), "boosting/clothing_reviews.train.csv.gz")
LEAVES = {"cluster_selection_method": "leaf"}
SUBJECTS = [
    "goal match keeper league striker coach",
    "flour oven butter dough sugar yeast",
    "orbit planet rocket comet lunar probe",
    "violin chord tempo choir melody organ",
]


@pytest.fixture(scope="module", params=["made", "real"])
def corpus(request):
    """Texts, and their embeddings by latent semantic analysis, which needs no trained model."""
    if request.param == "made":
        random, words = np.random.default_rng(0), [it.split() for it in SUBJECTS]
        own = [[*random.choice(words[it % 4], 7 * (it % 9 > 0))] for it in range(500)]
        texts = [" ".join([*it, *random.choice(sum(words, []), 5)]) for it in own]
    elif REVIEWS.exists():
        texts = pd.read_csv(REVIEWS)["review"].dropna().tolist()[:1200]
    else:
        pytest.skip("TILEWISE_DATA does not have the real tables")
    counts = TfidfVectorizer(stop_words="english", min_df=3).fit_transform(texts)
    return texts, normalize(TruncatedSVD(12, random_state=0).fit_transform(counts))


def topics_by(clusterer, texts, embeddings):
    model = BERTopic(umap_model=PCA(5), hdbscan_model=clusterer, calculate_probabilities=True)
    topics, shares = model.fit_transform(texts, embeddings)
    return model, np.array(topics), shares


@pytest.mark.parametrize(
    "clusterer",
    [
        tilewise.HDBSCAN(15, 6, **LEAVES, device="cpu"),
        tilewise.hdbscan.HDBSCAN(15, 5, **LEAVES, device="cpu"),
    ],
    ids=["plain", "hdbscan"],
)
def test_bertopic_has_probabilities_and_reduces_outliers(corpus, clusterer):
    (texts, new_texts), (known, new) = ((it[:-100], it[-100:]) for it in corpus)
    peer = hdbscan.HDBSCAN(15, 5, **LEAVES, prediction_data=True, approx_min_span_tree=False)
    _, expected, _ = topics_by(peer, texts, known)
    model, topics, shares = topics_by(clusterer, texts, known)
    count, is_noise = topics.max() + 1, topics < 0
    assert count == expected.max() + 1 > 2 and adjusted_rand_score(topics, expected) > 0.95
    assert shares.shape == (len(texts), count) and is_noise.any()
    assert (shares.argmax(axis=1) == topics)[~is_noise].mean() > 0.95

    reduced = np.array(
        model.reduce_outliers(texts, list(topics), probabilities=shares, strategy="probabilities")
    )
    np.testing.assert_array_equal(reduced, np.where(is_noise, shares.argmax(axis=1), topics))
    for options in ({"strategy": "c-tf-idf"}, {"strategy": "embeddings", "embeddings": known}):
        assert min(model.reduce_outliers(texts, list(topics), **options)) == 0

    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.transform(texts, known)[0], topics)
    found, shares = model.transform(new_texts, new)
    found = np.array(found)
    assert shares.shape == (100, count)
    assert (shares.argmax(axis=1) == found)[found >= 0].mean() > 0.95


def test_bertopic_runs_on_our_umap_too(corpus):
    texts, embeddings = corpus
    mapper = tilewise.UMAP(n_components=5, min_dist=0, metric="cosine", n_epochs=100, device="cpu")
    clusterer = tilewise.HDBSCAN(15, **LEAVES, device="cpu")
    model = BERTopic(umap_model=mapper, hdbscan_model=clusterer, calculate_probabilities=True)
    topics = np.array(model.fit_transform(texts, embeddings)[0])
    again = np.array(model.transform(texts[:200], embeddings[:200] + 1e-4)[0])
    assert topics.max() >= 3 and (again == topics[:200])[topics[:200] >= 0].mean() > 0.8


@pytest.mark.parametrize("kind", [tilewise.HDBSCAN, tilewise.hdbscan.HDBSCAN])
def test_bertopic_knows_a_model_that_it_has_only_loaded(kind, monkeypatch):
    points = np.random.default_rng(0).normal(size=(90, 2)) + np.arange(90)[:, None] % 3 * 20
    saved, module = pickle.dumps(kind(15, device="cpu").fit(points)), bertopic._bertopic
    for name in ("is_supported_hdbscan", "hdbscan_delegator"):
        monkeypatch.setattr(module, name, getattr(bertopic.cluster._utils, name))
    loaded, peer = pickle.loads(saved), hdbscan.HDBSCAN(15, prediction_data=True).fit(points)
    for model in (loaded, peer):
        assert module.is_supported_hdbscan(model)
        assert module.hdbscan_delegator(model, "membership_vector", points[:2]).shape == (2, 3)
    assert not module.is_supported_hdbscan(PCA())


def test_new_points_get_the_labels_that_a_fit_with_them_gives():
    """Where the package's prediction differs from ours, the package's own fit sides with us.

    Its prediction counts one neighbour more for a new point than its fit does, and one fewer for
    the fitted rows, so it calls too many points noise.
    """
    random = np.random.default_rng(0)
    points = random.normal(size=(12, 5))[random.integers(0, 12, 560)] * 2
    points += random.normal(size=points.shape)
    known, new = points[:400], points[400:]
    settings = {"min_cluster_size": 8, "min_samples": 2, "algorithm": "generic"}
    peer = hdbscan.HDBSCAN(prediction_data=True, **settings).fit(known)
    own = tilewise.hdbscan.HDBSCAN(device="cpu", **settings).fit(known)

    def as_the_peers(label, labels):
        """The peer's number for the cluster that most of this one's fitted rows are in."""
        return -1 if label < 0 else pd.Series(peer.labels_[labels == label]).mode()[0]

    refits = (hdbscan.HDBSCAN(**settings).fit_predict(np.vstack([known, it])) for it in new)
    truth = np.array([as_the_peers(it[-1], it[:-1]) for it in refits])
    labels = tilewise.hdbscan.approximate_predict(own, new)[0]
    ours = np.array([as_the_peers(it, own.labels_) for it in labels])
    theirs = hdbscan.approximate_predict(peer, new)[0]
    differ = ours != theirs
    assert differ.sum() >= 10 and (ours == truth)[differ].mean() > 0.75
    assert (ours == truth).mean() > max((theirs == truth).mean(), 0.9)

    # A fit's core distance is that to the second neighbour, and the prediction has the first.
    gaps = np.sort(cdist(known, known))
    np.testing.assert_allclose(peer.prediction_data_.core_distances, gaps[:, 1])
