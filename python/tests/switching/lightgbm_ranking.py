import lightgbm as lgb
import numpy as np
from real_tables import ndcg, searches

X, X_test, y, y_test, qid, qid_test = searches(3000)
ranker = lgb.LGBMRanker(
    objective="lambdarank",
    metric="ndcg",
    boosting_type="dart",
    n_estimators=40,
    importance_type="gain",
    verbose=-1,
)
ranker.fit(
    X,
    y,
    group=np.bincount(qid),
    eval_set=[(X_test, y_test)],
    eval_group=[np.bincount(qid_test)],
    eval_at=[5, 10],
)
score = ndcg(y_test, ranker.predict(X_test), qid_test)
assert abs(ranker.best_score_["valid_0"]["ndcg@10"] - score) < 0.01
facts = (list(ranker.evals_result_["valid_0"]), X.columns[ranker.feature_importances_.argmax()])
