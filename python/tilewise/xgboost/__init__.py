"""XGBoost's interface, defaults and meanings over Tilewise: `import tilewise.xgboost as xgb`."""

from . import callback, core, plotting, sklearn, training
from ._config import config_context, get_config, set_config
from .core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix
from .plotting import plot_importance, plot_tree, to_graphviz
from .sklearn import (
    XGBClassifier,
    XGBModel,
    XGBRanker,
    XGBRegressor,
    XGBRFClassifier,
    XGBRFRegressor,
)
from .training import cv, train

#: The release of XGBoost whose interface this is.
__version__ = "3.2.0"

__all__ = [
    "Booster", "DMatrix", "DataIter", "ExtMemQuantileDMatrix", "QuantileDMatrix", "XGBClassifier",
    "XGBModel", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker", "XGBRegressor", "callback",
    "config_context", "core", "cv", "get_config", "plot_importance", "plot_tree", "plotting",
    "set_config", "sklearn", "to_graphviz", "train", "training",
]  # fmt: skip
