//! A table with few entries is stored as those, and gives what the same table gives made dense.

use std::fmt::Write;

use rand::Rng;
use serde_json::Value;
use tilewise::boost::{DatasetBuilder, Monotone};
use tilewise::data::{Csr, ReadOptions};
use tilewise::device::DeviceChoice;
use tilewise::internals::Flaw;
use tilewise::ndarray::{Array1, Array2};
use tilewise::{Booster, Dataset, Device, Error, Model, Objective, Rows};

use crate::harness::{Setup, tests};
use crate::tables::{random, unsealed};

tests! {
    plain: [
        what_the_sample_misses_is_found_as_in_the_dense_table,
        folds_and_checkpoints_are_those_of_the_dense_table,
        parts_in_libsvm_give_the_model_of_the_matrix,
        a_table_too_large_to_be_dense_takes_the_room_of_its_entries,
    ];
    on Setup::ALL => [every_device_trains_validates_and_explains_as_on_the_dense_table];
    on &[Setup::Native, Setup::Tuned, Setup::Baseline] => [every_setting_grows_the_trees_of_the_dense_table];
    on &[Setup::Tuned, Setup::Baseline] => [
        every_budget_gives_the_model_of_the_dense_table,
        rare_and_empty_columns_take_no_histograms,
    ];
    on &[Setup::Tuned] => [auto_takes_the_cpu_for_a_long_table_of_rare_columns];
}

struct Table {
    columns: usize,
    starts: Vec<u64>,
    indices: Vec<u32>,
    values: Vec<f32>,
    labels: Array1<f64>,
}

impl Table {
    /// A row has its first column, and two more, of which low ones are likelier. A column holds a 1,
    /// counts with stored zeros, or numbers of either sign with some NaN.
    fn new(rows: usize, columns: usize, seed: u64) -> Self {
        let (mut random, mut labels) = (random(seed), Vec::new());
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for _ in 0..rows {
            let mut label = random.random::<f64>();
            for entry in 0..3 {
                let most = 2 + random.random_range(0..columns - 1) / random.random_range(1..20);
                let column = if entry == 0 { 0 } else { random.random_range(1..most) };
                let value = match column % 3 {
                    1 => 1.0,
                    2 => f32::from(random.random_range(0..4_u8)),
                    _ if column > 0 && random.random_bool(0.1) => f32::NAN,
                    _ => random.random_range(-2.0..2.0),
                };
                label += f64::from(value.min(3.0)) * ((column % 5) as f64 - 1.5);
                indices.push(u32::try_from(column).unwrap());
                values.push(value);
            }
            // A few gradients are too large to be packed.
            labels.push(if random.random_bool(0.004) { label * 1e5 } else { label });
            starts.push(values.len() as u64);
        }
        Self { columns, starts, indices, values, labels: labels.into() }
    }

    fn sparse(&self, absent: f32) -> Csr<'_> {
        let matrix = Csr::from_f32(self.columns, &self.starts, &self.indices, &self.values);
        matrix.unwrap().absent_is_missing(absent.is_nan())
    }

    fn dense(&self, absent: f32) -> Array2<f64> {
        let mut dense = Array2::from_elem((self.labels.len(), self.columns), f64::from(absent));
        let cells = || self.indices.iter().enumerate().map(|(at, &it)| [at / 3, it as usize]);
        cells().for_each(|cell| dense[cell] = 0.0);
        cells().zip(&self.values).for_each(|(cell, &value)| dense[cell] += f64::from(value));
        dense
    }

    /// From the entries and from the dense table. The size of the first one's bins shows their form.
    fn both(
        &self,
        absent: f32,
        set: impl Fn(DatasetBuilder<'_>) -> DatasetBuilder<'_>,
    ) -> [Dataset; 2] {
        let build = |rows: Rows<'_>, memory| {
            set(Dataset::builder(rows).labels(self.labels.view()).host_memory(memory))
                .build()
                .unwrap()
        };
        let sparse = build((&self.sparse(absent)).into(), 0);
        assert!(
            (1..(self.labels.len() * self.columns / 4) as u64).contains(&sparse.spilled_bytes())
        );
        [sparse, build(self.dense(absent).view().into(), u64::MAX)]
    }
}

