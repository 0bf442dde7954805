import pickle

import numpy as np
from catboost import CatBoostRegressor, Pool
from real_tables import load

X, X_test, y, y_test = load("diamonds", 4000, "text")
kinds = ["cut", "color", "clarity"]
train, test = (
    Pool(X, np.log(y), cat_features=kinds),
    Pool(X_test, np.log(y_test), cat_features=kinds),
)
model = CatBoostRegressor(iterations=200, depth=6, loss_function="RMSE", od_type="Iter", od_wait=20)
model.fit(train, eval_set=test, use_best_model=True, verbose=100)
model = pickle.loads(pickle.dumps(model))
predicted = model.predict(X_test)
loss = np.sqrt(np.mean((predicted - np.log(y_test)) ** 2))
values = model.get_feature_importance(test.slice(np.arange(50)), type="ShapValues")
assert np.allclose(values.sum(axis=1), predicted[:50], atol=1e-4)
assert np.isclose(model.predict(X_test.iloc[0].tolist()), predicted[0])
facts = (
    values.shape,
    model.feature_names_,
    model.get_cat_feature_indices(),
    round(model.learning_rate_, 5),
)
