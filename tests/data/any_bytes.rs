//! What must hold for any bytes that are taken for a table or a model. The fuzz targets call this too.

use tilewise::arrow_array::RecordBatch;
use tilewise::boost::Value;
use tilewise::data::{CellUse, ColumnKind, ReadOptions};
use tilewise::internals::with_block_bytes;
use tilewise::{Device, Model};

/// The table as jobs read it in each way, or the error.
fn readings(bytes: &[u8], options: &ReadOptions) -> Option<Vec<Option<RecordBatch>>> {
    let file = options.clone().keep_spelling(true).read("bytes", bytes).ok()?;
    let width = file.schema().fields().len();
    // One index in LIBSVM makes a million columns, and eight copies of those are too many for the fuzzer.
    if width > 1 << 13 {
        return Some(Vec::new());
    }
    let as_kind = |kind| file.batches(&vec![Some(kind); width]);
    let readings = [
        file.exact_batches(&vec![true; width]),
        file.batches_for(&vec![Some(CellUse::Value); width]),
        as_kind(ColumnKind::Text),
        as_kind(ColumnKind::Number),
    ];
    let whole = |batches: tilewise::Result<tilewise::data::Batches<'_>>| {
        let batches: Vec<_> = batches.and_then(Iterator::collect).ok()?;
        assert_eq!(batches.iter().map(|it| it.num_rows() as u64).sum::<u64>(), file.rows());
        let schema = batches.first().map_or(file.schema(), RecordBatch::schema);
        Some(arrow_select::concat::concat_batches(&schema, &batches).unwrap())
    };
    let readings: Vec<_> = readings.into_iter().map(whole).collect();
    assert!(
        readings[..3].iter().all(Option::is_some),
        "a file that opens can be read as it is spelled"
    );
    assert!(
        file.notes()
            .iter()
            .chain([&file.locate(file.rows() / 2)])
            .all(|it| it.starts_with("bytes"))
    );
    Some(readings)
}

/// Reading gives a table or an error, and the same however the text is cut into blocks.
/// Returns whether it was a table.
pub fn read_as_table(bytes: &[u8], block_bytes: usize) -> bool {
    let whole = readings(bytes, &with_block_bytes(ReadOptions::new(), bytes.len() + 1));
    assert_eq!(whole, readings(bytes, &with_block_bytes(ReadOptions::new(), block_bytes)));
    whole.is_some()
}

/// A model that loads can be saved, exported and used. Returns whether it loaded.
pub fn load_as_model(json: &str, device: &Device) -> bool {
    let Ok(model) = Model::from_json(json) else { return false };
    assert_eq!(Model::from_json(&model.to_json()).unwrap().to_json(), model.to_json());
    _ = (model.to_xgboost_json(), model.importances(tilewise::boost::Importance::Gain));
    let width = model.features().len();
    if width * model.outputs() < 1 << 12 {
        let cell =
            |(row, column): (usize, usize)| [f32::NAN, 0.0, 1.0, -2.5, 40.0][(row + column) % 5];
        let rows = tilewise::ndarray::Array2::from_shape_fn((5, width), cell);
        _ = (model.predict(device, rows.view()), model.leaves(device, rows.view()));
        _ = (
            model.shap_values(device, rows.view()),
            model.predict_row(&vec![Value::Missing; width]),
        );
    }
    true
}
