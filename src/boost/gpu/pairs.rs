//! The dispatches for an AUC: the rarer class's margins are sorted, and each other row finds its rank among them.
//! For the PR-AUC both classes are sorted, and the rows of class 1 find their ranks in both.

use super::GpuBackend;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use crate::Result;
use crate::boost::grow::backend::Later;
use crate::boost::loss::auc::{HALF_BITS, rarer_class};
use crate::device::gpu::shader::{Shader, wgsl};
use crate::device::gpu::{Access, Buffer, Gpu, Kernel};
use crate::device::tiles::saturate;
use crate::primitives::merge_sort;

/// The steps of a row's search, about.
const SEARCH_EFFORT: u64 = 16;

kernel! {
    "boost/class_keys", THREADS;
    struct ClassKeysParams {
        tile: RowTile,
        sorted_class: u32,
    }
}

kernel! {
    "boost/count_pairs", THREADS;
    struct CountPairsParams {
        tile: RowTile,
        /// That whose rows find their ranks.
        row_class: u32,
        /// Those of the other class, and for the PR-AUC those of its own, or else 0.
        keys: u32,
        own_keys: u32,
        half_bits: u32,
    }
}

fn merge() -> Shader {
    merge_sort::shader(wgsl!("boost/margin_keys"))
}

pub(super) struct SortedMargins {
    keys: [Buffer<u32>; 2],
    own_keys: Option<Buffer<u32>>,
    len: Buffer<u32>,
    merge: Kernel,
}

impl SortedMargins {
    pub async fn allocate(gpu: &Gpu, len: u64, of_both: bool) -> Result<Self> {
        const NAME: &str = "the AUC's margins";
        let keys = [gpu.allocate(NAME, len).await?, gpu.allocate(NAME, len).await?];
        let own_keys = if of_both { Some(gpu.allocate(NAME, len).await?) } else { None };
        Ok(Self {
            keys,
            own_keys,
            len: gpu.allocate(NAME, 1).await?,
            merge: gpu.kernel(&merge()).await?,
        })
    }
}

impl GpuBackend<'_> {
    pub(super) async fn pairs_of(
        &mut self,
        table: usize,
        by_precision: bool,
    ) -> Result<Option<Later<u64>>> {
        let (Some(sorted), Some(class_rows)) =
            (&mut self.sorted_margins, self.job.tables[table].class_rows)
        else {
            return Ok(None);
        };
        let (queue, rows, tally) = (&mut self.queue, &mut self.tables[table], &self.buffers.tally);
        let other = if by_precision { 0 } else { rarer_class(class_rows) };
        for class in by_precision.then_some(1).into_iter().chain([other]) {
            let (sorted_class, len) = (saturate(class as u64), saturate(class_rows[class]));
            queue.stream.clear(&sorted.len, 1);
            for &tile in &self.plan.tiles[table] {
                let labels = rows.labels(&mut queue.stream, tile).await?;
                let margins = rows.margins(&mut queue.stream, tile, Access::Read).await?;
                let params = ClassKeysParams { tile: RowTile::row_by_row(tile), sorted_class };
                queue
                    .run(
                        &params,
                        &[&labels, &margins, &sorted.keys[0], &sorted.len],
                        params.tile.work(1),
                    )
                    .await?;
            }
            let lens = [len, len.next_power_of_two()];
            merge_sort::sort(&mut queue.stream, (&sorted.merge, None), &mut sorted.keys, lens)
                .await?;
            if let Some(own_keys) = sorted.own_keys.as_mut().filter(|_| class != other) {
                std::mem::swap(own_keys, &mut sorted.keys[0]);
            }
        }
        let own_keys = sorted.own_keys.as_ref().unwrap_or(&sorted.keys[0]);
        for &tile in &self.plan.tiles[table] {
            let labels = rows.labels(&mut queue.stream, tile).await?;
            let margins = rows.margins(&mut queue.stream, tile, Access::Read).await?;
            let params = CountPairsParams {
                tile: RowTile::of(tile),
                row_class: (other == 0).into(),
                keys: saturate(class_rows[other]),
                own_keys: if by_precision { saturate(class_rows[1]) } else { 0 },
                half_bits: HALF_BITS,
            };
            let work = params.tile.work(SEARCH_EFFORT * if by_precision { 4 } else { 1 });
            queue
                .run(&params, &[&labels, &margins, &sorted.keys[0], own_keys, tally], work)
                .await?;
        }
        let ticket = queue.stream.download(tally, 2).await?;
        queue.stream.clear(tally, 2);
        Ok(Some(Later::Coming(ticket)))
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![
        ClassKeysParams::shader(Variant::ONLY, limits),
        merge(),
        CountPairsParams::shader(Variant::ONLY, limits),
    ]
}
