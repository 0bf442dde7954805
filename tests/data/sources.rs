//! Matrices and Arrow batches as input.

use std::sync::Arc;

use tilewise::arrow_array::types::{Float64Type, Int8Type};
use tilewise::arrow_array::*;
use tilewise::boost::DatasetBuilder;
use tilewise::data::{BatchSource, Batches, ColumnKind, Csr};
use tilewise::ndarray::{Array2, ShapeBuilder, array, s};
use tilewise::{Booster, Dataset, Objective, Rows};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, batch, column, numbers, texts};

tests! {
    plain: [
        labels_can_be_truths_or_places_among_named_classes,
        every_form_of_one_table_gives_the_same_model,
        arrow_types_are_read_by_their_meaning,
        bad_labels_and_weights_name_their_row,
        bad_tables_name_the_cause,
        a_target_that_does_not_fit_the_objective_is_refused,
        a_source_that_miscounts_its_rows_is_an_error,
        narrow_and_sparse_matrices_give_the_model_of_their_values,
    ];
}

fn model_json(data: DatasetBuilder<'_>) -> String {
    let booster = Booster::new(Objective::Squared).rounds(3).l2(0.0);
    let json = booster.fit(Setup::Native.device(), &data.build().unwrap()).unwrap().to_json();
    json[..json.rfind(",\"checksum\"").unwrap()].into()
}

#[expect(clippy::cast_possible_truncation, reason = "the values are to be those that f32 holds")]
fn every_form_of_one_table_gives_the_same_model() {
    let table = Mixed::new(1000, Objective::Squared);
    let single = table.x.mapv(|value| value as f32);
    let double = single.mapv(f64::from);
    let mut by_column = Array2::zeros(single.dim().f());
    by_column.assign(&single);
    let mut spread = Array2::zeros((2000, 36));
    spread.slice_mut(s![..;-2, ..]).assign(&double);
    let columns = double.columns().into_iter().enumerate().map(|(place, values)| {
        let values = values.iter().map(|value| Some(*value).filter(|value| !value.is_nan()));
        (format!("x{place}"), Arc::new(Float64Array::from_iter(values)) as ArrayRef)
    });
    let whole = RecordBatch::try_from_iter(columns).unwrap();
    let pieces =
        vec![whole.slice(0, 1), whole.slice(1, 0), whole.slice(1, 700), whole.slice(701, 299)];

    let forms: [Rows<'_>; 6] = [
        single.view().into(),
        double.view().into(),
        by_column.view().into(),
        spread.slice(s![..;-2, ..]).into(),
        (&whole).into(),
        (&pieces).into(),
    ];
    let models = forms
        .map(|rows| model_json(Dataset::builder(rows).labels(table.y.view()).categorical(["x1"])));
    assert!(models.iter().all(|model| *model == models[0]));
}

fn arrow_types_are_read_by_their_meaning() {
    let model = |x: ArrayRef, categorical: bool| {
        let table = batch([("x", x), ("y", numbers([1.0, 5.0, 9.0]))]);
        model_json(Dataset::builder(&table).target("y").categorical(categorical.then_some("x")))
    };
    let day = model(numbers([0.0, 86_400.0, f64::NAN]), false);
    for x in [
        Arc::new(UInt32Array::from(vec![Some(0), Some(86_400), None])) as ArrayRef,
        Arc::new(Date32Array::from(vec![Some(0), Some(1), None])),
        Arc::new(TimestampMillisecondArray::from(vec![Some(0), Some(86_400_000), None])),
        Arc::new(
            Decimal128Array::from(vec![Some(0), Some(8_640_000), None])
                .with_precision_and_scale(9, 2)
                .unwrap(),
        ),
    ] {
        let holds = if x.data_type().is_temporal() { "],\"holds\":\"dates\"}]" } else { "]}]" };
        assert_eq!(model(x, false), day.replace("]}],\"derived", &format!("{holds},\"derived")));
    }
    let words = vec![Some("7"), Some("3"), None];
    let named = model(Arc::new(StringArray::from(words.clone())), false);
    assert_eq!(model(Arc::new(StringViewArray::from(words.clone())), false), named);
    assert_eq!(model(Arc::new(DictionaryArray::<Int8Type>::from_iter(words)), false), named);
    assert_eq!(model(Arc::new(Int64Array::from(vec![Some(7), Some(3), None])), true), named);
    assert_eq!(model(numbers([7.0, 3.0, f64::NAN]), true), named);
}

