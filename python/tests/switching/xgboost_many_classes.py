import numpy as np
import xgboost as xgb
from real_tables import load
from sklearn.metrics import log_loss
from sklearn.preprocessing import LabelEncoder

X, X_test, y, y_test = load("letter", 2500)
encoder = LabelEncoder().fit(y)
y, y_test = encoder.transform(y), encoder.transform(y_test)
model = xgb.XGBClassifier(n_estimators=8, max_depth=4, eval_metric=["merror", "mlogloss"])
model.fit(X, y, eval_set=[(X_test, y_test)], verbose=False)
loss = log_loss(y_test, model.predict_proba(X_test))
param = {"objective": "multi:softmax", "num_class": 26, "max_depth": 4}
bst = xgb.train(param, xgb.DMatrix(X, y), 8)
assert np.array_equal(bst.predict(xgb.DMatrix(X_test)), model.predict(X_test))
few = xgb.DMatrix(X_test[:5])
facts = (
    bst.predict(few, output_margin=True).shape,
    bst.predict(few, pred_contribs=True).shape,
    bst.predict(few, pred_leaf=True).shape,
    bst.predict(few, pred_leaf=True, strict_shape=True).shape,
    model.n_classes_,
)
