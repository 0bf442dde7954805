//! The kernels that fold a tile's values into their groups, and turn states into results.

use crate::Result;
use crate::device::Limits;
use crate::device::array::Encoding;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{Tile, halves};
use crate::hash::group::exact::{MINUS_INFINITY, NOT_A_NUMBER, PLUS_INFINITY};
use crate::hash::group::{Accumulator, NAME, Op, Task};
use crate::primitives::THREADS;
use crate::primitives::partition::Partitioning;

const SURVEY: ShaderFile = wgsl!("hash/group/survey");
const EXTREME: ShaderFile = wgsl!("hash/group/extreme");
const FINISH_SUM: ShaderFile = wgsl!("hash/group/finish_sum");
const FINISH_EXTREME: ShaderFile = wgsl!("hash/group/finish_extreme");

const SURVEY_BLOCK: u32 = 1 << 13;

shared_struct! {
    struct FoldParams {
        /// For the kernels that finish, the groups.
        rows: u32,
        rows_per_group: u32,
        words: u32,
        stride: u32,
        /// The position of a sum's unit among a value's bits, and that unit's exponent.
        low: u32,
        exponent: i32,
        /// The accumulators in a workgroup's cache: a power of two.
        lines: u32,
        masked: u32,
        partitioned: u32,
        /// The word of a record that is being settled.
        word: u32,
        by_row: u32,
        reversed: u32,
        /// The rank of the tile's first row.
        origin_low: u32,
        origin_high: u32,
    }
}

fn base(source: ShaderFile, width: u32, encoding: Encoding) -> Shader {
    let constants = [
        ("WIDTH", width.max(1)),
        ("ENCODING", encoding as u32),
        ("UNSIGNED", Encoding::Unsigned as u32),
        ("SIGNED", Encoding::Signed as u32),
        ("FLOAT", Encoding::Float as u32),
        ("PLUS_INFINITY", PLUS_INFINITY),
        ("MINUS_INFINITY", MINUS_INFINITY),
        ("NOT_A_NUMBER", NOT_A_NUMBER),
    ];
    Shader::new(source)
        .importable(&[wgsl!("hash/group/values")])
        .constants(constants)
        .declare::<FoldParams>()
}

fn shader(source: ShaderFile, width: u32, encoding: Encoding) -> Shader {
    base(source, width, encoding).constant("THREADS", THREADS)
}

/// The invocations of `accumulate`, and the words of its cache.
fn cache_shape(limits: &Limits) -> (u32, u32) {
    (1 << limits.invocations.min(1024).ilog2(), limits.workgroup_bytes.min(48 << 10) / 4)
}

fn accumulate(limits: &Limits, width: u32, encoding: Encoding, power: u32) -> Shader {
    let (threads, cache_words) = cache_shape(limits);
    base(wgsl!("hash/group/accumulate"), width, encoding).constants([
        ("THREADS", threads),
        ("CACHE_WORDS", cache_words),
        ("POWER", power),
    ])
}

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(super) fn shaders(limits: &Limits) -> impl Iterator<Item = Shader> {
    let kinds = [
        (1, Encoding::Unsigned, 0),
        (2, Encoding::Signed, 2),
        (1, Encoding::Float, 1),
        (2, Encoding::Float, 2),
    ];
    kinds.into_iter().flat_map(|(width, encoding, power)| {
        let others =
            [SURVEY, EXTREME, FINISH_SUM, FINISH_EXTREME].map(|it| shader(it, width, encoding));
        others.into_iter().chain([accumulate(limits, width, encoding, power)])
    })
}

impl FoldParams {
    fn of(accumulator: &Accumulator, rows: u32, origin: u64) -> Self {
        let [origin_low, origin_high] = halves(origin);
        Self {
            rows,
            words: accumulator.words,
            stride: accumulator.stride(),
            low: accumulator.span.low,
            exponent: accumulator.exponent(),
            masked: accumulator.fold.valid.is_some().into(),
            by_row: accumulator.by_row().into(),
            reversed: accumulator.reversed().into(),
            origin_low,
            origin_high,
            ..Self::default()
        }
    }
}

/// What `survey.wgsl` finds in the floats that a column has on the GPU.
pub(crate) async fn reach(stream: &mut Stream<'_>, column: &RawColumn<'_>) -> Result<Vec<u32>> {
    let range: Buffer<u32> = stream.zeros(NAME, 3).await?;
    let shader = shader(SURVEY, column.width(), Encoding::Float);
    for (buffer, rows) in column.gpu_pieces() {
        let params = FoldParams { rows, rows_per_group: SURVEY_BLOCK, ..Default::default() };
        stream.run(&shader, &params, &[buffer, &range], Work::over(rows, SURVEY_BLOCK)).await?;
    }
    stream.fetch(&range).await
}