fn cpu() -> &'static Device {
    Setup::Native.device()
}

/// All but how the table was given.
fn content(model: &Model) -> [Value; 3] {
    let mut json = unsealed(model);
    ["features", "base_margins", "trees"]
        .map(|part| json.as_object_mut().unwrap().remove(part).unwrap())
}

#[track_caller]
fn assert_same_model(booster: &Booster, tables: &[Dataset; 2]) {
    assert_same_model_on(cpu(), booster, tables);
}

/// The `device` gets the sparse table.
#[track_caller]
fn assert_same_model_on(device: &Device, booster: &Booster, [sparse, dense]: &[Dataset; 2]) {
    let [sparse, dense] =
        [(device, sparse), (cpu(), dense)].map(|it| content(&booster.fit(it.0, it.1).unwrap()));
    assert!(dense[2][0]["left"].as_array().unwrap().len() > 3, "{booster:?}");
    assert!(sparse == dense, "{booster:?}");
}

fn every_setting_grows_the_trees_of_the_dense_table(setup: Setup) {
    let assert_same_model =
        |booster: &Booster, tables: &_| assert_same_model_on(setup.device(), booster, tables);
    let new = |objective| Booster::new(objective).rounds(3).depth(5).learning_rate(0.5);
    let squared = || new(Objective::Squared);
    let boosters = [
        squared(),
        squared().depth(13).rounds(1),
        squared().depth(9).leaves(12),
        squared()
            .l1(0.5)
            .max_step(40.0)
            .monotone("x0", Monotone::Decreasing)
            .monotone("x3", Monotone::Increasing),
        squared().subsample(0.6).columns_by_tree(0.7).columns_by_node(0.5),
        squared().subsample(0.5).sample_by_gradient(true).min_rows(7),
        squared().interaction(["x0", "x1", "x2"]).interaction(["x2", "x3", "x4"]),
        squared().gradient_bits(3).min_child_weight(0.0).l2(0.0),
        new(Objective::Mae),
    ];
    let table = Table::new(5000, 220, 1);
    let weights = Array1::from_shape_fn(5000, |row| (row % 4) as f64);
    let classes = table.labels.mapv(|it| it.clamp(-1.0, 1.0).round() + 1.0);
    for absent in [0.0, f32::NAN] {
        let plain = table.both(absent, |it| it);
        boosters.iter().for_each(|booster| assert_same_model(booster, &plain));
        let weighted = table.both(absent, |it| it.weights(weights.view()).bins(700).missing(1.0));
        assert_same_model(&squared().min_rows(4), &weighted);
        let few_bins = table.both(absent, |it| it.labels(classes.view()).bins(4).ignore(["x2"]));
        assert_same_model(&new(Objective::Multiclass), &few_bins);
        assert_same_model(&squared(), &table.both(absent, |it| it.missing(0.0)));
    }
}

fn what_the_sample_misses_is_found_as_in_the_dense_table() {
    let mut table = Table::new(150_000, 100, 2);
    // Each row's first entry is in the first column, which so has all bins but for one NaN.
    table.values[3 * 149_990] = f32::NAN;
    for row in (0..150_000).step_by(2000) {
        (table.indices[3 * row + 1], table.values[3 * row + 1]) = (97, row as f32);
    }
    for absent in [0.0, f32::NAN] {
        let tables = table.both(absent, |it| it);
        assert!(tables[0].features()[97].cuts().unwrap().len() >= 74);
        assert_same_model(&Booster::new(Objective::Mae).rounds(1).depth(4), &tables);
    }
}

