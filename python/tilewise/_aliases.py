"""What XGBoost, LightGBM, CatBoost, scikit-learn and cuML call our parameters and their values."""

import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Vocabulary:
    #: Each of our names, with the others for the same thing.
    names: Mapping[str, str]
    #: Parameters with another meaning or scale, and what each value comes to in ours.
    converted: Mapping[str, Callable[[Any], Parameters]]
    #: Parameters that tune another library's way to the same result.
    without_effect: str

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
        if near := difflib.get_close_matches(name, ours, n=1, cutoff=0.7):
            return f"; did you mean {ours[near[0]]!r}?"
        return f"; there are {', '.join(dict.fromkeys(ours.values()))}"


def _choice(**choices: Parameters) -> Callable[[Any], Parameters]:
    def choose(value: object) -> Parameters:
        if str(value).lower() not in choices:
            raise LookupError(f"it can be {', '.join(choices)}")
        return choices[str(value).lower()]

    return choose


def _only(neutral: float, hint: str = "") -> Callable[[Any], Parameters]:
    def check(value: float) -> Parameters:
        if value != neutral and not (math.isnan(neutral) and math.isnan(value)):
            raise LookupError(f"it can only be {neutral}{hint}")
        return {}

    return check


def _quantized_bins(bins: int) -> Parameters:
    return {"gradient_bits": max(2, (int(bins) - 1).bit_length())}


_BY_GRADIENT = {"sampling_method": "gradient_based"}
_BOOSTING_TYPE = _choice(gbdt={}, gbtree={}, plain={}, goss=_BY_GRADIENT)
_BY_NODE = "; use colsample_bynode"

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
        "objective": "loss_function loss",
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
        "subsample": "bagging_fraction",
        "sampling_method": "",
        "bagging_temperature": "",
        "colsample_bytree": "feature_fraction columns_by_tree",
        "colsample_bynode": "feature_fraction_bynode rsm columns_by_node",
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
        "eval_metric": "metric metrics custom_metric",
        "early_stopping_rounds": "early_stopping_round od_wait",
        "callbacks": "",
        "checkpoint": "snapshot_file",
        "init_model": "xgb_model",
        "importance_type": "",
        "random_state": "seed random_seed",
        "host_memory": "used_ram_limit",
        # These depend on others, and are settled in `_settings.py`.
        "alpha": "",
        "use_quantized_grad": "",
        "bayesian": "",
        "gpu_id": "gpu_device_id devices",
        **_PLACE,
    },
    converted={
        "border_count": lambda borders: {"max_bin": borders + 1},
        "num_grad_quant_bins": _quantized_bins,
        "max_ctr_complexity": lambda most: {"combinations": 0} if most < 2 else {},
        "is_unbalance": lambda is_set: {"class_weight": "balanced"} if is_set else {},
        "auto_class_weights": _choice(balanced={"class_weight": "balanced"}, none={}),
        "tree_method": _choice(auto={}, hist={}, approx={}, gpu_hist={"device": "gpu"}),
        "grow_policy": _choice(depthwise={}, lossguide={}),
        "booster": _BOOSTING_TYPE,
        "boosting": _BOOSTING_TYPE,
        "boosting_type": _BOOSTING_TYPE,
        "data_sample_strategy": _choice(bagging={}, goss=_BY_GRADIENT),
        "bootstrap_type": _choice(
            no={}, bayesian={"bayesian": True}, bernoulli={}, mvs=_BY_GRADIENT
        ),
        "zero_as_missing": _only(False, "; replace the zeros by NaN"),
        "od_type": _choice(iter={}),
        "missing": _only(math.nan),
        "colsample_bylevel": _only(1, _BY_NODE),
        "num_parallel_tree": _only(1),
    },
    without_effect="enable_categorical verbosity silent logging_level predictor "
    "bagging_freq subsample_freq force_col_wise force_row_wise deterministic gpu_use_dp "
    "gpu_ram_part allow_writing_files save_snapshot validate_parameters use_label_encoder "
    "quant_train_renew_leaf stochastic_rounding",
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
)


def _by_alias(table: Mapping[str, str]) -> dict[str, str]:
    return {it.lower(): name for name, rest in table.items() for it in [name, *rest.split()]}


OBJECTIVES = _by_alias(
    {
        "squared": "reg:squarederror regression regression_l2 l2 mse RMSE squared_error",
        "mae": "reg:absoluteerror regression_l1 l1 absolute_error",
        "quantile": "reg:quantileerror",
        "huber": "reg:pseudohubererror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "binary": "binary:logistic Logloss",
        "multiclass": "multi:softprob multi:softmax softmax",
        "rank": "rank:ndcg lambdarank LambdaMart",
    }
)

METRICS = _by_alias(
    {
        "rmse": "root_mean_squared_error l2_root",
        "mae": "l1 mean_absolute_error",
        "pinball": "quantile",
        "huber": "mphe",
        "logloss": "mlogloss binary_logloss multi_logloss MultiClass",
        "poisson": "",
        "gamma": "gamma-deviance gamma_deviance",
        "tweedie": "",
        "accuracy": "",
        "auc": "",
        "ndcg": "",
        # These two are computed from `accuracy` and `rmse`.
        "error": "merror binary_error multi_error",
        "mse": "l2 mean_squared_error",
    }
)
