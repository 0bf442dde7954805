import lightgbm as lgb
import numpy as np
from real_tables import load
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

X, X_test, y, y_test = load("flight_delay", 6000)
chances, importances, facts = np.zeros(len(X_test)), np.zeros(X.shape[1]), []
for kept, held_out in StratifiedKFold(2, shuffle=True, random_state=1001).split(X, y):
    model = lgb.LGBMClassifier(
        nthread=1,
        n_estimators=150,
        learning_rate=0.05,
        num_leaves=34,
        colsample_bytree=0.95,
        subsample=0.87,
        max_depth=8,
        reg_alpha=0.04,
        reg_lambda=0.07,
        min_split_gain=0.02,
        min_child_weight=10,
        silent=-1,
        verbose=-1,
    )
    own = (X.iloc[kept], y.iloc[kept])
    model.fit(
        *own,
        eval_set=[own, (X.iloc[held_out], y.iloc[held_out])],
        eval_metric="auc",
        callbacks=[lgb.early_stopping(15, first_metric_only=True), lgb.log_evaluation(50)],
    )
    chances += model.predict_proba(X_test, num_iteration=model.best_iteration_)[:, 1] / 2
    importances += model.feature_importances_
    curve = model.evals_result_["valid_1"]["auc"]
    facts.append(
        (
            model.best_iteration_ - np.argmax(curve),
            {name: list(it) for name, it in model.best_score_.items()},
        )
    )
score = roc_auc_score(y_test, chances)
