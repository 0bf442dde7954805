"""CatBoost's interface, defaults and meanings over Tilewise: `import tilewise.catboost as cb`."""

from . import core, metrics, utils
from ._kinds import CatBoostError, EFeaturesSelectionAlgorithm, EFstrType, EShapCalcType
from .core import CatBoost, CatBoostClassifier, CatBoostRanker, CatBoostRegressor, Pool, cv, train

#: The release of CatBoost whose interface this is.
__version__ = "1.2.10"

__all__ = [
    "CatBoost", "CatBoostClassifier", "CatBoostError", "CatBoostRanker", "CatBoostRegressor",
    "EFeaturesSelectionAlgorithm", "EFstrType", "EShapCalcType", "Pool", "core", "cv", "metrics",
    "train", "utils",
]  # fmt: skip
