//! Histograms, splits and predictions against the plainest way to compute them.

use rand::Rng;
use serde_json::Value;
use tilewise::boost::Feature;
use tilewise::internals::trace_first_tree;
use tilewise::ndarray::{Array1, Array2, ArrayView1};
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, tests};
use crate::tables::{Mixed, random};

tests! {
    on Setup::ALL => [
        histograms_equal_sums_over_the_rows,
        sums_past_32_bits_are_exact,
        counters_of_few_bits_do_not_wrap,
        a_long_run_of_rows_beyond_16_bits_is_exact,
        rounded_gradients_are_whole_steps_without_bias,
        every_split_is_the_best_and_every_leaf_is_exact,
        predictions_equal_a_walk_of_the_model_file,
    ];
}

/// Whole-number labels with mean 0 make the first gradients exact in any step that is chosen.
fn assert_histograms(setup: Setup, x: &Array2<f64>, y: &Array1<f64>, depth: u32) {
    assert_eq!(y.sum(), 0.0);
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let trace =
        trace_first_tree(setup.device(), &Booster::new(Objective::Squared).depth(depth), &data)
            .unwrap();
    let bin = |row: usize, column: usize| {
        let (value, cuts) = (x[[row, column]], data.features()[column].cuts().unwrap());
        if value.is_nan() {
            cuts.len() + 1
        } else {
            cuts.iter().filter(|&&cut| cut <= value).count()
        }
    };
    assert!(!trace.nodes.is_empty());
    for node in &trace.nodes {
        let mut expected: Vec<_> =
            node.histogram.iter().map(|bins| vec![[0.0; 2]; bins.len()]).collect();
        assert_eq!(expected.len(), x.ncols());
        for row in (0..y.len())
            .filter(|&row| node.path.iter().all(|(column, bins)| bins[bin(row, *column)]))
        {
            for (column, cells) in expected.iter_mut().enumerate() {
                cells[bin(row, column)][0] -= y[row] / trace.steps[0];
                cells[bin(row, column)][1] += 1.0 / trace.steps[1];
            }
        }
        let found = node.histogram.iter().flatten().map(|cell| cell.map(|sum| sum as f64));
        assert!(found.eq(expected.into_iter().flatten()), "{} rows, depth {depth}", y.len());
    }
}

fn histograms_equal_sums_over_the_rows(setup: Setup) {
    let mut random = random(1);
    // Around the limits of the direct path, a workgroup, a tile, and a work item.
    let shallow =
        [1, 2, 64, 65, 255, 256, 257, 333, 334, 1023, 1025, 4096, 4097].map(|rows| (rows, 17, 1));
    for (rows, columns, depth) in
        shallow.into_iter().chain([(5000, 1, 2), (5000, 33, 3), (3000, 49, 6)])
    {
        let x = Array2::from_shape_fn((rows, columns), |(_, column)| match column % 4 {
            1 if random.random_bool(0.3) => f64::NAN,
            2 if random.random_bool(0.9) => 0.0,
            _ => random.random(),
        });
        let mut y = x
            .column(0)
            .mapv(|value| (value * 200.0).round() - f64::from(random.random_range(50..150)));
        if rows == 5000 {
            // Far beyond 16 bits of the step, so these rows escape.
            (y[10], y[4000]) = (2_f64.powi(40), -(2_f64.powi(40)));
        }
        y[0] -= y.sum();
        assert_histograms(setup, &x, &y, depth);
    }
}

fn sums_past_32_bits_are_exact(setup: Setup) {
    // The labels are 16,320 steps, so one bin's sum passes 2^32 in both directions.
    let rows = 600_000;
    let x = Array2::from_shape_fn((rows, 2), |(row, column)| (row % (2 + column)) as f64);
    let y = Array1::from_shape_fn(rows, |row| if row % 2 == 0 { 255.0 } else { -255.0 });
    assert_histograms(setup, &x, &y, 1);
}

