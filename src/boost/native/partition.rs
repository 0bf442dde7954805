//! Moves rows down a tree's splits on the host, and groups them by node.

use rayon::prelude::*;

use super::NativeBackend;
use super::shard::{Entry, LEFT_OUT, Shard};
use crate::Result;
use crate::boost::grow::backend::PartitionStep;
use crate::boost::grow::routes::Routes;
use crate::boost::grow::schedule::Pass;
use crate::boost::loss::quantize::{Steps, pack, packed_limits};
use crate::vectors::vectorised;

impl PartitionStep for NativeBackend<'_> {
    async fn partition(&mut self, (): (), pass: Pass) -> Result<()> {
        if pass.first_node > 0 {
            return Ok(());
        }
        if pass.moves_rows {
            self.level = self.level.end..self.tree.nodes.len();
        }
        let Self { job, plan, tree, shards, bins, .. } = self;
        let routes = bins.routes(&tree.nodes, &plan.columns);
        let prepare = |shard: &mut Shard| {
            match pass.level {
                _ if !pass.moves_rows => {}
                0 => shard.pack_gradients(&tree.steps, plan.random_key, job.settings.gradient_bits),
                _ => routes.follow(shard.tile.range(), &mut shard.nodes),
            }
            if let Routes::Dense(_) = routes {
                shard.list_rows(tree.nodes.len());
            }
        };
        self.threads.run(|| shards.par_iter_mut().with_max_len(1).for_each(prepare));
        Ok(())
    }
}

impl Shard {
    pub fn pack_gradients(&mut self, steps: &Steps, key: u32, bits: u32) {
        let (steps, limits, first) = (*steps, packed_limits(bits), self.first_number);
        let rows = self.packed.iter_mut().zip(&*self.gradients).enumerate();
        vectorised!(for (row, (packed, &pair)) in rows {
            let fresh = pack(steps.quantize(pair, key, first + row as u64), limits);
            *packed = if *packed == LEFT_OUT { LEFT_OUT } else { fresh };
        });
    }

    /// Groups the rows of a tree that has so many `nodes`.
    pub fn list_rows(&mut self, nodes: usize) {
        /// Rows that go through each step together, so that none waits for another's store.
        const WAYS: usize = 4;
        /// Keeps the cursors off the cache lines of other threads.
        const MARGIN: usize = 32;
        let mut room = vec![0_u32; nodes + 1 + 2 * MARGIN];
        let (cursors, list) = (&mut room[MARGIN..][..=nodes], &mut self.list[..]);
        let group = |node: u32, packed| if packed == LEFT_OUT { nodes } else { node as usize };
        let ((nodes_of, last_nodes), (packed_of, last_packed)) =
            (self.nodes.as_chunks::<WAYS>(), self.packed.as_chunks::<WAYS>());
        let groups_of = |nodes: &[u32; WAYS], packed: &[u32; WAYS]| -> [usize; WAYS] {
            std::array::from_fn(|way| group(nodes[way], packed[way]))
        };
        let last = || last_nodes.iter().zip(last_packed).map(|(&node, &it)| (group(node, it), it));

        for (nodes, packed) in nodes_of.iter().zip(packed_of) {
            groups_of(nodes, packed).into_iter().for_each(|group| cursors[group] += 1);
        }
        last().for_each(|(group, _)| cursors[group] += 1);
        let mut start = 0;
        for cursor in &mut *cursors {
            start += std::mem::replace(cursor, start);
        }
        let mut take = |group: usize| {
            cursors[group] += 1;
            cursors[group] as usize - 1
        };
        let mut row = 0;
        let mut put = |at: usize, packed| {
            list[at] = Entry { row, packed };
            row += 1;
        };
        for (nodes, &packed) in nodes_of.iter().zip(packed_of) {
            let indices = groups_of(nodes, &packed).map(&mut take);
            (0..WAYS).for_each(|way| put(indices[way], packed[way]));
        }
        last().for_each(|(group, packed)| put(take(group), packed));
        self.ends.clear();
        self.ends.extend_from_slice(cursors);
    }
}
