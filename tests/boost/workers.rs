//! Workers that share the rows of a table train the model of the whole. Here they are threads.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use tilewise::arrow_array::RecordBatch;
use tilewise::boost::{DatasetBuilder, EvalMetric, Workers};
use tilewise::data::Csr;
use tilewise::ndarray::Array1;
use tilewise::{Booster, Dataset, Device, Model, Objective, Result};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, batch, numbers, texts};

tests! {
    plain: [
        any_division_of_the_rows_gives_the_same_model,
        workers_choose_the_settings_of_one_device,
        validation_and_checkpoints_span_the_workers,
        what_cannot_be_spread_is_refused_by_name,
        workers_that_disagree_are_told_so,
        a_divided_query_is_refused,
        a_level_takes_one_sum_and_a_wrong_one_is_noticed,
    ];
    on Setup::ALL => [
        workers_give_the_model_of_one_device,
        workers_rank_as_one_device,
        workers_train_on_a_sparse_table_as_one_device,
    ];
}

const ROWS: usize = 1500;

/// Has a channel to and from each worker, which closes when that one's job ends.
struct Thread {
    place: usize,
    to: Vec<Sender<Vec<u64>>>,
    from: Mutex<Vec<Receiver<Vec<u64>>>>,
    sums: AtomicUsize,
    /// The sum, counted from 1, that comes out twice too large.
    wrong_sum: AtomicUsize,
}

impl Workers for Thread {
    fn count(&self) -> usize {
        self.to.len()
    }

    fn place(&self) -> usize {
        self.place
    }

    fn sum(&self, values: &mut [u64]) -> io::Result<()> {
        self.to.iter().for_each(|other| _ = other.send(values.to_vec()));
        values.fill(0);
        for other in self.from.lock().unwrap().iter() {
            let terms = other.recv().map_err(io::Error::other)?;
            assert_eq!(terms.len(), values.len());
            values.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
        }
        if self.sums.fetch_add(1, Relaxed) + 1 == self.wrong_sum.load(Relaxed) {
            values.iter_mut().for_each(|sum| *sum = sum.wrapping_mul(2));
        }
        Ok(())
    }
}

/// One worker's rows, or without `across` the whole table.
struct Part {
    place: usize,
    batches: Vec<RecordBatch>,
    across: Option<(Arc<Thread>, Vec<Range<u64>>)>,
}

impl Part {
    fn whole(table: &RecordBatch) -> Self {
        Self { place: 0, batches: vec![table.clone()], across: None }
    }

    fn builder(&self) -> DatasetBuilder<'_> {
        let builder = Dataset::builder(&self.batches).target("y").weight_column("weight");
        self.shared(builder.categorical(["many", "few"]).text(["note"]))
    }

    /// Each `len` rows are a query.
    fn ranked(&self, len: usize) -> DatasetBuilder<'_> {
        let builder = Dataset::builder(&self.batches).target("y").ignore(["weight", "note"]);
        let rows: usize = self.batches.iter().map(RecordBatch::num_rows).sum();
        let sizes = (0..rows).step_by(len).map(|start| len.min(rows - start));
        self.shared(builder.categorical(["many", "few"]).query_sizes(sizes))
    }

    fn shared<'a>(&self, builder: DatasetBuilder<'a>) -> DatasetBuilder<'a> {
        let builder = builder.threads(1);
        match self.across.clone() {
            Some((workers, ranges)) => builder.across(workers, ranges),
            None => builder,
        }
    }
}

