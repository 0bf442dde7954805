"""What `tilewise.xgboost`, `tilewise.lightgbm` and `tilewise.catboost` share.

Each of them reads its library's parameters by a `Rulebook`, and turns them into a `Recipe` and
`Metric`s. A `Run` trains on `Rows` one round at a time, and gives a `Forest`.
"""
