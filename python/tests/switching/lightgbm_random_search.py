import joblib
from lightgbm import LGBMClassifier
from real_tables import load
from sklearn.metrics import log_loss
from sklearn.model_selection import RandomizedSearchCV

X, X_test, y, y_test = load("hpc_jobs", 3000)
search = RandomizedSearchCV(
    LGBMClassifier(n_estimators=20, class_weight="balanced", random_state=314, verbose=-1),
    {"num_leaves": [3, 16], "boosting_type": ["gbdt"], "min_child_samples": [20]},
    n_iter=2,
    scoring="neg_log_loss",
    cv=2,
    random_state=0,
)
search.fit(X, y, eval_set=[(X_test, y_test)], eval_metric="multi_error")
joblib.dump(search.best_estimator_, "model.pkl")
model = joblib.load("model.pkl")
loss = log_loss(y_test, model.predict_proba(X_test))
facts = (
    search.best_params_,
    list(model.classes_),
    list(model.evals_result_["valid_0"]),
    model.objective_,
)
