import numpy as np
import optuna
from catboost import CatBoostClassifier
from optuna_integration import CatBoostPruningCallback
from real_tables import load
from sklearn.metrics import log_loss

X, X_test, y, y_test = load("adult", 2000, "codes")


class Likelihood:
    def calc_ders_range(self, approxes, targets, weights):
        result = []
        for at in range(len(targets)):
            chance = 1 / (1 + np.exp(-approxes[at]))
            result.append((targets[at] - chance, -chance * (1 - chance)))
        return result


def objective(trial):
    rate = trial.suggest_float("rate", 0.001, 1)
    model = CatBoostClassifier(
        iterations=40,
        depth=4,
        learning_rate=rate,
        eval_metric="Logloss",
        loss_function=Likelihood(),
    )
    pruning = CatBoostPruningCallback(trial, "Logloss")
    model.fit(X, y, eval_set=[(X_test, y_test)], verbose=0, callbacks=[pruning])
    pruning.check_pruned()
    return log_loss(y_test, model.predict_proba(X_test))


study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1, 3))
for rate in (0.3, 0.002):
    study.enqueue_trial({"rate": rate})
study.optimize(objective, n_trials=2)
loss = study.best_value
facts = [(it.state, len(it.intermediate_values)) for it in study.trials]
