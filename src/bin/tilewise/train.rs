//! `tilewise train`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use indicatif::HumanCount;
use serde_json::json;
use tilewise::{BatchSource, Booster, CsvFile, Dataset, Objective};

use crate::console::{Console, significant};
use crate::tables::column_names;
use crate::{Common, check_output};

/// A target of up to this many different whole numbers is taken for classes, if each has
/// [`ROWS_PER_CLASS`] rows on average.
const NUMBERED_CLASSES: usize = 20;
const ROWS_PER_CLASS: u64 = 5;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Train {
    /// A CSV file with a header line, plain or gzipped
    data: PathBuf,
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.json")]
    model: PathBuf,
    /// The loss [default: chosen by the target]
    #[arg(long)]
    objective: Option<Loss>,
    /// Boosting rounds [default: 100]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// The depth of a tree, from 1 to 16 [default: 6]
    #[arg(long, value_name = "N")]
    depth: Option<u32>,
    /// The factor on every leaf value [default: 0.1]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f32>,
    /// The most bins for a numeric column, from 2 to 256 [default: 256]
    #[arg(long, value_name = "N")]
    bins: Option<usize>,
    /// The L2 penalty on leaf values [default: 1]
    #[arg(long, value_name = "X")]
    l2: Option<f32>,
    /// The least sum of hessians in a child [default: 1]
    #[arg(long, value_name = "X")]
    min_child_weight: Option<f32>,
    /// The gain that a split must exceed [default: 0]
    #[arg(long, value_name = "X")]
    min_gain: Option<f32>,
    /// The seed for rounding gradients [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Columns whose numbers are names; text columns are categorical anyway
    #[arg(long, value_name = "A,B")]
    categorical: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
    /// The column with each row's weight
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Loss {
    Squared,
    Binary,
    Multiclass,
}

/// Applies a setter of a builder if its flag was given.
fn given<B, T>(builder: B, flag: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match flag {
        Some(value) => set(builder, value),
        None => builder,
    }
}

impl Train {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.booster(Objective::Squared).validate()?;
        check_output(&self.model, &[&self.data])?;
        let device = common.open_device()?;
        let file = CsvFile::open(&self.data)?;
        let (objective, reason) = self.objective(&file);
        let loss_name = objective.loss_name();

        let mut builder = Dataset::builder(&file)
            .target(&self.target)
            .categorical(column_names(&self.categorical, &file))
            .categorical((objective != Objective::Squared).then_some(&self.target))
            .ignore(column_names(&self.ignore, &file))
            .with_progress(console.watcher(loss_name));
        builder =
            given(builder, self.weight.as_ref(), |builder, column| builder.weight_column(column));
        builder = given(builder, self.bins, |builder, bins| builder.bins(bins));
        let data =
            given(builder, common.threads, |builder, threads| builder.threads(threads)).build()?;
        console.announce(&device);
        describe(&data, console);
        if let Some(reason) = reason {
            console.note(format_args!(
                "objective: {objective}, since the target {reason}; --objective overrides this"
            ));
        }

        let model = self
            .booster(objective)
            .fit(&device.with_progress(console.watcher(loss_name)), &data)?;
        model.save(&self.model)?;
        if (1..=NUMBERED_CLASSES).contains(&model.classes().len()) {
            console.note(format_args!("classes: {}", model.classes().join(", ")));
        }
        let (rounds, loss) = (model.rounds(), console.loss().unwrap_or(f64::NAN));
        let summary = format!(
            "wrote {}: {rounds} rounds, training {loss_name} {},",
            self.model.display(),
            significant(loss)
        );
        let fields = json!({
            "objective": objective.to_string(),
            "rows": data.rows(),
            "features": data.features().len(),
            "rounds": rounds,
            "loss_name": loss_name,
            "loss": loss,
        });
        Ok(console.finish(&device, summary, fields)?)
    }

    fn booster(&self, objective: Objective) -> Booster {
        let mut booster = given(Booster::new(objective), self.rounds, Booster::rounds);
        booster = given(booster, self.depth, Booster::depth);
        booster = given(booster, self.learning_rate, Booster::learning_rate);
        booster = given(booster, self.l2, Booster::l2);
        booster = given(booster, self.min_child_weight, Booster::min_child_weight);
        booster = given(booster, self.min_gain, Booster::min_gain);
        given(booster, self.seed, Booster::seed)
    }

    /// The objective, and why, unless it was stated.
    fn objective(&self, file: &CsvFile) -> (Objective, Option<String>) {
        match self.objective {
            Some(Loss::Squared) => return (Objective::Squared, None),
            Some(Loss::Binary) => return (Objective::Binary, None),
            Some(Loss::Multiclass) => return (Objective::Multiclass, None),
            None => {}
        }
        let values = file.few_values(&self.target).unwrap_or_default();
        let numbers: Option<Vec<f64>> = values.iter().map(|value| value.parse().ok()).collect();
        let numbers = numbers.map(|mut numbers| {
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
            numbers
        });
        let count = numbers.as_ref().map_or(values.len(), Vec::len);
        let is_text = file
            .schema()
            .field_with_name(&self.target)
            .is_ok_and(|field| !field.data_type().is_numeric())
            || column_names(&self.categorical, file).contains(&self.target.as_str());
        let all = |test: fn(&f64) -> bool| {
            numbers.as_ref().is_some_and(|numbers| numbers.iter().all(test))
        };
        let few =
            (3..=NUMBERED_CLASSES).contains(&count) && file.rows() >= count as u64 * ROWS_PER_CLASS;
        let (objective, reason) = if count == 2 && (is_text || all(|number| number.is_finite())) {
            (Objective::Binary, "has two values".into())
        } else if is_text {
            (Objective::Multiclass, "is categorical".into())
        } else if few && all(|number| number.fract() == 0.0) {
            (Objective::Multiclass, format!("has only {count} different whole numbers"))
        } else {
            (Objective::Squared, "is numeric".into())
        };
        (objective, Some(reason))
    }
}

fn describe(data: &Dataset, console: &Console) {
    let categorical = data
        .features()
        .iter()
        .filter_map(|it| Some(format!("{} ({})", it.name(), it.categories()?.len())));
    let categorical: Vec<_> = categorical.collect();
    console.note(format_args!(
        "data: {} rows, {} features",
        HumanCount(data.rows()),
        data.features().len()
    ));
    if !categorical.is_empty() {
        console.note(format_args!("categorical: {}", categorical.join(", ")));
    }
    for name in data.crowded_features() {
        console.note(format_args!(
            "note: {name:?} keeps its {} most frequent categories, and the others count as missing; \
             if it is an identifier, --ignore it",
            HumanCount(Dataset::MAX_CATEGORIES as u64)
        ));
    }
}