fn counters_of_few_bits_do_not_wrap(setup: Setup) {
    // Every row of a bin has the largest gradient and hessian that can be packed.
    let x = Array2::from_shape_fn((40_002, 2), |(row, column)| (row / 20_000 * column) as f64);
    let labels =
        Array1::from_shape_fn(40_002, |row| if row < 20_000 || row == 40_000 { 1.0 } else { -1.0 });
    // The last two rows, in a bin of their own, set the unit of the weights.
    let weights =
        Array1::from_shape_fn(40_002, |row| if row < 40_000 { 2.0_f32.next_down() } else { 1.0 });
    let data =
        Dataset::builder(x.view()).labels(labels.view()).weights(weights.view()).build().unwrap();
    for bits in [2, 4, 6] {
        let booster = Booster::new(Objective::Squared).depth(1).gradient_bits(bits);
        let trace = trace_first_tree(setup.device(), &booster, &data).unwrap();
        assert_eq!(trace.steps, [4.0, 2.0].map(|range| range / f64::from(1 << bits)));
        for (cell, sign) in trace.nodes[0].histogram[1].iter().zip([-1, 1]) {
            let expected = [sign * (20_000 << (bits - 1)), 20_000 << bits];
            assert!((0..2).all(|part| cell[part].abs_diff(expected[part]) < 5), "{cell:?}");
        }
    }
}

/// Under the baseline, more of them share a work item than its table can list.
fn a_long_run_of_rows_beyond_16_bits_is_exact(setup: Setup) {
    let x = Array2::from_shape_fn((12_288, 3), |(row, column)| (row % (5 + column)) as f64);
    let size = |row| if row < 5000 { 2_f64.powi(30) } else { 1.0 };
    let y = Array1::from_shape_fn(12_288, |row| size(row) * [1.0, -1.0][row % 2]);
    assert_histograms(setup, &x, &y, 1);
}

/// MurmurHash3's finaliser, from which all random bits come.
fn mix(mut bits: u32) -> u32 {
    for (shift, factor) in [(16, 0x85eb_ca6b_u32), (13, 0xc2b2_ae35), (16, 1)] {
        bits = (bits ^ bits >> shift).wrapping_mul(factor);
    }
    bits
}

fn key(seed: u32, purpose: u32) -> u32 {
    [seed, 0, purpose, 0].into_iter().fold(0, |key, part| mix(key ^ part).wrapping_add(0x9e37_79b9))
}

fn bits_of_row(key: u32, row: u32) -> u32 {
    mix(mix(row ^ key) ^ key)
}

/// Each value goes up by 16 random bits of a step, and is then cut off toward zero.
fn rounded_gradients_are_whole_steps_without_bias(setup: Setup) {
    // In the longer table the counters of few bits are emptied several times.
    for (rows, bits, share) in
        [(3000, 16, 1.0), (3000, 16, 0.3), (3000, 2, 1.0), (20_000, 4, 1.0), (20_000, 6, 1.0)]
    {
        let mut random = random(5);
        let x = Array2::from_shape_fn((rows, 18), |_| f64::from(random.random_range(0..9)));
        let y = Array1::from_shape_fn(rows, |_| random.random_range(-3.0_f32..3.0));
        // Powers of two up to 1 are kept as they are, and scale a gradient exactly.
        let weights = Array1::from_shape_fn(rows, |row| {
            0.5_f64.powi(if bits == 16 { [0, 9, 30][row % 3] } else { 0 })
        });
        let zeros = Array2::<f32>::zeros((rows, 1));
        let data = Dataset::builder(x.view()).labels(y.view()).weights(weights.view());
        let booster =
            Booster::new(Objective::Squared).depth(1).seed(3).gradient_bits(bits).subsample(share);
        let trace = trace_first_tree(
            setup.device(),
            &booster,
            &data.base_margins(zeros.view()).build().unwrap(),
        )
        .unwrap();

        let (tree_key, mut expected) = (key(3, 0), vec![[[0.0; 2]; 10]; 18]);
        let mut exact = 0.0;
        for (number, row) in (0..).zip(0..rows) {
            let draw =
                (f64::from(bits_of_row(key(tree_key, 1), number) >> 9) + 0.5) / f64::from(1 << 23);
            if draw >= share.into() {
                continue;
            }
            let noise = bits_of_row(tree_key, number);
            let pair = [(-f64::from(y[row]), noise >> 16), (1.0, noise & 0xffff)];
            for (kind, (value, noise)) in pair.into_iter().enumerate() {
                let steps = value * weights[row] / trace.steps[kind];
                let rounded = (steps.abs() + f64::from(noise) / 65536.0).floor().copysign(steps);
                let bins = x
                    .row(row)
                    .into_iter()
                    .map(|&value| (0..9).position(|it| f64::from(it) == value).unwrap());
                bins.zip(&mut expected).for_each(|(bin, column)| column[bin][kind] += rounded);
                exact += if kind == 0 { steps } else { 0.0 };
            }
        }
        let found =
            trace.nodes[0].histogram.iter().flatten().map(|cell| cell.map(|sum| sum as f64));
        assert!(found.eq(expected.iter().flatten().copied()), "{bits} bits, a share of {share}");
        let total: f64 = expected[0].iter().map(|cell| cell[0]).sum();
        assert!((total - exact).abs() < 2.0 * (rows as f64).sqrt());
    }
}

