//! The flags that set up a booster.

use clap::Args;
use tilewise::Booster;
use tilewise::boost::Monotone;

use crate::given;

#[derive(Args)]
#[command(next_help_heading = "Trees")]
pub struct Trees {
    /// Boosting rounds [default: chosen by trials, with the rate, depth and sampling that are not given]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// The depth of a tree, from 1 to 16; with --leaves up to 64 [default: 6, or 32]
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// Grow leaf-wise, up to this many leaves
    #[arg(long, value_name = "N")]
    leaves: Option<u32>,
    /// The factor on every leaf value [default: 0.1]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f32>,
    /// The L1 penalty on leaf values [default: 0]
    #[arg(long, value_name = "X")]
    l1: Option<f32>,
    /// The L2 penalty on leaf values [default: 1]
    #[arg(long, value_name = "X")]
    l2: Option<f32>,
    /// The least sum of hessians in a child [default: 1, shared between the classes of multiclass]
    #[arg(long, value_name = "X")]
    min_child_weight: Option<f32>,
    /// The fewest rows in a leaf [default: 1]
    #[arg(long, value_name = "N")]
    min_rows: Option<u32>,
    /// The gain that a split must exceed [default: 0]
    #[arg(long, value_name = "X")]
    min_gain: Option<f32>,
    /// The largest leaf value before the learning rate, or 0 [default: 0, but 0.7 for poisson]
    #[arg(long, value_name = "X")]
    max_step: Option<f32>,
    /// Numeric columns that the prediction never falls with
    #[arg(long, value_name = "A,B")]
    increasing: Vec<String>,
    /// Numeric columns that the prediction never rises with
    #[arg(long, value_name = "A,B")]
    decreasing: Vec<String>,
    /// Columns that may interact; repeat it for each such set
    #[arg(long, value_name = "A,B")]
    interaction: Vec<String>,
    /// The chance of each row to be used for a tree [default: 1]
    #[arg(long, value_name = "X")]
    subsample: Option<f32>,
    /// Make that chance follow the row's gradient
    #[arg(long)]
    sample_by_gradient: bool,
    /// The strength of the Bayesian bootstrap [default: 0]
    #[arg(long, value_name = "X")]
    bagging_temperature: Option<f32>,
    /// The share of the columns that a tree uses [default: 1]
    #[arg(long, value_name = "X")]
    columns_by_tree: Option<f32>,
    /// The share of its tree's columns that a level may split on [default: 1]
    #[arg(long, value_name = "X")]
    columns_by_level: Option<f32>,
    /// The share of its level's columns that a node may split on [default: 1]
    #[arg(long, value_name = "X")]
    columns_by_node: Option<f32>,
    /// The precision of the gradients that choose splits: 2 to 6, or 16 [default: 16]
    #[arg(long, value_name = "N")]
    gradient_bits: Option<u32>,
    /// A factor on the weights of one class; repeat it for others
    #[arg(long, value_name = "CLASS=X", value_parser = class_weight)]
    class_weight: Vec<(String, f32)>,
    /// Weight the classes so that each has the same total
    #[arg(long)]
    balance_classes: bool,
    /// The most pairs of categorical columns to combine; 0 keeps a model exportable [default: 4]
    #[arg(long, value_name = "N")]
    combinations: Option<u32>,
    /// The most words of each text to test one by one [default: 32]
    #[arg(long, value_name = "N")]
    words: Option<u32>,
    /// Give all nodes of a level the same test
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    symmetric: Option<bool>,
    /// Grow one tree a round for all outputs [default: for several targets or quantiles, and not for classes]
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", require_equals = true)]
    vector_leaves: Option<bool>,
    /// The chance of each earlier round to be left out while one is grown, as in DART [default: 0]
    #[arg(long, value_name = "X")]
    drop_rate: Option<f32>,
    /// The chance of a round to leave none out after all [default: 0]
    #[arg(long, value_name = "X")]
    drop_skip: Option<f32>,
    /// The prediction before the first tree [default: the best constant]
    #[arg(long, value_name = "X")]
    base_score: Option<f64>,
    /// The seed of all sampling and rounding [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn class_weight(text: &str) -> Result<(String, f32), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(class, weight)| Some((class.into(), weight.parse().ok()?)));
    parsed.ok_or("write the class, an equals sign and a number")
}

impl Trees {
    /// A column that is named in both directions.
    pub fn contradiction<'a>(
        &'a self,
        names: impl Fn(&'a [String]) -> Vec<String>,
    ) -> Option<String> {
        names(&self.increasing).into_iter().find(|name| names(&self.decreasing).contains(name))
    }

    /// `booster` with the flags that were given. `names` splits lists of columns.
    pub fn apply<'a>(
        &'a self,
        mut booster: Booster,
        names: impl Fn(&'a [String]) -> Vec<String>,
    ) -> Booster {
        macro_rules! set {
            ($($flag:ident),*) => { $(booster = given(booster, self.$flag, Booster::$flag);)* };
        }
        set!(rounds, depth, leaves, learning_rate, l1, l2, min_child_weight, min_rows, min_gain);
        set!(max_step, subsample, bagging_temperature, columns_by_tree, columns_by_node);
        set!(gradient_bits, combinations, words, seed, columns_by_level, symmetric);
        set!(vector_leaves, drop_rate, drop_skip, base_score);
        booster =
            given(booster, self.sample_by_gradient.then_some(true), Booster::sample_by_gradient);
        booster = given(booster, self.balance_classes.then_some(true), Booster::balance_classes);
        for (lists, direction) in
            [(&self.increasing, Monotone::Increasing), (&self.decreasing, Monotone::Decreasing)]
        {
            booster = names(lists)
                .into_iter()
                .fold(booster, |booster, name| booster.monotone(name, direction));
        }
        booster = self.interaction.chunks(1).map(&names).fold(booster, Booster::interaction);
        self.class_weight
            .iter()
            .fold(booster, |booster, (class, weight)| booster.class_weight(class, *weight))
    }
}
