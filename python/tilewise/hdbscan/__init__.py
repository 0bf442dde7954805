"""The names, defaults and meanings of the hdbscan package, on Tilewise's HDBSCAN.

Write `from tilewise import hdbscan` in place of `import hdbscan`.
"""

from typing import NoReturn

from . import plots, prediction, validity
from ._estimators import HDBSCAN, RobustSingleLinkage, hdbscan, robust_single_linkage
from .prediction import (
    all_points_membership_vectors,
    approximate_predict,
    approximate_predict_scores,
    membership_vector,
)
from .validity import validity_index

__all__ = [
    "HDBSCAN", "RobustSingleLinkage", "all_points_membership_vectors", "approximate_predict",
    "approximate_predict_scores", "hdbscan", "membership_vector", "plots", "prediction",
    "robust_single_linkage", "validity", "validity_index",
]  # fmt: skip

# Pickles then name a class by its public path.
HDBSCAN.__module__ = RobustSingleLinkage.__module__ = __name__

_BRANCHES = "Tilewise does not look for branches within clusters"
_ABSENT = {
    "BranchDetector": _BRANCHES,
    "approximate_predict_branch": _BRANCHES,
    "detect_branches_in_clusters": _BRANCHES,
    "flat": "for fewer clusters, raise cluster_selection_epsilon",
}


def __getattr__(name: str) -> NoReturn:
    if name in _ABSENT:
        raise AttributeError(f"{name} is not supported: {_ABSENT[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
