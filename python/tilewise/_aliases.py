"""What XGBoost, LightGBM, CatBoost, scikit-learn and cuML call our parameters and their values."""

import contextlib
import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _core

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Vocabulary:
    #: Each of our names, with the others for the same thing.
    names: Mapping[str, str]
    #: Parameters with another meaning or scale, and what each value comes to in ours.
    converted: Mapping[str, Callable[[Any], Parameters]]
    #: Parameters that tune another library's way to the same result.
    without_effect: str
    #: Those of `names` and `converted` that are truth values, and those that are numbers. The other
    #: libraries take both as text too.
    flags: str
    numbers: str

    def translate(self, given: Mapping[str, Any]) -> Parameters:
        """The same settings under our names. A value of None is one that was not given."""
        ours = {it: name for name, rest in self.names.items() for it in [name, *rest.split()]}
        result: Parameters = {}
        sources: dict[str, str] = {}
        for name, value in given.items():
            if name not in [*ours, *self.converted, *self.without_effect.split()]:
                raise ValueError(f"there is no parameter {name!r}{self._suggestion(name, ours)}")
            if value is None or name in self.without_effect.split():
                continue
            if ours.get(name, name) in self.flags.split():
                value = _flag(name, value)
            elif ours.get(name, name) in self.numbers.split():
                value = _number(value)
            try:
                found = {ours[name]: value} if name in ours else self.converted[name](value)
            except (LookupError, TypeError) as error:
                raise ValueError(f"{name}={value!r} is not supported: {error.args[0]}") from None
            for key, setting in found.items():
                if key in result and repr(result[key]).lower() != repr(setting).lower():
                    raise ValueError(f"{sources[key]} and {name} both set {key}; give only one")
                result[key], sources[key] = setting, name
        return result

    @staticmethod
    def _suggestion(name: str, ours: Mapping[str, str]) -> str:
        ours = {name: it for name, it in ours.items() if not it.startswith("_")}
        if near := difflib.get_close_matches(name, ours, n=1, cutoff=0.7):
            return f"; did you mean {ours[near[0]]!r}?"
        return f"; there are {', '.join(dict.fromkeys(ours.values()))}"


def _flag(name: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "1", "1.0", "+", "false", "0", "0.0", "-"):
        raise ValueError(f"{name} must be true or false, but is {value!r}")
    return text in ("true", "1", "1.0", "+")


def _number(value: object) -> object:
    """Text that is no number stays as it is, and is refused where it is used."""
    if isinstance(value, str):
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(value)
    return value


def _choice(**choices: Parameters) -> Callable[[Any], Parameters]:
    def choose(value: object) -> Parameters:
        if str(value).lower() not in choices:
            raise LookupError(f"it can be {', '.join(choices)}")
        return choices[str(value).lower()]

    return choose


def _only(neutral: float, hint: str = "") -> Callable[[Any], Parameters]:
    def check(value: float) -> Parameters:
        if value != neutral:
            raise LookupError(f"it can only be {neutral}{hint}")
        return {}

    return check


def _custom_metric(value: Any) -> Parameters:
    """CatBoost takes names, which it only reports. XGBoost takes a function, which decides."""
    listed = [value] if isinstance(value, str) or callable(value) else list(value)
    return {
        "reported_metrics" if all(isinstance(it, str) for it in listed) else "eval_metric": value
    }


_BY_GRADIENT = {"sampling_method": "gradient_based"}
_GOSS = {**_BY_GRADIENT, "_goss": True}
_BOOSTING_TYPE = _choice(gbdt={}, gbtree={}, plain={}, goss=_GOSS, dart={"_dart": "lightgbm"})
_BOOSTER = _choice(gbdt={}, gbtree={}, plain={}, goss=_GOSS, dart={"_dart": "xgboost"})

_PLACE = {
    "device": "device_type task_type",
    "memory": "",
    "n_jobs": "nthread num_threads thread_count threads core_dist_n_jobs",
    "verbose": "verbose_eval",
}

