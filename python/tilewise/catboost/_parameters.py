"""Every parameter of CatBoost, and what it comes to here."""

import ast
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._switch import rules
from .._switch.columns import Columns, places_of
from .._switch.formulas import mean
from .._switch.recipe import (
    FEW_CATEGORIES,
    Recipe,
    by_gain,
    by_order,
    one_against_rest,
    relative_to_labels,
)
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals, Rulebook
from ._metrics import Options, alphas, centred, is_object, parsed, query_chances, take

_PENALTY = "splits have no costs or penalties by feature"
_SHRINK = "earlier trees are not shrunk, and gradients get no noise"
_TEXT = "text is cut into lower-case words and pairs of them"

RULES = Rulebook(
    honoured=[
        "iterations n_estimators num_boost_round num_trees",
        "learning_rate eta",
        "depth max_depth",
        "l2_leaf_reg reg_lambda",
        "rsm colsample_bylevel",
        "loss_function objective",
        "border_count max_bin",
        "random_seed random_state",
        "min_data_in_leaf min_child_samples",
        "max_leaves num_leaves",
        "custom_metric custom_loss",
        "verbose verbose_eval",
        *"""od_wait od_type early_stopping_rounds thread_count use_best_model best_model_min_trees
        silent logging_level metric_period max_ctr_complexity target_border classes_count
        class_weights auto_class_weights class_names scale_pos_weight one_hot_max_size
        ignored_features train_dir eval_metric bagging_temperature save_snapshot snapshot_file
        snapshot_interval task_type devices bootstrap_type subsample cat_features text_features
        grow_policy monotone_constraints boost_from_average eval_fraction metadata
        nan_mode random_strength""".split(),
    ],
    passed_over="""model_size_reg feature_border_type output_borders fold_permutation_block
        counter_calc_method leaf_estimation_iterations leaf_estimation_method
        leaf_estimation_backtracking ctr_leaf_count_limit store_all_simple_ctr allow_const_label
        random_score_type name fold_len_multiplier used_ram_limit gpu_ram_part
        pinned_memory_size allow_writing_files final_ctr_computation_mode approx_on_full_history
        boosting_type simple_ctr combinations_ctr per_feature_ctr ctr_description
        ctr_target_border_count device_config mvs_reg sampling_frequency
        dev_score_calc_obj_block_size dev_efb_max_buckets sparse_features_conflict_fraction
        gpu_cat_features_storage data_partition score_function ctr_history_unit
        penalties_coefficient model_shrink_mode diffusion_temperature callback""".split(),
    noted={
        "od_pval": ((0,), "training stops od_wait rounds after its best, as with od_type='Iter'"),
        "has_time": ((0,), "target statistics take the rows in a random order"),
        "sampling_unit": (("object",), "rows are sampled one by one"),
        "per_float_feature_quantization": ((), "every feature has up to border_count borders"),
        "langevin": ((0,), _SHRINK),
        "model_shrink_rate": ((0,), _SHRINK),
        **dict.fromkeys("tokenizers dictionaries feature_calcers".split(), ((), _TEXT)),
        "text_processing": ((), _TEXT),
    },
    refused={
        "input_borders": ((), "bins cannot be forced"),
        "fixed_binary_splits": ((), "splits cannot be forced"),
        "feature_weights": ((), _PENALTY),
        "first_feature_use_penalties": ((), _PENALTY),
        "per_object_feature_penalties": ((), _PENALTY),
        "posterior_sampling": ((0,), "there are no virtual ensembles; train with several seeds"),
        "embedding_features": ((), "spread an embedding over numeric columns"),
    },
)  # fmt: skip

_WHOLE = """iterations depth border_count random_seed min_data_in_leaf max_leaves od_wait
    early_stopping_rounds thread_count best_model_min_trees metric_period max_ctr_complexity
    classes_count one_hot_max_size"""
_REAL = """learning_rate l2_leaf_reg rsm target_border scale_pos_weight bagging_temperature
    subsample eval_fraction snapshot_interval od_pval random_strength"""

