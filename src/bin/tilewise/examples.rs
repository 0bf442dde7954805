//! The examples at the end of each command's help.

pub const ALL: &str = "\
Examples:
  tilewise devices
  tilewise train sales.csv --target price --model model.json --report report.html
  tilewise predict model.json new.csv --output predictions.csv
  tilewise group sales.csv --by shop,month --agg count,sum:price
  tilewise join sales.parquet shops.csv --on shop --how left --output joined.parquet
  tilewise cluster points.npy --min-cluster-size 50 --plot clusters.png

A table is a CSV, Parquet, Arrow IPC, NPY or LIBSVM file, plain or packed with gzip or zstd; or a
folder of them; or - for standard input. `tilewise COMMAND --help` has more examples.";

pub const DEVICES: &str = "\
Examples:
  tilewise devices
  tilewise devices --json";

pub const CHECK: &str = "\
Examples:
  tilewise check
  tilewise check --device cpu --json";

pub const TRAIN: &str = "\
Examples:
  tilewise train sales.csv --target price --model model.json --report report.html
  tilewise train sales.csv --target price --model model.json --valid new.csv --early-stopping 20
  tilewise train sales.csv --target shop --ignore month --folds 5
  tilewise train sales.parquet --target price --memory 2GB --dry-run";

pub const PREDICT: &str = "\
Examples:
  tilewise predict model.json new.csv --output predictions.csv
  tilewise predict model.json new.csv --shap --output reasons.parquet";

pub const EXPORT: &str = "\
Examples:
  tilewise export model.json --format xgboost --output xgboost.json";

pub const IMPORTANCES: &str = "\
Examples:
  tilewise importances model.json";

pub const GROUP: &str = "\
Examples:
  tilewise group sales.csv --by shop,month --agg count,sum:price
  tilewise group sales.csv --by shop --agg mean:price --output shops_mean.csv";

pub const JOIN: &str = "\
Examples:
  tilewise join sales.parquet shops.csv --on shop --how left --output joined.parquet
  tilewise join sales.csv shops.csv --on shop --how anti";

pub const DISTINCT: &str = "\
Examples:
  tilewise distinct sales.csv --by shop,month";

pub const NEIGHBORS: &str = "\
Examples:
  tilewise neighbors points.npy -k 10 --metric cosine --output neighbors.parquet";

pub const CLUSTER: &str = "\
Examples:
  tilewise cluster points.npy --min-cluster-size 50 --output labels.csv --report report.html
  tilewise cluster sales.csv --ignore shop --selection leaf --plot clusters.png";

pub const EMBED: &str = "\
Examples:
  tilewise embed points.npy --metric cosine --output map.csv --plot map.png
  tilewise embed points.npy --dimensions 5 --min-distance 0 --output reduced.parquet";

pub const COMPLETIONS: &str = "\
Examples:
  tilewise completions bash > ~/.local/share/bash-completion/completions/tilewise
  tilewise completions fish > ~/.config/fish/completions/tilewise.fish";
