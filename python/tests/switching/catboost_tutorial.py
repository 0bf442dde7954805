import numpy as np
from catboost import CatBoostClassifier, Pool, metrics
from real_tables import load
from sklearn.metrics import log_loss

X, X_valid, y, y_valid = load("adult", 3000, "text")
categorical = np.where([it.kind == "O" for it in X.dtypes])[0]
model = CatBoostClassifier(
    iterations=150, custom_loss=[metrics.Accuracy()], random_seed=42, logging_level="Silent"
)
model.fit(X, y, cat_features=categorical, eval_set=(X_valid, y_valid))
model.save_model("model.cbm")
loaded = CatBoostClassifier().load_model("model.cbm")
loss = log_loss(y_valid, loaded.predict_proba(X_valid))
assert abs(model.get_best_score()["validation"]["Logloss"] - loss) < 1e-4
pool = Pool(X_valid, y_valid, cat_features=categorical)
stages = list(model.staged_predict_proba(pool, ntree_start=3, ntree_end=9, eval_period=2))
areas = model.eval_metrics(pool, ["AUC"], ntree_end=20, eval_period=10)["AUC"]
facts = (
    round(model.learning_rate_, 5),
    model.tree_count_ - model.get_best_iteration(),
    {name: sorted(it) for name, it in model.evals_result_.items()},
    (len(stages), len(areas), model.predict(X_valid).shape),
    list(model.get_feature_importance(prettified=True).columns),
    round(model.feature_importances_.sum()),
    model.get_params(),
)
