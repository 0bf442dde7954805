import lightgbm as lgb
from real_tables import load
from sklearn.metrics import mean_tweedie_deviance

X, X_test, y, y_test = load("doctor_visits", 4000)
params = {
    "boosting_type": "gbdt",
    "objective": "tweedie",
    "tweedie_variance_power": 1.1,
    "metric": "rmse",
    "subsample": 0.5,
    "subsample_freq": 1,
    "learning_rate": 0.06,
    "num_leaves": 2**11 - 1,
    "min_data_in_leaf": 2**7 - 1,
    "feature_fraction": 0.5,
    "max_bin": 100,
    "n_estimators": 100,
    "boost_from_average": False,
    "verbose": -1,
}
model = lgb.train(params, lgb.Dataset(X, label=y), valid_sets=[lgb.Dataset(X_test, label=y_test)])
loss = mean_tweedie_deviance(y_test, model.predict(X_test), power=1.1)
facts = (model.num_trees(), list(model.best_score["valid_0"]))