#: These take classes for labels.
OF_CLASSES = ("Logloss", "MultiClass", "MultiClassOneVsAll")
#: These predict probabilities.
OF_CHANCES = (*OF_CLASSES, "CrossEntropy", "MultiLogloss", "MultiCrossEntropy")
#: We train LambdaRank for each of these.
BY_LAMBDAS = ("LambdaMart", "YetiRank", "YetiRankPairwise", "StochasticRank")
_KNOWN = (
    *OF_CHANCES,
    *BY_LAMBDAS,
    *"""RMSE MultiRMSE MAE Quantile MultiQuantile MAPE Poisson Tweedie Huber LogCosh Expectile Lq
    PairLogit PairLogitPairwise QueryRMSE QuerySoftMax""".split(),
)
#: By the objective and whether the best round is kept: the exponent of the rows, the logarithm of
#: the factor, and the exponent of the rounds in CatBoost's default rate on a CPU.
_RATES = {
    ("Logloss", True): (0.247, -5.158, -0.435),
    ("Logloss", False): (0.427, -7.525, -0.917),
    ("MultiClass", True): (0.02, -2.364, -0.382),
    ("MultiClass", False): (0.051, -2.889, -0.845),
    ("RMSE", True): (0.157, -4.062, -0.61),
    ("RMSE", False): (0.158, -4.287, -0.813),
}
ROUNDS, PLAIN_RATE = 1000, 0.03
#: CatBoost adds noise to the scores of splits, so that the best does not always win. In its place
#: each level chooses among this share of the features, if there are so many.
_NOISY_SHARE, _MANY_FEATURES = 0.5, 6
#: Our Poisson hessian is the true one times this.
_POISSON_CAUTION = math.exp(0.7)


def read(params: Mapping[str, Any], refusals: Refusals) -> Parameters:
    params = {name: it for name, it in params.items() if it is not None}
    for name, value in params.items():
        if name in RULES.unknown(params):
            refusals.add(name, value, f"CatBoost has no such parameter{RULES.suggestion(name)}")
        elif (first := next(it for it in RULES.names(name) if it in params)) != name:
            refusals.add(name, value, f"{first} is the same parameter; give only one")
    given = RULES.read(params, refusals)
    rules.check_numbers(given, _WHOLE, _REAL, refusals)
    if given.get("iterations", ROUNDS) < 1:
        refusals.add("iterations", given.pop("iterations"), "it must be at least 1")
    return given


def default_rate(given: Parameters, rows: int, keeps_best: bool) -> float:
    """CatBoost chooses it only for three objectives, and only if their leaves are left alone."""
    loss = parsed(given["loss_function"])[0]
    key = ("Logloss" if loss in ("MultiLogloss", "MultiCrossEntropy") else loss, keeps_best)
    stated = {"l2_leaf_reg", "leaf_estimation_method", "leaf_estimation_iterations"} & given.keys()
    if key not in _RATES or stated:
        return PLAIN_RATE
    by_rows, factor, by_rounds = _RATES[key]
    rate = (
        math.exp(factor) * rows**by_rows * (given.get("iterations", ROUNDS) / ROUNDS) ** by_rounds
    )
    return round(min(float(rate), 0.5), 6)


def recipe_for(
    given: Parameters, rows: Rows, columns: Columns, classes: int, refusals: Refusals
) -> Recipe:
    """`classes` is 0 if the labels are numbers."""
    recipe, stated = Recipe("squared"), given["loss_function"]
    with refusals.about("loss_function", stated):
        if is_object(stated):
            recipe = _users(stated, rows, classes)
        else:
            name, options = parsed(stated)
            recipe = _objective(name, options, rows, classes)
            if options:
                raise ValueError(f"its {', '.join(options)} cannot be set")
    if not given.get("boost_from_average", recipe.link not in ("logistic", "softmax")):
        recipe.start = 0.0
    _trees(given, recipe, rows, refusals)
    _sampling(given, recipe, len(rows), refusals)
    with refusals.about("monotone_constraints", ways := given.get("monotone_constraints", {})):
        recipe.settings["monotone_constraints"] = _monotone(ways, columns.names)
    refusals.choice(given, "nan_mode", ("min", "max"), "missing values are always allowed")
    device = refusals.choice(given, "task_type", ("auto", "cpu", "gpu"))
    devices = given.get("devices", "")
    number = str(devices[0] if isinstance(devices, list | tuple) else devices)
    # CatBoost spreads a fit over several GPUs. We take the first, for the same model.
    if device == "gpu" and (first := number.replace("-", ":").partition(":")[0]).isdecimal():
        device = f"gpu:{first}"
    threads = given.get("thread_count", -1)
    recipe.settings |= rules.place(
        given, None if device == "auto" else device, threads if threads > 0 else None
    )
    return recipe


