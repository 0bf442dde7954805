//! `tilewise train`

mod columns;
mod summary;
mod trees;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::Args;
use serde_json::{Value, json};
use tilewise::boost::{Curve, DatasetBuilder, Ending, EvalMetric, Fitted, Importance, Training};
use tilewise::data::{BatchSource, FileFormat};
use tilewise::{Booster, Dataset, Device, Model, Objective, TableFile};

use crate::console::{Console, significant};
use crate::destinations::STDOUT;
use crate::tables::{Reading, Sparse, column_names};
use crate::{Common, WrongCall, check_distinct, check_output, given, interrupt, report};
use columns::{Columns, Goal};

/// The most classes that are listed.
const LISTED_CLASSES: usize = 20;
use trees::Trees;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Train {
    /// The table, or its parts
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The column to predict, or several [default: a LIBSVM file's label]
    #[arg(long, value_name = "A,B")]
    target: Option<String>,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.json", required_unless_present_any = ["dry_run", "folds"])]
    model: Option<PathBuf>,
    #[arg(long, help = format!("{} [default: chosen by the target]", listed(Objective::all().map(Objective::usage))))]
    objective: Option<Booster>,
    /// A table to score after every round; repeat it for others
    #[arg(long, value_name = "DATA")]
    valid: Vec<PathBuf>,
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[arg(help = format!("More metrics for those: {}", listed(EvalMetric::all().map(EvalMetric::usage))))]
    metric: Vec<EvalMetric>,
    /// Stop once the last metric on the last table has not improved for N rounds, and keep the best
    #[arg(long, value_name = "N")]
    early_stopping: Option<u32>,
    /// Cross-validate on N folds, before training on all rows if there is a --model
    #[arg(long, value_name = "N")]
    folds: Option<u32>,
    /// Add the rounds to this model's, with its settings where no flag says otherwise
    #[arg(long, value_name = "MODEL.json")]
    continue_from: Option<PathBuf>,
    /// Save the state here every few seconds, and go on from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Also write a page with learning curves, importances, SHAP values, errors and the memory plan
    #[arg(long, value_name = "PAGE.html", requires = "model", conflicts_with = "dry_run")]
    report: Option<PathBuf>,
    /// Print how the device's memory would be used, and train nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    trees: Trees,
    #[command(flatten)]
    reading: Reading,
}

/// All that is read before training.
struct Inputs {
    booster: Booster,
    start: Option<Model>,
    data: Dataset,
    validation: Vec<(String, Dataset)>,
    /// That of `data`, and then those of `validation`.
    tables: Vec<Arc<TableFile>>,
}

impl Train {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.check(common)?;
        let device = common.open_device()?;
        let mut inputs = self.read(&device, common, console)?;
        let objective = self.training(&inputs, false).objective();
        let described = match objective {
            Objective::Quantiles => inputs.booster.describe_objective(),
            other => other.to_string(),
        };
        let device = inputs
            .data
            .device_for_training(&device)
            .with_progress(console.watcher(&objective.metric().to_string()));
        let mut fields = json!({
            "objective": described,
            "rows": inputs.data.rows(),
            "features": inputs.data.features().len(),
        });
        // A result that is asked for goes to standard output, unless the JSON does.
        let mut tell = |name: &str, (text, value): (String, Value)| {
            console.end_step();
            fields[name] = value;
            if common.json { Ok(()) } else { writeln!(std::io::stdout(), "{text}") }
        };
        if self.dry_run {
            tell(
                "plan",
                summary::of_plan(&self.training(&inputs, !self.valid.is_empty()).plan(&device)?),
            )?;
            return Ok(console.finish(&device, "planned", fields)?);
        }
        let mut best_rounds = None;
        if let Some(folds) = self.folds {
            let result = self.training(&inputs, true).cross_validate(&device, folds)?;
            tell("cross_validation", summary::of_folds(&result))?;
            let best =
                result.means.last().and_then(Curve::best).filter(|_| self.early_stopping.is_some());
            best_rounds = best.and_then(|best| u32::try_from(best + 1).ok());
            // The best round is that of these settings.
            if let Some(choice) = result.folds.first().and_then(|it| it.choice.as_ref()) {
                tell_choice(choice, &mut fields, console);
                inputs.booster = inputs.booster.with_choice(choice);
            }
        }
        let Some(path) = &self.model else {
            return Ok(console.finish(&device, "cross-validated", fields)?);
        };
        inputs.booster = given(inputs.booster, best_rounds, Booster::rounds);

        // From the first finished round on, Ctrl-C has something to keep.
        let mut deferral = None;
        let training = self.training(&inputs, best_rounds.is_none()).on_round(|_| {
            deferral.get_or_insert_with(interrupt::defer);
            ControlFlow::Continue(())
        });
        let fitted =
            given(training, self.checkpoint.as_ref(), Training::checkpoint).fit(&device)?;
        let writing = interrupt::defer();
        fitted.model.save(path)?;
        drop((writing, deferral));
        if let Some(page) = self.report.as_ref().filter(|_| fitted.ending != Ending::Cancelled) {
            let run = report::training::Run {
                fitted: &fitted,
                earlier_rounds: inputs.start.as_ref().map_or(0, Model::rounds),
                plan: self.training(&inputs, !self.valid.is_empty()).plan(&device)?,
                training: &inputs.tables[0],
                validation: inputs.tables[1..].last().map(|table| &**table),
            };
            report::training::write(page, &run, &device, console)
                .with_context(|| format!("{} is written, but its report is not", path.display()))?;
        }
        conclude(&fitted, &inputs, path, fields, &device, console)
    }

    fn check(&self, common: &Common) -> anyhow::Result<()> {
        // Without an objective, any that takes class weights will do.
        let booster = self.objective.clone().unwrap_or(Booster::new(Objective::Binary));
        if self.continue_from.is_none() {
            self.trees.apply(booster, |_| Vec::new()).check()?;
        }
        let may_have_labels = |file: &PathBuf| {
            !file.is_file() || FileFormat::of(file).is_ok_and(|it| it == FileFormat::Libsvm)
        };
        if self.target.is_none()
            && self.continue_from.is_none()
            && !self.data.iter().all(may_have_labels)
        {
            bail!(WrongCall("name the column to predict with --target".into()));
        }
        let is_scored = self.early_stopping.is_some() || !self.metric.is_empty();
        if is_scored && self.valid.is_empty() && self.folds.is_none() {
            bail!(WrongCall("--early-stopping and --metric need --valid or --folds".into()));
        }
        let inputs: Vec<_> = self.data.iter().chain(&self.valid).map(PathBuf::as_path).collect();
        let outputs = [&self.model, &self.checkpoint, &self.report].into_iter().flatten();
        let printed =
            (common.json || self.dry_run || self.folds.is_some()).then_some(STDOUT.as_ref());
        let outputs = outputs.map(PathBuf::as_path).chain(printed);
        outputs.clone().try_for_each(|output| check_output(output, &inputs))?;
        check_distinct(outputs)?;
        // Only the model may replace the one that it continues.
        let start = Vec::from_iter(self.continue_from.as_deref());
        self.report.iter().chain(&self.checkpoint).try_for_each(|path| check_output(path, &start))
    }

    fn read(&self, device: &Device, common: &Common, console: &Console) -> anyhow::Result<Inputs> {
        let start = self.continue_from.as_ref().map(Model::load).transpose()?;
        let (columns, reading) = (&self.columns, self.reading.like(start.as_ref()));
        let absent_is_missing =
            columns.absent_is_missing || start.as_ref().is_some_and(Model::absent_is_missing);
        let sparse =
            Sparse::for_features(start.as_ref().map_or(&[], Model::features), absent_is_missing);
        let file = reading.open_all(&self.data, sparse, console)?;
        let (table, is_libsvm): (&dyn BatchSource, _) =
            (&**file, file.format() == FileFormat::Libsvm);
        let mut targets = match (&self.target, &start) {
            (Some(names), _) => column_names(std::slice::from_ref(names), table),
            (None, Some(model)) => model.targets().into_iter().map(Into::into).collect(),
            (None, None) => Vec::new(),
        };
        targets.extend((targets.is_empty() && is_libsvm).then(|| "label".into()));
        if targets.is_empty() {
            bail!(WrongCall("name the column to predict with --target".into()));
        }
        let (plain, reason) = match self.objective.clone().or(start.as_ref().map(Model::booster)) {
            Some(booster) => (booster, None),
            None => columns
                .suggest(table, &targets, is_libsvm)
                .map(|it| (Booster::new(it.0), Some(it.1)))?,
        };
        let objective = plain.objective();
        let alike = start.as_ref().filter(|model| {
            model.describe_objective() == plain.describe_objective()
                || matches!(
                    (objective, model.objective()),
                    (Objective::ScaledHuber, Objective::Huber(_))
                )
        });
        let booster = alike.map_or(plain, |model| model.booster().rounds(100));
        let booster = self.trees.apply(booster, |lists| column_names(lists, table));
        booster.check()?;
        if let Some(name) = self.trees.contradiction(|lists| column_names(lists, table)) {
            bail!(WrongCall(format!("{name:?} cannot be both increasing and decreasing")));
        }

        let note = |note: &str| console.note(format_args!("note: {note}"));
        let goal = Goal { targets: &targets, objective, is_libsvm };
        let builder =
            columns.for_training(columns.builder(table, &note, goal, common, console), table);
        let builder = reading.missing_numbers().fold(builder, DatasetBuilder::missing);
        let data = given(builder, start.as_ref(), DatasetBuilder::continuing).build()?;
        let (mut validation, mut tables) = (Vec::new(), vec![file.clone()]);
        for (number, path) in (1..).zip(&self.valid) {
            let sparse = Sparse::for_features(data.features(), absent_is_missing);
            let reading = self.reading.following(data.conventions());
            let file = reading.open_all(std::slice::from_ref(path), sparse, console)?;
            tables.push(file.clone());
            let table: &dyn BatchSource = &**file;
            let builder =
                columns.for_validation(columns.builder(table, &note, goal, common, console), table);
            let name =
                if self.valid.len() == 1 { "valid".into() } else { format!("valid{number}") };
            validation.push((name, builder.like(&data).build()?));
        }
        console.end_step();
        console.announce(&data.device_for_training(device));
        summary::describe(&data, console);
        if let Some(reason) = reason {
            console.note(format_args!(
                "objective: {objective}, since the target {reason}; --objective overrides this"
            ));
        }
        Ok(Inputs { booster, start, data, validation, tables })
    }

    fn training<'a>(&self, inputs: &'a Inputs, stops_early: bool) -> Training<'a> {
        let mut training = inputs.booster.training(&inputs.data);
        training =
            inputs.validation.iter().fold(training, |it, (name, data)| it.validate_on(name, data));
        training = self.metric.iter().copied().fold(training, Training::metric);
        training =
            given(training, self.early_stopping.filter(|_| stops_early), Training::early_stopping);
        given(training, inputs.start.as_ref(), Training::continue_from)
    }
}

