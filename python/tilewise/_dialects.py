"""Parameters of other libraries whose meaning depends on the parameters beside them."""

from ._aliases import Parameters

_MAX_LEVELS = 16
_LIGHTGBM_LEAVES = 31
_LOW_BITS = 4
#: The share of rows that CatBoost's Bernoulli bootstrap takes by default.
_BERNOULLI_SHARE = 0.66
#: Only LightGBM and scikit-learn spell objectives so, and neither takes `alpha` for L1.
_WITHOUT_ALPHA = (
    "regression regression_l1 regression_l2 l1 l2 mse lambdarank softmax squared_error "
    "absolute_error"
).split()
_OBJECTIVE_NUMBERS = {"quantile": "quantile_alpha", "huber": "huber_slope"}


def settle(given: Parameters) -> Parameters:
    """A copy in which our own parameters say all that those others mean."""
    settled = dict(given)
    for step in (_limits, _sampling, _alpha, _quantizing, _dropping):
        step(settled)
    if settled.pop("save_snapshot", True) is False:
        settled.pop("checkpoint", None)
    return settled


def _state(given: Parameters, name: str, value: object, source: str) -> None:
    if given.setdefault(name, value) != value:
        raise ValueError(f"{name} and {source} both set {name}; give only one")


def _limits(given: Parameters) -> None:
    """A depth of -1 is LightGBM's "no limit", where the leaves have one, and 0 is XGBoost's."""
    if given.get("max_depth") in (0, -1):
        if given.pop("max_depth") == -1:
            given.setdefault("max_leaves", _LIGHTGBM_LEAVES)
        if not given.get("max_leaves"):
            given["max_depth"] = _MAX_LEVELS
    for name in ("max_leaves", "max_delta_step"):
        if given.get(name) == 0:
            del given[name]
    if given.pop("_by_level", False) and "max_leaves" in given:
        raise ValueError(
            "with max_leaves a tree takes its best splits first, and not level by level; "
            "give grow_policy='lossguide', or only max_depth"
        )


def _sampling(given: Parameters) -> None:
    """LightGBM draws rows only at a frequency above 0, and its default frequency is 0."""
    frequency, bootstrap = given.pop("subsample_freq", None), given.pop("_bootstrap", None)
    if "bagging_fraction" in given:
        _state(given, "subsample", given.pop("bagging_fraction"), "bagging_fraction")
        frequency = frequency or 0
    if isinstance(frequency, str):
        raise ValueError(f"subsample_freq must be a whole number, but is {frequency!r}")
    if frequency is not None and frequency <= 0:
        given.pop("subsample", None)
    if given.pop("_goss", False) and given.get("subsample") == 1:
        del given["subsample"]
    if bootstrap == "bayesian":
        given.setdefault("bagging_temperature", 1)
    elif bootstrap == "bernoulli":
        given.setdefault("subsample", _BERNOULLI_SHARE)
    elif bootstrap == "no" and (given.get("subsample", 1) != 1 or given.get("bagging_temperature")):
        raise ValueError("bootstrap_type='No' rules out subsample and bagging_temperature")


def _alpha(given: Parameters) -> None:
    """In XGBoost it is L1. In LightGBM and scikit-learn it belongs to two objectives."""
    is_loss = "loss" in given
    if is_loss:
        _state(given, "objective", given.pop("loss"), "loss")
    if "alpha" not in given:
        return
    alpha, objective = given.pop("alpha"), str(given.get("objective")).lower()
    if is_loss and objective == "huber":
        raise ValueError(
            "with loss='huber', alpha is a quantile of the errors in scikit-learn, but an error in "
            "LightGBM; give that error as huber_slope"
        )
    if objective in _OBJECTIVE_NUMBERS and _OBJECTIVE_NUMBERS[objective] not in given:
        given[_OBJECTIVE_NUMBERS[objective]] = alpha
    elif objective not in _WITHOUT_ALPHA:
        _state(given, "reg_alpha", alpha, "alpha")


def _quantizing(given: Parameters) -> None:
    """LightGBM's number of bins counts only once quantizing is turned on."""
    is_on, bins = given.pop("use_quantized_grad", None), given.pop("num_grad_quant_bins", None)
    if is_on and bins is not None:
        bits = max(2, (int(bins) - 1).bit_length())
        _state(given, "gradient_bits", bits, "num_grad_quant_bins")
    elif is_on:
        given.setdefault("gradient_bits", _LOW_BITS)
    elif is_on is not None:
        given.pop("gradient_bits", None)


def _dropping(given: Parameters) -> None:
    """LightGBM's DART drops rounds by default, and XGBoost's only if told to."""
    if given.pop("_dart", None) == "lightgbm":
        given.setdefault("rate_drop", 0.1)
        given.setdefault("skip_drop", 0.5)
