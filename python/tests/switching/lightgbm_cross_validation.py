import lightgbm as lgb
import numpy as np
from real_tables import load

X, X_test, y, y_test = load("adult", 4000)
params = {
    "objective": "binary",
    "metric": ["auc", "binary_logloss"],
    "num_leaves": 8,
    "is_unbalance": True,
    "verbose": -1,
}
results = lgb.cv(
    params,
    lgb.Dataset(X, y),
    num_boost_round=60,
    nfold=3,
    seed=50,
    callbacks=[lgb.early_stopping(10), lgb.log_evaluation(20)],
    eval_train_metric=True,
    return_cvbooster=True,
)
folds = results["cvbooster"]
loss = results["valid binary_logloss-mean"][-1]
facts = (
    list(results),
    len(results["valid auc-mean"]) == folds.best_iteration,
    np.shape(folds.predict(X_test)),
)