fn listed(choices: impl Iterator<Item = String>) -> String {
    Vec::from_iter(choices).join(", ")
}

/// As the flags that would repeat it.
fn tell_choice(choice: &tilewise::boost::Choice, fields: &mut Value, console: &Console) {
    let flag = |&(name, value): &(&str, f32)| match name {
        "symmetric" => format!("--symmetric={}", value > 0.0),
        _ => format!("--{} {value}", name.replace('_', "-")),
    };
    console
        .note(format_args!("chose {}", Vec::from_iter(choice.settings.iter().map(flag)).join(" ")));
    let value = |value: f32| value.to_string().parse::<Value>().unwrap_or_default();
    fields["chosen"] = choice.settings.iter().map(|it| (it.0, value(it.1))).collect();
}

fn conclude(
    fitted: &Fitted,
    inputs: &Inputs,
    path: &Path,
    mut fields: Value,
    device: &Device,
    console: &Console,
) -> anyhow::Result<()> {
    let Fitted { model, curves, ending, .. } = fitted;
    if let Some(choice) = &fitted.choice {
        tell_choice(choice, &mut fields, console);
    }
    if (1..=LISTED_CLASSES).contains(&model.classes().len()) {
        console.note(format_args!("classes: {}", model.classes().join(", ")));
    }
    if model.importances(Importance::Splits).iter().all(|&splits| splits == 0.0) {
        console.note("note: no tree has a split, so every row gets the same prediction");
    }
    let (rounds, path) = (model.rounds(), path.display());
    if *ending == Ending::Cancelled {
        bail!("interrupted; {path} has the first {rounds} rounds");
    }
    let index = (rounds - inputs.start.as_ref().map_or(0, Model::rounds) - 1) as usize;
    if *ending == Ending::EarlyStopping {
        console.note(format_args!(
            "stopped early: no gain in the last {} rounds",
            curves[0].values.len() - index - 1
        ));
    }
    let (loss_name, loss, scores) =
        (&curves[0].metric, curves[0].values[index], summary::of_scores(curves, index));
    let summary = format!(
        "wrote {path}: {rounds} rounds, training {loss_name} {},{}",
        significant(loss),
        scores.0
    );
    for (name, value) in [
        ("rounds", json!(rounds)),
        ("loss_name", json!(loss_name)),
        ("loss", json!(loss)),
        ("scores", scores.1),
    ] {
        fields[name] = value;
    }
    Ok(console.finish(device, summary, fields)?)
}
