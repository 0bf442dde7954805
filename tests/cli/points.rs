//! `neighbors`, `cluster` and `embed`.

use std::fs::File;
use std::sync::Arc;

use tilewise::arrow_array::types::Float32Type;
use tilewise::arrow_array::{ArrayRef, FixedSizeListArray, RecordBatch};
use tilewise::cluster::Clustering;
use tilewise::ndarray::{Array2, Array3, array};

use super::Shell;
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [a_saved_map_places_rows_by_their_column_names, places_are_in_degrees_and_metres, every_format_gives_the_same_neighbours, bad_points_give_one_error_and_leave_the_outputs];
    on &[Setup::Native, Setup::Tuned] => [penguins_are_clustered_and_drawn];
}

fn every_format_gives_the_same_neighbours() {
    let (shell, points) =
        (Shell::new(Setup::Native), array![[0.0_f32, 0.0], [3.0, 4.0], [0.0, 1.0]]);
    let path = |name: &str| shell.folder.path().join(name);
    shell.write("a.csv", "x,name,y\n0,p,0\n3,q,4\n0,r,1\n");
    ndarray_npy::write_npy(path("a.npy"), &points).unwrap();
    ndarray_npy::write_npy(path("columns.npy"), &array![[0_u8, 3, 0], [0, 4, 1]].t()).unwrap();
    let rows = points.rows().into_iter().map(|row| Some(row.to_vec().into_iter().map(Some)));
    let lists: ArrayRef =
        Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, 2));
    let batch = RecordBatch::try_from_iter([("embedding", lists)]).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(
        File::create(path("a.parquet")).unwrap(),
        batch.schema(),
        None,
    )
    .unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();

    let expected =
        "neighbor_1,neighbor_2,distance_1,distance_2\n2,1,1.0,7.0\n2,0,6.0,7.0\n0,1,1.0,6.0\n";
    for file in ["a.csv --ignore name", "a.npy", "columns.npy", "a.parquet"] {
        assert_eq!(
            shell.succeed(&format!("neighbors {file} -k 2 --metric manhattan")).out,
            expected
        );
    }
    shell.write("q.csv", "y,other,x\n4,z,2\n");
    assert_eq!(
        shell.succeed("neighbors a.csv --ignore name -k 1 --queries q.csv").out,
        "neighbor_1,distance_1\n1,1.0\n"
    );
}

