"""From boosting parameters under our Python names to the settings of the Rust crate."""

import ast
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._aliases import OBJECTIVES, Parameters
from ._device import Place
from ._labels import spell
from ._tables import column_names

Array = NDArray[Any]

_COUNTS = {
    "n_estimators": "rounds",
    "max_depth": "depth",
    "max_leaves": "leaves",
    "min_child_samples": "min_rows",
    "gradient_bits": "gradient_bits",
    "combinations": "combinations",
    "words": "words",
}
_AMOUNTS = {
    "learning_rate": "learning_rate",
    "reg_alpha": "l1",
    "reg_lambda": "l2",
    "gamma": "min_gain",
    "min_child_weight": "min_child_weight",
    "max_delta_step": "max_step",
    "subsample": "subsample",
    "bagging_temperature": "bagging_temperature",
    "colsample_bytree": "columns_by_tree",
    "colsample_bynode": "columns_by_node",
}
#: Other libraries take these values for "no limit".
_NO_LIMIT = {"max_depth": (0, -1), "max_leaves": (0,), "max_delta_step": (0,)}
_PARAMETERS = {
    "quantile": "quantile_alpha",
    "huber": "huber_slope",
    "tweedie": "tweedie_variance_power",
}
_MAX_LEVELS = 16
_LOW_BITS = 4


def count(name: str, value: Any, bits: int = 32) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 2**bits:
        raise ValueError(f"{name} must be a whole number from 0 to 2^{bits} - 1, but is {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, but is {value!r}")
    return float(value)


def place(given: Parameters) -> Place:
    device, number = given.get("device"), str(given.get("gpu_id", -1))
    if number != "-1" and str(device).lower() in ("gpu", "cuda"):
        if not number.isdecimal():
            raise ValueError(f"one fit uses one GPU, not {number!r}; tilewise.dask uses several")
        device = f"gpu:{number}"
    return Place(device, given.get("memory"), given.get("n_jobs"))


def split_name(text: str, names: Mapping[str, str], what: str) -> tuple[str, str | None]:
    """Our name and the number in, say, `ndcg@5`, `quantile:0.9` or `Huber:delta=2`."""
    name, number = text.lower(), None
    if match := re.fullmatch(r"(.+?)[:@](?:\w+=)?([-+.\de]+)", name):
        name, number = match.groups()
    if name not in names:
        known = ", ".join(dict.fromkeys(names.values()))
        raise ValueError(f"{what} must be one of {known}, but is {text!r}")
    return names[name], number


def objective(given: Parameters, default: str) -> str:
    """With a function for its objective, a model has the link and the metric of `default`."""
    stated = given.get("objective", default)
    text = default if callable(stated) else str(stated)
    name, number = split_name(text, OBJECTIVES, "the objective")
    if name not in _PARAMETERS:
        if number is not None:
            raise ValueError(f"the objective {name} takes no number, but is given as {text!r}")
        return name
    alpha = given.get("alpha") if _alpha_is_the_objectives(given) else None
    values = [it for it in (number, given.get(_PARAMETERS[name]), alpha) if it is not None]
    return f"{name}:{values[0]}" if values else name


def _alpha_is_the_objectives(given: Parameters) -> bool:
    """So it is in LightGBM. In XGBoost, `alpha` is L1."""
    name = str(given.get("objective")).lower()
    return name in ("quantile", "huber") and _PARAMETERS[name] not in given


def booster(
    given: Parameters, columns: Sequence[str], classes: Callable[[], dict[Any, str]]
) -> Parameters:
    """The arguments of the methods of Rust's `Booster`. `classes` finds each label's name."""
    settings = plain(given) | _constraints(given, columns)
    if given.get("num_class", 1) > 1 and 0 < (found := len(classes())) != given["num_class"]:
        raise ValueError(f"num_class is {given['num_class']}, but the labels have {found} classes")
    if "class_weight" in given or given.get("scale_pos_weight", 1) != 1:
        settings |= _class_weights(given, classes())
    return settings


