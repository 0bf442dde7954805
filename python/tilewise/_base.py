"""What all estimators share."""

from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from ._tables import Table

Self = TypeVar("Self", bound="Estimator")


class Estimator(BaseEstimator):
    """Takes other libraries' names too. As scikit-learn asks, parameters are checked by `fit`."""

    _aliases: dict[str, Any]
    n_features_in_: int

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._aliases}

    def set_params(self: Self, **parameters: Any) -> Self:
        own = self._get_param_names()
        for name in parameters.keys() & own:
            setattr(self, name, parameters[name])
        others = {name: it for name, it in parameters.items() if name not in own}
        self._aliases = self._aliases | others
        return self

    def _note_features(self, names: list[str], is_named: bool) -> None:
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if is_named:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _check_width(self, table: Table) -> None:
        if not table.is_named and len(table.columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(table.columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