fn bad_labels_and_weights_name_their_row() {
    let (x, good) = (column([1.0, 2.0, 3.0]), array![1.0, 1.0, 2.0]);
    for (labels, weights, message) in [
        (
            array![1.0, f64::NAN, 2.0],
            good.clone(),
            "row 1 (counted from 0): the target is empty or NaN",
        ),
        (
            array![1.0, 2.0, f64::INFINITY],
            good.clone(),
            "row 2 (counted from 0): the target is infinite",
        ),
        (good.clone(), array![-1.0, 1.0, 1.0], "row 0 (counted from 0): the weight is negative"),
        (good.clone(), array![1.0, 1e60, 1.0], "row 1 (counted from 0): the weight is beyond"),
        (good.clone(), array![0.0, 0.0, 0.0], "every row of the array has weight zero"),
        (array![1.0], good.clone(), "3 rows, but there are 1 labels"),
    ] {
        let built =
            Dataset::builder(x.view()).labels(labels.view()).weights(weights.view()).build();
        assert_says(built.unwrap_err(), &[message]);
    }
    let build = |labels: [&str; 3]| {
        Dataset::builder(&batch([("x", numbers([0.0; 3])), ("y", texts(labels))]))
            .target("y")
            .build()
    };
    for labels in [["yes", "NaN", "no"], ["1", "NA", "0"], ["1", "inf", "0"]] {
        assert_says(build(labels).unwrap_err(), &["row 1 ", "the target \"y\" is"]);
    }
    assert!(build(["EU", "NA", "inf"]).is_ok());
}

fn bad_tables_name_the_cause() {
    let list = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(1.0)])]));
    let table = batch([("y", numbers([1.0])), ("name", texts(["a"])), ("list", list)]);
    let builder = || Dataset::builder(&table).target("y");
    assert_says(builder().build().unwrap_err(), &["\"list\"", "List"]);
    assert_says(builder().ignore(["list", "name"]).build().unwrap_err(), &["no column left"]);
    assert_says(builder().ignore(["lst"]).build().unwrap_err(), &["no column \"lst\""]);
    assert_says(Dataset::builder(&table).build().unwrap_err(), &["needs a target"]);
    assert_says(
        Dataset::builder(&table.slice(0, 0)).target("y").build().unwrap_err(),
        &["no rows"],
    );

    let twice = batch([("y", numbers([1.0])), ("x", numbers([1.0])), ("x", numbers([2.0]))]);
    assert_says(
        Dataset::builder(&twice).target("y").build().unwrap_err(),
        &["several columns called \"x\""],
    );
    let unlike = vec![twice.project(&[0, 1]).unwrap(), table.project(&[0, 1]).unwrap()];
    assert_says(
        Dataset::builder(&unlike).target("y").build().unwrap_err(),
        &["differ in their columns"],
    );
}

fn a_target_that_does_not_fit_the_objective_is_refused() {
    for (objective, labels, message) in [
        (Objective::Binary, numbers([1.0; 3]), "only one class, \"1\""),
        (Objective::Binary, texts(["a", "b", "c"]), "3 classes"),
        (Objective::Squared, texts(["1", "b", "2"]), "holds \"b\""),
        (Objective::Squared, numbers([1.0, 1e60]), "beyond the range"),
        (Objective::Multiclass, numbers((0..5000).map(f64::from)), "more than 1,000"),
    ] {
        let table = batch([("x", numbers(vec![0.0; labels.len()])), ("y", labels)]);
        let data = Dataset::builder(&table).target("y").build().unwrap();
        assert_says(
            Booster::new(objective).fit(Setup::Native.device(), &data).unwrap_err(),
            &["\"y\"", message],
        );
    }
}