BOOSTING = Vocabulary(
    names={
        "n_estimators": "num_boost_round num_iterations num_rounds num_trees iterations rounds "
        "max_iter",
        "learning_rate": "eta shrinkage_rate",
        "max_depth": "depth",
        "max_leaves": "num_leaves leaves max_leaf_nodes",
        "max_bin": "max_bins bins",
        "objective": "loss_function",
        "quantile_alpha": "",
        "huber_slope": "",
        "tweedie_variance_power": "",
        "num_class": "classes_count",
        "reg_alpha": "lambda_l1 l1",
        "reg_lambda": "lambda lambda_l2 l2_leaf_reg l2_regularization l2",
        "gamma": "min_split_loss min_gain_to_split min_split_gain min_gain",
        "min_child_weight": "min_sum_hessian_in_leaf",
        "min_child_samples": "min_data_in_leaf min_samples_leaf min_rows",
        "max_delta_step": "max_step",
        "subsample": "",
        "sampling_method": "",
        "bagging_temperature": "",
        "colsample_bytree": "feature_fraction columns_by_tree",
        "colsample_bylevel": "columns_by_level",
        "colsample_bynode": "feature_fraction_bynode rsm columns_by_node",
        "symmetric": "",
        "vector_leaves": "",
        "rate_drop": "drop_rate",
        "skip_drop": "drop_skip",
        "base_score": "",
        "aft_loss_distribution": "",
        "aft_loss_distribution_scale": "",
        "gradient_bits": "",
        "monotone_constraints": "monotonic_cst",
        "interaction_constraints": "",
        "class_weight": "class_weights",
        "scale_pos_weight": "",
        "combinations": "",
        "words": "",
        "cat_features": "categorical_feature categorical_features categorical",
        "text_features": "text",
        "ignored_features": "ignore",
        "subset_categories": "",
        "absent_is_missing": "",
        "eval_metric": "metrics",
        "reported_metrics": "",
        "early_stopping_rounds": "early_stopping_round od_wait",
        "callbacks": "",
        "checkpoint": "snapshot_file",
        "init_model": "xgb_model",
        "importance_type": "",
        "random_state": "seed random_seed",
        "host_memory": "used_ram_limit",
        # These depend on others, and are settled in `_dialects.py` or where they are used.
        **dict.fromkeys(
            "alpha loss use_quantized_grad num_grad_quant_bins bagging_fraction _bootstrap _goss "
            "_dart _by_level _missing is_unbalance metric first_metric_only save_snapshot "
            "_gradients".split(),
            "",
        ),
        "subsample_freq": "bagging_freq",
        "gpu_id": "gpu_device_id devices",
        **_PLACE,
    },
    converted={
        "border_count": lambda borders: {"max_bin": borders + 1},
        "custom_metric": _custom_metric,
        "max_ctr_complexity": lambda most: {"combinations": 0} if most < 2 else {},
        "auto_class_weights": _choice(balanced={"class_weight": "balanced"}, none={}),
        "tree_method": _choice(auto={}, hist={}, approx={}, gpu_hist={"device": "gpu"}),
        "grow_policy": _choice(
            depthwise={"_by_level": True, "symmetric": False},
            lossguide={"symmetric": False},
            symmetrictree={"symmetric": True},
        ),
        "booster": _BOOSTER,
        "boosting": _BOOSTING_TYPE,
        "boosting_type": _BOOSTING_TYPE,
        "data_sample_strategy": _choice(bagging={}, goss=_GOSS),
        "bootstrap_type": _choice(
            mvs=_BY_GRADIENT, **{it: {"_bootstrap": it} for it in ("no", "bayesian", "bernoulli")}
        ),
        "zero_as_missing": _only(False, "; replace the zeros by NaN"),
        "od_type": _choice(iter={}),
        "missing": lambda number: {} if math.isnan(number) else {"_missing": float(number)},
        "multi_strategy": _choice(
            one_output_per_tree={"vector_leaves": False}, multi_output_tree={"vector_leaves": True}
        ),
        "sample_type": _choice(uniform={}),
        "normalize_type": _choice(tree={}),
        "num_parallel_tree": _only(1),
    },
    without_effect="enable_categorical verbosity silent logging_level predictor "
    "force_col_wise force_row_wise deterministic gpu_use_dp "
    "gpu_ram_part allow_writing_files validate_parameters use_label_encoder "
    "quant_train_renew_leaf stochastic_rounding",
    flags="absent_is_missing use_quantized_grad is_unbalance first_metric_only save_snapshot "
    "zero_as_missing symmetric vector_leaves",
    numbers="n_estimators learning_rate max_depth max_leaves max_bin quantile_alpha huber_slope "
    "tweedie_variance_power num_class reg_alpha reg_lambda gamma min_child_weight "
    "min_child_samples max_delta_step subsample bagging_temperature colsample_bytree "
    "colsample_bynode gradient_bits scale_pos_weight combinations words subset_categories "
    "early_stopping_rounds random_state alpha num_grad_quant_bins bagging_fraction subsample_freq "
    "n_jobs verbose border_count max_ctr_complexity missing colsample_bylevel num_parallel_tree "
    "rate_drop skip_drop base_score aft_loss_distribution_scale",
)

