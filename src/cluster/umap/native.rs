//! An epoch on the host's cores, as `shaders/cluster/umap.wgsl` takes it.

use rayon::prelude::*;

use super::forces::{self, CLIP, PULL};
use super::layout::{CALM_EDGES, Epoch, Layout, MOMENTUM, WHOLE_WEIGHT};
use crate::arithmetic::{Float, float};
use crate::cluster::number;
use crate::progress::Monitor;
use crate::random::mix;
use crate::{Result, host_memory};

/// The points that one thread takes at a time.
const BLOCK: usize = 128;

pub(super) fn run(layout: &Layout<'_>, places: &mut Vec<f32>, monitor: &mut Monitor) -> Result<()> {
    let mut others = host_memory::zeroed("places", places.len())?;
    others.copy_from_slice(places);
    // With the dimensions known, the loops over them unroll.
    let move_block = match layout.dimensions {
        2 => move_block::<2>,
        3 => move_block::<3>,
        5 => move_block::<5>,
        _ => move_block::<0>,
    };
    for number in 0..layout.epochs {
        let (epoch, blocks) =
            (layout.epoch(number), others.par_chunks_mut(BLOCK * layout.dimensions));
        blocks
            .enumerate()
            .for_each(|(index, block)| move_block(layout, epoch, places, (index * BLOCK, block)));
        std::mem::swap(places, &mut others);
        monitor.advance(1, None)?;
    }
    Ok(())
}

/// The `block` has the places of the points from `first` before the last epoch, and gets their next. `KNOWN` is the dimensions, or 0.
fn move_block<const KNOWN: usize>(
    layout: &Layout<'_>,
    epoch: Epoch,
    places: &[f32],
    (first, block): (usize, &mut [f32]),
) {
    let dims = if KNOWN > 0 { KNOWN } else { layout.dimensions };
    let (others, mut pulling) = (layout.fixed.unwrap_or(places), Vec::new());
    let mut sums = [Float::ZERO; super::MAX_DIMENSIONS];
    for (point, next) in (first..).zip(block.chunks_exact_mut(dims)) {
        let (own, sums, name) =
            (&places[point * dims..][..dims], &mut sums[..dims], number(point) * epoch.are_own);
        // Listing the edges first spares a branch that could not be foreseen.
        let (edges, mut count) = (layout.graph.of(point), 0);
        pulling.resize(pulling.len().max(edges.len() + 1), 0);
        for edge in edges {
            #[expect(clippy::cast_possible_truncation, reason = "the weight is at most 1")]
            let weight = (edge.weight * WHOLE_WEIGHT as f32) as u32;
            let phase = epoch.number.wrapping_mul(weight).wrapping_add(mix(name ^ edge.to));
            pulling[count] = edge.to;
            count += usize::from(phase % WHOLE_WEIGHT + weight >= WHOLE_WEIGHT);
        }
        sums.fill(Float::ZERO);
        let mut feel = |other: u32, kind: usize, strength: f32| {
            let other = &others[other as usize * dims..][..dims];
            let ways = || own.iter().zip(other).map(|(&a, &b)| float(a - b));
            let square = ways().fold(Float::ZERO, |sum, way| sum + way * way);
            let factor = layout.forces[forces::index_of(square.get())][kind];
            for (sum, way) in sums.iter_mut().zip(ways()) {
                *sum = *sum + (way * factor).at_least(-CLIP).at_most(CLIP) * strength;
            }
        };
        for &to in &pulling[..count] {
            feel(to, 0, PULL);
            let bits = mix(mix(name ^ epoch.key).wrapping_add(to));
            for push in 0..epoch.pushes {
                let other =
                    (u64::from(mix(bits.wrapping_add(push))) * u64::from(epoch.others)) >> 32;
                feel(crate::device::tiles::saturate(other), 1, 1.0);
            }
        }
        let rate = float(epoch.rate) * CALM_EDGES as f32 / number(count).max(CALM_EDGES) as f32;
        for ((next, &own), &sum) in next.iter_mut().zip(own).zip(&*sums) {
            *next = (float(own) + (float(own) - *next) * MOMENTUM + sum * rate).get();
        }
    }
}
