"""The models, `train` and `cv`."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from .._switch.rows import Array
from . import _search
from ._kinds import CatBoostError, refusals
from ._model import OF_FIT, CatBoost, Self, overruled
from ._pool import Pool, sort_out

__all__ = [
    "CatBoost",
    "CatBoostClassifier",
    "CatBoostError",
    "CatBoostRanker",
    "CatBoostRegressor",
    "Pool",
    "cv",
    "train",
]


class _Keyed(CatBoost):
    def __init__(self, **parameters: Any) -> None:
        super().__init__(parameters)

    def _labelled(self, X: Any, y: Any) -> Any:
        return X.get_label() if isinstance(X, Pool) and y is None else y


class CatBoostRegressor(RegressorMixin, _Keyed):
    """By default 1,000 symmetric trees of depth 6, at the rate that CatBoost would choose."""

    _KIND = "regressor"

    def __init__(self, **parameters: Any) -> None:
        super().__init__(
            **parameters if "objective" in parameters else {"loss_function": "RMSE"} | parameters
        )

    def _default_kind(self) -> str:
        return "Exponent" if self._in_use().link == "exp" else "RawFormulaVal"

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        return float(r2_score(self._labelled(X, y), self.predict(X), sample_weight=sample_weight))


class CatBoostClassifier(ClassifierMixin, _Keyed):
    """For classes, which may be numbers or text. Of more than two, `predict` gives a column."""

    _KIND = "classifier"

    def _default_kind(self) -> str:
        return "Class"

    def predict_proba(self, X: Any, ntree_start: int = 0, ntree_end: int = 0, **_: Any) -> Any:
        return self._predict(X, "Probability", ntree_start, ntree_end)

    def predict_log_proba(
        self, data: Any, ntree_start: int = 0, ntree_end: int = 0, **_: Any
    ) -> Any:
        return self._predict(data, "LogProbability", ntree_start, ntree_end)

    def staged_predict_proba(self, data: Any, *some: Any, **more: Any) -> Iterator[Array]:
        return self.staged_predict(data, "Probability", *some, **more)

    def staged_predict_log_proba(self, data: Any, *some: Any, **more: Any) -> Iterator[Array]:
        return self.staged_predict(data, "LogProbability", *some, **more)

    def set_probability_threshold(
        self, binclass_probability_threshold: float | None = None
    ) -> None:
        chance = 0.5 if binclass_probability_threshold is None else binclass_probability_threshold
        if not 0 <= chance <= 1:
            raise CatBoostError(f"the threshold must be from 0 to 1, but is {chance}")
        self._threshold = chance

    def get_probability_threshold(self) -> float:
        return self._threshold

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        return float(
            accuracy_score(self._labelled(X, y), self.predict(X), sample_weight=sample_weight)
        )


class CatBoostRanker(_Keyed):
    """`group_id` has each row's query."""

    _KIND = "ranker"

    def fit(  # type: ignore[override]
        self: Self, X: Any, y: Any = None, group_id: Any = None, **more: Any
    ) -> Self:
        return CatBoost.fit(self, X, y, group_id=group_id, **more)

    def score(
        self,
        X: Any,
        y: Any = None,
        group_id: Any = None,
        top: int = -1,
        type: str = "Base",
        group_weight: Any = None,
    ) -> float:
        """The mean NDCG."""
        pool = (
            X if isinstance(X, Pool) else Pool(X, y, group_id=group_id, group_weight=group_weight)
        )
        rows = self._scored_rows(pool)
        return self._score(
            self._metrics(f"NDCG:top={top};type={type}")[0], rows, self._forest.margins(rows)
        )


def train(
    pool: Pool | None = None,
    params: Mapping[str, Any] | None = None,
    dtrain: Pool | None = None,
    *,
    iterations: int | None = None,
    num_boost_round: int | None = None,
    evals: Any = None,
    **more: Any,
) -> CatBoost:
    """`more` is for `fit`."""
    model = CatBoost(overruled(params or {}, {"iterations": iterations or num_boost_round}))
    return model.fit(pool or dtrain, **{"eval_set": evals} | more)


def cv(
    pool: Pool | None = None,
    params: Mapping[str, Any] | None = None,
    dtrain: Pool | None = None,
    iterations: int | None = None,
    num_boost_round: int | None = None,
    fold_count: int | None = None,
    nfold: int | None = None,
    inverted: bool = False,
    partition_random_seed: int = 0,
    seed: int | None = None,
    shuffle: bool = True,
    *,
    stratified: bool | None = None,
    as_pandas: bool = True,
    folds: Any = None,
    type: str = "Classical",
    return_models: bool = False,
    metric_update_interval: float = 0.5,
    **more: Any,
) -> Any:
    """Each round's scores, such as `test-RMSE-mean`. The default rate here is 0.03."""
    if not isinstance(pool := pool or dtrain, Pool):
        raise CatBoostError("cv needs a Pool of tilewise.catboost")
    changes = {it: more.pop(it, None) for it in OF_FIT} | {
        "iterations": iterations or num_boost_round
    }
    model, problems = CatBoost(overruled(params or {}, changes)), refusals()
    for refused in sort_out(more):
        problems.add(*refused)
    if model.get_param("save_snapshot"):
        problems.add("save_snapshot", True, "only a single fit has snapshots")
    kind = problems.choice({"type": type}, "type", ("classical", "inverted", "timeseries"))
    problems.check()
    count, seed = fold_count or nfold or 3, partition_random_seed if seed is None else seed
    splits = _search.folds_for(
        model, pool, folds or count, seed, shuffle, stratified, kind == "timeseries"
    )
    if inverted or kind == "inverted":
        splits = [(held_out, kept) for kept, held_out in splits]
    results, models = model._cross_validate(pool, splits)
    with contextlib.suppress(ImportError):
        import pandas as pd

        results = pd.DataFrame(results) if as_pandas else results
    return (results, models) if return_models else results