def plain(given: Parameters) -> Parameters:
    """Those that do not depend on the data."""
    stated = {
        name: value
        for name, value in given.items()
        if not (name in _NO_LIMIT and value in _NO_LIMIT[name])
    }
    if "alpha" in given and not _alpha_is_the_objectives(given):
        if stated.setdefault("reg_alpha", given["alpha"]) != given["alpha"]:
            raise ValueError("reg_alpha and alpha both set reg_alpha; give only one")
    if given.get("bayesian"):
        stated.setdefault("bagging_temperature", 1)
    if given.get("use_quantized_grad"):
        stated.setdefault("gradient_bits", _LOW_BITS)
    elif "use_quantized_grad" in given:
        stated.pop("gradient_bits", None)
    if "max_depth" in given and "max_depth" not in stated and "max_leaves" not in stated:
        stated["max_depth"] = _MAX_LEVELS

    settings: Parameters = {}
    for names, read in ((_COUNTS, count), (_AMOUNTS, amount)):
        settings |= {
            ours: read(name, stated[name]) for name, ours in names.items() if name in stated
        }
    method = given.get("sampling_method", "uniform")
    if method not in ("uniform", "gradient_based"):
        raise ValueError(f"sampling_method must be uniform or gradient_based, but is {method!r}")
    if method == "gradient_based":
        settings = {"sample_by_gradient": True, "subsample": 0.3} | settings
    if isinstance(seed := given.get("random_state", 0), np.random.RandomState):
        seed = seed.randint(2**31)
    settings["seed"] = count("random_state", seed, bits=64)
    if callable(given.get("objective")):
        settings["gradients"] = _gradients(given["objective"])
    return settings


def _listed(value: Any) -> Any:
    """XGBoost also takes lists as text, such as `(1,0,-1)`."""
    return ast.literal_eval(value) if isinstance(value, str) else value


def _constraints(given: Parameters, features: Sequence[str]) -> Parameters:
    ways = _listed(given.get("monotone_constraints", {}))
    ways = ways if isinstance(ways, Mapping) else dict(enumerate(np.atleast_1d(ways)))
    if any(way not in (-1, 0, 1) for way in ways.values()):
        raise ValueError("each of the monotone_constraints must be -1, 0 or 1")
    named = zip(column_names(list(ways), features), ways.values(), strict=True)
    sets = _listed(given.get("interaction_constraints", []))
    return {
        "monotone": [(name, bool(way > 0)) for name, way in named if way],
        "interaction": [column_names(it, features) for it in sets],
    }


def _class_weights(given: Parameters, names: dict[Any, str]) -> Parameters:
    stated, classes = given.get("class_weight", {}), list(names.values())
    is_balanced = isinstance(stated, str)
    if is_balanced and stated != "balanced":
        raise ValueError(f"class_weight must be 'balanced', a dict or a list, but is {stated!r}")
    if isinstance(stated, Mapping):
        weights = {names.get(it, spell(it)): float(weight) for it, weight in stated.items()}
    elif is_balanced:
        weights = {}
    elif not classes:
        raise ValueError("for a target that is given by name, class_weight must be a dict")
    elif len(stated) == len(classes):
        weights = dict(zip(classes, map(float, stated), strict=True))
    else:
        raise ValueError(f"there are {len(stated)} class weights for {len(classes)} classes")
    if (scale := given.get("scale_pos_weight", 1)) != 1:
        if len(classes) != 2:
            raise ValueError("scale_pos_weight needs labels of two classes; use class_weight")
        weights[classes[1]] = weights.get(classes[1], 1.0) * amount("scale_pos_weight", scale)
    return {"balance_classes": is_balanced, "class_weight": list(weights.items())}


def squeezed(values: Array) -> Array:
    """Without the axis of the outputs, if there is only one."""
    return values[:, 0] if values.shape[1] == 1 else values


def _gradients(function: Callable[[Array, Array], Any]) -> Callable[[Array, Array], list[Array]]:
    def derive(margins: Array, labels: Array) -> list[Array]:
        both = [np.asarray(it, np.float32) for it in function(labels, squeezed(margins))]
        if [it.shape for it in both] != [squeezed(margins).shape] * 2:
            shape = squeezed(margins).shape
            raise ValueError(f"the objective must give gradients and hessians of shape {shape}")
        return [it.reshape(margins.shape) for it in both]

    return derive