fn folds_and_checkpoints_are_those_of_the_dense_table() {
    let tables = Table::new(900, 150, 3).both(0.0, |it| it);
    let booster = Booster::new(Objective::Mae).rounds(2).depth(4);
    let rows: Vec<_> = (0..1200).map(|at| at * at % 900).collect();
    assert_same_model(&booster, &tables.each_ref().map(|it| it.select(&rows).unwrap()));
    let [sparse, dense] =
        tables.each_ref().map(|it| booster.training(it).cross_validate(cpu(), 3).unwrap());
    assert_eq!(sparse.means[0].values, dense.means[0].values);

    let folder = tempfile::tempdir().unwrap();
    let go_on = |rounds, data| {
        let booster = booster.clone().rounds(rounds);
        booster.training(data).checkpoint(folder.path().join("state")).fit(cpu())
    };
    go_on(2, &tables[1]).unwrap();
    let whole = booster.clone().rounds(4).fit(cpu(), &tables[1]).unwrap();
    assert!(content(&go_on(4, &tables[0]).unwrap().model) == content(&whole));
}

fn parts_in_libsvm_give_the_model_of_the_matrix() {
    let (mut table, folder) = (Table::new(800, 150, 4), tempfile::tempdir().unwrap());
    let mut texts = [String::new(), String::new()];
    for (row, label) in table.labels.iter().enumerate() {
        let text = &mut texts[row / 500];
        write!(text, "{label}").unwrap();
        for at in 3 * row..3 * row + 3 {
            write!(text, " {}:{}", table.indices[at], f64::from(table.values[at])).unwrap();
        }
        text.push('\n');
        // In a file the later of two entries for a cell counts.
        if table.indices[3 * row + 1] == table.indices[3 * row + 2] {
            table.values[3 * row + 1] = 0.0;
        }
    }
    for (name, text) in ["a.svm", "b.svm"].into_iter().zip(texts) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for absent in [0.0, f32::NAN] {
        let options = ReadOptions::new().absent_is_missing(absent.is_nan()).sparse_features(150);
        let file = options.open(folder.path()).unwrap();
        let data = Dataset::builder(&file).target("label").host_memory(0).build().unwrap();
        let [sparse, dense] = table.both(absent, |it| it);
        assert_eq!(data.spilled_bytes(), sparse.spilled_bytes());
        let booster = Booster::new(Objective::Mae).rounds(3).depth(4);
        let model = booster.fit(cpu(), &data).unwrap();
        let expected = model.predict(cpu(), table.dense(absent).view()).unwrap();
        assert_eq!(model.predict(cpu(), &file).unwrap(), expected);
        assert_same_model(&booster, &[data, dense]);
    }
}

/// Dense, it would have 73 billion cells. Its entries come in several blocks.
fn a_table_too_large_to_be_dense_takes_the_room_of_its_entries() {
    let rows = 2_200_000;
    let (starts, values) = (Vec::from_iter(0..=u64::from(rows)), vec![1.0; rows as usize]);
    let indices =
        Vec::from_iter((0..rows).map(|row| if row % 5 == 0 { 33_333 } else { row % 30_000 }));
    let labels =
        Array1::from_iter(indices.iter().map(|&it| f64::from(it == 33_333) - f64::from(it == 7)));
    let x = Csr::new(33_334, &starts, &indices, &values).unwrap();
    let data = Dataset::builder(&x).labels(labels.view()).host_memory(0).build().unwrap();
    // An entry and a label.
    assert_eq!(data.spilled_bytes(), (5 + 8) * u64::from(rows));
    let model = crate::tables::exact(Objective::Squared, 2).fit(cpu(), &data).unwrap();
    assert!(crate::tables::rmse(&model.predict(cpu(), &x).unwrap(), &labels) < 1e-6);
}

fn every_device_trains_validates_and_explains_as_on_the_dense_table(setup: Setup) {
    let (table, others) = (Table::new(700, 135, 5), Table::new(400, 135, 6));
    let booster = Booster::new(Objective::Mae).rounds(2).depth(3).columns_by_tree(0.9);
    for absent in [0.0, f32::NAN] {
        let [sparse, dense] = table.both(absent, |it| it);
        let [valid, dense_valid] = others.both(absent, |it| it.like(&dense));
        let found = booster.training(&sparse).validate_on("v", &valid).fit(setup.device()).unwrap();
        let expected = booster.training(&dense).validate_on("v", &dense_valid).fit(cpu()).unwrap();
        assert!(content(&found.model) == content(&expected.model));
        assert_eq!(found.curves[1].values, expected.curves[1].values);

        let (model, device, x, cells) =
            (found.model, setup.device(), others.sparse(absent), others.dense(absent));
        assert_eq!(
            model.predict(device, &x).unwrap(),
            model.predict(device, cells.view()).unwrap()
        );
        assert_eq!(
            model.shap_values(device, &x).unwrap(),
            model.shap_values(device, cells.view()).unwrap()
        );
    }
}

