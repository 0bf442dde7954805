//! Reads the rows' weights, and takes their unit out.

use rayon::prelude::*;

use super::targets::{Side, SideInput};
use crate::boost::collective::team::Team;
use crate::data::single;
use crate::data::{ColumnKind, Columns};
use crate::device::tiles::host_index;
use crate::host_memory::{SpillBudget, Store};
use crate::progress::Monitor;
use crate::{Result, Rows};

/// The weights as multiples of a unit, and that unit. This is a pass of its own, since the weights
/// decide which rows are sampled.
///
/// The unit is the least weight, times the power of two that brings the greatest near 1. So the
/// multiples are the same bits in whatever unit the weights came, and counts from 1 stay exact.
pub(super) fn read(
    rows: &Rows<'_>,
    columns: &Columns,
    origin: SideInput,
    team: &Team,
    budget: &SpillBudget,
    monitor: &mut Monitor,
) -> Result<(Store<f32>, f64)> {
    let mut side = Side::new(origin, "the weight", columns, host_index(rows.len()), budget)?;
    let wanted: Vec<_> = (0..columns.len())
        .map(|it| (side.column == Some(it)).then_some(ColumnKind::Number))
        .collect();
    for chunk in rows.chunks(&wanted)? {
        side.read(rows, &chunk?, |weight| weight >= 0.0 && single(weight).is_finite())?;
        monitor.heartbeat()?;
    }
    let weights = || side.numbers.par_iter().copied();
    let mut greatest = [weights().reduce(|| 0.0, f64::max)];
    team.reduce(&mut greatest, f64::max)?;
    // GPUs take subnormal numbers for zero, so the host does too.
    let counts = |weight: f64| single(weight / greatest[0]).is_normal();
    let mut least = [weights().filter(|&it| counts(it)).reduce(|| f64::INFINITY, f64::min)];
    team.reduce(&mut least, f64::min)?;
    let power_of_two = f64::from_bits((greatest[0] / least[0]).to_bits() >> 52 << 52);
    let unit = least[0] * power_of_two;
    let multiple =
        |row: usize| if counts(side.numbers[row]) { single(side.numbers[row] / unit) } else { 0.0 };
    Ok((budget.filled("weights", side.numbers.len(), multiple)?, unit))
}
