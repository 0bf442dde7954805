"""The metrics of HDBSCAN: those that a device has, and those that the host takes from SciPy."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sklearn.neighbors import BallTree, KDTree

_ON_DEVICE = {
    **{it: it for it in ("euclidean", "cosine", "manhattan", "haversine", "earth")},
    **{"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"},
}
#: These compare truth values.
BOOLEAN = ("dice", "jaccard", "matching", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
#: With the parameters that each takes.
_ON_HOST = {
    **dict.fromkeys(BOOLEAN, "w"),
    **dict.fromkeys("braycurtis canberra chebyshev correlation hamming sqeuclidean".split(), "w"),
    **{"mahalanobis": "V VI", "minkowski": "p w", "seuclidean": "V", "precomputed": ""},
}
_SPELLINGS = {"p": "minkowski", "infinity": "chebyshev"}
_TREES = {"kd_tree": KDTree, "ball_tree": BallTree}


class Metric(NamedTuple):
    #: The crate's name for it, or else SciPy's, "precomputed" or a function of two points.
    name: str | Callable[..., float]
    is_on_device: bool
    parameters: dict[str, Any]


def resolve(metric: Any, parameters: Mapping[str, Any] | None, p: Any = None) -> Metric:
    """`p` is the power of "minkowski", and does not count for the others."""
    if not isinstance(parameters, Mapping | None):
        raise ValueError(f"metric_params must be a dict, but is {parameters!r}")
    own = dict(parameters or {})
    if callable(metric):
        return Metric(metric, False, own)
    name = _SPELLINGS.get(str(metric).lower(), str(metric).lower())
    if name not in _ON_DEVICE and name not in _ON_HOST:
        known = ", ".join([*_ON_DEVICE, *sorted(_ON_HOST)])
        raise ValueError(f"the metric must be a function or one of {known}, but is {metric!r}")
    if unknown := sorted(own.keys() - _ON_HOST.get(name, "").split()):
        raise ValueError(f"the metric {name} has no parameter {', '.join(unknown)}")
    if name == "minkowski":
        power = own.setdefault("p", 2 if p is None else p)
        if not isinstance(power, numbers.Real) or not float(power) > 0:
            raise ValueError(f"p must be a number above 0, but is {power!r}")
        if own.get("w") is None and float(power) in (1, 2):
            return Metric("manhattan" if float(power) == 1 else "euclidean", True, {})
    return Metric(_ON_DEVICE.get(name, name), name in _ON_DEVICE, own)


def check_algorithm(metric: Metric, algorithm: object) -> None:
    """As in scikit-learn, a tree cannot be asked for with a metric that it could not serve."""
    tree = _TREES.get(str(algorithm))
    if tree and not metric.is_on_device and metric.name not in tree.valid_metrics:
        raise ValueError(
            f"a {algorithm} cannot search by the metric {metric.name!r}; leave algorithm out"
        )
