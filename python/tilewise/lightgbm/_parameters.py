"""Every parameter of LightGBM, and what it comes to here."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.special

from .._switch import rules
from .._switch.columns import Columns, places_of
from .._switch.formulas import Metric, mean
from .._switch.recipe import (
    FEW_CATEGORIES,
    Recipe,
    by_gain,
    class_labels,
    one_against_rest,
    relative_to_labels,
)
from .._switch.rows import Array, Rows
from .._switch.rules import Parameters, Refusals, Rulebook
from ._log import LightGBMError
from ._metrics import gain_of, metrics_for

_COMMAND = "it belongs to LightGBM's command; read files with pandas"
_PENALTY = "splits have no costs or penalties by feature"
_BY_CLASS = "rows are sampled alike in both classes; use scale_pos_weight"

RULES = Rulebook(
    honoured=[
        "objective app loss application objective_type",
        "boosting boost boosting_type",
        "num_iterations n_iter nrounds max_iter num_tree num_round num_trees num_rounds "
        "n_estimators num_iteration num_boost_round",
        "learning_rate eta shrinkage_rate",
        "num_leaves max_leaf num_leaf max_leaves max_leaf_nodes",
        "num_threads n_jobs nthread nthreads num_thread",
        "device_type device",
        "seed random_seed random_state",
        "min_data_in_leaf min_data min_samples_leaf min_child_samples min_data_per_leaf",
        "min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight "
        "min_sum_hessian_per_leaf",
        "bagging_fraction bagging sub_row subsample",
        "bagging_freq subsample_freq",
        "bagging_seed bagging_fraction_seed",
        "feature_fraction sub_feature colsample_bytree",
        "feature_fraction_bynode colsample_bynode sub_feature_bynode",
        "early_stopping_round early_stopping n_iter_no_change early_stopping_rounds",
        "max_delta_step max_leaf_output max_tree_output",
        "lambda_l1 reg_alpha l1_regularization",
        "lambda_l2 lambda reg_lambda l2_regularization",
        "min_gain_to_split min_split_gain",
        "drop_rate rate_drop",
        "monotone_constraints mc monotonic_cst monotone_constraint",
        "verbosity verbose",
        "max_bin max_bins",
        "categorical_feature cat_column cat_feature categorical_column categorical_features",
        "num_class num_classes",
        "is_unbalance unbalance unbalanced_sets",
        "metric metrics metric_types",
        "eval_at map_at ndcg_at map_eval_at ndcg_eval_at",
        *"""data_sample_strategy max_depth feature_fraction_seed drop_seed early_stopping_min_delta
        first_metric_only skip_drop top_rate other_rate interaction_constraints use_quantized_grad
        num_grad_quant_bins zero_as_missing scale_pos_weight boost_from_average alpha fair_c
        tweedie_variance_power label_gain multi_error_top_k gpu_device_id""".split(),
    ],
    passed_over=[
        "tree_learner tree tree_type tree_learner_type",
        "histogram_pool_size hist_pool_size",
        "monotone_constraints_method mc_method monotone_constraining_method",
        "top_k topk",
        "bin_construct_sample_cnt subsample_for_bin",
        "data_random_seed data_seed",
        "is_enable_sparse sparse is_sparse enable_sparse",
        "enable_bundle bundle is_enable_bundle",
        "pre_partition is_pre_partition",
        "two_round two_round_loading use_two_round_loading",
        "header has_header",
        "save_binary is_save_binary is_save_binary_file",
        "metric_freq output_freq",
        "is_provide_training_metric train_metric training_metric is_training_metric",
        "snapshot_freq save_period",
        "local_listen_port port local_port",
        "output_model model_out model_output",
        "output_result name_pred pred_name predict_name predict_result prediction_name "
        "prediction_result",
        "convert_model convert_model_file",
        "predict_raw_score raw_score predict_rawscore is_predict_raw_score",
        "predict_leaf_index leaf_index is_predict_leaf_index",
        "predict_contrib contrib is_predict_contrib",
        *"""deterministic force_col_wise force_row_wise extra_seed linear_lambda max_drop
        xgboost_dart_mode uniform_drop min_data_per_group max_cat_threshold cat_l2 cat_smooth
        max_cat_to_onehot refit_decay_rate cegb_tradeoff saved_feature_importance_type
        quant_train_renew_leaf stochastic_rounding min_data_in_bin feature_pre_filter
        precise_float_parser start_iteration_predict num_iteration_predict
        predict_disable_shape_check pred_early_stop_freq pred_early_stop_margin
        convert_model_language objective_seed lambdarank_truncation_level lambdarank_norm
        lambdarank_position_bias_regularization time_out gpu_platform_id gpu_use_dp num_gpu
        gpu_device_id_list""".split(),
    ],
    noted={
        "extra_trees extra_tree": ((0,), "each split takes its best threshold, not a random one"),
        "path_smooth": ((0,), "leaves are not drawn to their parents; lambda_l2 shrinks them"),
        "monotone_penalty mc_penalty ms_penalty monotone_splits_penalty": (
            (0,), "the constraints hold, but their splits have no penalty",
        ),
        "pred_early_stop": ((0,), "a prediction always sums all trees"),
        "bagging_by_query": ((0,), "rows are sampled one by one"),
        "max_bin_by_feature": ((), "every feature has up to max_bin bins"),
        "poisson_max_delta_step": ((0.7,), "the hessian is damped as by 0.7"),
    },
    refused={
        "linear_tree linear_trees": ((0,), "there are no linear leaves"),
        "pos_bagging_fraction pos_bagging pos_sub_row pos_subsample": ((1,), _BY_CLASS),
        "neg_bagging_fraction neg_bagging neg_sub_row neg_subsample": ((1,), _BY_CLASS),
        "feature_contri fc fp feature_contrib feature_penalty": ((), _PENALTY),
        "cegb_penalty_split": ((0,), _PENALTY),
        "cegb_penalty_feature_lazy": ((), _PENALTY),
        "cegb_penalty_feature_coupled": ((), _PENALTY),
        "forcedsplits_filename fs forced_splits forced_splits_file forced_splits_filename": (
            (), "splits cannot be forced",
        ),
        "forcedbins_filename": ((), "bins cannot be forced"),
        "use_missing": ((1,), "NaN is always a missing value; replace it by 0 in the table"),
        "sigmoid": ((1,), "the logistic function has the slope 1"),
        "reg_sqrt": ((0,), "take the root of the labels, and square the predictions"),
        "auc_mu_weights": ((), "all pairs of classes count alike"),
        "num_machines num_machine": ((1,), "tilewise.dask trains on several machines"),
        "machines nodes workers": ((), "tilewise.dask trains on several machines"),
        "machine_list_filename mlist machine_list machine_list_file": (
            (), "tilewise.dask trains on several machines",
        ),
        "task task_type": (("train", "training"), _COMMAND),
        **dict.fromkeys(
            [
                "config config_file",
                "data train train_data data_filename train_data_file",
                "valid test test_data valid_data test_data_file valid_data_file valid_filenames",
                "input_model model_in model_input",
                "label_column label",
                "weight_column weight",
                "group_column group query group_id query_id query_column",
                "ignore_column blacklist ignore_feature",
                "parser_config_file",
            ],
            ((), _COMMAND),
        ),
    },
)  # fmt: skip

#: Our name for each that means the same, and LightGBM's default.
_SAME: dict[str, tuple[str, float]] = {
    "learning_rate": ("learning_rate", 0.1),
    "min_data_in_leaf": ("min_child_samples", 20),
    "min_sum_hessian_in_leaf": ("min_child_weight", 1e-3),
    "feature_fraction": ("colsample_bytree", 1.0),
    "feature_fraction_bynode": ("colsample_bynode", 1.0),
    "lambda_l1": ("reg_alpha", 0.0),
    "lambda_l2": ("reg_lambda", 0.0),
    "min_gain_to_split": ("gamma", 0.0),
}
_SEEDS = ("seed", "bagging_seed", "feature_fraction_seed", "drop_seed")
_WHOLE = " ".join(_SEEDS) + (
    " num_leaves max_depth min_data_in_leaf bagging_freq max_bin num_class num_threads"
    " num_grad_quant_bins multi_error_top_k gpu_device_id"
)
_REAL = " ".join(_SAME) + (
    " bagging_fraction max_delta_step drop_rate skip_drop top_rate other_rate scale_pos_weight"
    " alpha fair_c tweedie_variance_power"
)
_OBJECTIVES = {
    alias: names.split()[0]
    for names in [
        "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse",
        "regression_l1 l1 mean_absolute_error mae",
        "mape mean_absolute_percentage_error",
        "multiclass softmax",
        "multiclassova multiclass_ova ova ovr",
        "cross_entropy xentropy",
        "rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart",
        "custom none null na",
        *"huber fair poisson quantile gamma tweedie binary lambdarank".split(),
    ]
    for alias in names.split()
}
_OURS = {
    "regression": "squared",
    "regression_l1": "mae",
    "poisson": "poisson",
    "gamma": "gamma",
    "cross_entropy": "logistic",
}
#: Our Poisson objective limits its leaves unless it is given a limit.
_NO_STEP_LIMIT = 1e6


def objective_in(given: Parameters) -> str:
    """Its main name, if it has one."""
    stated = given.get("objective", "regression")
    return "custom" if callable(stated) else _OBJECTIVES.get(str(stated).lower(), str(stated))


def plan(
    params: Mapping[str, Any], rows: Rows, columns: Columns, obj: Callable[[Array], Any] | None
) -> tuple[Recipe, list[Metric]]:
    """`obj` is the user's function from margins to derivatives."""
    refusals = Refusals("lightgbm", LightGBMError)
    given = RULES.read(params, refusals)
    rules.check_numbers(given, _WHOLE, _REAL, refusals)
    name, recipe = "custom" if obj else objective_in(given), Recipe("squared")
    with refusals.about("objective", given.get("objective", name)):
        recipe = _objective(given, name, rows, obj)
    if not given.get("boost_from_average", True):
        recipe.start = 0.0
    _trees(given, recipe, rows, refusals)
    with refusals.about("monotone_constraints", ways := given.get("monotone_constraints", [])):
        if len(ways := listed(ways)) not in (0, len(columns.names)):
            raise ValueError(f"it needs a number for each of the {len(columns.names)} features")
        recipe.settings["monotone_constraints"] = ways
    with refusals.about(
        "interaction_constraints", sets := given.get("interaction_constraints", [])
    ):
        sets = listed(sets)
        sets = [sets] if sets and isinstance(sets[0], int) else sets
        recipe.settings["interaction_constraints"] = [
            places_of(it, columns.names, "it") for it in sets
        ]
    device = refusals.choice(given, "device_type", ("auto", "cpu", "gpu", "cuda"))
    metrics = metrics_for(given, name, refusals)
    refusals.check()
    if device in ("gpu", "cuda") and given.get("gpu_device_id", -1) >= 0:
        device = f"gpu:{given['gpu_device_id']}"
    threads = given.get("num_threads") or None
    recipe.settings |= rules.place(given, None if device == "auto" else device, threads)
    return recipe, metrics


