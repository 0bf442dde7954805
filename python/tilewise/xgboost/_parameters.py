"""Every parameter of XGBoost, and what it comes to here."""

import ast
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.special

from .._settings import squeezed
from .._switch import rules
from .._switch.columns import Columns, places_of
from .._switch.formulas import Metric, mean
from .._switch.recipe import Recipe, by_gain, by_order, class_labels, link_of
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals, Rulebook
from ._config import XGBoostError, get_config
from ._metrics import metrics_for

#: Those that have the same name and meaning here, with XGBoost's defaults.
DEFAULTS: Parameters = {
    "learning_rate": 0.3,
    "gamma": 0.0,
    "min_child_weight": 1.0,
    "max_delta_step": 0.0,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "colsample_bylevel": 1.0,
    "colsample_bynode": 1.0,
    "reg_lambda": 1.0,
    "reg_alpha": 0.0,
}
_LINEAR = "there are no linear boosters"

RULES = Rulebook(
    honoured=[
        "learning_rate eta", "gamma min_split_loss", "reg_lambda lambda", "reg_alpha alpha",
        "seed random_state", "nthread n_jobs",
        *"""booster device gpu_id verbosity validate_parameters disable_default_eval_metric
        max_depth min_child_weight max_delta_step subsample sampling_method colsample_bytree
        colsample_bylevel colsample_bynode tree_method scale_pos_weight updater grow_policy
        max_leaves max_bin
        num_parallel_tree monotone_constraints interaction_constraints multi_strategy rate_drop
        skip_drop objective base_score eval_metric num_class tweedie_variance_power huber_slope
        quantile_alpha aft_loss_distribution aft_loss_distribution_scale ndcg_exp_gain
        boost_from_average""".split(),
    ],
    passed_over="""max_cat_to_onehot max_cat_threshold max_cached_hist_node seed_per_iteration
        refresh_leaf use_rmm use_cuda_async_pool extmem_single_page sparse_threshold predictor
        sketch_eps single_precision_histogram deterministic_histogram debug_synchronize silent
        fail_on_invalid_gpu_id use_label_encoder enable_categorical num_feature num_target
        lambdarank_pair_method lambdarank_num_pair_per_sample lambdarank_normalization
        lambdarank_score_normalization lambdarank_bias_norm""".split(),
    noted={
        "sample_type": (("uniform",), "DART drops each round with the same chance"),
        "one_drop": ((0,), "DART may drop no round"),
    },
    refused={
        "process_type": (("default",), "existing trees are not updated; train anew"),
        "normalize_type": (("tree",), "DART weighs a new tree as one of those dropped"),
        "lambdarank_unbiased": ((0,), "position bias is not estimated"),
        "feature_weights": ((), "columns are sampled with equal chances"),
        "expectile_alpha": ((), "there is no expectile loss; give it as a custom objective"),
        "feature_selector": ((), _LINEAR),
        "top_k": ((), _LINEAR),
    },
)  # fmt: skip

_WHOLE = "max_depth max_leaves max_bin num_parallel_tree num_class seed nthread verbosity gpu_id"
_REAL = " ".join(DEFAULTS) + (
    " scale_pos_weight rate_drop skip_drop tweedie_variance_power huber_slope"
    " aft_loss_distribution_scale"
)

#: Ours for each, with the parameter that gives its number, and that parameter's default.
_OBJECTIVES: dict[str, tuple[str, str | None, float | None]] = {
    "reg:squarederror": ("squared", None, None),
    "reg:linear": ("squared", None, None),
    "reg:squaredlogerror": ("squared", None, None),
    "reg:logistic": ("logistic", None, None),
    "reg:pseudohubererror": ("huber", "huber_slope", 1.0),
    "reg:absoluteerror": ("mae", None, None),
    "reg:quantileerror": ("quantile", "quantile_alpha", None),
    "reg:gamma": ("gamma", None, None),
    "reg:tweedie": ("tweedie", "tweedie_variance_power", 1.5),
    "count:poisson": ("poisson", None, None),
    "binary:logistic": ("binary", None, None),
    "binary:logitraw": ("binary", None, None),
    "binary:hinge": ("squared", None, None),
    "multi:softmax": ("multiclass", None, None),
    "multi:softprob": ("multiclass", None, None),
    "rank:ndcg": ("rank", None, None),
    "rank:map": ("rank-map", None, None),
    "rank:pairwise": ("rank-pairs", None, None),
    "survival:cox": ("cox", None, None),
    "survival:aft": ("aft", "aft_loss_distribution_scale", 1.0),
}
_UPDATERS = ("grow_quantile_histmaker", "grow_histmaker", "grow_colmaker", "grow_gpu_hist",
             "grow_gpu_approx", "prune", "sync")  # fmt: skip