/// One tree of a model file, read as `docs/model-format.md` says.
struct FileTree<'a> {
    json: &'a Value,
    features: &'a [Feature],
}

impl FileTree<'_> {
    fn index(&self, field: &str, node: usize) -> usize {
        self.json[field][node].as_u64().unwrap().try_into().unwrap()
    }

    fn number(&self, field: &str, node: usize) -> f64 {
        self.json[field][node].as_f64().unwrap()
    }

    fn goes_right(&self, node: usize, row: ArrayView1<'_, f64>) -> bool {
        let (feature, test) = (self.index("feature", node), self.index("test", node));
        match (self.features[feature].categories(), row[feature]) {
            (Some(all), value) => {
                all.iter().position(|it| *it == value.to_string()).is_some_and(|code| {
                    self.json["category_sets"][test].as_array().unwrap().contains(&code.into())
                })
            }
            (None, value) if value.is_nan() => self.index("missing_right", node) == 1,
            (None, value) => {
                self.features[feature].cuts().unwrap().get(test).is_some_and(|&cut| value >= cut)
            }
        }
    }

    fn value(&self, row: ArrayView1<'_, f64>) -> f64 {
        let mut node = 0;
        while self.index("left", node) != 0 {
            node = self.index("left", node) + usize::from(self.goes_right(node, row));
        }
        self.number("value", node)
    }
}

fn file_trees<'a>(model: &'a Model, json: &'a Value) -> Vec<FileTree<'a>> {
    json["trees"]
        .as_array()
        .unwrap()
        .iter()
        .map(|json| FileTree { json, features: model.features() })
        .collect()
}

const L2: f32 = 2.5;
const MIN_CHILD_WEIGHT: f32 = 6.0;
const MIN_GAIN: f32 = 900.0;
const DEPTH: u32 = 5;

/// Column 0 is categorical; all hold the whole numbers below 7, or NaN.
struct Exact {
    x: Array2<f64>,
    y: Array1<f64>,
    weights: Array1<f64>,
}

impl Exact {
    fn sums(&self, rows: &[usize]) -> (f64, f64) {
        rows.iter().fold((0.0, 0.0), |(g, h), &row| {
            (g - self.weights[row] * self.y[row], h + self.weights[row])
        })
    }

    fn gain(&self, rows: &[usize], goes_right: impl Fn(usize) -> bool) -> f64 {
        let (right, left): (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| goes_right(row));
        let [left, right, both] = [&left, &right, rows].map(|rows| self.sums(rows));
        let score = |(g, h): (f64, f64)| g * g / (h + f64::from(L2));
        if left.1.min(right.1) < MIN_CHILD_WEIGHT.into() {
            0.0
        } else {
            score(left) + score(right) - score(both)
        }
    }

    /// Over every threshold with either way for missing values, and every subset of categories.
    fn best_gain(&self, rows: &[usize]) -> f64 {
        let thresholds =
            (0..=7).flat_map(|first| [0, 0x80].map(|missing| (0x7f >> first << first) | missing));
        let splits = (0..=255).map(|set| (0, set)).chain(
            (1..self.x.ncols()).flat_map(|column| thresholds.clone().map(move |set| (column, set))),
        );
        let code = |value: f64| (0..7).find(|&code| f64::from(code) == value).unwrap_or(7_u8);
        let gains = splits.map(|(column, set): (usize, u8)| {
            self.gain(rows, |row| set >> code(self.x[[row, column]]) & 1 == 1)
        });
        gains.fold(0.0, f64::max)
    }