CLUSTERING = Vocabulary(
    names={
        **dict.fromkeys(
            "min_cluster_size min_samples cluster_selection_epsilon max_cluster_size metric alpha "
            "cluster_selection_method allow_single_cluster store_centers prediction_data".split(),
            "",
        ),
        **_PLACE,
    },
    converted={"p": _only(2, "; choose a metric by name")},
    without_effect="algorithm leaf_size copy build_algo build_kwds gen_min_span_tree "
    "approx_min_span_tree output_type handle",
    flags="allow_single_cluster prediction_data",
    numbers="min_cluster_size min_samples cluster_selection_epsilon max_cluster_size alpha p "
    "n_jobs verbose",
)


def _by_alias(table: Mapping[str, str]) -> dict[str, str]:
    return {it.lower(): name for name, rest in table.items() for it in [name, *rest.split()]}


def objectives_for(kind: str) -> tuple[str, ...]:
    """Ours that predict "numbers", "classes" or "ranks". The first is the default."""
    return tuple(name for name, _, own in _core.objectives() if own == kind)


#: The objectives that take a number.
NUMBERED_OBJECTIVES = {name for name, takes_number, _ in _core.objectives() if takes_number}
#: Our metrics, with the default of any number that they take.
METRIC_NUMBERS = dict(it.partition(":")[::2] for it, _ in _core.metrics())
MAXIMIZED = {it.partition(":")[0] for it, is_maximized in _core.metrics() if is_maximized}

OBJECTIVES = _by_alias(
    {name: "" for name, _, _ in _core.objectives()}
    | {
        "squared": "reg:squarederror regression regression_l2 l2 mse RMSE MultiRMSE squared_error",
        "mae": "reg:absoluteerror regression_l1 l1 absolute_error",
        "quantile": "reg:quantileerror MultiQuantile",
        "huber": "reg:pseudohubererror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "binary": "binary:logistic Logloss",
        "multiclass": "multi:softprob multi:softmax softmax",
        "rank": "rank:ndcg lambdarank LambdaMart",
        "rank-pairs": "rank:pairwise",
        "rank-map": "rank:map",
        "logistic": "reg:logistic cross_entropy xentropy CrossEntropy MultiLogloss",
        "cox": "survival:cox",
        "aft": "survival:aft",
    }
)

METRICS = _by_alias(
    dict.fromkeys(METRIC_NUMBERS, "")
    | {
        "rmse": "root_mean_squared_error l2_root",
        "mae": "l1 mean_absolute_error",
        "pinball": "quantile",
        "huber": "mphe",
        "logloss": "mlogloss binary_logloss multi_logloss MultiClass cross_entropy xentropy",
        "gamma": "gamma-deviance gamma_deviance",
        "pr-auc": "aucpr average_precision PRAUC",
        "map": "mean_average_precision",
        "mape": "mean_absolute_percentage_error",
        "survival": "cox-nloglik aft-nloglik",
        # These two are computed from `accuracy` and `rmse`.
        "error": "merror binary_error multi_error",
        "mse": "l2 mean_squared_error",
    }
)
