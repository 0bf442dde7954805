import lightgbm as lgb
import numpy as np
from sklearn.metrics import log_loss

X = np.random.default_rng(0).random((30_000, 4), np.float32)
y = X[:, 0] + X[:, 1] > 1
params = {
    "objective": "binary",
    "device_type": "cuda",
    "use_quantized_grad": True,
    "num_grad_quant_bins": 4,
    "num_leaves": 31,
    "num_iterations": 8,
    "metric": "binary_error",
    "verbosity": -1,
}
data = lgb.Dataset(X[:20_000], y[:20_000])
model = lgb.train(params, data, valid_sets=[data], valid_names=["own"])
loss = log_loss(y[20_000:], model.predict(X[20_000:]))
facts = (model.num_trees(), model.best_score["own"]["binary_error"] < 0.04)
