import numpy as np
from catboost import CatBoostRegressor
from real_tables import load
from sklearn.model_selection import cross_val_score

X, X_test, y, y_test = load("california", 3000, "codes")
model = CatBoostRegressor(iterations=60, silent=True, random_state=1)
grid = {"learning_rate": [0.02, 0.2], "depth": [2, 5]}
found = model.grid_search(grid, X=X, y=y, verbose=False)
loss = np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))
scores = cross_val_score(CatBoostRegressor(n_estimators=20, max_depth=3, verbose=0), X, y, cv=2)
facts = (found["params"], list(found["cv_results"]), model.get_params(), scores.min() > 0.5)
