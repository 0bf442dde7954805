import xgboost as xgb
from real_tables import ndcg, searches

X, X_test, y, y_test, qid, qid_test = searches(3000)
ranker = xgb.XGBRanker(
    tree_method="hist",
    objective="rank:ndcg",
    lambdarank_num_pair_per_sample=8,
    lambdarank_pair_method="topk",
    eval_metric=["ndcg@1", "ndcg@10"],
    n_estimators=40,
    max_depth=4,
)
ranker.fit(X, y, qid=qid, eval_set=[(X_test, y_test)], eval_qid=[qid_test], verbose=False)
score = ndcg(y_test, ranker.predict(X_test), qid_test)
assert abs(ranker.score(X_test.assign(qid=qid_test), y_test) - score) < 0.01
facts = list(ranker.evals_result()["validation_0"])
