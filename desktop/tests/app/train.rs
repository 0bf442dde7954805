//! Training, its scores, and a second file.

use std::ops::Range;

use tilewise::ndarray::array;
use tilewise::{Device, Model};

use crate::window::{PENGUINS, Window, records, squares};

#[test]
fn a_model_is_trained_and_saved_and_replaces_no_file() {
    let mut window = Window::with(squares());
    window.run("Train");
    window.assert_shows("Trained 100 rounds (binary) on 160 rows");
    assert_eq!(window.value("Accuracy on 40 held-out rows"), "100.0%");
    assert_eq!(window.value("Baseline: always \"left\""), "50.0%");
    window.run("Save");
    let model = Model::load(window.file("table.model.json")).unwrap();
    let right = model.predict(&Device::auto().unwrap(), array![[3.0, 3.0], [53.0, 3.0]].view());
    assert_eq!(right.unwrap().round(), array![[0.0], [1.0]]);
    window.write("table.model.json", "mine");
    window.run("Save");
    window.assert_shows("table.model.json exists");
    assert_eq!(window.read("table.model.json"), "mine");
}

/// A target that `x` does not explain, so that a model can only learn it by heart.
fn noise(rows: Range<u64>) -> String {
    let row = |row: u64| format!("{row},{}\n", (row * row * 7919 + row * 104_729) % 1009);
    format!("x,y\n{}", String::from_iter(rows.map(row)))
}

#[test]
fn held_out_rows_show_that_a_model_has_only_learned_by_heart() {
    let mut window = Window::with(noise(0..250));
    window.set("Depth", 12.0);
    window.run("Train");
    let [error, baseline] = ["Error (RMSE) on 50 held-out rows", "Baseline: always the mean"]
        .map(|label| window.value(label).parse::<f64>().unwrap());
    assert!(error > baseline);
    assert!((window.figure("Held-out rows: ") - error).abs() < 0.2);
    assert!(window.figure("Training rows: ") < baseline / 2.0);
    window.assert_shows("no better than the baseline");
    window.assert_shows("later rounds overfit");
}

#[test]
fn a_second_file_is_scored_and_its_predictions_are_saved() {
    let (earlier, later) = (noise(0..200), noise(100..400));
    let mut window = Window::with(&earlier);
    window.choose("Hold out", "No rows");
    window.run("Train");
    window.assert_shows("no rows are held out");
    assert!(!window.shows("Held-out rows"));
    window.enter("Second file", &window.write("later.csv", &later));
    window.run("Write");

    let column = |text: &str, name| -> Vec<f64> {
        records(text).iter().map(|row| row[name].parse().unwrap()).collect()
    };
    let (truths, mean) = (column(&later, "y"), column(&earlier, "y").iter().sum::<f64>() / 200.0);
    let predictions = column(&window.read("later.predictions.csv"), "prediction");
    for (label, guesses) in
        [("Error (RMSE) on 300 rows", predictions), ("Baseline", vec![mean; 300])]
    {
        let squares = guesses.iter().zip(&truths).map(|(guess, truth)| (guess - truth).powi(2));
        assert_eq!(window.value(label), format!("{:.1}", (squares.sum::<f64>() / 300.0).sqrt()));
    }
    window.enter("Second file", &window.write("bare.csv", "x\n1\n2\n"));
    window.assert_shows("Predicted the 2 rows of bare.csv");
    window.assert_shows("has no column \"y\", so its predictions cannot be judged");
}

#[test]
fn rows_with_no_target_can_be_left_out() {
    let mut window = Window::with(PENGUINS);
    window.choose("Target", "sex");
    window.run("Train");
    window.assert_shows("line 5: the target \"sex\" is missing in 11 row(s)");
    window.click("Leave out rows with no target");
    window.run("Train");
    window.assert_shows("on 266 rows");
    window.assert_shows("Accuracy on 67 held-out rows");
    window.assert_shows("11 row(s) with no \"sex\" are left out");
}

#[test]
fn the_target_is_a_number_or_a_class_and_a_result_names_it_until_it_is_old() {
    let mut window = Window::with(PENGUINS);
    window.set("Rounds", 3.0);
    for (kind, objective) in [("A number", "(squared)"), ("A class", "(multiclass)")] {
        window.choose("Predict", kind);
        window.run("Train");
        window.assert_shows(objective);
    }
    assert!(!window.shows("This result is old"));
    window.choose("Target", "island");
    window.assert_shows("This result is old");
    window.assert_shows("Predicting “year” in table.csv");
    window.choose("Target", "year");
    assert!(!window.shows("This result is old"));

    window.click("None");
    window.assert_shows("This result is old");
    window.run("Train");
    window.assert_shows("tick at least one feature");
    window.click("All");
    assert!(!window.shows("This result is old"));
}

#[test]
fn frames_go_on_during_a_job_and_it_keeps_its_rounds_when_cancelled() {
    let mut window = Window::with(squares());
    window.set("Rounds", 1e6);
    window.click("Train");
    window.wait_until(|it| it.shows("Training: ") && it.shows("Held-out rows: "));
    window.run("Cancel");
    window.assert_shows("Cancelled after");
    window.assert_shows("Accuracy on 40 held-out rows");
}

#[test]
fn the_narrowest_window_cuts_no_number_short() {
    let mut window =
        Window::with(noise(0..250).replace("x,y", &format!("{},y", "long_".repeat(20))));
    window.harness.set_size([720.0, 900.0].into());
    window.settle();
    window.run("Train");
    window.assert_shows("100.0%");
    // A long path scrolls in its field.
    let has_a_number = |text: &str| text.contains(char::is_numeric) && !text.contains("table.");
    for (text, place, clip) in window.painted().into_iter().filter(|it| has_a_number(&it.0)) {
        assert!(clip.x_range().expand(1.0).contains(place.left()), "{text}");
        assert!(place.right() <= clip.right().min(720.0) + 1.0, "{text}");
    }
}

#[test]
fn a_button_checks_the_device() {
    let mut window = Window::with(squares());
    window.click("CPU");
    window.run("Check the device");
    window.assert_shows("The device gave every known answer.");
    window.assert_shows("CPU (");
}
