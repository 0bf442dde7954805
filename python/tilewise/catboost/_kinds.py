"""The error, and the enumerations that calls take in place of names."""

import enum
from typing import Any

from .._switch.rules import Refusals


class CatBoostError(ValueError):
    """A parameter or a table that cannot be used."""


def refusals() -> Refusals:
    return Refusals("catboost", CatBoostError)


def name_of(choice: Any) -> str:
    return str(getattr(choice, "name", choice))


class EFstrType(enum.Enum):
    PredictionValuesChange = 0
    LossFunctionChange = 1
    FeatureImportance = 2
    Interaction = 3
    ShapValues = 4
    ShapInteractionValues = 6


class EShapCalcType(enum.Enum):
    """All three give the same values here."""

    Regular = "Regular"
    Approximate = "Approximate"
    Exact = "Exact"


class EFeaturesSelectionAlgorithm(enum.Enum):
    RecursiveByPredictionValuesChange = "RecursiveByPredictionValuesChange"
    RecursiveByLossFunctionChange = "RecursiveByLossFunctionChange"
    RecursiveByShapValues = "RecursiveByShapValues"