/// `owners` are the workers of the table's rows, in runs of equal length. One that is not among
/// them has no rows.
fn spread<T: Send>(
    table: &RecordBatch,
    (count, owners): (usize, &[usize]),
    job: impl Fn(Part) -> T + Sync,
) -> Vec<T> {
    let mut senders = vec![Vec::new(); count];
    let receivers: Vec<Vec<_>> = (0..count)
        .map(|_| {
            let pairs = senders.iter_mut().zip(std::iter::repeat_with(channel));
            pairs.map(|(to, (sender, receiver))| (to.push(sender), receiver).1).collect()
        })
        .collect();
    let len = ROWS / owners.len();
    std::thread::scope(|scope| {
        let start = |(place, (to, from))| {
            let starts = (0..owners.len()).filter(|&it| owners[it] == place).map(|it| it * len);
            let pieces = starts.clone().map(|start| table.slice(start, len));
            let batches = pieces.chain([table.slice(0, 0)]).collect();
            let ranges = starts.map(|start| start as u64..(start + len) as u64).collect();
            let (from, sums, wrong_sum) = (Mutex::new(from), 0.into(), 0.into());
            let workers = Arc::new(Thread { place, to, from, sums, wrong_sum });
            let (part, job) = (Part { place, batches, across: Some((workers, ranges)) }, &job);
            scope.spawn(move || job(part))
        };
        let threads: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn table(objective: Objective) -> RecordBatch {
    let Mixed { x, y, weights } = Mixed::new(ROWS, objective);
    let column = |place| numbers(x.column(place).iter().copied());
    let labels = match objective.has_classes() {
        true => texts(y.iter().map(|class| format!("class {}", 9.0 - class))),
        false => numbers(y.iter().copied()),
    };
    let note = |row| format!("{} {}", (x[[row, 0]] * 3.0).round(), ["low", "high"][row % 2]);
    batch([
        ("gaps", column(0)),
        ("many", column(1)),
        ("a", column(20)),
        ("b", column(33)),
        ("few", column(35)),
        ("note", texts((0..ROWS).map(note))),
        ("weight", numbers(weights.iter().map(|&it| if it < 0.3 { 0.0 } else { it }))),
        ("y", labels),
    ])
}

fn device(setup: Setup) -> Device {
    setup.builder().threads(1).build().unwrap()
}

/// Between them, they take every path on which workers meet.
fn boosters() -> [(Objective, Booster); 8] {
    let new = |objective| Booster::new(objective).rounds(2).depth(4);
    [
        (Objective::Binary, new(Objective::Binary).balance_classes(true).min_rows(20)),
        (Objective::Mae, new(Objective::Mae).bagging_temperature(0.5)),
        (Objective::Multiclass, new(Objective::Multiclass).subsample(0.6).columns_by_tree(0.7)),
        (Objective::Squared, new(Objective::Squared).leaves(9).gradient_bits(4)),
        (Objective::Poisson, new(Objective::Poisson).subsample(0.5).sample_by_gradient(true)),
        (Objective::Squared, new(Objective::Squared).symmetric(true).columns_by_level(0.6)),
        (Objective::Binary, new(Objective::Binary).rounds(4).drop_rate(0.5)),
        (Objective::Multiclass, new(Objective::Multiclass).vector_leaves(true)),
    ]
}

fn compare(devices: &[Device], division: (usize, &[usize])) {
    for (objective, booster) in boosters() {
        let table = table(objective);
        let fit = |part: Part| booster.fit(&devices[part.place], &part.builder().build()?);
        let expected = fit(Part::whole(&table)).unwrap();
        for model in spread(&table, division, fit) {
            assert!(model.unwrap() == expected, "{objective} on {division:?}");
        }
    }
}

fn any_division_of_the_rows_gives_the_same_model() {
    let devices = [Setup::Native; 4].map(device);
    for division in [(1, &[0][..]), (2, &[1, 0]), (3, &[0, 1, 2, 1, 0]), (4, &[3, 1, 1])] {
        compare(&devices, division);
    }
}

fn workers_choose_the_settings_of_one_device() {
    let (devices, table) = ([Setup::Native; 3].map(device), table(Objective::Binary));
    let booster = Booster::new(Objective::Binary).depth(2);
    let fit = |part: Part| booster.fit(&devices[part.place], &part.builder().build()?);
    let expected = fit(Part::whole(&table)).unwrap();
    assert_ne!(expected.rounds(), 100);
    for model in spread(&table, (3, &[1, 2, 1]), fit) {
        assert!(model.unwrap() == expected);
    }
}

/// The first has no rows, and the last has the limits of another setup.
fn workers_give_the_model_of_one_device(setup: Setup) {
    let other = if setup == Setup::Native { setup } else { Setup::Baseline };
    compare(&[setup, setup, other].map(device), (3, &[1, 2, 1]));
}

/// The second run goes on from the checkpoint of a single device.
fn workers_rank_as_one_device(setup: Setup) {
    let (table, folder) = (table(Objective::Rank), tempfile::tempdir().unwrap());
    let fit = |part: Part, rounds, name: &str| {
        let data = part.ranked(20).build().unwrap();
        let valid = part.ranked(50).like(&data).build().unwrap();
        let training =
            Booster::new(Objective::Rank).rounds(rounds).depth(3).subsample(0.8).training(&data);
        let training = training.validate_on("valid", &valid).metric(EvalMetric::Ndcg(5));
        let file = folder.path().join(format!("{name}{}", part.place));
        training.checkpoint(file).fit(&device([setup, setup, Setup::Native][part.place])).unwrap()
    };
    let expected = fit(Part::whole(&table), 3, "whole");
    fit(Part::whole(&table), 1, "part");
    for fitted in spread(&table, (3, &[1, 2, 1]), |part| fit(part, 3, "part")) {
        assert!(fitted.model == expected.model);
        assert_eq!(fitted.curves[1].values, expected.curves[1].values);
    }
}

fn a_divided_query_is_refused() {
    let table = table(Objective::Rank);
    for error in spread(&table, (2, &[0, 1, 0]), |part| part.ranked(30).build().err()) {
        assert!(error.is_some());
    }
    let named = batch([
        ("x", numbers((0..ROWS).map(|row| row as f64))),
        ("y", numbers((0..ROWS).map(|row| (row % 2) as f64))),
        ("query", texts((0..ROWS).map(|row| format!("q{}", row / 100)))),
    ]);
    let build = |part: Part| {
        part.shared(Dataset::builder(&part.batches).target("y").query_column("query")).build()
    };
    for error in spread(&named, (2, &[0, 1]), |part| build(part).unwrap_err()) {
        assert_says(error, &["\"q7\" is divided"]);
    }
    assert!(spread(&named, (2, &[0, 1, 0]), build).iter().all(Result::is_ok));
}

fn workers_train_on_a_sparse_table_as_one_device(setup: Setup) {
    let entries = |row: u64| [row % 3, 3 + row * row % 137].map(|it| u32::try_from(it).unwrap());
    let value = |row: u64| (row % 7) as f32 - 2.0;
    let label = |row| f64::from(value(row)) * f64::from(entries(row)[1] % 5 + entries(row)[0]);
    let new = |objective| Booster::new(objective).rounds(2).depth(4);
    for (booster, absent_is_missing) in [
        (new(Objective::Squared), false),
        (new(Objective::Mae).columns_by_tree(0.8).min_rows(9).bagging_temperature(0.5), true),
    ] {
        let fit = |part: Part| {
            let ranges = part.across.as_ref().map(|it| it.1.iter().cloned().flatten().collect());
            let rows: Vec<u64> = ranges.unwrap_or_else(|| (0..ROWS as u64).collect());
            let starts = Vec::from_iter((0..=rows.len() as u64).map(|row| 2 * row));
            let indices = Vec::from_iter(rows.iter().flat_map(|&row| entries(row)));
            let values = Vec::from_iter(rows.iter().flat_map(|&row| [value(row); 2]));
            let x = Csr::from_f32(140, &starts, &indices, &values).unwrap();
            let (x, y) = (
                x.absent_is_missing(absent_is_missing),
                Array1::from_iter(rows.iter().map(|&it| label(it))),
            );
            let data =
                part.shared(Dataset::builder(&x).labels(y.view()).host_memory(0)).build().unwrap();
            assert!(data.spilled_bytes() < 200 + 40 * data.rows(), "it is stored by its entries");
            booster.fit(&device([setup, setup, Setup::Native][part.place]), &data).unwrap()
        };
        let table = table(Objective::Squared);
        let expected = fit(Part::whole(&table));
        assert!(spread(&table, (3, &[1, 2, 1]), fit).iter().all(|model| *model == expected));
    }
}

fn a_level_takes_one_sum_and_a_wrong_one_is_noticed() {
    let table = table(Objective::Binary);
    let run = |rounds, depth, wrong_sum| {
        spread(&table, (2, &[0, 1]), |part| {
            let workers = part.across.clone().unwrap().0;
            workers.wrong_sum.store([0, wrong_sum][part.place], Relaxed);
            let booster = Booster::new(Objective::Binary).rounds(rounds).depth(depth);
            let model = booster.fit(&device(Setup::Native), &part.builder().build()?);
            model.map(|_| workers.sums.load(Relaxed))
        })
    };
    let sums = |rounds, depth| run(rounds, depth, 0).remove(0).unwrap();
    assert_eq!(sums(1, 5) - sums(1, 2), 3);
    // The gradients' exponents, the levels, the leaves, the loss, and whether to stop.
    assert_eq!(sums(2, 2) - sums(1, 2), 1 + 2 + 1 + 1 + 1);
    for outcome in run(2, 2, sums(2, 2) - 2) {
        assert_says(outcome.unwrap_err(), &["different trees in round 2"]);
    }
}

fn validation_and_checkpoints_span_the_workers() {
    let (table, folder) = (table(Objective::Binary), tempfile::tempdir().unwrap());
    let fit = |part: Part, name: &str, last_round: u32| {
        let data = part.builder().build().unwrap();
        let valid = part.builder().like(&data).build().unwrap();
        let training = Booster::new(Objective::Binary).rounds(6).depth(3).training(&data);
        let training = training
            .validate_on("valid", &valid)
            .metric(EvalMetric::Accuracy)
            .metric(EvalMetric::Auc);
        let training = training.on_round(|round| match (round.number, part.place) {
            (number, 1) if number == last_round => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        });
        let file = folder.path().join(format!("{name}{}", part.place));
        training.checkpoint(file).fit(&device(Setup::Native)).unwrap()
    };
    let expected = fit(Part::whole(&table), "whole", 0);
    let stopped = spread(&table, (2, &[0, 1]), |part| fit(part, "part", 2).model.rounds());
    assert!(stopped[0] == stopped[1] && stopped[0] < 6, "one worker stops all: {stopped:?}");
    for fitted in spread(&table, (3, &[2, 0, 1]), |part| fit(part, "part", 1)) {
        assert!(fitted.model == expected.model);
        for (curve, whole) in fitted.curves.iter().zip(&expected.curves) {
            assert_eq!(curve.values.len(), 6);
            assert_eq!(curve.values, whole.values);
        }
    }
}

fn errors(job: impl Fn(Part) -> Result<Model> + Sync) -> Vec<tilewise::Error> {
    spread(&table(Objective::Binary), (2, &[0, 1]), |part| job(part).unwrap_err())
}

fn what_cannot_be_spread_is_refused_by_name() {
    let booster = Booster::new(Objective::Binary);
    let custom = errors(|part| {
        let data = part.builder().build()?;
        let training = booster.training(&data).validate_on("own", &data).custom_metric(
            "none",
            false,
            |_, _, _| 0.0,
        );
        Ok(training.fit(&device(Setup::Native))?.model)
    });
    let folds = errors(|part| {
        let data = part.builder().build()?;
        let mut folds = booster.training(&data).cross_validate(&device(Setup::Native), 2)?.folds;
        Ok(folds.remove(0).model)
    });
    for (custom, folds) in custom.iter().zip(folds) {
        assert_says(custom, &["a custom metric", "cannot be spread over workers"]);
        assert_says(folds, &["cross-validation", "cannot be spread over workers"]);
    }
}

fn workers_that_disagree_are_told_so() {
    let fit = |part: &Part, builder: DatasetBuilder<'_>, depth: &[u32]| {
        let booster = Booster::new(Objective::Binary).depth(depth[part.place]);
        booster.fit(&device(Setup::Native), &builder.build()?)
    };
    for error in errors(|part| fit(&part, part.builder(), &[3, 4])) {
        assert_says(error, &["workers 0 and 1 differ"]);
    }
    let same_rows = |part: Part| {
        let workers = part.across.clone().unwrap().0;
        fit(&part, part.builder().across(workers, std::iter::once(0..750)), &[3, 3])
    };
    errors(same_rows).iter().for_each(|error| assert_says(error, &["two workers have row 0"]));
    let one_fails = errors(|part| fit(&part, part.builder().bins([9, 1][part.place]), &[3, 3]));
    assert_says(&one_fails[0], &["the workers lost touch"]);
    assert_says(&one_fails[1], &["bins must be"]);
}