/// The least budget streams the rows, and larger ones only the entries.
fn every_budget_gives_the_model_of_the_dense_table(setup: Setup) {
    let tables = Table::new(20_000, 220, 7).both(f32::NAN, |it| it);
    let booster = Booster::new(Objective::Mae).rounds(1).depth(3);
    let within = |budget| setup.builder().memory(budget).build().unwrap();
    let Err(Error::Budget { needed, .. }) = booster.fit(&within(1), &tables[0]) else {
        panic!("it fits")
    };
    let mut plans = Vec::new();
    for budget in [0, 100_000, 300_000, 1_500_000].map(|it| needed + it) {
        let device = within(budget);
        let plan = booster.training(&tables[0]).plan(&device).unwrap();
        assert_same_model_on(&device, &booster, &tables);
        assert!(device.peak_bytes() <= plan.peak_bytes && plan.peak_bytes <= budget, "{plan:?}");
        plans.push(plan);
    }
    assert!(plans[0].streamed_bytes > 0 && plans[3].streamed_bytes == 0, "{plans:?}");

    // With few columns, it is the rows that take the most room.
    let tables = Table::new(40_000, 100, 8).both(0.0, |it| it);
    let device = within(1_200_000);
    assert!(booster.training(&tables[0]).plan(&device).unwrap().tiles > 10);
    assert_same_model_on(&device, &booster, &tables);
}

fn rare_and_empty_columns_take_no_histograms(setup: Setup) {
    let table = Table::new(3000, 300_000, 9);
    let data = Dataset::from_arrays(&table.sparse(0.0), table.labels.view()).unwrap();
    let booster = Booster::new(Objective::Squared).rounds(2).depth(6).min_child_weight(1.0);
    // One histogram of all columns would take 1.2 GB.
    let device = setup.builder().memory(6_000_000).build().unwrap();
    assert_eq!(booster.training(&data).plan(&device).unwrap().streamed_bytes, 0);
    assert!(booster.fit(&device, &data).unwrap() == booster.fit(cpu(), &data).unwrap());

    let nothing = Csr::new(100, &[0; 41], &[], &[]).unwrap();
    let data = Dataset::from_arrays(&nothing, Array1::linspace(0.0, 1.0, 40).view()).unwrap();
    assert!(booster.fit(&device, &data).unwrap() == booster.fit(cpu(), &data).unwrap());
}

fn auto_takes_the_cpu_for_a_long_table_of_rare_columns(setup: Setup) {
    let cache = tempfile::tempdir().unwrap();
    let as_hardware = Flaw { rewrite: |wgsl, _| wgsl.into(), cache: cache.path().into() };
    let builder = setup.builder().flaw(as_hardware);
    let [auto, gpu] = [DeviceChoice::Auto, DeviceChoice::Gpu]
        .map(|it| builder.clone().choose(it).build().unwrap());
    let [short, long] = [1000, (1 << 24) + 1].map(|rows| {
        let starts = Vec::from_iter((0..=rows as u64).map(|row| row.min(1)));
        let x = Csr::new(50, &starts, &[7], &[1.0]).unwrap();
        Dataset::from_arrays(&x, Array1::<f32>::zeros(rows).view()).unwrap()
    });
    let takes_a_gpu =
        |(data, device): (&Dataset, _)| data.device_for_training(device).adapter().is_some();
    assert_eq!(
        [(&long, &auto), (&long, &gpu), (&short, &auto)].map(takes_a_gpu),
        [false, true, true]
    );
}