#: XGBoost's `base_score` where it cannot be estimated.
_PLAIN_SCORE = 0.5
#: Enough for a bin for each value of a small table, which makes the search exact.
_EXACT_BINS = 1024


def objective_in(params: Mapping[str, Any]) -> str:
    """XGBoost takes `num_class` alone for several classes."""
    has_classes = int(params.get("num_class") or 0) > 1
    return str(params.get("objective") or ("multi:softmax" if has_classes else "reg:squarederror"))


def plan(
    params: Mapping[str, Any], rows: Rows, columns: Columns, obj: Callable[[Array], Any] | None
) -> tuple[Recipe, list[Metric]]:
    """`obj` is the user's function from margins to derivatives."""
    refusals = Refusals("xgboost", XGBoostError)
    given = RULES.read(params, refusals)
    rules.check_numbers(given, _WHOLE, _REAL, refusals)
    is_told = given.get("validate_parameters", True) and _own(given, "verbosity") > 0
    if is_told and (unknown := RULES.unknown(given)):
        listed = ", ".join(f'"{it}"' for it in unknown)
        warnings.warn(f"Parameters: {{ {listed} }} are not used.", stacklevel=2)
    given["objective"] = name = objective_in(given)
    recipe = Recipe("squared")
    with refusals.about("objective", name):
        recipe = _objective(given, name, rows, obj is not None)
        if obj is not None:
            recipe.follow(obj)
    _trees(given, recipe, rows, refusals)
    for constraint, read in (
        ("monotone_constraints", _monotone),
        ("interaction_constraints", _sets),
    ):
        with refusals.about(constraint, given.get(constraint)):
            recipe.settings[constraint] = read(_literal(given.get(constraint, ())), columns.names)
    with refusals.about("base_score", given.get("base_score")):
        _start(given, recipe, rows)
    metrics = metrics_for(given, refusals)
    refusals.check()
    recipe.settings |= _place(given)
    return recipe, metrics


def _own(given: Parameters, name: str) -> Any:
    return given.get(name, get_config()[name])


def _place(given: Parameters) -> Parameters:
    device = given.get("device")
    if device is None and "gpu" in f"{given.get('tree_method')} {given.get('updater')}":
        device = "gpu"
    if device in ("gpu", "cuda") and given.get("gpu_id", -1) >= 0:
        device = f"gpu:{given['gpu_id']}"
    return rules.place(given, device, _own(given, "nthread") or None)


def _literal(value: Any) -> Any:
    try:
        return ast.literal_eval(value or "()") if isinstance(value, str) else value
    except (SyntaxError, ValueError):
        raise ValueError("it must be a list") from None


def numbers_in(value: Any) -> Array:
    return np.atleast_1d(np.asarray(_literal(value), np.float64))


def _objective(given: Parameters, name: str, rows: Rows, is_custom: bool) -> Recipe:
    if name not in _OBJECTIVES:
        raise ValueError(f"it can be {', '.join(_OBJECTIVES)}")
    ours, parameter, default = _OBJECTIVES[name]
    if ours == "aft" and (errors := given.get("aft_loss_distribution", "normal")) != "normal":
        ours = f"aft-{errors}"
    if parameter is not None:
        if (number := given.get(parameter, default)) is None:
            raise ValueError(f"it needs {parameter}")
        ours += ":" + ",".join(map(str, numbers_in(number).tolist()))
    recipe = Recipe(ours)
    if rows.y.ndim > 1 and not ours.startswith("aft") and (is_custom or name in _DERIVED):
        raise ValueError("derivatives from the host serve only one target")
    if ours == "multiclass":
        recipe.classes = classes = given.get("num_class", 0)
        if classes < 2:
            raise ValueError("it needs num_class")
        class_labels(rows, classes)
        # Their hessian is 2 p (1 - p), and ours has K / (K - 1) in place of the 2.
        recipe.hessian_scale = 1.0 if is_custom else 2 * (classes - 1) / classes
        recipe.is_centred = True
    elif ours == "binary":
        is_hard = rows.y.ndim == 1 and np.isin(rows.y, (0, 1)).all()
        recipe = Recipe("binary", classes=2) if is_hard else Recipe("logistic")
    elif ours.startswith("rank"):
        recipe.view = _ranking_view(given, ours, rows)
    if name in _DERIVED:
        recipe.derivatives = _DERIVED[name]
    recipe.stated_link = {"binary:logitraw": "identity", "binary:hinge": "step"}.get(name)
    if (scale := given.get("scale_pos_weight", 1)) != 1 and not is_custom:
        _weigh_positives(recipe, name, scale)
    return recipe


