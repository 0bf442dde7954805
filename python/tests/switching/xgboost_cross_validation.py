import xgboost as xgb
from real_tables import load

X, _, y, _ = load("diamonds", 12_000)
dtrain = xgb.DMatrix(X, y, enable_categorical=True)
params = {
    "objective": "reg:squarederror",
    "tree_method": "hist",
    "max_depth": 4,
    "eta": 0.5,
    "alpha": 10,
}
results = xgb.cv(
    params,
    dtrain,
    num_boost_round=400,
    nfold=3,
    metrics=["rmse", "mae"],
    early_stopping_rounds=5,
    seed=123,
)
loss = results["test-mae-mean"].min()
facts = (list(results.columns), results["test-mae-mean"].idxmin() == len(results) - 1)