fn penguins_are_clustered_and_drawn(setup: Setup) {
    let shell = Shell::new(setup);
    let call = "cluster penguins.csv --ignore species,island,sex,year,body_mass_g --min-cluster-size 30 --min-samples 5";
    let outcome =
        shell.succeed(&format!("{call} --output c.csv --mst e.csv --plot p.png --save s --json"));
    assert_says(&outcome.err, &["2 row(s) with a missing value are labelled -3"]);
    let (lines, edges) = (shell.read("c.csv"), shell.read("e.csv"));
    assert_eq!(
        [0, 4].map(|line| lines.lines().nth(line).unwrap()),
        ["cluster,probability,outlier_score", "-3,,"]
    );
    assert_eq!(
        (lines.lines().count(), edges.lines().next(), edges.lines().count()),
        (345, Some("from,to,weight"), 342)
    );
    let clusters = Clustering::load(shell.folder.path().join("s")).unwrap().clusters();
    assert!((2..=3).contains(&clusters) && outcome.json()["clusters"] == clusters);

    let file = std::io::BufReader::new(File::open(shell.folder.path().join("p.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    let strongest = pixels
        .chunks(3)
        .filter(|it| it[0].abs_diff(it[1]).max(it[1].abs_diff(it[2])) > 40)
        .map(|it| (0..3).max_by_key(|&k| it[k]));
    assert!(std::collections::HashSet::<_>::from_iter(strongest).len() >= 2);
}

fn bad_points_give_one_error_and_leave_the_outputs() {
    let shell = Shell::new(Setup::Native);
    shell.write("a.csv", "x,y\n1,2\n3,4\n5,6\n7,8\n9,oops\n");
    shell.write("far.csv", "x\n1\ninf\n");
    shell.write("cut.npy", "not an array");
    ndarray_npy::write_npy(shell.folder.path().join("cube.npy"), &Array3::<f32>::zeros((2, 2, 2)))
        .unwrap();
    let mut short = Vec::new();
    ndarray_npy::WriteNpyExt::write_npy(&Array2::<f32>::zeros((100, 100)), &mut short).unwrap();
    std::fs::write(shell.folder.path().join("short.npy"), &short[..200]).unwrap();
    let kind = short.windows(3).position(|it| it == b"<f4").unwrap();
    short[kind..][..3].copy_from_slice(b"<U1");
    std::fs::write(shell.folder.path().join("letters.npy"), &short).unwrap();
    let cases: [(&str, i32, &[&str]); _] = [
        ("cluster penguins.csv", 1, &["\"species\"", "--ignore"]),
        (
            "neighbors penguins.csv -k 1 --ignore species,island,sex",
            1,
            &["line 5", "\"bill_length_mm\" is missing"],
        ),
        (
            "neighbors a.csv -k 1 --ignore y --queries far.csv",
            1,
            &["far.csv", "line 3", "\"x\" is infinite"],
        ),
        ("neighbors far.csv -k 1 --queries a.csv", 1, &["far.csv", "line 3"]),
        (
            "embed penguins.csv --ignore species,island,sex --save map",
            1,
            &["line 5", "\"bill_length_mm\" is missing"],
        ),
        ("embed a.csv --map a.csv", 1, &["not a saved map"]),
        ("embed a.csv --map map --seed 1", 2, &["--seed"]),
        ("cluster a.csv", 1, &["line 6", "\"oops\""]),
        ("cluster a.csv --ignore z", 1, &["no column \"z\""]),
        ("cluster a.csv --ignore x,y", 1, &["0 dimensions"]),
        ("cluster a.csv --ignore y --min-samples 6", 1, &["min_samples is 6"]),
        ("cluster a.csv --ignore y --min-cluster-size 1", 2, &["min_cluster_size"]),
        ("cluster a.csv --plot a.jpg", 2, &["PNG"]),
        ("cluster a.csv --mst out.csv", 2, &["two outputs"]),
        ("cluster cut.npy", 1, &["cut.npy", "NPY"]),
        ("cluster short.npy", 1, &["too short", "[100, 100]"]),
        ("cluster cube.npy", 1, &["[2, 2, 2]"]),
        ("cluster letters.npy", 1, &["neither floats"]),
    ];
    shell.assert_refused(&cases);
}

fn places_are_in_degrees_and_metres() {
    let shell = Shell::new(Setup::Native);
    shell.write("places.csv", "latitude,longitude\n0,179.5\n0,-179.5\n");
    // That is the Earth's circumference over 360.
    let expected = "neighbor_1,distance_1\n1,111195.08\n0,111195.08\n";
    assert_eq!(shell.succeed("neighbors places.csv -k 1 --metric haversine").out, expected);
    shell.write("swapped.csv", "Longitude,Latitude\n179.5,0\n-179.5,0\n");
    assert_eq!(shell.succeed("neighbors swapped.csv -k 1 --metric haversine").out, expected);
}

fn a_saved_map_places_rows_by_their_column_names() {
    let shell = Shell::new(Setup::Native);
    let row = |it: u32| format!("r{it},{},{},{}\n", it % 2 * 100 + it % 7, it % 5, it % 11);
    shell.write("a.csv", &format!("id,x,y,z\n{}", String::from_iter((0..60).map(row))));
    let places = |out: &str| -> Vec<[f32; 2]> {
        assert_eq!(out.lines().next(), Some("id,umap_1,umap_2"));
        let cell = |line: &str, at| line.split(',').nth(at).unwrap().parse().unwrap();
        out.lines().skip(1).map(|line| [1, 2].map(|at| cell(line, at))).collect()
    };
    let own = places(&shell.succeed("embed a.csv --keep id --save map").out);
    assert_eq!(own, places(&shell.succeed("embed a.csv --keep id").out));

    // The first lies among the even rows, and the second among the odd ones.
    shell.write("new.csv", "z,note,x,id,y\n5,a,3.5,p,2\n5,b,103.5,q,2\n");
    let new = places(&shell.succeed("embed new.csv --keep id --map map").out);
    let nearest = |[x, y]: &[f32; 2]| {
        let distance = |row: &usize| (own[*row][0] - x).hypot(own[*row][1] - y);
        (0..own.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap() % 2
    };
    assert_eq!(Vec::from_iter(new.iter().map(nearest)), [0, 1]);
}
