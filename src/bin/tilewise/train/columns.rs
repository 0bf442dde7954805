//! The flags that make a data set of a table, and the objective that its target suggests.

use clap::Args;
use tilewise::boost::DatasetBuilder;
use tilewise::data::BatchSource;
use tilewise::{Dataset, Objective, Rows};

use crate::console::Console;
use crate::tables::{column_name, column_names, find_column};
use crate::{Common, given};

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub struct Columns {
    /// Columns whose numbers are names; columns of strings are categorical anyway, unless they hold running text
    #[arg(long, value_name = "A,B")]
    categorical: Vec<String>,
    /// Columns of running text, which count by their words
    #[arg(long, value_name = "A,B")]
    text: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
    /// The column with each row's weight
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column that names each row's query, for ranking [default: a LIBSVM file's qid]
    #[arg(long, value_name = "COLUMN")]
    query: Option<String>,
    /// The column that each row's margin starts from; for multiclass, one for each class
    #[arg(long, value_name = "A,B")]
    base_margin: Vec<String>,
    /// The most bins for a numeric column, from 2 to 16384 [default: 256]
    #[arg(long, value_name = "N")]
    bins: Option<usize>,
    /// The most categories to split by subsets, up to 255; more get target statistics [default: 64]
    #[arg(long, value_name = "N")]
    subset_categories: Option<usize>,
    /// Take what a LIBSVM line leaves out for missing, as XGBoost does, and not for 0
    #[arg(long)]
    pub absent_is_missing: bool,
    /// Host memory for the rows, such as 16GB; the rest go to temporary files [default: no limit]
    #[arg(long, value_name = "SIZE")]
    host_memory: Option<bytesize::ByteSize>,
}

/// What the columns' roles depend on beside the flags.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub targets: &'a [String],
    pub objective: Objective,
    pub is_libsvm: bool,
}

impl Columns {
    fn query(&self, table: &dyn BatchSource, is_libsvm: bool) -> Option<String> {
        let named = self.query.as_deref().map(|name| column_name(name, table));
        named.or(find_column("qid", table).filter(|_| is_libsvm))
    }

    /// With the roles that training and validation tables share.
    pub fn builder<'a>(
        &self,
        table: &'a dyn BatchSource,
        note: &'a (dyn Fn(&str) + Sync),
        goal: Goal<'_>,
        common: &Common,
        console: &Console,
    ) -> DatasetBuilder<'a> {
        let targets = Vec::from_iter(goal.targets.iter().map(|it| column_name(it, table)));
        let has_classes = goal.objective.has_classes() && targets.len() == 1;
        let mut builder = Dataset::builder(Rows::from(table).with_notes(note))
            .targets(&targets)
            .categorical(has_classes.then(|| &targets[0]))
            .base_margin_columns(column_names(&self.base_margin, table))
            .with_progress(console.watcher(""));
        builder = given(builder, self.query(table, goal.is_libsvm), DatasetBuilder::query_column);
        builder =
            given(builder, self.host_memory.map(|size| size.as_u64()), DatasetBuilder::host_memory);
        given(builder, common.threads, DatasetBuilder::threads)
    }

    pub fn for_training<'a>(
        &self,
        mut builder: DatasetBuilder<'a>,
        table: &dyn BatchSource,
    ) -> DatasetBuilder<'a> {
        let weight = self.weight.as_deref().map(|name| column_name(name, table));
        builder = given(builder, weight, DatasetBuilder::weight_column);
        builder = given(builder, self.bins, DatasetBuilder::bins);
        given(builder, self.subset_categories, DatasetBuilder::subset_categories)
            .categorical(column_names(&self.categorical, table))
            .text(column_names(&self.text, table))
            .ignore(column_names(&self.ignore, table))
    }

    /// A validation table need not have weights.
    pub fn for_validation<'a>(
        &self,
        builder: DatasetBuilder<'a>,
        table: &dyn BatchSource,
    ) -> DatasetBuilder<'a> {
        let weight = self.weight.as_deref().and_then(|name| find_column(name, table));
        given(builder, weight, DatasetBuilder::weight_column)
    }

    /// The objective, and why.
    pub fn suggest(
        &self,
        table: &dyn BatchSource,
        targets: &[String],
        is_libsvm: bool,
    ) -> tilewise::Result<(Objective, String)> {
        if self.query(table, is_libsvm).is_some() {
            return Ok((Objective::Rank, "comes in queries".into()));
        }
        let [target] = targets else {
            for target in targets {
                let is_truth = |it: &String| {
                    matches!(it.parse(), Ok(0.0 | 1.0_f64)) || it.parse::<bool>().is_ok()
                };
                if !table.few_values(target)?.is_some_and(|values| values.iter().all(is_truth)) {
                    return Ok((Objective::Squared, "is several numbers".into()));
                }
            }
            return Ok((Objective::Logistic, "is several columns of 0 and 1".into()));
        };
        let is_categorical = column_names(&self.categorical, table).iter().any(|it| it == target);
        Objective::suggest(table, target, is_categorical)
    }
}
