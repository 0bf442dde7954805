//! Target statistics, combinations and text.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::Value;
use tilewise::arrow_array::RecordBatch;
use tilewise::boost::EvalMetric;
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{batch, exact, numbers, random, texts};

tests! {
    on &[Setup::Native, Setup::Tuned] => [
        no_category_aliases_another,
        no_row_learns_its_own_label,
        a_pair_is_combined_only_where_it_pays,
        words_and_their_order_are_learnt_from_raw_text,
    ];
}

fn no_category_aliases_another(setup: Setup) {
    for (count, subsets) in [(255, 255), (257, 255), (5000, 64), (1_000_000, 64)] {
        let mut random = random(2);
        let labels: Vec<_> = (0..count).map(|_| f64::from(random.random::<bool>())).collect();
        let table = |copies| {
            let ids = texts((0..count * copies).map(|row| format!("c{}", row % count)));
            batch([("id", ids), ("y", numbers(labels.repeat(copies)))])
        };
        let data =
            Dataset::builder(&table(2)).target("y").subset_categories(subsets).build().unwrap();
        let model = exact(Objective::Squared, 2).fit(setup.device(), &data).unwrap();
        let predictions =
            Model::from_json(&model.to_json()).unwrap().predict(setup.device(), &table(1)).unwrap();
        assert!(
            predictions
                .iter()
                .zip(&labels)
                .all(|(&found, label)| (f64::from(found) - label).abs() < 0.01),
            "{count}"
        );
        assert_eq!(
            model.predict_row(&["unseen"]).unwrap(),
            model.predict_row(&[None::<&str>]).unwrap()
        );
    }
}

fn no_row_learns_its_own_label(setup: Setup) {
    // The labels are coin flips, which a category of two rows would give away.
    let mut random = random(3);
    let y = numbers((0..6000).map(|_| f64::from(random.random::<bool>())));
    let notes = texts((0..6000).map(|row| format!("a{} b{}", row / 2, row % 3000)));
    let table = batch([
        ("id", texts((0..6000).map(|row| format!("{}", row / 2)))),
        ("note", notes),
        ("y", y),
    ]);
    let data = Dataset::builder(&table).target("y").text(["note"]).build().unwrap();
    let booster = Booster::new(Objective::Binary).rounds(8).depth(2).learning_rate(0.5);
    let result =
        booster.training(&data).metric(EvalMetric::Auc).cross_validate(setup.device(), 3).unwrap();
    let [training, held_out, auc] = [0, 1, 2].map(|curve| result.means[curve].values[7]);
    assert!(
        training > 0.68 && held_out < 0.72 && (auc - 0.5).abs() < 0.03,
        "{training} {held_out} {auc}"
    );
    // Nor does it from the statistics of a model that saw it in another order.
    let first = booster.fit(setup.device(), &data).unwrap();
    let more = booster.seed(1).training(&data).continue_from(&first).fit(setup.device()).unwrap();
    assert!(more.curves[0].values[7] > more.curves[0].values[0] - 0.03, "{:?}", more.curves[0]);
}

fn derived(model: &Model, kind: &str) -> usize {
    let json: Value = serde_json::from_str(&model.to_json()).unwrap();
    json["derived"].as_array().unwrap().iter().filter(|it| it["source"][kind].is_object()).count()
}

/// The last test loss, and the model.
fn fit(
    setup: Setup,
    booster: &Booster,
    [table, test]: &[RecordBatch; 2],
    text: Option<&str>,
) -> (f64, Model) {
    let data = Dataset::builder(table).target("y").text(text).build().unwrap();
    let valid = Dataset::builder(test).target("y").like(&data).build().unwrap();
    let fitted = booster.training(&data).validate_on("test", &valid).fit(setup.device()).unwrap();
    (*fitted.curves[1].values.last().unwrap(), fitted.model)
}

fn a_pair_is_combined_only_where_it_pays(setup: Setup) {
    let mut random = random(4);
    let effects: Vec<f64> = (0..900).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut tables = |label: fn(&[f64], usize, usize) -> f64| {
        [12_000, 2000].map(|rows| {
            let [a, b, c] = [(); 3]
                .map(|()| Vec::from_iter((0..rows).map(|_| random.random_range(0..30_usize))));
            let y = numbers(
                (0..rows)
                    .map(|row| label(&effects, a[row], b[row]) + random.random_range(-0.2..0.2)),
            );
            let [a, b, c] =
                [a, b, c].map(|codes| texts(codes.iter().map(|code| format!("k{code}"))));
            batch([("a", a), ("c", c), ("b", b), ("y", y)])
        })
    };
    let booster = Booster::new(Objective::Squared).rounds(10).depth(3).learning_rate(0.5);
    let joint = tables(|effects, a, b| effects[a * 30 + b]);
    let (loss, model) = fit(setup, &booster, &joint, None);
    assert!(loss < 0.2 && derived(&model, "combination") == 1, "{loss}");
    assert!(fit(setup, &booster.clone().combinations(0), &joint, None).0 > 2.0 * loss);
    assert_eq!(
        derived(
            &fit(setup, &booster.clone().interaction(["a", "c"]), &joint, None).1,
            "combination"
        ),
        0
    );
    let additive = tables(|effects, a, b| effects[a] + effects[30 + b]);
    assert_eq!(derived(&fit(setup, &booster, &additive, None).1, "combination"), 0);
}

fn words_and_their_order_are_learnt_from_raw_text(setup: Setup) {
    let mut random = random(5);
    // The first two differ only in the order of their words, and the third has too many to list.
    let tables = [3000, 500].map(|rows| {
        let classes: Vec<_> =
            (0..rows).map(|_| *["bites", "bitten", "other"].choose(&mut random).unwrap()).collect();
        let reviews = classes.iter().map(|&class| {
            let (filler, rare) = (random.random_range(0..300), random.random_range(0..100));
            match class {
                "bites" => format!("The DOG bites man, f{filler}!"),
                "bitten" => format!("the man bites dog; f{filler}"),
                _ => format!("Ünusual{rare} f{filler}"),
            }
        });
        batch([("review", texts(reviews)), ("y", texts(&classes))])
    });
    let booster = Booster::new(Objective::Multiclass).rounds(8).depth(2).learning_rate(0.5);
    for words in [0, 5] {
        let (loss, model) = fit(setup, &booster.clone().words(words), &tables, Some("review"));
        assert!(loss < 0.03, "{loss}");
        assert_eq!((derived(&model, "bayes"), derived(&model, "word")), (3, words as usize));
        let model = Model::from_json(&model.to_json()).unwrap();
        for (text, class) in
            [("the dog BITES man", 0), ("The man... bites dog", 1), ("üNUSUAL7 f1", 2)]
        {
            assert!(model.predict_row(&[text]).unwrap()[class] > 0.8, "{text}");
        }
        assert_says(model.to_xgboost_json().unwrap_err(), &["text \"review\""]);
    }
}
