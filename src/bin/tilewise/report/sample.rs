//! Some rows of a table, for the charts that need predictions.

use std::collections::HashMap;

use arrow_cast::cast;
use arrow_select::filter::filter_record_batch;
use tilewise::Model;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Float64Type;
use tilewise::arrow_array::{BooleanArray, RecordBatch};
use tilewise::arrow_schema::DataType;
use tilewise::data::{BatchSource, ColumnKind};

use crate::console::Console;
use crate::meter::Activity;
use crate::tables::Names;

pub struct Sample {
    pub batches: Vec<RecordBatch>,
    pub rows: u64,
    /// What the table calls each of the model's columns.
    spellings: HashMap<String, String>,
}

impl Sample {
    /// About `most` rows, with the columns that the model reads and its target.
    pub fn of(
        table: &dyn BatchSource,
        model: &Model,
        most: u64,
        console: &Console,
    ) -> anyhow::Result<Self> {
        let features = model.features().iter().map(|it| match it.cuts() {
            Some(_) => (it.name(), ColumnKind::Number),
            None => (it.name(), ColumnKind::Spelling),
        });
        let margins = model.base_margin_columns().iter().map(|it| (&**it, ColumnKind::Number));
        let target = if model.classes().is_empty() { ColumnKind::Number } else { ColumnKind::Text };
        let schema = table.schema();
        let (columns, mut kinds, mut spellings) =
            (Names::of(&schema), HashMap::new(), HashMap::new());
        for (name, kind) in features.chain(margins).chain(model.target().map(|it| (it, target))) {
            let spelled = columns.find(name).unwrap_or(name);
            kinds.insert(spelled, kind);
            spellings.insert(name.into(), spelled.into());
        }
        let wanted: Vec<_> =
            schema.fields().iter().map(|it| kinds.get(&**it.name()).copied()).collect();
        let mut done = 0;
        let batches = table.batches(&wanted)?.inspect(|batch| {
            done += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            console.show(Activity { verb: "sampling", unit: "rows" }, [done, table.rows()]);
        });
        Self::drawn(batches, spellings, table.rows(), most)
    }

    /// About `most` of its own rows.
    pub fn thinned(&self, most: u64) -> anyhow::Result<Self> {
        Self::drawn(self.batches.iter().cloned().map(Ok), self.spellings.clone(), self.rows, most)
    }

    fn drawn(
        batches: impl Iterator<Item = tilewise::Result<RecordBatch>>,
        spellings: HashMap<String, String>,
        total: u64,
        most: u64,
    ) -> anyhow::Result<Self> {
        // Multiples of the golden ratio are spread evenly, and in step with no period of the data.
        let bound = (u64::MAX / total.max(1)).saturating_mul(most);
        let mut is_drawn =
            (0..).map(|row: u64| total <= most || row.wrapping_mul(0x9e37_79b9_7f4a_7c15) <= bound);
        let mut sample = Self { batches: Vec::new(), rows: 0, spellings };
        for batch in batches {
            let batch = batch?;
            let mask: Vec<_> = is_drawn.by_ref().take(batch.num_rows()).collect();
            let kept = filter_record_batch(&batch, &BooleanArray::from(mask))?;
            sample.rows += kept.num_rows() as u64;
            sample.batches.push(kept);
        }
        Ok(sample)
    }

    fn column(
        &self,
        name: &str,
        data_type: &DataType,
    ) -> Option<Vec<tilewise::arrow_array::ArrayRef>> {
        let name = self.spellings.get(name)?;
        self.batches.iter().map(|batch| cast(batch.column_by_name(name)?, data_type).ok()).collect()
    }

    /// A missing value is NaN. Dates and times are in order, but in no particular unit.
    pub fn numbers(&self, name: &str) -> Option<Vec<f64>> {
        let counted = || {
            let arrays = self.column(name, &DataType::Int64)?;
            arrays.iter().map(|it| cast(it, &DataType::Float64).ok()).collect()
        };
        let arrays = self.column(name, &DataType::Float64).or_else(counted)?;
        let values = arrays.iter().flat_map(|it| it.as_primitive::<Float64Type>());
        Some(values.map(|it| it.unwrap_or(f64::NAN)).collect())
    }

    pub fn is_temporal(&self, name: &str) -> bool {
        let first =
            self.batches.first().and_then(|batch| batch.column_by_name(self.spellings.get(name)?));
        first.is_some_and(|it| it.data_type().is_temporal())
    }

    /// A missing value is empty.
    pub fn texts(&self, name: &str) -> Option<Vec<String>> {
        let arrays = self.column(name, &DataType::LargeUtf8)?;
        let texts = arrays.iter().flat_map(|it| it.as_string::<i64>());
        Some(texts.map(|it| it.unwrap_or_default().into()).collect())
    }
}
