from catboost import CatBoostClassifier, Pool
from real_tables import load
from sklearn.metrics import roc_auc_score

X, X_test, y, y_test = load("clothing_reviews", 2500, "text")
roles = {"cat_features": ["division", "department", "class_name"], "text_features": ["review"]}
model = CatBoostClassifier(
    iterations=40, learning_rate=0.15, depth=4, eval_metric="AUC", ignored_features=["clothing_id"]
)
model.fit(Pool(X, y, **roles), verbose=20)
score = roc_auc_score(y_test, model.predict_proba(Pool(X_test, **roles))[:, 1])
facts = (
    model.feature_names_[model.feature_importances_.argmax()],
    model.feature_importances_[0],
    model.best_iteration_,
)
