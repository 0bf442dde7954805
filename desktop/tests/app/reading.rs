//! The controls for reading a file, and the errors that name them.

use crate::window::{Window, squares};

fn with_controls(bytes: impl AsRef<[u8]>) -> Window {
    let mut window = Window::with(bytes);
    window.click("How the file is read");
    window.harness.run_steps(10);
    window
}

#[test]
fn an_error_stays_until_it_is_dismissed() {
    let mut window = Window::with(squares().replace("\n7,3,", "\nseven,3,"));
    window.run("Train");
    let message = "line 39: \"seven\" in the column \"x\" is not a number; correct it, list it \
        under \"Missing values\", or untick the column";
    window.assert_shows(message);
    window.click("HDBSCAN");
    window.harness.run_steps(100);
    window.assert_shows(message);
    window.click("Dismiss");
    assert!(!window.shows(message));
}

#[test]
fn an_error_names_a_control_which_mends_it() {
    let mut window = with_controls(b"gr\xf6\xdfe;y\n1,234;1\n2,345;5\n3,456;8\n?;9\n4,567;7\n");
    window.assert_shows("name the file's encoding under \"Encoding\"");
    window.enter("Encoding", "windows-1252");
    window.assert_shows("größe");
    window.run("Train");
    window.assert_shows("; set \"Decimal mark\"");
    window.choose("Decimal mark", "Comma: 1.234,5");
    window.settle();
    window.run("Train");
    window.assert_shows("Trained 100 rounds");

    window.enter("Table", &window.write("inches.csv", "size,y\n\"1 wide,2\n3,4\n5,6\n"));
    assert_eq!(window.value("Decimal mark"), "Found from the file");
    window.assert_shows("say so under \"Quotes\"");
    window.choose("Quotes", "Part of the text");
    window.settle();
    window.assert_shows("3 rows, 2 columns");
}

#[test]
fn each_control_changes_the_reading() {
    let mut window = with_controls("a,b\n1,2\n,\n3,4\n5,6\nTotal,12\n");
    window.assert_shows("3 rows, 2 columns");
    window.assert_shows("\"Row of totals\" can keep it");
    for (list, entry, shape) in [
        ("Row of totals", "Keep", "4 rows, 2 columns"),
        ("Blank rows", "Keep", "5 rows, 2 columns"),
        ("First line", "A row", "6 rows, 2 columns"),
        ("Separator", "Bar", "6 rows, 1 columns"),
    ] {
        window.choose(list, entry);
        window.settle();
        window.assert_shows(shape);
    }
    window.enter("Title lines", "2");
    window.assert_shows("4 rows, 1 columns");

    let text = "day,y\n01/02/2025,1\n03/04/2025,none\n05/06/2025,3\n07/08/2025,4\n09/10/2025,6\n";
    window.enter("Table", &window.write("days.csv", text));
    window.enter("Missing values", "none");
    window.click("Leave out rows with no target");
    window.run("Train");
    window.assert_shows("under \"Dates\"");
    window.choose("Dates", "Day first: 31/12/2025");
    window.settle();
    window.run("Train");
    window.assert_shows("1 row(s) with no \"y\" are left out");
}

#[test]
fn a_file_that_has_changed_on_disk_says_so_and_can_be_opened_again() {
    let mut window = Window::with(squares());
    window.write("table.csv", squares() + "1,1,left\n");
    window.run("Train");
    window.assert_shows("table.csv has changed on disk since it was opened; open it again");
    window.run("Open");
    window.run("Train");
    window.assert_shows("on 161 rows");
}

/// A named pipe keeps the reading waiting until the test has cancelled it.
#[cfg(unix)]
#[test]
fn cancelling_a_reading_restores_its_controls_and_keeps_the_form_and_the_result() {
    let mut window = with_controls(squares());
    window.choose("Target", "x");
    window.run("Train");
    let path = window.file("table.csv");
    std::fs::remove_file(&path).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    window.choose("Separator", "Semicolon");
    window.click("Cancel");
    window.write("table.csv", squares());
    window.settle();
    window.assert_shows("Cancelled");
    assert_eq!([window.value("Separator"), window.value("Target")], ["Found from the file", "x"]);
    window.assert_shows("200 rows, 3 columns");
    window.assert_shows("Predicting “x”");
    assert!(!window.shows("This result is old"));
}
