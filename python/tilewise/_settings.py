"""From boosting parameters under our Python names to the settings of the Rust crate."""

import ast
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._aliases import NUMBERED_OBJECTIVES, OBJECTIVES, Parameters
from ._device import Place
from ._dialects import settle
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
    "colsample_bylevel": "columns_by_level",
    "colsample_bynode": "columns_by_node",
    "rate_drop": "drop_rate",
    "skip_drop": "drop_skip",
    "base_score": "base_score",
}
_FLAGS = {"symmetric": "symmetric", "vector_leaves": "vector_leaves"}
#: XGBoost's parameters for the numbers that objectives take.
NUMBERS = {
    "quantile": "quantile_alpha",
    "huber": "huber_slope",
    "tweedie": "tweedie_variance_power",
    **dict.fromkeys(("aft", "aft-logistic", "aft-extreme"), "aft_loss_distribution_scale"),
}
_AFT = {"normal": "aft", "logistic": "aft-logistic", "extreme": "aft-extreme"}
#: What CatBoost calls those numbers. It has others, which mean something else.
_KEYS = {
    "quantile": "alpha",
    "pinball": "alpha",
    "huber": "delta",
    "tweedie": "variance_power",
    "ndcg": "top",
    "map": "top",
}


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
    name, key, number, rest = text.lower(), None, None, None
    if match := re.fullmatch(r"(.+?)[:@](?:(\w+)=)?([-+.,\de]+)(;type=exp)?", name):
        name, key, number, rest = match.groups()
    if name not in names:
        known = ", ".join(dict.fromkeys(names.values()))
        raise ValueError(f"{what} must be one of {known}, but is {text!r}")
    if key not in (None, _KEYS.get(names[name])):
        raise ValueError(f"the setting {key} of {text!r} is not supported")
    if (key == "top" and names[name] == "ndcg") != bool(rest):
        raise ValueError(f"{text!r} is not supported; our NDCG is CatBoost's NDCG:top=N;type=Exp")
    return names[name], number


def objective(given: Parameters, default: str) -> str:
    """With a function for its objective, a model has the link and the metric of `default`."""
    given = settle(given)
    stated = given.get("objective", default)
    text = default if callable(stated) else str(stated)
    name, number = split_name(text, OBJECTIVES, "the objective")
    if name == "aft" and (errors := given.get("aft_loss_distribution")) is not None:
        if errors not in _AFT:
            raise ValueError(f"aft_loss_distribution is {', '.join(_AFT)}, not {errors!r}")
        name = _AFT[errors]
    name = "quantile" if name == "quantiles" else name
    if name not in NUMBERED_OBJECTIVES:
        if number is not None:
            raise ValueError(f"the objective {name} takes no number, but is given as {text!r}")
        return name
    values = [it for it in (number, given.get(NUMBERS.get(name, ""))) if it is not None]
    if values and np.ndim(values[-1]) == 1:
        values[-1] = ",".join(str(amount(NUMBERS[name], it)) for it in values[-1])
    elif len(values) == 2:
        amount(NUMBERS[name], values[1])
    if len({tuple(map(float, str(it).split(","))) for it in values[-2:] if number}) == 2:
        raise ValueError(f"the objective {text!r} and {NUMBERS[name]} disagree; give only one")
    return f"{name}:{values[0]}" if values else name


def booster(
    given: Parameters,
    objective: str,
    features: Sequence[str],
    classes: Callable[[], dict[Any, str]],
) -> Parameters:
    """The arguments of the methods of Rust's `Booster`. `classes` finds each label's name."""
    settings = plain(given) | _constraints(given, features)
    # LightGBM heeds it for no other objective.
    if given.get("is_unbalance") and objective == "binary":
        is_weighted = str(given.get("class_weight", "balanced")) != "balanced"
        if is_weighted or given.get("scale_pos_weight", 1) != 1:
            raise ValueError("is_unbalance rules out class_weight and scale_pos_weight")
        given = given | {"class_weight": "balanced"}
    if (
        count("num_class", given.get("num_class", 1)) > 1
        and 0 < (found := len(classes())) != given["num_class"]
    ):
        raise ValueError(f"num_class is {given['num_class']}, but the labels have {found} classes")
    if "class_weight" in given or given.get("scale_pos_weight", 1) != 1:
        settings |= _class_weights(given, classes())
    return settings


def plain(given: Parameters) -> Parameters:
    """Those that do not depend on the data. One that the user has left out stays out."""
    stated = settle(given)
    settings: Parameters = {}
    for names, read in ((_COUNTS, count), (_AMOUNTS, amount)):
        settings |= {
            ours: read(name, stated[name]) for name, ours in names.items() if name in stated
        }
    settings |= {ours: bool(stated[name]) for name, ours in _FLAGS.items() if name in stated}
    method = given.get("sampling_method", "uniform")
    if method not in ("uniform", "gradient_based"):
        raise ValueError(f"sampling_method must be uniform or gradient_based, but is {method!r}")
    if method == "gradient_based":
        settings = {"sample_by_gradient": True, "subsample": 0.3} | settings
    if isinstance(seed := given.get("random_state", 0), np.random.RandomState):
        seed = seed.randint(2**31)
    settings["seed"] = count("random_state", seed, bits=64)
    # With `_gradients`, the objective is free to name the link.
    if callable(function := stated.get("_gradients", stated.get("objective"))):
        settings["gradients"] = _gradients(function)
    return settings


def as_parameters(settings: Sequence[tuple[str, float]]) -> Parameters:
    """The crate's settings under our Python names."""
    kinds: list[tuple[dict[str, str], Callable[[float], Any]]] = [
        (_COUNTS, int),
        (_AMOUNTS, lambda value: float(str(np.float32(value)))),
        (_FLAGS, bool),
    ]
    known = {ours: (name, kind) for names, kind in kinds for name, ours in names.items()}
    return {known[ours][0]: known[ours][1](value) for ours, value in settings}


def _listed(given: Parameters, name: str) -> Any:
    """XGBoost and LightGBM also take lists as text, such as `(1,0,-1)`."""
    value = given.get(name, [])
    try:
        return ast.literal_eval(value or "[]") if isinstance(value, str) else value
    except (SyntaxError, ValueError):
        raise ValueError(f"{name} must be a list, but is {value!r}") from None


def _constraints(given: Parameters, features: Sequence[str]) -> Parameters:
    ways = _listed(given, "monotone_constraints")
    ways = ways if isinstance(ways, Mapping) else dict(enumerate(np.atleast_1d(ways)))
    if any(way not in (-1, 0, 1) for way in ways.values()):
        raise ValueError("each of the monotone_constraints must be -1, 0 or 1")
    named = zip(column_names(list(ways), features), ways.values(), strict=True)
    sets = _listed(given, "interaction_constraints")
    # So LightGBM spells a single set.
    if len(sets) and all(isinstance(it, str | numbers.Integral) for it in sets):
        sets = [sets]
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
