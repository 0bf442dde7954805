from catboost import CatBoostRanker, Pool
from real_tables import ndcg, searches

X, X_test, y, y_test, qid, qid_test = searches(3000)
train, test = Pool(X, y / 4, group_id=qid), Pool(X_test, y_test / 4, group_id=qid_test)
scores, facts = [], []
for objective in ("QueryRMSE", "PairLogit", "YetiRank"):
    model = CatBoostRanker(
        loss_function=objective,
        iterations=40,
        learning_rate=0.15,
        depth=4,
        custom_metric=["NDCG:top=10", "PrecisionAt:top=3"],
        verbose=False,
    )
    model.fit(train, eval_set=test)
    scores.append(ndcg(y_test, model.predict(test), qid_test))
    facts.append("NDCG:top=10;type=Base" in model.evals_result_["validation"])
score = min(scores)
