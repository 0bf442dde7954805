import numpy as np
import xgboost as xgb
from real_tables import load
from sklearn.metrics import mean_poisson_deviance

X, X_test, y, y_test = load("doctor_visits", 4000)
offset, offset_test = (np.log(1 + it["chronic"]) + 1 for it in (X, X_test))
model = xgb.XGBRegressor(
    objective="count:poisson",
    n_estimators=40,
    max_depth=2,
    monotone_constraints={"school": 1},
    interaction_constraints=[["age", "school"], ["chronic", "income"]],
    enable_categorical=True,
)
model.fit(X, y, base_margin=offset)
predicted = model.predict(X_test, base_margin=offset_test)
loss = mean_poisson_deviance(y_test, predicted)
data = xgb.DMatrix(X_test, base_margin=offset_test, enable_categorical=True)
contributions = model.get_booster().predict(data, pred_contribs=True)
assert np.allclose(contributions.sum(axis=1), np.log(predicted), atol=1e-4)
facts = (contributions.shape, round(float(model.predict(X_test).mean())))
