from catboost import Pool, cv
from real_tables import load
from sklearn.model_selection import KFold

X, _, y, _ = load("adult", 4000, "text")
pool = Pool(X, y, cat_features=list(X.select_dtypes(exclude="number")))
params = {
    "loss_function": "Logloss",
    "eval_metric": "AUC",
    "iterations": 50,
    "learning_rate": 0.2,
    "depth": 4,
    "auto_class_weights": "Balanced",
}
results = cv(pool, params, folds=KFold(3), logging_level="Silent")
loss = results["test-Logloss-mean"].min()
facts = (list(results.columns), len(results))