def _ranking_view(given: Parameters, ours: str, rows: Rows) -> Callable[[Rows], Rows] | None:
    """Rows without queries are one query."""
    view: Callable[[Rows], Rows] | None
    view = by_order if ours == "rank-pairs" and by_order(rows) is not rows else None
    if ours == "rank" and not given.get("ndcg_exp_gain", True):
        view = by_gain(lambda labels: labels)
    if rows.sizes is not None:
        return view
    return lambda it: (view(it) if view else it).but(sizes=np.array([len(it)]))


def _weigh_positives(recipe: Recipe, name: str, scale: float) -> None:
    """XGBoost weighs the rows labelled 1 for these objectives alone."""
    if recipe.objective == "binary":
        recipe.settings["scale_pos_weight"] = scale
    elif recipe.objective in ("logistic", "squared", "gamma") and name not in _DERIVED:

        def weighed(rows: Rows) -> Rows:
            if rows.y.ndim > 1:
                raise XGBoostError("scale_pos_weight serves only one target")
            own = 1.0 if rows.row_weights is None else rows.row_weights
            return rows.but(weights=own * np.where(rows.y == 1, scale, 1.0))

        recipe.view = weighed


def _squared_log(labels: Array, margins: Array) -> tuple[Array, Array]:
    above = np.maximum(margins, -1 + 1e-6) + 1
    errors = np.log(above) - np.log1p(labels)
    return errors / above, np.maximum((1 - errors) / above**2, 1e-6)


def _hinge(labels: Array, margins: Array) -> tuple[Array, Array]:
    signs = 2 * labels - 1
    is_inside = margins * signs < 1
    return -signs * is_inside, is_inside.astype(np.float64)


_DERIVED = {"reg:squaredlogerror": _squared_log, "binary:hinge": _hinge}


def _trees(given: Parameters, recipe: Recipe, rows: Rows, refusals: Refusals) -> None:
    own: Parameters = {name: given.get(name, default) for name, default in DEFAULTS.items()}
    if recipe.objective == "poisson":
        own["max_delta_step"] = given.get("max_delta_step", 0.7)
    # With these, our leaves and gains are those of their hessians.
    scale, recipe.parallel = recipe.hessian_scale, given.get("num_parallel_tree", 1)
    for name in ("learning_rate", "reg_lambda", "min_child_weight"):
        own[name] /= scale
    for name in ("gamma", "max_delta_step"):
        own[name] *= scale
    with refusals.about("num_parallel_tree", recipe.parallel):
        if recipe.parallel < 1:
            raise ValueError("it must be at least 1")
        if recipe.parallel > 1:
            own["learning_rate"] /= recipe.parallel
            recipe.share_derivatives()
    depth, leaves = given.get("max_depth", 6), given.get("max_leaves", 0)
    policy = refusals.choice(given, "grow_policy", ("depthwise", "lossguide"))
    if policy == "depthwise" and leaves > 0 and (depth <= 0 or leaves < 2**depth):
        rules.approximate(
            "max_leaves", leaves, "a tree takes its best splits first, as with lossguide"
        )
    own |= rules.tree_size(depth, leaves, len(rows))
    sampling = refusals.choice(given, "sampling_method", ("uniform", "gradient_based"))
    own["sampling_method"] = sampling if own["subsample"] < 1 else None
    if refusals.choice(given, "booster", ("gbtree", "dart"), _LINEAR) == "dart":
        own |= {name: given.get(name) for name in ("rate_drop", "skip_drop")}
        if recipe.parallel > 1 and own["rate_drop"]:
            refusals.add("booster", "dart", "rounds of several parallel trees cannot be dropped")
    strategy = refusals.choice(
        given, "multi_strategy", ("one_output_per_tree", "multi_output_tree")
    )
    own["vector_leaves"] = strategy == "multi_output_tree"
    if not set(str(given.get("updater", _UPDATERS[0])).split(",")) <= set(_UPDATERS):
        refusals.add("updater", given["updater"], "trees are only grown, and never refreshed")
    method = refusals.choice(given, "tree_method", ("auto", "hist", "approx", "exact", "gpu_hist"))
    bins = max(min(len(rows), _EXACT_BINS), 256) if method == "exact" else given.get("max_bin", 256)
    recipe.binning = {"max_bin": bins}
    recipe.settings |= own | {"random_state": given.get("seed", 0) % 2**64, "combinations": 0}


def _monotone(ways: Any, names: list[str]) -> dict[int, int]:
    if isinstance(ways, Mapping):
        return dict(zip(places_of(list(ways), names, "it"), ways.values(), strict=True))
    return dict(enumerate(np.atleast_1d(ways).tolist()))


