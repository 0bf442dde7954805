"""Gradient boosting, hash tables, group-by, join and HDBSCAN on any GPU, within a memory budget."""

from ._callbacks import OptunaPruning, Round
from ._check import Check, check
from ._core import VERSION as __version__
from ._core import DeviceError
from ._dataset import Dataset
from ._device import adapters
from ._estimators import Classifier, Ranker, Regressor
from ._explanations import TreeExplainer
from ._fold_runs import CrossValidation
from ._hash_tables import HashMap, HashSet
from ._hdbscan import HDBSCAN
from ._model import Model
from ._plots import plot_condensed_tree, plot_importance
from ._points import (
    Edges,
    Neighborhoods,
    NeighborIndex,
    Neighbors,
    minimum_spanning_tree,
    nearest_neighbors,
)
from ._relations import factorize, group_by, join, unique
from ._training import cv, train
from ._tree_plot import plot_tree
from ._umap import UMAP

__all__ = [
    "HDBSCAN", "UMAP", "Check", "Classifier", "CrossValidation", "Dataset", "DeviceError", "Edges",
    "HashMap", "HashSet", "Model", "NeighborIndex", "Neighborhoods", "Neighbors", "OptunaPruning",
    "Ranker", "Regressor", "Round", "TreeExplainer", "__version__", "adapters", "check", "cv",
    "factorize", "group_by", "join", "minimum_spanning_tree", "nearest_neighbors",
    "plot_condensed_tree", "plot_importance", "plot_tree", "train", "unique",
]  # fmt: skip

# Pickles then name a class by its public path, and outlast a move between private modules.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
