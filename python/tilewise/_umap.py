"""UMAP as a transformer of scikit-learn."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _core, _labels, _points, _settings, _tables
from ._base import Estimator
from ._device import Place, Size
from ._model import Path

Array = NDArray[Any]

#: Parameters with the crate's names for them.
_COUNTS = {
    "n_neighbors": "neighbors",
    "n_components": "dimensions",
    "negative_sample_rate": "negative_samples",
}
_AMOUNTS = {
    "min_dist": "min_distance",
    "spread": "spread",
    "learning_rate": "learning_rate",
    "repulsion_strength": "repulsion",
    "local_connectivity": "local_connectivity",
    "set_op_mix_ratio": "union_share",
    "target_weight": "label_weight",
}
_STARTS = {
    "auto": "spectral", "spectral": "spectral", "tswspectral": "spectral", "pca": "pca",
    "random": "random",
}  # fmt: skip
#: Those of umap-learn that only tune its own search and descent.
_WITHOUT_EFFECT = (
    "low_memory transform_queue_size angular_rp_forest force_approximation_algorithm verbose "
    "tqdm_kwds transform_seed compatibility_layout nearest_neighbor_backend optimizer "
    "precomputed_knn target_n_neighbors dens_lambda dens_frac dens_var_shift"
).split()
#: Those of umap-learn that must keep their defaults.
_FIXED: dict[str, Any] = {
    "output_metric": "euclidean",
    "target_metric": "categorical",
    "transform_mode": "embedding",
    **dict.fromkeys(["densmap", "output_dens", "unique"], False),
    **dict.fromkeys(["metric_kwds", "output_metric_kwds", "target_metric_kwds"]),
    "disconnection_distance": None,
}


class UMAP(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A map in few dimensions on which neighbours stay together, from exact neighbours.

    The parameters have umap-learn's names and meanings. `init` is "spectral", "pca", "random" or
    an array. One `random_state` gives the same map on every device, and None stands for 0.
    """

    embedding_: Array

    def __init__(
        self,
        n_neighbors: int = 15,
        n_components: int = 2,
        metric: str = "euclidean",
        *,
        n_epochs: int | None = None,
        learning_rate: float = 1.0,
        init: Any = "spectral",
        min_dist: float = 0.1,
        spread: float = 1.0,
        set_op_mix_ratio: float = 1.0,
        local_connectivity: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        a: float | None = None,
        b: float | None = None,
        target_weight: float = 0.5,
        random_state: int | np.random.RandomState | None = None,
        device: str | None = None,
        memory: Size = None,
        n_jobs: int | None = None,
        **aliases: Any,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.init = init
        self.min_dist = min_dist
        self.spread = spread
        self.set_op_mix_ratio = set_op_mix_ratio
        self.local_connectivity = local_connectivity
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.a = a
        self.b = b
        self.target_weight = target_weight
        self.random_state = random_state
        self.device = device
        self.memory = memory
        self.n_jobs = n_jobs
        self._aliases = aliases

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _refusals(self) -> list[str]:
        refusals = []
        for name, value in self._aliases.items():
            if name not in _FIXED and name not in _WITHOUT_EFFECT:
                refusals.append(f"there is no parameter {name!r}")
            elif name in _FIXED and (value or None) != (_FIXED[name] or None):
                refusals.append(f"{name} can only be {_FIXED[name]!r}")
        if isinstance(self.init, str) and self.init not in _STARTS:
            refusals.append(f"init is spectral, pca, random or an array, not {self.init!r}")
        if not isinstance(self.metric, str):
            refusals.append("the metric must be a name, such as 'cosine'")
        return refusals

    def _for_core(self) -> dict[str, Any]:
        if refusals := self._refusals():
            raise ValueError("; ".join(refusals))
        settings: dict[str, Any] = {"metric": self.metric, "curve": None, "epochs": None}
        for names, read in ((_COUNTS, _settings.count), (_AMOUNTS, _settings.amount)):
            settings |= {ours: read(name, getattr(self, name)) for name, ours in names.items()}
        if self.a is not None and self.b is not None:
            settings["curve"] = [_settings.amount("a", self.a), _settings.amount("b", self.b)]
        if self.n_epochs is not None:
            settings["epochs"] = _settings.count("n_epochs", self.n_epochs)
        seed = self.random_state or 0
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        start = _STARTS[self.init] if isinstance(self.init, str) else "spectral"
        return settings | {"start": start, "seed": _settings.count("random_state", seed, bits=64)}

    def fit(self, X: Any, y: Any = None) -> "UMAP":
        """With classes in `y` the map keeps those apart, and -1 is a class that is not known."""
        settings, points = self._for_core(), _points.read(X)
        _points.check_order(points, self.metric)
        start = None if isinstance(self.init, str) else np.require(self.init, np.float32, "A")
        if start is not None and start.ndim != 2:
            raise ValueError("an array for init needs a row for each point")
        device = Place(self.device, self.memory, self.n_jobs).open()
        named = (_points.for_core(points), points.columns if points.is_named else [])
        hints = (None if y is None else _class_numbers(y), start)
        self._adopt(_core.Embedding.fit(device, named, settings, hints))
        self._note_features(points.columns, points.is_named)
        return self

    def _adopt(self, embedding: _core.Embedding) -> None:
        self._map, self.embedding_ = embedding, embedding.places()
        self._n_features_out = self.embedding_.shape[1]

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X, y).embedding_

    def transform(self, X: Any) -> Array:
        """Places new rows among those that were fitted. A row's place depends on no other."""
        check_is_fitted(self, "embedding_")
        points = _points.read(X)
        self._check_width(points)
        names = getattr(self, "feature_names_in_", None)
        columns = list(names) if names is not None and points.is_named else None
        device = Place(self.device, self.memory, self.n_jobs).open_or_cpu()
        return self._map.transform(device, _points.for_core(points, columns))

    def save(self, path: Path) -> None:
        """Writes the map and its points to a file that Rust and the command read too."""
        check_is_fitted(self, "embedding_")
        self._map.save(os.fspath(path))

    @classmethod
    def load(cls, path: Path) -> "UMAP":
        """Reads what `save` or the command wrote."""
        embedding = _core.Embedding.load(os.fspath(path))
        header = json.loads(embedding.header())
        settings, names = header["settings"], header["column_names"]
        a, b = settings["curve"] or (None, None)
        own = {name: settings[ours] for name, ours in (_COUNTS | _AMOUNTS).items()}
        own |= {"n_epochs": settings["epochs"], "random_state": settings["seed"]}
        umap = cls(metric=settings["metric"], init=settings["start"], a=a, b=b, **own)
        umap._adopt(embedding)
        umap._note_features(names or _tables.numbered(header["columns"]), bool(names))
        return umap


def _class_numbers(y: Any) -> Array:
    labels = _labels.vector(y)
    if labels.dtype.kind == "f" and (labels != np.floor(labels)).any():
        raise ValueError("y must hold classes; leave it out for a map of the points alone")
    classes, numbers = np.unique(labels, return_inverse=True)
    is_unknown = np.array([it == -1 for it in classes.tolist()], bool)[numbers]
    return np.where(is_unknown, -1, numbers).astype(np.int64)
