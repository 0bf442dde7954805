import numpy as np
from catboost import CatBoostRegressor
from conftest import shop

(X, y), (X_test, y_test) = shop(3000), shop(3000, seed=1)
model = CatBoostRegressor(
    iterations=8,
    depth=12,
    learning_rate=0.05,
    loss_function="MAE",
    grow_policy="Depthwise",
    bootstrap_type="Bayesian",
    bagging_temperature=0.5,
    task_type="GPU",
    devices="0",
    random_seed=1,
)
model.fit(
    X, y, cat_features=["seller", "colour"], text_features=["title"], eval_set=(X_test, y_test)
)
loss = np.abs(model.predict(X_test) - y_test).mean()
facts = (model.tree_count_, list(model.evals_result_["validation"]))
