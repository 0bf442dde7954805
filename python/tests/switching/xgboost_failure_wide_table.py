import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.metrics import log_loss

random = np.random.default_rng(0)
halves, doubles = random.random((1200, 2683)).astype("f2"), random.random((1200, 214))
X = pd.concat([pd.DataFrame(halves).add_prefix("h"), pd.DataFrame(doubles).add_prefix("d")], axis=1)
y = X["h2000"] + X["d100"] > 1
params = {
    "objective": "binary:logistic",
    "tree_method": "hist",
    "device": "cuda",
    "max_depth": 6,
    "eta": 0.3,
}
bst = xgb.train(params, xgb.DMatrix(X[:600], label=y[:600]), num_boost_round=1)
loss = log_loss(y[600:], bst.predict(xgb.DMatrix(X[600:])))
facts = sorted(sorted(gains := bst.get_score(importance_type="total_gain"), key=gains.get)[-2:])
