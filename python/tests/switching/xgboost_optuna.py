import optuna
import xgboost as xgb
from optuna_integration import XGBoostPruningCallback
from real_tables import load

X, X_valid, y, y_valid = load("adult", 3000, "codes")
dtrain, dvalid = xgb.DMatrix(X, y), xgb.DMatrix(X_valid, y_valid)


def objective(trial):
    params = {
        "verbosity": 0,
        "objective": "binary:logistic",
        "eval_metric": "auc",
        "booster": "gbtree",
        "lambda": 0.1,
        "max_depth": trial.suggest_categorical("max_depth", [4, 1]),
    }
    pruning, log = XGBoostPruningCallback(trial, "validation-auc"), {}
    xgb.train(
        params, dtrain, 20, evals=[(dvalid, "validation")], callbacks=[pruning], evals_result=log
    )
    return log["validation"]["auc"][-1]


study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(1, 3))
for depth in (4, 1):
    study.enqueue_trial({"max_depth": depth})
study.optimize(objective, n_trials=2)
score = study.best_value
facts = [(it.state, len(it.intermediate_values)) for it in study.trials]
