import lightgbm as lgb
import optuna
from optuna_integration import LightGBMPruningCallback
from real_tables import load

X, X_valid, y, y_valid = load("adult", 3000)


def objective(trial):
    params = {
        "objective": "binary",
        "metric": "auc",
        "verbosity": -1,
        "lambda_l1": 0.01,
        "num_leaves": trial.suggest_int("num_leaves", 2, 256),
        "min_child_samples": 10,
    }
    pruning = LightGBMPruningCallback(trial, "auc")
    gbm = lgb.train(
        params, lgb.Dataset(X, y), 30, [lgb.Dataset(X_valid, y_valid)], callbacks=[pruning]
    )
    return gbm.best_score["valid_0"]["auc"]


study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(1, 3))
for leaves in (16, 2):
    study.enqueue_trial({"num_leaves": leaves})
study.optimize(objective, n_trials=2)
score = study.best_value
facts = [(it.state, len(it.intermediate_values)) for it in study.trials]
