//! Several tables read as one.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{
    BatchSource, Batches, CellUse, ColumnKind, Conventions, EntryBlocks, FEW_VALUES, Sections,
    arrow,
};
use crate::{Error, Result, text};

/// Tables with the same columns in the same order, such as the files of a folder, one after another.
///
/// A column is text if it is so in any part.
pub struct Parts {
    parts: Vec<Box<dyn BatchSource + Send>>,
    schema: SchemaRef,
}

impl Parts {
    /// Fails if there are none, or if their columns differ.
    pub fn new(parts: Vec<Box<dyn BatchSource + Send>>) -> Result<Self> {
        let first =
            parts.first().ok_or_else(|| Error::Data("a table needs at least one part".into()))?;
        let names =
            |schema: SchemaRef| Vec::from_iter(schema.fields().iter().map(|it| it.name().clone()));
        let mut fields: Vec<Field> =
            first.schema().fields().iter().map(|it| (**it).clone().with_nullable(true)).collect();
        for part in &parts {
            let (found, expected) = (names(part.schema()), names(first.schema()));
            if found != expected {
                let ([a, b], [found, expected]) = (
                    [part, first].map(|it| it.name()),
                    [found, expected].map(|it| text::list(&it)),
                );
                return Err(Error::Data(format!(
                    "{a} has the columns {found}, but {b} has {expected}"
                )));
            }
            for (field, other) in fields.iter_mut().zip(part.schema().fields()) {
                let is_text = arrow::kind_of(other.data_type()) == Some(ColumnKind::Text);
                if is_text || *field.data_type() == DataType::Null {
                    field.set_data_type(other.data_type().clone());
                }
            }
        }
        Ok(Self { parts, schema: Arc::new(Schema::new(fields)) })
    }

    fn chain<'a>(
        &'a self,
        read: impl Fn(&'a dyn BatchSource) -> Result<Batches<'a>> + Send + 'a,
    ) -> Batches<'a> {
        let batches = move |part: &'a _| {
            read(part).unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
        };
        Box::new(self.parts.iter().map(|part| &**part as &dyn BatchSource).flat_map(batches))
    }
}

impl BatchSource for Parts {
    fn name(&self) -> String {
        format!("{} with {} more parts", self.parts[0].name(), self.parts.len() - 1)
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows()).sum()
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let wanted = wanted.to_vec();
        Ok(self.chain(move |part| part.batches(&wanted)))
    }

    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        let wanted = wanted.to_vec();
        Ok(self.chain(move |part| part.exact_batches(&wanted)))
    }

    fn batches_for(&self, uses: &[Option<CellUse>]) -> Result<Batches<'_>> {
        let uses = uses.to_vec();
        Ok(self.chain(move |part| part.batches_for(&uses)))
    }

    fn sections(&self, uses: &[Option<CellUse>]) -> Sections<'_> {
        let uses = uses.to_vec();
        Box::new(self.parts.iter().flat_map(move |part| part.sections(&uses)))
    }

    fn copies_values(&self, column: usize) -> bool {
        self.parts.iter().all(|part| part.copies_values(column))
    }

    fn few_values(&self, column: &str) -> Result<Option<Vec<String>>> {
        let mut all = BTreeSet::new();
        for part in &self.parts {
            let Some(values) = part.few_values(column)? else { return Ok(None) };
            all.extend(values);
        }
        Ok((all.len() <= FEW_VALUES).then(|| all.into_iter().collect()))
    }

    fn parses_text(&self) -> bool {
        self.parts.iter().all(|part| part.parses_text())
    }

    fn is_sparse(&self) -> bool {
        self.parts.iter().any(|part| part.is_sparse())
    }

    fn absent_is_missing(&self) -> bool {
        self.parts.iter().any(|part| part.absent_is_missing())
    }

    fn entries(&self) -> Option<EntryBlocks<'_>> {
        let parts = self.parts.iter().map(|part| {
            part.entries().filter(|_| part.absent_is_missing() == self.parts[0].absent_is_missing())
        });
        Some(Box::new(parts.collect::<Option<Vec<_>>>()?.into_iter().flatten()))
    }

    fn conventions(&self) -> Conventions {
        self.parts[0].conventions()
    }

    fn notes(&self) -> Vec<String> {
        self.parts.iter().flat_map(|part| part.notes()).collect()
    }

    fn locate(&self, mut row: u64) -> String {
        for part in &self.parts {
            match row.checked_sub(part.rows()) {
                Some(later) => row = later,
                None => return part.locate(row),
            }
        }
        self.name()
    }
}

impl std::fmt::Debug for Parts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| part.name())).finish()
    }
}
