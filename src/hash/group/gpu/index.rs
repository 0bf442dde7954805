//! The index from keys to group numbers on a GPU, and the kernels that read and extend it.

use crate::Result;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::raw_column::RawColumn;
use crate::device::tiles::narrow;
use crate::hash::group::plan::{MIN_SLOTS, Plan};
use crate::hash::group::{MAX_PROBES, NAME};
use crate::primitives::scan::scan;
use crate::primitives::{THREADS, key_hash};

const LOOK_UP: ShaderFile = wgsl!("hash/group/look_up");
const CLAIM: ShaderFile = wgsl!("hash/group/claim");
const MARK_FIRSTS: ShaderFile = wgsl!("hash/group/mark_firsts");
const NUMBER: ShaderFile = wgsl!("hash/group/number");
const REINDEX: ShaderFile = wgsl!("hash/group/reindex");

const LOOK_UP_BLOCK: u32 = 1024;

shared_struct! {
    struct IndexParams {
        rows: u32,
        groups: u32,
        slots: u32,
        probes: u32,
        seed: u32,
        hash_mask: u32,
        looked_up: u32,
        keep_index: u32,
    }
}

fn shader(source: ShaderFile, width: u32) -> Shader {
    Shader::new(source)
        .importable(&[wgsl!("hash/group/index"), wgsl!("hash/group/pending")])
        .constants([("THREADS", THREADS), ("WIDTH", width), ("LOOK_UP_BLOCK", LOOK_UP_BLOCK)])
        .declare::<IndexParams>()
}

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(super) fn shaders() -> impl Iterator<Item = Shader> {
    let sources = [LOOK_UP, CLAIM, MARK_FIRSTS, NUMBER, REINDEX];
    [1, 7].into_iter().flat_map(move |width| sources.map(|source| shader(source, width)))
}

pub(super) struct Index {
    pub groups: u32,
    pub seed: u32,
    width: u32,
    hash_mask: u32,
    slots: Buffer<u32>,
    keys: Buffer<u32>,
}

/// The new keys of a tile, which have slots but no numbers yet.
pub(super) struct Claims {
    pub new: u32,
    rows: u32,
    /// A bit for each row that is the first of one, and the bits set before each word of those.
    firsts: Buffer<u32>,
    ranks: Buffer<u32>,
}

impl Index {
    pub async fn new(stream: &mut Stream<'_>, width: u32) -> Result<Self> {
        Ok(Self {
            groups: 0,
            seed: key_hash::fresh_seed(),
            width,
            hash_mask: stream.gpu().limits().hash_mask,
            slots: stream.zeros(NAME, MIN_SLOTS).await?,
            keys: stream.zeros(NAME, 0).await?,
        })
    }

    /// The groups that there is room for.
    pub fn capacity(&self) -> u64 {
        self.keys.len() / u64::from(self.width)
    }

    fn params(&self, rows: u32) -> Result<IndexParams> {
        let (&Self { groups, seed, hash_mask, .. }, slots) =
            (self, narrow("slots", self.slots.len())?);
        let probes = slots.min(MAX_PROBES);
        Ok(IndexParams { rows, groups, slots, probes, seed, hash_mask, ..Default::default() })
    }

    /// Writes each row's group to `ids`, and returns how many have none.
    pub async fn look_up(
        &self,
        stream: &mut Stream<'_>,
        keys: &Buffer<u32>,
        rows: u32,
        ids: &Buffer<u32>,
    ) -> Result<u32> {
        let absent: Buffer<u32> = stream.zeros(NAME, 1).await?;
        let (buffers, work) =
            ([&**keys, &self.slots, &self.keys, ids, &absent], Work::over(rows, LOOK_UP_BLOCK));
        stream.run(&shader(LOOK_UP, self.width), &self.params(rows)?, &buffers, work).await?;
        Ok(stream.fetch(&absent).await?[0])
    }

    /// Makes sure of slots for `more` keys.
    pub async fn reserve_slots(
        &mut self,
        stream: &mut Stream<'_>,
        plan: &Plan,
        more: u32,
        last: bool,
    ) -> Result<()> {
        let keys = u64::from(self.groups) + u64::from(more);
        let Some(slots) = plan.grown_slots(self.slots.len(), keys, last) else { return Ok(()) };
        // The old slots are not needed to fill the new ones.
        self.slots = self.keys.clone();
        self.slots = stream.zeros(NAME, slots).await?;
        let (buffers, work) =
            ([&*self.keys, &self.slots, &stream.status()], Work::over(self.groups, THREADS));
        stream.run(&shader(REINDEX, self.width), &self.params(0)?, &buffers, work).await
    }

    pub async fn reserve_groups(&mut self, stream: &mut Stream<'_>, capacity: u64) -> Result<()> {
        let width = u64::from(self.width);
        let grown = stream.scratch(NAME, capacity * width).await?;
        stream.copy(&self.keys, 0..u64::from(self.groups) * width, &grown, 0);
        self.keys = grown;
        Ok(())
    }

    /// Finds a slot for each row, or just for those without a group if they were `looked_up`.
    pub async fn claim(
        &self,
        stream: &mut Stream<'_>,
        keys: &Buffer<u32>,
        rows: u32,
        ids: &Buffer<u32>,
        looked_up: bool,
    ) -> Result<Claims> {
        let params = IndexParams { looked_up: looked_up.into(), ..self.params(rows)? };
        let (words, work) = (rows.div_ceil(32), Work::over(rows, THREADS));
        let firsts = stream.scratch(NAME, words.into()).await?;
        let ranks = stream.scratch(NAME, words.into()).await?;
        let buffers = [&**keys, &self.slots, &self.keys, ids, &stream.status()];
        stream.run(&shader(CLAIM, self.width), &params, &buffers, work).await?;
        stream
            .run(&shader(MARK_FIRSTS, 1), &params, &[&self.slots, ids, &firsts, &ranks], work)
            .await?;
        let total = scan(stream, &ranks, words).await?;
        Ok(Claims { new: stream.fetch(&total).await?[0], rows, firsts, ranks })
    }

    /// Makes groups of the claims. Unless `keep_index`, the slots are of no use afterwards.
    pub async fn number(
        &mut self,
        stream: &mut Stream<'_>,
        keys: &Buffer<u32>,
        ids: &Buffer<u32>,
        Claims { new, rows, firsts, ranks }: Claims,
        keep_index: bool,
    ) -> Result<()> {
        let params = IndexParams { keep_index: keep_index.into(), ..self.params(rows)? };
        let buffers = [&**keys, &firsts, &ranks, &self.slots, &self.keys, ids];
        stream
            .run(&shader(NUMBER, self.width), &params, &buffers, Work::over(rows, THREADS))
            .await?;
        self.groups += new;
        Ok(())
    }

    pub fn into_keys(self) -> RawColumn<'static> {
        RawColumn::from_buffer(self.keys, self.groups.into(), self.width)
    }
}
