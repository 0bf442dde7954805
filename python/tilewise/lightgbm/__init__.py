"""LightGBM's interface, defaults and meanings over Tilewise: `import tilewise.lightgbm as lgb`."""

from . import basic, callback, engine, plotting, sklearn
from ._log import register_logger
from .basic import Booster, Dataset
from .callback import (
    EarlyStopException,
    EvalResult,
    early_stopping,
    log_evaluation,
    record_evaluation,
    reset_parameter,
)
from .engine import CVBooster, cv, train
from .plotting import (
    create_tree_digraph,
    plot_importance,
    plot_metric,
    plot_split_value_histogram,
    plot_tree,
)
from .sklearn import LGBMClassifier, LGBMModel, LGBMRanker, LGBMRegressor

#: The release of LightGBM whose interface this is.
__version__ = "4.7.0"

__all__ = [
    "Booster", "CVBooster", "Dataset", "EarlyStopException", "EvalResult", "LGBMClassifier",
    "LGBMModel", "LGBMRanker", "LGBMRegressor", "basic", "callback", "create_tree_digraph", "cv",
    "early_stopping", "engine", "log_evaluation", "plot_importance", "plot_metric",
    "plot_split_value_histogram", "plot_tree", "plotting", "record_evaluation", "register_logger",
    "reset_parameter", "sklearn", "train",
]  # fmt: skip