/// A tile whose rows have their groups.
pub(super) struct FoldInput {
    pub ids: Buffer<u32>,
    tile: Tile,
    all_rows: u64,
    columns: Vec<Buffer<u32>>,
    partitioned: bool,
    row_numbers: Option<Buffer<u32>>,
}

impl FoldInput {
    pub async fn load(
        stream: &mut Stream<'_>,
        Task { request, accumulators, .. }: Task<'_>,
        tile: Tile,
        ids: Buffer<u32>,
        partitioning: Option<Partitioning>,
    ) -> Result<Self> {
        let (mut columns, mut row_numbers) = (Vec::new(), None);
        for column in &request.columns {
            let loaded = column.load(stream, tile).await?;
            columns.push(match &partitioning {
                Some(partitioning) => partitioning.forward(stream, &loaded, column.width()).await?,
                None => loaded,
            });
        }
        if let Some(partitioning) = &partitioning
            && accumulators.iter().any(Accumulator::by_row)
        {
            let numbers = row_numbers.insert(stream.scratch(NAME, tile.len.into()).await?);
            partitioning.row_numbers(stream, numbers).await?;
        }
        let (all_rows, partitioned) = (request.keys.len(), partitioning.is_some());
        Ok(Self { ids, tile, all_rows, columns, partitioned, row_numbers })
    }

    pub async fn fold(
        &self,
        stream: &mut Stream<'_>,
        accumulator: &Accumulator,
        state: &Buffer<u32>,
        groups: u32,
    ) -> Result<()> {
        let (Accumulator { fold, width, encoding, .. }, ids, rows) =
            (accumulator, &self.ids, self.tile.len);
        // A kernel does not read a buffer that it has no use for, so any will do.
        let values = fold.values.map_or(ids, |values| &self.columns[values.column]);
        let valid = fold.valid.map_or(ids, |column| &self.columns[column]);
        let origin = match accumulator.origin(self.all_rows) {
            origin if accumulator.reversed() => origin - self.tile.start,
            origin => origin + self.tile.start,
        };
        let params = FoldParams::of(accumulator, rows, origin);

        if let Some(power) = accumulator.power() {
            let limits = stream.gpu().limits();
            let (threads, cache_words) = cache_shape(limits);
            let lines =
                (1 << (cache_words / (1 + params.stride)).ilog2()).min(groups.next_power_of_two());
            // Longer runs flush less. Shorter ones fill the GPU, and stay inside few partitions.
            let most = if self.partitioned { 8 } else { 64 };
            let rows_per_group = threads * (rows / threads / 1024).clamp(4, most);
            let (params, work) =
                (FoldParams { lines, rows_per_group, ..params }, Work::over(rows, rows_per_group));
            let shader = accumulate(limits, *width, *encoding, power);
            return stream.run(&shader, &params, &[ids, values, valid, state], work).await;
        }
        let extreme = stream.gpu().kernel(&shader(EXTREME, *width, *encoding)).await?;
        let buffers = [&**ids, values, valid, self.row_numbers.as_ref().unwrap_or(ids), state];
        // Below 2^32 rows, the high word of every rank is zero.
        let settled = u32::from(accumulator.by_row() && halves(self.all_rows)[1] == 0);
        for word in (0..accumulator.words - settled).rev() {
            let params = FoldParams { word, partitioned: self.partitioned.into(), ..params };
            stream.dispatch(&extreme, &params, &buffers, Work::over(rows, THREADS)).await?;
        }
        Ok(())
    }
}

/// The results of `groups` groups, of `rows` rows in all.
pub(super) async fn finish(
    stream: &mut Stream<'_>,
    accumulator: &Accumulator,
    state: Buffer<u32>,
    groups: u32,
    rows: u64,
) -> Result<RawColumn<'static>> {
    let (width, encoding) = (accumulator.result_width(), accumulator.encoding);
    if matches!(accumulator.fold.op, Op::Count | Op::Moment(_)) || groups == 0 {
        return Ok(RawColumn::from_buffer(state, groups.into(), width));
    }
    let results = stream.scratch(NAME, u64::from(groups) * u64::from(width)).await?;
    let params = FoldParams::of(accumulator, groups, accumulator.origin(rows));
    let work = Work::over(groups, THREADS);
    if accumulator.power().is_none() {
        stream
            .run(&shader(FINISH_EXTREME, width, encoding), &params, &[&state, &results], work)
            .await?;
    } else {
        let overflowed: Buffer<u32> = stream.zeros(NAME, 1).await?;
        stream
            .run(
                &shader(FINISH_SUM, width, encoding),
                &params,
                &[&state, &results, &overflowed],
                work,
            )
            .await?;
        if encoding != Encoding::Float && stream.fetch(&overflowed).await?[0] != 0 {
            return Err(accumulator.overflow());
        }
    }
    Ok(RawColumn::from_buffer(results, groups.into(), width))
}
