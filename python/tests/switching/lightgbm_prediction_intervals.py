import numpy as np
from lightgbm import LGBMRegressor, plot_importance
from real_tables import load
from sklearn.metrics import mean_pinball_loss

X, X_test, y, y_test = load("california", 3000)
settings = {"objective": "quantile", "n_estimators": 60, "num_leaves": 15, "verbose": -1}
low = LGBMRegressor(alpha=0.1, **settings).fit(X, y).predict(X_test)
upper = LGBMRegressor(**settings).fit(X, y)
high = upper.predict(X_test)
loss = mean_pinball_loss(y_test, low, alpha=0.1) + mean_pinball_loss(y_test, high, alpha=0.9)
axes = plot_importance(upper, max_num_features=4, figsize=(6, 3))
facts = (round(np.mean(y_test < high), 1), len(axes.patches), upper.best_iteration_, upper.n_iter_)