fn a_source_that_miscounts_its_rows_is_an_error() {
    struct Claims(u64, RecordBatch);
    impl BatchSource for Claims {
        fn name(&self) -> String {
            "the stream".into()
        }
        fn schema(&self) -> tilewise::arrow_schema::SchemaRef {
            self.1.schema()
        }
        fn rows(&self) -> u64 {
            self.0
        }
        fn batches(&self, _: &[Option<ColumnKind>]) -> tilewise::Result<Batches<'_>> {
            Ok(Box::new([self.1.clone(), self.1.clone()].into_iter().map(Ok)))
        }
    }
    let table = batch([("x", numbers([1.0, 2.0])), ("y", numbers([1.0, 2.0]))]);
    let build = |rows| Dataset::builder(&Claims(rows, table.clone())).target("y").build();
    assert_eq!(build(4).unwrap().rows(), 4);
    for rows in [3, 5] {
        assert_says(build(rows).unwrap_err(), &["the stream changed"]);
    }
}

fn narrow_and_sparse_matrices_give_the_model_of_their_values() {
    let cell = |(row, column): (usize, usize)| {
        u8::try_from(row * (column + 3) % 101).unwrap().saturating_sub(60)
    };
    let bytes = Array2::from_shape_fn((500, 5), cell);
    let (dense, y) =
        (bytes.mapv(f64::from), bytes.column(1).mapv(f64::from) * bytes.column(4).mapv(f64::from));
    let model =
        |rows: Rows<'_>| model_json(Dataset::builder(rows).labels(y.view()).categorical(["x2"]));
    let expected = model(dense.view().into());
    assert!(
        model(bytes.view().into()) == expected
            && model(bytes.mapv(i64::from).view().into()) == expected
    );
    assert!(model(bytes.mapv(tilewise::f16::from).view().into()) == expected);

    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in dense.rows() {
        // Out of order, and each entry in two halves.
        for (index, &value) in (0..5).zip(row).rev().filter(|it| *it.1 != 0.0) {
            indices.extend([index; 2]);
            values.extend([value / 2.0; 2]);
        }
        starts.push(values.len() as u64);
    }
    let sparse = Csr::new(5, &starts, &indices, &values).unwrap();
    assert!(
        model((&sparse).into())
            == expected.replace("\"conventions\"", "\"sparse\":[],\"conventions\"")
    );
    let with_gaps = dense.mapv(|value| if value == 0.0 { f64::NAN } else { value });
    let remembering =
        model(with_gaps.view().into()).replace("is_missing\":false", "is_missing\":true");
    assert!(model((&sparse.absent_is_missing(true)).into()) == remembering);
    assert_says(Csr::new(4, &starts, &indices, &values).unwrap_err(), &["column 4"]);
    assert_says(Csr::new(5, &[0, 2, 1], &indices, &values).unwrap_err(), &["ascend"]);
    assert_says(Csr::new(5, &starts, &indices, &values[1..]).unwrap_err(), &["indices"]);
}

fn labels_can_be_truths_or_places_among_named_classes() {
    let (x, device) = (array![[0.0], [1.0], [0.0], [1.0]], Setup::Native.device());
    let named = |names: &[&str]| {
        let truths = array![false, true, false, true];
        Dataset::builder(x.view()).labels(truths.view()).classes(names.iter().copied()).build()
    };
    let booster = Booster::new(Objective::Multiclass).rounds(3).min_child_weight(0.0);
    let model = booster.fit(device, &named(&["z", "a", "absent"]).unwrap()).unwrap();
    assert_eq!(model.classes(), ["z", "a", "absent"]);
    assert_eq!(model.class_of(model.predict(device, x.view()).unwrap().row(1)), Some("a"));
    assert_says(named(&["z"]).unwrap_err(), &["row 1", "no place among 1 classes"]);
    assert_says(named(&["z", "z"]).unwrap_err(), &["listed twice"]);
}
