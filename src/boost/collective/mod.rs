//! Training on a table whose rows are spread over several workers.
//!
//! Wherever one worker would add up something over all rows, the workers add up their sums. Those
//! are integers, and random numbers follow a row's number in the whole table, so it makes no
//! difference who has which rows.

pub(crate) mod share;
pub(crate) mod team;

/// The workers that train one model together, as one of them sees them.
///
/// Each builds a [`Dataset`](crate::boost::Dataset) of its own rows with
/// [`DatasetBuilder::across`](crate::boost::DatasetBuilder::across), and makes the same calls in the same
/// order, on its own device and under its own budget. All get the model that one device makes
/// of the whole table.
///
/// Workers that share a process must each have a device with [threads of its
/// own](crate::device::DeviceBuilder::threads), since they wait for one another.
pub trait Workers: Send + Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// This one's number, counted from 0.
    fn place(&self) -> usize;

    /// Replaces each value by its wrapping sum over all workers. All call this with as many values.
    ///
    /// A worker's job can end early, on bad input for one. The calls that wait for it must then fail.
    fn sum(&self, values: &mut [u64]) -> std::io::Result<()>;
}
