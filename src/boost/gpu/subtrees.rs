//! Finishes a streamed tree by groups of subtrees, so that its rows cross the bus once for all the levels that are left.
//!
//! It starts at the first level in which every node's rows fit the room for guests. A group is a run
//! of that level's nodes. Its descendants get a range of numbers that is long enough for any, so no
//! group waits for the one before.

use std::ops::Range;

use rayon::prelude::*;

use super::GpuBackend;
use super::guests::Party;
use super::router::{LEAVES, RoutedTile};
use crate::Result;
use crate::boost::grow::grow_level;
use crate::boost::grow::node::Level;
use crate::boost::job::TRAINING;
use crate::device::tiles::{Tile, Tiling, saturate};
use crate::host_memory::Store;
use crate::primitives::host;
use crate::progress::Monitor;

/// Fewer levels than this are sooner grown one by one.
pub(super) const LEAST_LEVELS: u32 = 3;

/// Some nodes, counted from the first of their level, and all their rows.
struct Group {
    nodes: Range<usize>,
    rows: u64,
}

/// Cuts the nodes, which have so many rows each, into runs of at most `room` rows.
fn groups_within(rows: &[u64], room: u64) -> Option<Vec<Group>> {
    let mut groups = Vec::<Group>::new();
    for (node, &rows) in rows.iter().enumerate() {
        match groups.last_mut() {
            _ if rows > room => return None,
            Some(last) if last.rows + rows <= room => {
                (last.nodes.end, last.rows) = (node + 1, last.rows + rows);
            }
            _ => groups.push(Group { nodes: node..node + 1, rows }),
        }
    }
    Some(groups)
}

/// The tile's rows in each node of the level; and last, those that are in leaves above it.
fn count_rows(tile: &RoutedTile, level: Level) -> Vec<u64> {
    // Neighbouring rows have counters of their own, so that none waits for the one before.
    let mut counts = vec![[0; 4]; level.count as usize + 1];
    for (row, node) in tile.nodes.iter().enumerate() {
        counts[node.wrapping_sub(level.first).min(level.count) as usize][row % 4] += 1;
    }
    counts.iter().map(|it| it.iter().sum()).collect()
}

/// Orders a tile's rows by group, each in ascending order, and returns the part that each has.
fn sort_rows<'r>(
    (tile, counts): (&RoutedTile, &[u64]),
    (level, groups): (Level, &[Group]),
    sorted: &'r mut [u32],
) -> Vec<&'r [u32]> {
    let mut group_of = vec![groups.len(); counts.len()];
    groups.iter().enumerate().for_each(|(index, it)| group_of[it.nodes.clone()].fill(index));
    let lens = || groups.iter().map(|it| counts[it.nodes.clone()].iter().sum::<u64>());
    let mut cursors = Vec::from_iter(host::scan(lens()).into_iter().map(saturate));
    for (row, node) in (0..).zip(&*tile.nodes) {
        let cursor =
            &mut cursors[group_of[node.wrapping_sub(level.first).min(level.count) as usize]];
        sorted[*cursor as usize] = row;
        *cursor += 1;
    }
    let parts = host::split(sorted, lens().map(|len| saturate(len) as usize));
    parts.into_iter().map(|part| &*part).collect()
}

/// Fills the `guests` in order with the rows of each tile.
fn parties<'r>(homes: impl Iterator<Item = (Tile, &'r [u32])>, guests: &[Tile]) -> Vec<Party<'r>> {
    let (mut parties, mut page, mut first_guest) = (Vec::new(), 0, 0);
    for (home, mut rest) in homes {
        while !rest.is_empty() {
            let guests = guests[page];
            let len = saturate(rest.len() as u64).min(guests.len - first_guest);
            let rows;
            (rows, rest) = rest.split_at(len as usize);
            parties.push(Party { home, rows, guests, first_guest });
            first_guest = (first_guest + len) % guests.len;
            page += usize::from(first_guest == 0);
        }
    }
    parties
}

impl GpuBackend<'_> {
    pub(super) async fn finish_by_subtrees(
        &mut self,
        top: u32,
        monitor: &mut Monitor,
    ) -> Result<bool> {
        let (schedule, table) = (self.plan.schedule, self.job.training());
        let Some(room) = self.guests.as_ref().map(|it| it.room) else { return Ok(false) };
        let may_fit = table.rows().div_ceil(schedule.extent(top).width.into()) <= room.items();
        if top == 0 || !may_fit || top + LEAST_LEVELS > schedule.depth {
            return Ok(false);
        }
        self.prepare_routes(top).await?;
        let level = self.queue.stream.fetch(&self.buffers.levels).await?[top as usize];
        self.route_all().await?;
        let (threads, Some(router)) = (self.queue.stream.gpu().threads(), &self.router) else {
            return Ok(false);
        };
        let counts: Vec<_> =
            threads.run(|| router.tiles.par_iter().map(|it| count_rows(it, level)).collect());
        let rows_in = |node: usize| counts.iter().map(|it| it[node]).sum();
        let rows = Vec::from_iter((0..level.count as usize).map(rows_in));
        let Some(groups) = groups_within(&rows, room.items()) else { return Ok(false) };

        let mut sorted: Vec<Store<u32>> = std::mem::take(&mut self.sorted_rows);
        let tiles = (&router.tiles, &counts, &mut sorted).into_par_iter();
        let tiles = tiles.map(|(tile, counts, to)| sort_rows((tile, counts), (level, &groups), to));
        let lists: Vec<_> = threads.run(|| tiles.collect());
        let homes = self.plan.tiles[TRAINING].clone();
        for &tile in &homes {
            self.follow_routes(tile).await?;
        }
        let mut next_node = level.first + level.count;
        for (index, Group { nodes, rows }) in groups.iter().enumerate() {
            let (first, count) =
                (level.first + saturate(nodes.start as u64), saturate(nodes.len() as u64));
            let roots = Level { first, count, gap: next_node - first - count, child_slots: count };
            let guests = Vec::from_iter(Tiling::by_length(*rows, room.per_tile().into()).tiles());
            let parties =
                parties(homes.iter().copied().zip(lists.iter().map(|it| it[index])), &guests);
            next_node += self.grow_group((top, roots), guests, &parties, monitor).await?;
        }
        self.sorted_rows = sorted;
        self.router.iter_mut().for_each(|it| it.settle(LEAVES));
        Ok(true)
    }

    /// Returns the numbers that it takes for its nodes.
    async fn grow_group(
        &mut self,
        (top, roots): (u32, Level),
        guests: Vec<Tile>,
        parties: &[Party<'_>],
        monitor: &mut Monitor,
    ) -> Result<u32> {
        let rows = guests.iter().map(|it| u64::from(it.len)).sum();
        let schedule = self.plan.schedule.below(top, roots.count, rows);
        let mut levels = vec![Level::default(); (schedule.depth - top) as usize + 1];
        levels[0] = roots;
        self.queue.stream.upload(&self.buffers.levels, top.into(), &levels).await?;
        self.guests.iter_mut().for_each(|it| it.tiles.clone_from(&guests));
        for &party in parties {
            self.admit(party).await?;
            monitor.heartbeat()?;
        }
        for level in top..schedule.depth {
            grow_level(self, schedule, level, monitor).await?;
        }
        // Backward, so that row state that is streamed starts with the tile in its window.
        for &party in parties.iter().rev() {
            self.dismiss(party).await?;
        }
        self.guests.iter_mut().for_each(|it| it.tiles.clear());
        Ok(schedule.descendants())
    }
}
