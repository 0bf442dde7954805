//! Prediction of one row, on the calling thread.

use num_traits::AsPrimitive;

use super::Model;
use super::flat::FlatTrees;
use crate::boost::encoding::feature::Feature;
use crate::boost::encoding::lookups::Lookups;
use crate::boost::encoding::nominal::{Nominal, WordLists};
use crate::boost::encoding::tokens::Tokenizer;
use crate::data::{single, spelling};
use crate::{Error, Result};

/// One cell of a row for [`Model::predict_row`]. It is made by `into()` from a number, a string, or
/// an `Option` of either.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value.
    Missing,
    /// A quantity, or a category that is a number. NaN is missing.
    Number(f64),
    /// A category or a text.
    Text(&'a str),
}

macro_rules! from_numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                Self::Number(number.into())
            }
        }
    )*};
}
from_numbers!(f32, f64, i32, u32);

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl Value<'_> {
    fn text<'s>(&'s self, scratch: &'s mut String) -> Option<&'s str> {
        match *self {
            Self::Missing => None,
            Self::Number(number) => spelling::double(number, scratch),
            Self::Text(text) => Some(text),
        }
    }

    fn category(self, feature: &Feature, scratch: &mut String) -> Result<Option<u32>> {
        // Beside categories that are no numbers, a number can only be a code, as in an array.
        let is_array = feature.has_codes()
            && matches!(self, Self::Number(_))
            && feature.dictionary().is_some_and(|it| !it.has_number());
        let mut lookups = Lookups::default();
        let index = lookups.find(feature, self.text(scratch), is_array);
        lookups.judge(feature, "the row").map(|_| index)
    }

    fn number(self, feature: &str) -> Result<f64> {
        match self {
            Self::Missing => Ok(f64::NAN),
            Self::Number(number) => Ok(number),
            Self::Text(text) => {
                Err(Error::Data(format!("{feature:?} takes a number, but was given {text:?}")))
            }
        }
    }
}

impl Model {
    /// Predicts one row, in microseconds and with no device. The result is a row of
    /// [`Model::predict`], bit for bit.
    ///
    /// The row has a value for each of [`Model::features`], in order, and then one for each of
    /// [`Model::base_margin_columns`].
    ///
    /// ```
    /// use tilewise::boost::Value;
    /// use tilewise::{Booster, TableFile, Dataset, Device, Objective};
    ///
    /// let file = TableFile::open("examples/data/penguins.csv")?;
    /// let ignored = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "sex", "year"];
    /// let data = Dataset::builder(&file).target("species").ignore(ignored).build()?;
    /// let model = Booster::new(Objective::Multiclass).fit(&Device::auto()?, &data)?;
    ///
    /// let probabilities = model.predict_row(&[Value::Text("Biscoe"), Value::Number(5500.0)])?;
    /// assert!(model.classes()[2] == "Gentoo" && probabilities[2] > 0.9);
    /// # Ok::<(), tilewise::Error>(())
    /// ```
    pub fn predict_row<'v, V: Copy + Into<Value<'v>>>(&self, row: &[V]) -> Result<Vec<f32>> {
        if self.origin().is_none() {
            return Ok(self.walk_row(row)?.0);
        }
        self.require_single("predict_row_f64")?;
        Ok(self.predict_row_f64(row)?.into_iter().map(single).collect())
    }

    /// The same as a row of [`Model::predict_f64`].
    pub fn predict_row_f64<'v, V: Copy + Into<Value<'v>>>(&self, row: &[V]) -> Result<Vec<f64>> {
        let (values, offset) = self.walk_row(row)?;
        Ok(values.into_iter().map(|value| offset + f64::from(value)).collect())
    }

    /// The prediction of the trees, and what a model with an origin adds to that in `f64`.
    fn walk_row<'v, V: Copy + Into<Value<'v>>>(&self, row: &[V]) -> Result<(Vec<f32>, f64)> {
        let (features, offsets) = (self.features(), self.base_margin_columns());
        if row.len() != features.len() + offsets.len() {
            let (given, expected) = (row.len(), features.len() + offsets.len());
            return Err(Error::Data(format!(
                "the row has {given} values, but the model takes {expected}"
            )));
        }
        let (mut margins, mut offset) = (self.base_margins().to_vec(), self.origin());
        for ((margin, name), &value) in margins.iter_mut().zip(offsets).zip(&row[features.len()..])
        {
            let start = value.into().number(name)?;
            match &mut offset {
                _ if !start.is_finite() => {
                    return Err(Error::Data(format!(
                        "the base margin {name:?} is missing or infinite"
                    )));
                }
                Some(offset) => *offset += start,
                None => *margin += single(start),
            }
        }
        let values = self.signal_values(row)?;
        let width = self.outputs() / self.trees_per_round();
        let leaves = self.0.flat.0.get_or_init(|| FlatTrees::new(self)).leaves(&values, width);
        let (leaves, mut first) = (leaves.take(self.trees().len()), 0);
        leaves.for_each(|leaf| {
            margins[first..].iter_mut().zip(leaf).for_each(|(margin, value)| *margin += value);
            first = if first + width == margins.len() { 0 } else { first + width };
        });
        self.objective().link().apply(&mut margins);
        Ok((margins, offset.unwrap_or(0.0)))
    }

    /// For each signal its number, or the index of its category. NaN is missing.
    fn signal_values<'v, V: Copy + Into<Value<'v>>>(&self, row: &[V]) -> Result<Vec<f64>> {
        let (signals, mut scratch) = (self.signals(), String::new());
        let mut values = Vec::with_capacity(signals.len());
        for (feature, &value) in signals.features.iter().zip(row) {
            values.push(match (feature.cuts(), feature.words()) {
                (Some(_), _) => feature.number(value.into().number(feature.name())?),
                (_, Some(_)) => f64::NAN,
                _ => value.into().category(feature, &mut scratch)?.map_or(f64::NAN, f64::from),
            });
        }
        if !signals.derived.is_empty() {
            let mut tokenizer = Tokenizer::default();
            let read = |((feature, &value), &found): ((&Feature, &V), &f64)| {
                let Some(names) = feature.dictionary() else { return Nominal::Absent };
                if feature.words().is_none() {
                    let index = if found.is_nan() { names.count() } else { found.as_() };
                    return Nominal::Categories(vec![index].into());
                }
                let mut lists = WordLists::default();
                lists.push(feature, value.into().text(&mut scratch), &mut tokenizer);
                lists.finish()
            };
            let nominals: Vec<_> =
                signals.features.iter().zip(row).zip(&values).map(read).collect();
            values.extend(signals.derived.iter().map(|it| it.value(|at| &nominals[at], 0)));
        }
        Ok(values)
    }
}
