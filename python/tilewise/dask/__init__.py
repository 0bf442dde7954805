"""Training and prediction on a Dask cluster, for tables that outgrow one machine."""

from ._estimators import Classifier, Regressor
from ._peers import WorkerLost

__all__ = ["Classifier", "Regressor", "WorkerLost"]

for _class in (Classifier, Regressor, WorkerLost):
    _class.__module__ = __name__
