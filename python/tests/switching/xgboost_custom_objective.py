import numpy as np
import xgboost as xgb
from real_tables import load

X, X_test, y, y_test = load("california", 16_000, "codes")
dtrain, dtest = xgb.DMatrix(X, y / 1e5), xgb.DMatrix(X_test, y_test / 1e5)


def asymmetric(predicted, data):
    errors = predicted - data.get_label()
    costs = np.where(errors < 0, 3.0, 1.0)
    return costs * errors, costs


def cost(predicted, data):
    gradients, costs = asymmetric(predicted, data)
    return "cost", float(np.mean(gradients**2 / costs))


log = {}
bst = xgb.train(
    {"max_depth": 4, "disable_default_eval_metric": 1},
    dtrain,
    num_boost_round=40,
    obj=asymmetric,
    custom_metric=cost,
    evals=[(dtrain, "dtrain"), (dtest, "dtest")],
    evals_result=log,
    verbose_eval=10,
)
loss = cost(bst.predict(dtest), dtest)[1]
assert abs(log["dtest"]["cost"][-1] - loss) < 1e-5
facts = ({name: list(it) for name, it in log.items()}, round(log["dtrain"]["cost"][0], 1))
