import pickle

import numpy as np
from real_tables import load
from sklearn.metrics import mean_absolute_error
from xgboost import XGBRegressor

X, X_valid, y, y_valid = load("california", 3000)
model = XGBRegressor(
    n_estimators=500,
    learning_rate=0.15,
    max_depth=4,
    subsample=0.8,
    colsample_bytree=0.8,
    early_stopping_rounds=10,
    enable_categorical=True,
    random_state=42,
)
model.fit(X, y, eval_set=[(X, y), (X_valid, y_valid)], verbose=50)
model = pickle.loads(pickle.dumps(model))
curve = model.evals_result()["validation_1"]["rmse"]
predicted = model.predict(X_valid)
assert np.isclose(np.sqrt(np.mean((predicted - y_valid) ** 2)), model.best_score, rtol=1e-4)
loss = mean_absolute_error(y_valid, predicted)
facts = (
    model.best_iteration == np.argmin(curve),
    len(curve) - model.best_iteration,
    model.get_booster().num_boosted_rounds() == len(curve),
    list(model.feature_names_in_),
    round(float(model.feature_importances_.sum()), 4),
)
