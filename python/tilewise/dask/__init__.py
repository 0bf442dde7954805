"""Training and prediction on a Dask cluster, for tables that outgrow one machine."""

from ._estimators import Classifier, Ranker, Regressor
from ._peers import WorkerLost

__all__ = ["Classifier", "Ranker", "Regressor", "WorkerLost"]

for _class in (Classifier, Ranker, Regressor, WorkerLost):
    _class.__module__ = __name__
