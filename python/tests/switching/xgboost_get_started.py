import numpy as np
import xgboost as xgb
from real_tables import load
from sklearn.metrics import log_loss

X, X_test, y, y_test = load("adult", 4000, "codes")
dtrain, dtest = xgb.DMatrix(X.values, label=y), xgb.DMatrix(X_test.values, label=y_test)
param = {"max_depth": 2, "eta": 1, "objective": "binary:logistic", "nthread": 1}
param["eval_metric"] = ["auc", "error@0.7", "logloss"]
log = {}
bst = xgb.train(param, dtrain, 10, [(dtest, "eval"), (dtrain, "train")], evals_result=log)
bst.save_model("0001.json")
bst.dump_model("dump.raw.txt", with_stats=True)
again = xgb.Booster({"nthread": 1})
again.load_model("0001.json")
chances = again.predict(dtest)
assert np.array_equal(chances, bst.predict(dtest))
loss = log_loss(y_test, chances)
assert abs(log["eval"]["logloss"][-1] - loss) < 1e-5
axes = xgb.plot_importance(bst, importance_type="gain", max_num_features=5)
facts = (
    {name: list(it) for name, it in log.items()},
    chances.dtype,
    len(bst.get_dump()),
    list(bst.trees_to_dataframe().columns),
    max(bst.get_score(importance_type="total_gain").items(), key=lambda it: it[1])[0],
    len(axes.patches),
)