def _sets(sets: Any, names: list[str]) -> list[list[int]]:
    return [places_of(it, names, "it") for it in sets]


def _estimated(given: Parameters, recipe: Recipe, rows: Rows) -> float | None:
    """The starting margin, where XGBoost's is not the best constant."""
    name, scale = given["objective"], given.get("scale_pos_weight", 1)
    if name == "binary:logitraw" and scale == 1:
        return mean(rows, rows.y)
    # The others are one step of Newton's method from 0.
    if name in _DERIVED:
        gradients, hessians = _DERIVED[name](rows.y, np.zeros(len(rows)))
        step = -mean(rows, gradients) / mean(rows, hessians)
        return float(step > 0) if name == "binary:hinge" else step
    if recipe.objective == "binary" and scale != 1:
        share = mean(rows, rows.y)
        return float(4 * scale * share / (1 + (scale - 1) * share) - 2)
    return None


def _start(given: Parameters, recipe: Recipe, rows: Rows) -> None:
    """XGBoost estimates it only for its own objectives, and keeps it beside base margins."""
    score, link = given.get("base_score"), link_of(recipe.objective)
    if score is None and (recipe.is_custom or not given.get("boost_from_average", True)):
        score = _PLAIN_SCORE
    elif score is None and (start := _estimated(given, recipe, rows)) is not None:
        recipe.start = start
    elif score is None and rows.base_margin is not None and link in ("identity", "logistic", "exp"):
        if not recipe.objective.startswith(("rank", "cox", "aft")):
            score = np.average(rows.y, axis=0, weights=rows.row_weights)
            score = np.clip(score, 1e-6, 1 - 1e-6) if link == "logistic" else score
    if score is None:
        return
    scores = numbers_in(score)
    if len(scores) not in (1, recipe.outputs(rows)):
        raise ValueError(f"it must be one number, or {recipe.outputs(rows)}")
    inverses: dict[str, Callable[[Array], Array]] = {"logistic": scipy.special.logit, "exp": np.log}
    with np.errstate(all="ignore"):
        margins = inverses[link](scores) if link in inverses else scores
    if not np.isfinite(margins).all():
        raise ValueError("it must be a value that the objective can predict")
    recipe.start = margins if len(margins) > 1 else float(margins[0])


def before_any_tree(params: Mapping[str, Any], rows: Rows) -> tuple[Array, str]:
    """The margins of an empty booster, which a loop of `boost` asks for, and its link."""
    given, name = RULES.canonical(params), objective_in(params)
    recipe = Recipe(
        _OBJECTIVES.get(name, ("squared",))[0], classes=given.get("num_class"), is_custom=True
    )
    outputs = max(recipe.classes or 1, 1)
    _start(given, recipe, rows.but(labels=np.zeros(len(rows))))
    margins = rows.margins(outputs)
    margins = np.full((len(rows), outputs), recipe.start) if margins is None else margins
    return squeezed(margins), recipe.link


#: The groups of XGBoost's configuration, with the defaults that `DEFAULTS` lacks.
_GROUPS: dict[str, Parameters] = {
    "generic_param": {"device": "cpu", "nthread": 0, "seed": 0},
    "learner_train_param": {"booster": "gbtree", "multi_strategy": "one_output_per_tree"},
    "learner_model_param": {"num_class": 0},
    "gradient_booster gbtree_model_param": {"num_parallel_tree": 1},
    "gradient_booster gbtree_train_param": {"tree_method": "auto"},
    "gradient_booster tree_train_param": DEFAULTS
    | {"max_depth": 6, "max_leaves": 0, "max_bin": 256, "grow_policy": "depthwise"}
    | {"sampling_method": "uniform", "monotone_constraints": "()", "interaction_constraints": ""},
}


def grouped(params: Mapping[str, Any], of_model: Parameters) -> Parameters:
    given, objective = RULES.canonical(params), objective_in(params)
    learner: Parameters = {"objective": {"name": objective}}
    for path, defaults in _GROUPS.items():
        group = learner
        for name in path.split():
            group = group.setdefault(name, {})
        for name, default in defaults.items():
            group |= dict.fromkeys(RULES.names(name), str(given.get(name, default)))
    learner["learner_train_param"]["objective"] = objective
    learner["learner_model_param"] |= {name: str(it) for name, it in of_model.items()}
    return {"learner": learner}


def ungrouped(config: Parameters) -> Parameters:
    params = {"objective": config["learner"]["objective"]["name"]}
    for path, defaults in _GROUPS.items():
        group = config["learner"]
        for name in path.split():
            group = group.get(name, {})
        params |= {name: group[name] for name in defaults if name in group}
    return params
