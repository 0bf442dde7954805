import xgboost as xgb
from real_tables import load
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

X, X_test, y, y_test = load("adult", 2500)
encoder = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
    remainder="passthrough",
)
model = xgb.XGBClassifier(
    n_estimators=25, max_depth=4, scale_pos_weight=3, gamma=0.1, reg_alpha=0.005, seed=27, n_jobs=1
)
grid = {"model__learning_rate": [0.001, 0.2], "model__min_child_weight": [1, 100]}
search = GridSearchCV(
    Pipeline([("encode", encoder), ("model", model)]), grid, scoring="roc_auc", cv=2
)
search.fit(X, y)
score = roc_auc_score(y_test, search.predict_proba(X_test)[:, 1])
facts = (search.best_params_, list(search.classes_), search.predict(X_test).dtype)
