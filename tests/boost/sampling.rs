//! Sampled rows and columns, and gradients of few bits.

use std::collections::HashSet;

use serde_json::Value;
use tilewise::internals::trace_first_tree;
use tilewise::ndarray::{Array1, Array2, Axis};
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, tests};
use crate::tables::{Mixed, assert_close, column, exact, rmse};

tests! {
    on Setup::ALL => [
        rows_are_drawn_with_the_stated_chance_and_weight,
        rows_left_out_still_get_their_leaves,
        trees_and_nodes_use_their_share_of_the_columns,
        few_bits_lose_little_on_few_rows,
    ];
}

/// The root's sums of gradients and hessians for two kinds of rows: 18,000 whose gradient is 1, and
/// 2,000 whose gradient is -9.
fn sampled_sums(setup: Setup, booster: Booster) -> [[f64; 2]; 2] {
    let x = column((0..20_000).map(|row| f64::from(row % 10 == 0)));
    let data = Dataset::from_arrays(x.view(), (&x.column(0) * 10.0).view()).unwrap();
    let trace = trace_first_tree(setup.device(), &booster, &data).unwrap();
    [0, 1].map(|bin| {
        [0, 1].map(|part| trace.nodes[0].histogram[0][bin][part] as f64 * trace.steps[part])
    })
}

fn rows_are_drawn_with_the_stated_chance_and_weight(setup: Setup) {
    let stump = exact(Objective::Squared, 1);
    let [small, large] = sampled_sums(setup, stump.clone().subsample(0.3));
    assert_close(small[1] + large[1], 6000.0, 0.04);
    assert_eq!([small[0], large[0]], [small[1], -9.0 * large[1]]);
    // The mean of (-ln u)^t is the gamma function of 1 + t.
    for (temperature, mean) in [(0.5, 0.8862), (1.0, 1.0), (2.0, 2.0)] {
        assert_close(
            sampled_sums(setup, stump.clone().bagging_temperature(temperature))[0][1],
            18_000.0 * mean,
            0.05,
        );
    }

    // Each leaf's cover is its rows over their chance. Of 6,000 rows, all 2,000 large ones are kept.
    let x = column((0..20_000).map(|row| f64::from(row % 10 == 0)));
    let data = Dataset::from_arrays(x.view(), (&x.column(0) * 10.0).view()).unwrap();
    let by_gradient = stump.subsample(0.3).sample_by_gradient(true);
    let cover = |seed| {
        let model = by_gradient.clone().seed(seed).fit(setup.device(), &data).unwrap();
        let json: Value = serde_json::from_str(&model.to_json()).unwrap();
        assert_eq!(json["trees"][0]["cover"][2], 2000.0);
        json["trees"][0]["cover"][1].as_f64().unwrap()
    };
    assert!(cover(0) != cover(1));
    assert_close(cover(0), 18_000.0, 0.05);
    // With a minimum of rows the split shows how many were drawn.
    let splits = |rows| {
        by_gradient
            .clone()
            .min_rows(rows)
            .fit(setup.device(), &data)
            .unwrap()
            .importances(tilewise::boost::Importance::Splits)
    };
    assert_eq!([splits(2000), splits(2001)], [[1.0], [0.0]]);
}

fn rows_left_out_still_get_their_leaves(setup: Setup) {
    let table = Mixed::new(900, Objective::Squared);
    let data = Dataset::from_arrays(table.x.view(), table.y.view()).unwrap();
    let booster = Booster::new(Objective::Squared)
        .rounds(3)
        .learning_rate(0.5)
        .subsample(0.3)
        .columns_by_tree(0.6);
    for booster in [booster.clone().depth(3), booster.leaves(6)] {
        let fitted = booster.training(&data).fit(setup.device()).unwrap();
        let error = rmse(&fitted.model.predict(setup.device(), table.x.view()).unwrap(), &table.y);
        assert!(error < table.y.std(0.0));
        assert_close(fitted.curves[0].values[2], error, 1e-4);
    }
}

fn trees_and_nodes_use_their_share_of_the_columns(setup: Setup) {
    // All 40 columns tell about as much.
    let mut random = crate::tables::random(8);
    let x = Array2::from_shape_fn((600, 40), |_| f64::from(rand::Rng::random::<bool>(&mut random)));
    let y = x.sum_axis(Axis(1)) + &x.column(39) * 20.0;
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let splits = |booster: Booster| {
        let json: Value =
            serde_json::from_str(&booster.fit(setup.device(), &data).unwrap().to_json()).unwrap();
        let of_tree = |tree: &Value| {
            let nodes =
                tree["left"].as_array().unwrap().iter().zip(tree["feature"].as_array().unwrap());
            nodes.filter(|it| it.0 != 0).map(|it| it.1.as_u64().unwrap()).collect::<Vec<_>>()
        };
        json["trees"].as_array().unwrap().iter().map(of_tree).collect::<Vec<_>>()
    };
    let booster = Booster::new(Objective::Squared).learning_rate(0.001).l2(0.0);
    let by_tree = splits(booster.clone().rounds(8).depth(5).columns_by_tree(0.1));
    assert!(by_tree.iter().all(|tree| HashSet::<_>::from_iter(tree).len() == 4));
    assert!(HashSet::<_>::from_iter(by_tree.concat()).len() > 15);

    // A root takes the last column whenever it may; if not, so does a child.
    let by_node = splits(booster.rounds(60).depth(2).columns_by_node(0.5));
    let others: Vec<_> = by_node.iter().filter(|tree| tree[0] != 39).collect();
    assert!(
        (18..=42).contains(&others.len())
            && others.iter().any(|tree| (tree[1] == 39) != (tree[2] == 39))
    );
}

fn few_bits_lose_little_on_few_rows(setup: Setup) {
    let table = Mixed::new(200, Objective::Binary);
    let data = Dataset::from_arrays(table.x.view(), table.y.view()).unwrap();
    let [full, few] = [16, 4].map(|bits| {
        let booster = Booster::new(Objective::Binary).rounds(15).depth(3).gradient_bits(bits);
        booster.training(&data).fit(setup.device()).unwrap().curves[0].values[14]
    });
    assert!(few != full && few < full * 1.05, "{few} against {full}");
    // Leaves do not see the rounding.
    let (x, y) = (column([0.0, 0.0, 1.0, 1.0]), Array1::from(vec![0.11, 0.13, 0.72, 0.74]));
    let model = exact(Objective::Squared, 1)
        .gradient_bits(2)
        .fit(setup.device(), &Dataset::from_arrays(x.view(), y.view()).unwrap());
    assert_close(model.unwrap().predict_row(&[1.0]).unwrap()[0], 0.73, 1e-6);
}
