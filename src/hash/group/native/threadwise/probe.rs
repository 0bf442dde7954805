//! Looks the left keys of a join up among right ones that fit one table.

use super::input::{Input, Keys};
pub(crate) use super::table::MAX_GROUPS as MAX_RIGHT_ROWS;
use super::table::{Shape, Table};
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::host_index;
use crate::hash::group::Grouped;
use crate::primitives::host::{self, in_waves};
use crate::{Device, Result, Stage};

/// The groups of both sides' rows, by first appearance on the right.
pub(crate) fn run(host: &Device, sides: [&dyn Keys; 2]) -> Result<Grouped> {
    let ([left, right], threads) = (sides.map(Input::of_keys), host.threads());
    let mut monitor = host.monitor(Stage::Hashing, left.rows + right.rows)?;
    let shape = Shape::new(host, sides[0].width(), &[]);
    let (mut table, mut packed) = (Table::new(&shape), Vec::new());
    threads.run(|| table.reserve(host_index(right.rows).max(1)))?;
    let mut ids = Block::zeroed(right.rows, 1, threads)?;
    for step in right.tasks().iter().flat_map(|it| right.steps(it)) {
        let own = &mut ids.words_mut()[host_index(step.start)..host_index(step.end)];
        table.number(right.keys_of(&step, &mut packed), own);
    }
    monitor.advance(right.rows, None)?;

    let (mut probe_ids, tasks) = (Block::zeroed(left.rows, 1, threads)?, left.tasks());
    let outs =
        host::split(probe_ids.words_mut(), tasks.iter().map(|it| host_index(it.end - it.start)));
    in_waves(tasks.iter().zip(outs), threads, &mut monitor, |(task, mut out)| {
        let mut packed = Vec::new();
        for step in left.steps(task) {
            let ids = out.split_off_mut(..host_index(step.end - step.start)).unwrap_or_default();
            table.look_up(left.keys_of(&step, &mut packed), ids, u32::MAX);
        }
        Ok(())
    })?;
    monitor.advance(left.rows, None)?;
    let [ids, probe_ids] = [ids, probe_ids].map(|it| RawColumn::from_block(it, 1));
    Ok(Grouped {
        ids,
        probe_ids,
        ..Grouped::of_results(table.groups as u64, Vec::new(), Vec::new())
    })
}
