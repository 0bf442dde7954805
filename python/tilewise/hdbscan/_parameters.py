"""From the hdbscan package's parameters to those of `tilewise.HDBSCAN`."""

import difflib
import math
import numbers
from typing import Any

from .. import _metrics
from .._aliases import Parameters

#: These mean the same to both, but for `min_samples`, which the caller converts.
_HONOURED = (
    "min_cluster_size min_samples cluster_selection_epsilon max_cluster_size metric p alpha "
    "cluster_selection_method allow_single_cluster device n_jobs verbose"
).split()
#: These tune the search, cache it, or ask for what is always kept. The last four are cuML's.
_PASSED_OVER = (
    "algorithm leaf_size memory approx_min_span_tree gen_min_span_tree core_dist_n_jobs "
    "prediction_data build_algo build_kwds output_type handle"
).split()
#: The one value that each can have, and the reason.
_REFUSED: dict[str, tuple[object, str]] = {
    "cluster_selection_persistence": (
        0,
        "clusters are not merged by persistence; cluster_selection_epsilon merges them by distance",
    ),
    "cluster_selection_epsilon_max": (
        math.inf,
        "clusters have no limit of distance; max_cluster_size limits their rows",
    ),
    "match_reference_implementation": (
        False,
        "the Java program's labelling is not copied; nearest to it is a min_samples less by 1 and "
        "a min_cluster_size more by 1",
    ),
    "branch_detection_data": (False, "Tilewise does not look for branches within clusters"),
}
_OF_METRICS = ("V", "VI", "w")
_ALGORITHMS = "best generic prims_kdtree prims_balltree boruvka_kdtree boruvka_balltree".split()
_LEAST = {"min_cluster_size": 2, "min_samples": 1, "max_cluster_size": 0, "leaf_size": 1}


def translate(given: Parameters) -> Parameters:
    """All that is wrong with them comes in one error."""
    problems = [
        f"{name}={given[name]!r} is not supported: {reason}"
        for name, (only, reason) in _REFUSED.items()
        if given.get(name, only) not in (only, None)
    ]
    for name, least in _LEAST.items():
        value: Any = given.get(name)
        is_left_out = value is None and name != "min_cluster_size"
        if not is_left_out and not (isinstance(value, numbers.Integral) and int(value) >= least):
            problems.append(f"{name} must be a whole number of at least {least}, but is {value!r}")
    for name, bound in (("alpha", "above 0"), ("cluster_selection_epsilon", "of at least 0")):
        value = given[name]
        is_number = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
        if not is_number or (name, value) == ("alpha", 0):
            problems.append(f"{name} must be a number {bound}, but is {value!r}")
    choices = {"algorithm": _ALGORITHMS, "cluster_selection_method": ["eom", "leaf"]}
    for name, allowed in choices.items():
        if given.get(name, allowed[0]) not in allowed:
            problems.append(f"{name} is one of {', '.join(allowed)}, not {given[name]!r}")
    known = [*_HONOURED, *_PASSED_OVER, *_REFUSED, "device_memory"]
    others = {name: it for name, it in given.items() if name not in known}
    # A function for the metric gets all other keywords.
    if not callable(given["metric"]):
        for name in [it for it in others if it not in _OF_METRICS]:
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            problems.append(f"there is no parameter {name!r}{hint}")
            del others[name]
    try:
        _metrics.resolve(given["metric"], others, given.get("p"))
    except ValueError as error:
        problems.append(str(error))
    if problems:
        raise ValueError("\n".join(problems))
    ours = {name: given[name] for name in _HONOURED if name in given}
    return ours | {"metric_params": others, "memory": given.get("device_memory")}