def _of_errors(rows: Rows, pull: Callable[[Array], Array]) -> Recipe:
    """For a loss whose gradient is the error times `pull` of it, which then serves as hessian."""

    def derive(labels: Array, margins: Array) -> tuple[Array, Array]:
        weights = pull(margins - labels)
        return weights * (margins - labels), weights

    return Recipe("squared", derivatives=derive, start=float(np.median(rows.y)))


def _objective(name: str, options: Options, rows: Rows, classes: int) -> Recipe:
    if name not in _KNOWN:
        raise ValueError(f"it can be {', '.join(_KNOWN)}")
    if rows.y.ndim > 1 and name not in ("MultiRMSE", "MultiLogloss", "MultiCrossEntropy"):
        raise ValueError("it takes one label for each row")
    if name in BY_LAMBDAS or name.startswith(("Pair", "Query")):
        return _ranking(name, options, rows)
    match name:
        case "RMSE" | "MultiRMSE":
            return Recipe("squared")
        case "Logloss":
            if classes != 2:
                raise ValueError(f"it takes two classes, but the labels have {classes}")
            return Recipe("binary", classes=2)
        case "CrossEntropy" | "MultiLogloss" | "MultiCrossEntropy":
            return Recipe("logistic")
        case "MultiClass":
            return Recipe("multiclass", classes=classes)
        case "MultiClassOneVsAll":
            return one_against_rest(rows, classes)
        case "MAE":
            return Recipe("mae")
        case "MAPE":
            return Recipe("mae", view=relative_to_labels)
        case "Quantile" | "MultiQuantile":
            options.pop("delta", None)
            return Recipe(f"quantile:{','.join(map(str, alphas(options)))}")
        case "Poisson":
            return Recipe("poisson", hessian_scale=1 / _POISSON_CAUTION)
        case "Tweedie":
            return Recipe(f"tweedie:{take(options, 'variance_power')}")
        case "Huber":
            delta = take(options, "delta")
            return _of_errors(rows, lambda it: delta / np.maximum(abs(it), delta))
        case "LogCosh":
            return _of_errors(rows, lambda it: np.tanh(abs(it) + 1e-9) / (abs(it) + 1e-9))
        case "Expectile":
            alpha = take(options, "alpha", 0.5)
            return _of_errors(rows, lambda it: 2 * abs(alpha - (it >= 0)))
    q, least = take(options, "q"), 1e-3 * math.sqrt(mean(rows, (rows.y - mean(rows, rows.y)) ** 2))
    return _of_errors(rows, lambda it: q * np.maximum(abs(it), least or 1) ** (q - 2))


def _ranking(name: str, options: Options, rows: Rows) -> Recipe:
    if rows.sizes is None:
        raise ValueError("it needs the queries in group_id")
    if name == "QueryRMSE":
        return Recipe(
            "squared",
            derivatives=lambda y, it: (centred(rows, it - y), np.ones_like(it)),
            start=0.0,
        )
    if name == "QuerySoftMax":
        totals = np.bincount(rows.queries(), rows.y)[rows.queries()]

        def derive(labels: Array, margins: Array) -> tuple[Array, Array]:
            chances = query_chances(rows, margins)
            return totals * chances - labels, totals * chances * (1 - chances)

        return Recipe("squared", derivatives=derive, start=0.0)
    if name.startswith("Pair"):
        options.pop("max_pairs", None)
        return Recipe("rank-pairs", view=by_order)
    if name != "LambdaMart" or options:
        rules.approximate("loss_function", name, "LambdaRank for the NDCG is trained in its place")
    options.clear()
    return Recipe("rank", view=by_gain(lambda labels: labels))


def _users(objective: Any, rows: Rows, classes: int) -> Recipe:
    """Its derivatives are those of the negative loss."""
    weights = rows.row_weights

    def of_one(margins: Array) -> Array:
        return -np.array(objective.calc_ders_range(margins, rows.y, weights)).T

    def of_classes(margins: Array) -> tuple[Array, Array]:
        each = zip(margins, rows.y, np.ones(len(rows)) if weights is None else weights, strict=True)
        first, second = zip(*(objective.calc_ders_multi(*it) for it in each), strict=True)
        return -np.array(first), -np.array(second).diagonal(axis1=1, axis2=2)

    if rows.y.ndim > 1:
        raise ValueError("an objective of your own serves only one target")
    if hasattr(objective, "calc_ders_range"):
        recipe = Recipe("squared", stated_link="logistic" if classes else None, start=0.0)
        recipe.follow(of_one)
    else:
        recipe = Recipe("multiclass", classes=classes, start=0.0)
        recipe.follow(of_classes)
    return recipe