def listed(value: Any) -> list[Any]:
    """LightGBM takes a list as text with commas too."""
    try:
        value = (
            ast.literal_eval(f"{value}," if value else "()") if isinstance(value, str) else value
        )
    except (SyntaxError, ValueError):
        raise ValueError("it must be a list") from None
    return [value] if np.isscalar(value) else list(value)


def _objective(
    given: Parameters, name: str, rows: Rows, obj: Callable[[Array], Any] | None
) -> Recipe:
    classes, alpha = given.get("num_class", 1), given.get("alpha", 0.9)
    if rows.y.ndim > 1:
        raise ValueError("it takes one label for each row; tilewise.Regressor takes several")
    if name == "custom":
        if obj is None:
            raise ValueError("it needs a function that gives the derivatives")
        recipe = Recipe("squared", start=0.0)
        if classes > 1:
            class_labels(rows, classes)
            recipe = Recipe("multiclass", classes=classes, stated_link="identity", start=0.0)
        recipe.follow(obj)
        return recipe
    if (classes > 1) != name.startswith("multiclass") and name in _OBJECTIVES:
        raise ValueError("num_class must be above 1 for several classes, and only for those")
    match name:
        case "binary":
            return _binary(given, rows)
        case "multiclass":
            class_labels(rows, classes)
            return Recipe("multiclass", classes=classes)
        case "multiclassova":
            if given.get("is_unbalance") or given.get("scale_pos_weight", 1) != 1:
                raise ValueError("it takes neither is_unbalance nor scale_pos_weight; give weights")
            return one_against_rest(rows, classes)
        case "quantile":
            return Recipe(f"quantile:{alpha}")
        case "tweedie":
            power = given.get("tweedie_variance_power", 1.5)
            return Recipe("poisson" if power == 1 else f"tweedie:{power}")
        case "mape":
            return Recipe("mae", view=relative_to_labels)
        case "huber":
            return _robust(rows, lambda error: (np.clip(error, -alpha, alpha), np.ones_like(error)))
        case "fair":
            c = given.get("fair_c", 1.0)
            return _robust(rows, lambda it: (c * it / (abs(it) + c), (c / (abs(it) + c)) ** 2))
        case "lambdarank" | "rank_xendcg":
            if rows.sizes is None:
                raise ValueError("ranking needs the sizes of the queries in `group`")
            if name == "rank_xendcg":
                rules.approximate("objective", name, "lambdarank is trained in its place")
            return Recipe("rank", view=by_gain(gain_of(given)) if "label_gain" in given else None)
    if name not in _OURS:
        raise ValueError(f"it can be {', '.join(dict.fromkeys(_OBJECTIVES.values()))}")
    return Recipe(_OURS[name])


