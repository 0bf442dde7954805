import numpy as np
from real_tables import load
from xgboost import XGBRFRegressor

X, X_test, y, y_test = load("california", 3000, "codes")
X, X_test = X.fillna(-999), X_test.fillna(-999)
model = XGBRFRegressor(n_estimators=40, missing=-999, random_state=0).fit(X, y)
model.save_model("forest.ubj")
loaded = XGBRFRegressor(missing=-999)
loaded.load_model("forest.ubj")
loss = np.sqrt(np.mean((loaded.predict(X_test) - y_test) ** 2))
facts = (loaded.get_booster().num_boosted_rounds(), model.apply(X_test).shape)
