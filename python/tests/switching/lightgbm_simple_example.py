import lightgbm as lgb
import numpy as np
from real_tables import load

X, X_test, y, y_test = load("california", 3000, "codes")
lgb_train = lgb.Dataset(X, y)
lgb_eval = lgb.Dataset(X_test, y_test, reference=lgb_train)
params = {
    "task": "train",
    "boosting_type": "gbdt",
    "objective": "regression",
    "metric": {"l2", "l1"},
    "num_leaves": 31,
    "learning_rate": 0.1,
    "feature_fraction": 0.9,
    "bagging_fraction": 0.8,
    "bagging_freq": 5,
    "verbose": 0,
}
gbm = lgb.train(
    params, lgb_train, num_boost_round=300, valid_sets=lgb_eval, callbacks=[lgb.early_stopping(5)]
)
gbm.save_model("model.txt")
predicted = lgb.Booster(model_file="model.txt").predict(X_test)
assert np.array_equal(predicted, gbm.predict(X_test, num_iteration=gbm.best_iteration))
loss = np.sqrt(np.mean((predicted - y_test) ** 2))
assert np.isclose(gbm.best_score["valid_0"]["l2"], loss**2, rtol=1e-4)
facts = (
    gbm.num_trees() == gbm.best_iteration,
    predicted.dtype,
    gbm.feature_name(),
    gbm.feature_importance().dtype,
    list(gbm.trees_to_dataframe().columns),
    gbm.dump_model()["tree_info"][0]["num_leaves"],
)
