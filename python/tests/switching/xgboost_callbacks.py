import glob

import numpy as np
import xgboost as xgb
from real_tables import load
from sklearn.metrics import log_loss

X, X_test, y, y_test = load("adult", 3000)
dtrain = xgb.DMatrix(X, y, enable_categorical=True)
dtest = xgb.DMatrix(X_test, y_test, enable_categorical=True)


class Watcher(xgb.callback.TrainingCallback):
    def __init__(self):
        self.means = []

    def after_iteration(self, model, epoch, evals_log):
        if epoch < 3:
            self.means.append(model.predict(dtest).mean())
        return False


watcher = Watcher()
callbacks = [
    watcher,
    xgb.callback.LearningRateScheduler(lambda epoch: 0.3 * 0.98**epoch),
    xgb.callback.EarlyStopping(rounds=5, metric_name="logloss", data_name="test", save_best=True),
    xgb.callback.TrainingCheckPoint(".", interval=10),
]
params = {"objective": "binary:logistic", "max_depth": 4}
bst = xgb.train(
    params, dtrain, 200, evals=[(dtest, "test")], callbacks=callbacks, verbose_eval=False
)
early = xgb.Booster(model_file="model_10.ubj")
assert np.allclose(early.predict(dtest), bst.predict(dtest, iteration_range=(0, 11)))
assert np.allclose(bst[2:7].predict(dtest), bst.predict(dtest, iteration_range=(2, 7)))
more = xgb.train(params, dtrain, 3, xgb_model=early)
loss = log_loss(y_test, bst.predict(dtest))
facts = (
    bst.num_boosted_rounds() - bst.best_iteration,
    more.num_boosted_rounds(),
    len(watcher.means),
    "model_20.ubj" in glob.glob("*.ubj"),
)
