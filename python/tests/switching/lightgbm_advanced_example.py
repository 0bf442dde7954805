import pickle

import lightgbm as lgb
import numpy as np
from real_tables import load
from sklearn.metrics import log_loss

X, X_test, y, y_test = load("adult", 4000, "codes")
weights = 1 + (X["age"] > 50)
data = lgb.Dataset(
    X, y, weight=weights, categorical_feature=["race", "relationship"], free_raw_data=False
)
valid = lgb.Dataset(X_test, y_test, reference=data, free_raw_data=False)
params = {"objective": "binary", "metric": "binary_logloss", "num_leaves": 12, "verbose": -1}
gbm = lgb.train(params, data, num_boost_round=10, valid_sets=data)
gbm.save_model("model.txt")
gbm = lgb.train(params, data, 10, init_model="model.txt", valid_sets=valid)
decay = lgb.reset_parameter(learning_rate=lambda it: 0.15 * 0.95**it)
gbm = lgb.train(params, data, 10, init_model=gbm, valid_sets=valid, callbacks=[decay])
gbm = pickle.loads(pickle.dumps(gbm))
first, rest = (
    gbm.predict(X_test, raw_score=True, **it)
    for it in ({"num_iteration": 7}, {"start_iteration": 7})
)
assert np.allclose(first + rest, gbm.predict(X_test, raw_score=True), atol=1e-5)
loss = log_loss(y_test, gbm.predict(X_test))
leaves = gbm.predict(X, pred_leaf=True)
facts = (
    gbm.current_iteration(),
    leaves.shape,
    leaves.max(),
    gbm.predict(X[:9], pred_contrib=True).shape,
)
