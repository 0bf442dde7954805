import catboost as cb
from catboost.utils import get_confusion_matrix
from real_tables import load
from sklearn.metrics import log_loss

X, X_test, y, y_test = load("hpc_jobs", 3500, "text")
model = cb.CatBoostClassifier(
    iterations=40,
    learning_rate=0.3,
    depth=4,
    loss_function="MultiClass",
    custom_metric=["TotalF1", "AUC"],
    cat_features=["protocol", "day"],
    verbose=False,
    allow_writing_files=False,
)
model.fit(X, y, eval_set=[(X_test, y_test)], early_stopping_rounds=20)
loss = log_loss(y_test, model.predict_proba(X_test))
table = get_confusion_matrix(model, cb.Pool(X_test, y_test, ["protocol", "day"]))
facts = (
    model.predict(X_test).shape,
    list(model.classes_),
    {name: sorted(it) for name, it in model.best_score_.items()},
    table.sum(axis=1).tolist(),
)