    /// Returns the number of leaves that stop short of the depth.
    fn assert_node(&self, tree: &FileTree<'_>, node: usize, rows: &[usize], depth: u32) -> usize {
        let ((gradient, hessian), left) = (self.sums(rows), tree.index("left", node));
        assert_eq!(tree.number("cover", node), hessian);
        if left == 0 {
            assert!(
                (tree.number("value", node) + 0.5 * gradient / (hessian + f64::from(L2))).abs()
                    < 1e-4
            );
            assert!(depth == DEPTH || self.best_gain(rows) <= MIN_GAIN.into());
            return usize::from(depth < DEPTH);
        }
        let goes_right = |row: usize| tree.goes_right(node, self.x.row(row));
        let (gain, best) = (self.gain(rows, goes_right), self.best_gain(rows));
        assert!(
            gain > MIN_GAIN.into() && gain > best * (1.0 - 1e-5),
            "node {node} gains {gain} of {best}"
        );
        assert!((tree.number("gain", node) / gain - 1.0).abs() < 1e-3);
        let (rights, lefts): (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| goes_right(row));
        self.assert_node(tree, left, &lefts, depth + 1)
            + self.assert_node(tree, left + 1, &rights, depth + 1)
    }
}

fn every_split_is_the_best_and_every_leaf_is_exact(setup: Setup) {
    let mut early_leaves = 0;
    for seed in 0..4 {
        let mut random = random(seed);
        let x = Array2::from_shape_fn((700, 20), |(_, column)| match random.random_range(0..8) {
            7 if column % 3 == 0 => f64::NAN,
            code => f64::from(code % 7),
        });
        let effects = Array2::from_shape_fn((20, 8), |(column, _)| {
            f64::from(random.random_range(-20..=20) * i32::from([0, 3, 4, 18].contains(&column)))
        });
        let effect = |(column, &value): (usize, &f64)| {
            effects[[column, (0..7).find(|&code| code as f64 == value).unwrap_or(7)]]
        };
        let mut y: Array1<f64> =
            x.rows().into_iter().map(|row| row.iter().enumerate().map(effect).sum()).collect();
        let weights = Array1::from_shape_fn(700, |row| (1 + row % 3) as f64);
        y -= (y.dot(&weights) / weights.sum()).round();
        y[0] -= y.dot(&weights);
        let data =
            Dataset::builder(x.view()).labels(y.view()).weights(weights.view()).categorical(["x0"]);
        let booster = Booster::new(Objective::Squared).rounds(1).depth(DEPTH).learning_rate(0.5);
        let booster = booster.l2(L2).min_child_weight(MIN_CHILD_WEIGHT).min_gain(MIN_GAIN);
        let model = booster.fit(setup.device(), &data.build().unwrap()).unwrap();

        let json = serde_json::from_str(&model.to_json()).unwrap();
        let tree = &file_trees(&model, &json)[0];
        assert!(
            tree.json["left"].as_array().unwrap().len() > 25
                && tree.json["category_sets"].is_array()
        );
        early_leaves += Exact { x, y, weights }.assert_node(tree, 0, &Vec::from_iter(0..700), 0);
    }
    assert!(early_leaves > 0, "the limits on a split must come into play");
}

fn predictions_equal_a_walk_of_the_model_file(setup: Setup) {
    // More trees than one page holds.
    for (objective, rounds, depth) in [(Objective::Squared, 20, 9), (Objective::Multiclass, 350, 2)]
    {
        let mut table = Mixed::new(700, objective);
        let booster = Booster::new(objective).rounds(rounds).depth(depth);
        let data = Dataset::builder(table.x.view()).labels(table.y.view()).categorical(["x35"]);
        let model = booster.fit(Setup::Native.device(), &data.build().unwrap()).unwrap();
        let json: Value = serde_json::from_str(&model.to_json()).unwrap();
        let trees = file_trees(&model, &json);
        // Missing values where training had none, an unknown category, and values on a cut.
        table.x.row_mut(0).fill(f64::NAN);
        table.x[[1, 35]] = 1234.0;
        for (row, &cut) in model.features()[20].cuts().unwrap().iter().enumerate() {
            table.x[[row + 2, 20]] = cut;
        }
        let predictions = model.predict(setup.device(), table.x.view()).unwrap();
        for (row, predicted) in table.x.rows().into_iter().zip(predictions.rows()) {
            let mut expected = Array1::from_shape_fn(predicted.len(), |output| {
                let values =
                    trees.iter().skip(output).step_by(predicted.len()).map(|tree| tree.value(row));
                json["base_margins"][output].as_f64().unwrap() + values.sum::<f64>()
            });
            if objective == Objective::Multiclass {
                expected = expected.exp() / expected.exp().sum();
            }
            assert!(expected.iter().zip(predicted).all(|(a, &b)| (a - f64::from(b)).abs() < 1e-5));
        }
    }
}
