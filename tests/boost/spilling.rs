//! Past the limit on host memory, all that grows with the rows lies in files, and no result changes.

use std::ops::ControlFlow;

use tilewise::arrow_array::RecordBatch;
use tilewise::boost::{DatasetBuilder, EvalMetric};
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, tests};
use crate::tables::{Mixed, batch, numbers, texts};

tests! {
    plain: [a_validation_set_shares_the_limit_and_gives_it_back];
    on &[Setup::Native, Setup::Tuned] => [every_kind_of_row_state_spills_and_changes_nothing];
}

const ROWS: usize = 30_000;

fn table(objective: Objective) -> RecordBatch {
    let Mixed { x, y, weights } = Mixed::new(ROWS, objective);
    let note = |row: usize| format!("{} w{}", (x[[row, 20]] * 3.0).round(), row % 50);
    let plain = (2..22).map(|at| (format!("x{at}"), numbers(x.column(at).iter().copied())));
    let others = batch([
        ("many", numbers(x.column(1).iter().copied())),
        ("few", numbers(x.column(35).iter().copied())),
        ("note", texts((0..ROWS).map(note))),
        ("query", numbers((0..ROWS).map(|row| (row / 12) as f64))),
        ("weight", numbers((0..ROWS).map(|row| weights[row / 12]))),
        ("start", numbers(x.column(33).iter().copied())),
        ("y", numbers(y.iter().copied())),
    ]);
    let names = others.schema_ref().fields().iter().map(|it| it.name().clone());
    RecordBatch::try_from_iter(names.zip(others.columns().iter().cloned()).chain(plain)).unwrap()
}

fn builder(table: &RecordBatch) -> DatasetBuilder<'_> {
    let builder = Dataset::builder(table).target("y").weight_column("weight").query_column("query");
    builder.base_margin_columns(["start"]).categorical(["many", "few"]).text(["note"])
}

fn every_kind_of_row_state_spills_and_changes_nothing(setup: Setup) {
    let device = setup.builder().memory(800_000).build().unwrap();
    for (objective, metric) in [
        (Objective::Binary, EvalMetric::Auc),
        (Objective::Mae, EvalMetric::Mae),
        (Objective::Rank, EvalMetric::Ndcg(3)),
    ] {
        let (table, booster) = (table(objective), Booster::new(objective).rounds(2).depth(3));
        let booster = booster.balance_classes(objective.has_classes()).words(4);
        let run = |builder: DatasetBuilder<'_>, device| {
            let (data, mut in_training) = (builder.build().unwrap(), 0);
            let valid = data.select(&Vec::from_iter(0..6000)).unwrap();
            let before = data.spilled_bytes();
            let training = booster.training(&data).validate_on("valid", &valid).metric(metric);
            let fitted = training
                .on_round(|_| {
                    in_training = data.spilled_bytes();
                    ControlFlow::Continue(())
                })
                .fit(device)
                .unwrap();
            assert_eq!(data.spilled_bytes(), before);
            (fitted, [before, in_training - before].map(|bytes| bytes / ROWS as u64))
        };
        let (expected, none) = run(builder(&table), Setup::Native.device());
        let (found, [stored, state]) = run(builder(&table).host_memory(0), &device);
        assert!(found.model == expected.model && none == [0, 0], "{objective}");
        assert_eq!(found.curves[1].values, expected.curves[1].values);
        // Bins, a label, a weight, a base margin, a category, and two words with their end.
        assert!(stored >= (32 + 8 + 4 + 8 + 4 + 12) * 6 / 5, "{stored} for {objective}");
        // Bins with the statistics, a label, and most rows' margins, gradients and nodes.
        assert!(state >= (32 + 4) * 6 / 5 + 12, "{state} for {objective}");
    }
}

fn a_validation_set_shares_the_limit_and_gives_it_back() {
    let table = table(Objective::Squared);
    let whole = builder(&table).host_memory(0).build().unwrap().spilled_bytes();
    let data = builder(&table).host_memory(whole * 3 / 2).build().unwrap();
    assert_eq!(data.spilled_bytes(), 0);
    let valid = builder(&table).like(&data).build().unwrap();
    assert!((whole / 2..=whole).contains(&valid.spilled_bytes()));
    drop(valid);
    assert_eq!(data.spilled_bytes(), 0);
    assert_eq!(
        builder(&table).like(&data).host_memory(u64::MAX).build().unwrap().spilled_bytes(),
        0
    );
}