def _trees(given: Parameters, recipe: Recipe, rows: Rows, refusals: Refusals) -> None:
    policy = refusals.choice(given, "grow_policy", ("symmetrictree", "depthwise", "lossguide"))
    if not 1 <= (depth := given.get("depth", 6)) <= 16 and policy != "lossguide":
        refusals.add("depth", depth, "it must be from 1 to 16")
    if policy != "lossguide" and given.get("max_leaves", 2**depth) != 2**depth:
        refusals.add("max_leaves", given["max_leaves"], "it needs grow_policy='Lossguide'")
    leaves = given.get("max_leaves", 31) if policy == "lossguide" else 0
    is_noisy = given.get("random_strength", 1) > 0 and rows.data.shape[1] >= _MANY_FEATURES
    unit = 1.0 if rows.row_weights is None else float(rows.row_weights.mean())
    recipe.settings |= rules.tree_size(depth, leaves, len(rows)) | {
        "symmetric": policy == "symmetrictree",
        "learning_rate": given["learning_rate"] / recipe.hessian_scale,
        "reg_lambda": given.get("l2_leaf_reg", 3.0) * unit / recipe.hessian_scale,
        "min_child_weight": 0.0,
        # CatBoost's symmetric trees pay no heed to it.
        "min_child_samples": None if policy == "symmetrictree" else given.get("min_data_in_leaf"),
        "colsample_bylevel": given.get("rsm", _NOISY_SHARE if is_noisy else None),
        "vector_leaves": recipe.derivatives is None if recipe.objective == "multiclass" else None,
        "combinations": 0 if given.get("max_ctr_complexity", 4) < 2 else None,
        "random_state": given.get("random_seed", 0),
    }
    recipe.binning = {
        "max_bin": min(given.get("border_count", 254) + 1, 1 << 14),
        "subset_categories": min(max(given.get("one_hot_max_size", 0), FEW_CATEGORIES), 255),
    }


def _sampling(given: Parameters, recipe: Recipe, rows: int, refusals: Refusals) -> None:
    """CatBoost's Bayesian weights only choose splits. Ours reach the leaves, so are no default."""
    default = "no" if recipe.objective == "multiclass" else "mvs"
    default = (
        "mvs" if "subsample" in given else "bayesian" if "bagging_temperature" in given else default
    )
    kinds = list(dict.fromkeys([default, "mvs", "bayesian", "bernoulli", "poisson", "no"]))
    match refusals.choice(given, "bootstrap_type", kinds):
        case "bayesian":
            recipe.settings["bagging_temperature"] = given.get("bagging_temperature", 1.0)
        case "bernoulli" | "poisson":
            recipe.settings["subsample"] = given.get("subsample", 0.66)
        case "mvs" if (share := given.get("subsample", 0.8 if rows >= 100 else 1.0)) != 1:
            recipe.settings |= {"sampling_method": "gradient_based", "subsample": share}
    if "subsample" in given and given["subsample"] != recipe.settings.get("subsample", 1):
        refusals.add("subsample", given["subsample"], "this bootstrap_type takes all rows")


def _monotone(ways: Any, names: list[str]) -> dict[int, int]:
    """From a list, a dict, or text such as `(1,0,-1)` or `age:1,3:-1`."""
    if isinstance(ways, str) and ":" in ways:
        pairs = (it.strip().rpartition(":")[::2] for it in ways.split(","))
        ways = {int(name) if name.isdecimal() else name: int(way) for name, way in pairs}
    elif isinstance(ways, str):
        try:
            ways = ast.literal_eval(ways)
        except SyntaxError:
            raise ValueError("it must be a list or a dict") from None
    if isinstance(ways, Mapping):
        return dict(zip(places_of(list(ways), names, "it"), ways.values(), strict=True))
    return dict(enumerate(np.atleast_1d(ways).tolist()))