def _robust(rows: Rows, of_errors: Callable[[Array], tuple[Array, Array]]) -> Recipe:
    return Recipe(
        "squared", derivatives=lambda y, margins: of_errors(margins - y), start=mean(rows, rows.y)
    )


def _binary(given: Parameters, rows: Rows) -> Recipe:
    """LightGBM weighs the classes in the derivatives, and not in the starting margin."""
    recipe, counts = Recipe("binary", classes=2), np.bincount(class_labels(rows, 2), minlength=2)
    weights = np.array([1.0, given.get("scale_pos_weight", 1.0)])
    if given.get("is_unbalance") and counts.all():
        if weights[1] != 1:
            raise ValueError("is_unbalance rules out scale_pos_weight")
        weights = counts.max() / counts
    if (weights != 1).any() and counts.all():
        recipe.settings["class_weight"] = weights.tolist()
        if rows.base_margin is None:
            recipe.start = float(scipy.special.logit(mean(rows, rows.y)))
    return recipe


def _trees(given: Parameters, recipe: Recipe, rows: Rows, refusals: Refusals) -> None:
    own = {ours: given.get(name, default) for name, (ours, default) in _SAME.items()}
    if (leaves := given.get("num_leaves", 31)) < 2:
        refusals.add("num_leaves", leaves, "it must be at least 2")
    own |= rules.tree_size(given.get("max_depth", -1), leaves, len(rows))
    if (step := given.get("max_delta_step", 0)) > 0 or recipe.objective == "poisson":
        own["max_delta_step"] = step if step > 0 else _NO_STEP_LIMIT
    kinds = ("gbdt", "gbrt", "rf", "random_forest", "dart", "goss")
    kind = refusals.choice(given, "boosting", kinds)
    if "goss" in (kind, refusals.choice(given, "data_sample_strategy", ("bagging", "goss"))):
        if (share := given.get("top_rate", 0.2) + given.get("other_rate", 0.1)) < 1:
            own |= {"sampling_method": "gradient_based", "subsample": share}
    elif given.get("bagging_freq", 0) > 0:
        own["subsample"] = given.get("bagging_fraction", 1.0)
    if kind == "dart":
        own |= {"rate_drop": given.get("drop_rate", 0.1), "skip_drop": given.get("skip_drop", 0.5)}
    elif kind in ("rf", "random_forest"):
        with refusals.about("boosting", kind):
            if own.get("subsample", 1) == 1 == own["colsample_bytree"]:
                raise ValueError(
                    "a forest needs bagging_freq and bagging_fraction, or feature_fraction"
                )
            recipe.share_derivatives()
        recipe.is_average, own["learning_rate"] = True, 1.0
    if given.get("use_quantized_grad"):
        bits = max(2, (given.get("num_grad_quant_bins", 4) - 1).bit_length())
        own["gradient_bits"] = bits if bits <= 6 else None
    # One seed draws all samples here, so each of theirs changes it.
    seed = sum(given.get(name, 0) << (16 * at) for at, name in enumerate(_SEEDS)) % 2**64
    recipe.settings |= own | {"random_state": seed, "combinations": 0}
    recipe.binning = {"max_bin": given.get("max_bin", 255), "subset_categories": FEW_CATEGORIES}
