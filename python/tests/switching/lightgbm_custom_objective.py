import lightgbm as lgb
from real_tables import load
from scipy.special import expit
from sklearn.metrics import f1_score, log_loss

X, X_test, y, y_test = load("adult", 4000)


def likelihood(margins, data):
    chances = expit(margins)
    return chances - data.get_label(), chances * (1 - chances)


def f1(margins, data):
    return "f1", f1_score(data.get_label(), margins > 0), True


data, log = lgb.Dataset(X, y), {}
gbm = lgb.train(
    {"objective": likelihood, "num_leaves": 10, "verbosity": -1},
    data,
    num_boost_round=50,
    feval=f1,
    valid_sets=[data, data.create_valid(X_test, y_test)],
    valid_names=["fit", "val"],
    callbacks=[lgb.record_evaluation(log)],
)
assert log["val"]["f1"][-1] == f1_score(y_test, gbm.predict(X_test) > 0)
loss = log_loss(y_test, expit(gbm.predict(X_test)))
axes = lgb.plot_metric(log, metric="f1")
facts = ({name: list(it) for name, it in log.items()}, gbm.best_iteration, axes.get_ylabel())
