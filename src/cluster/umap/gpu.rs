//! The epochs on a GPU. The places stay there, and the tiles of edges that do not fit are streamed.

use std::ops::Range;

use super::forces::{CLIP, ENTRIES, FIRST, PULL, SHIFT};
use super::graph::MOST_EDGES;
use super::layout::{CALM_EDGES, Epoch, Layout, MOMENTUM, NAME, WHOLE_WEIGHT};
use crate::cluster::number;
use crate::device::gpu::shader::{Shader, wgsl};
use crate::device::gpu::{Buffer, Gpu, Pager, Work};
use crate::device::tiles::{Tile, host_index, saturate};
use crate::progress::Monitor;
use crate::{Error, Result};

const THREADS: u32 = 128;
/// An edge takes about as long as this many histogram cells, for each dimension of each point that it brings.
const EDGE_COST: u64 = 2;

/// An edge, or where a point's edges start.
type Pair = [u32; 2];

pub(crate) fn shader(dimensions: usize) -> Shader {
    let constants = [
        ("THREADS", THREADS),
        ("DIMS", number(dimensions)),
        ("SHIFT", SHIFT),
        ("FIRST", FIRST),
        ("ENTRIES", ENTRIES),
        ("WHOLE_WEIGHT", WHOLE_WEIGHT),
        ("CALM_EDGES", CALM_EDGES),
        ("CLIP_BITS", CLIP.to_bits()),
        ("PULL_BITS", PULL.to_bits()),
        ("MOMENTUM_BITS", MOMENTUM.to_bits()),
    ];
    Shader::new(wgsl!("cluster/umap")).constants(constants).declare::<Epoch>()
}

struct Memory {
    places: [Buffer<f32>; 2],
    fixed: Option<Buffer<f32>>,
    forces: Buffer<[f32; 2]>,
    /// Each counts pairs, and is for some points.
    tiles: Vec<(Tile, Range<usize>)>,
    pager: Pager<Pair>,
}

fn pair_cost(layout: &Layout<'_>) -> u64 {
    EDGE_COST * layout.dimensions as u64 * (1 + u64::from(layout.epoch(0).pushes))
}

impl Memory {
    /// `room` is the bytes for the edges, and holds those of any one point.
    async fn allocate(gpu: &Gpu, layout: &Layout<'_>, room: u64) -> Result<Self> {
        let (graph, limits, room) = (layout.graph, gpu.limits(), room / Buffer::<Pair>::bytes(1));
        let all = (graph.edges.len() + 2 * graph.rows()) as u64;
        let most = (limits.buffer_bytes / Buffer::<Pair>::bytes(1))
            .min(gpu.submission_cost() / pair_cost(layout));
        let most = most.min(if all <= room { all } else { room / 4 }).max(MOST_EDGES as u64 + 2);
        let (mut tiles, mut first) = (Vec::new(), 0);
        while first < graph.rows() {
            let pairs =
                |end: usize| graph.starts[end] - graph.starts[first] + (end - first + 1) as u64;
            let fits =
                |&end: &usize| pairs(end) <= most && (end - first) as u64 <= limits.tile_rows;
            let end = (first + 1..=graph.rows()).take_while(fits).last().unwrap_or(first + 1);
            tiles.push((
                Tile { index: tiles.len() as u64, start: 0, len: saturate(pairs(end)) },
                first..end,
            ));
            first = end;
        }
        let (paged, mut left) = (
            Vec::from_iter(tiles.iter().map(|it| it.0)),
            if all <= room { room } else { room - most },
        );
        let stays =
            |tile: &&Tile| left.checked_sub(tile.len.into()).map(|rest| left = rest).is_some();
        let resident = paged.iter().take_while(stays).count();
        let values = (graph.rows() * layout.dimensions) as u64;
        Ok(Self {
            places: [gpu.allocate(NAME, values).await?, gpu.allocate(NAME, values).await?],
            fixed: match layout.fixed {
                Some(fixed) => Some(gpu.allocate(NAME, fixed.len() as u64).await?),
                None => None,
            },
            forces: gpu.allocate(NAME, ENTRIES.into()).await?,
            pager: Pager::of_tiles(gpu, "the map's edges", (&paged, resident), 1).await?,
            tiles,
        })
    }
}

pub(super) async fn run(
    gpu: &Gpu,
    layout: &Layout<'_>,
    places: &mut [f32],
    monitor: &mut Monitor,
) -> Result<()> {
    let [own, fixed] =
        [&*places, layout.fixed.unwrap_or_default()].map(|it| size_of_val(it) as u64);
    if own.max(fixed) > gpu.limits().buffer_bytes {
        return Err(Error::Limit {
            what: NAME.into(),
            needed: own.max(fixed),
            limit: gpu.limits().buffer_bytes,
        });
    }
    let resident = 2 * own + fixed + size_of_val(&layout.forces[..]) as u64;
    let least = resident + Buffer::<Pair>::bytes(MOST_EDGES as u64 + 2);
    let mut stream = gpu.stream(NAME, least).await?;
    let Memory { places: mut both, fixed, forces, tiles, mut pager } =
        gpu.fit(least, |allowance| Memory::allocate(gpu, layout, allowance - resident)).await?;
    let (kernel, graph) = (gpu.kernel(&shader(layout.dimensions)).await?, layout.graph);
    stream.upload(&forces, 0, &layout.forces).await?;
    stream.upload(&both[0], 0, places).await?;
    stream.copy(&both[0], 0..both[0].len(), &both[1], 0);
    if let Some((buffer, values)) = fixed.as_ref().zip(layout.fixed) {
        stream.upload(buffer, 0, values).await?;
    }
    for epoch in (0..layout.epochs).map(|it| layout.epoch(it)) {
        for (tile, points) in &tiles {
            let (buffer, is_stale) = pager.page(*tile);
            if is_stale {
                let starts = &graph.starts[points.start..=points.end];
                let edges = &graph.edges[host_index(starts[0])..host_index(starts[points.len()])];
                let heads = Vec::from_iter(
                    starts.iter().map(|it| [saturate(it - starts[0] + starts.len() as u64), 0]),
                );
                stream.upload_parts(&buffer, 0, &[&heads, bytemuck::cast_slice(edges)]).await?;
            }
            let params =
                Epoch { points: number(points.len()), first_point: number(points.start), ..epoch };
            let buffers =
                [&*buffer, &forces, &both[0], fixed.as_ref().unwrap_or(&both[0]), &both[1]];
            let work = Work {
                workgroups: params.points.div_ceil(THREADS).into(),
                cost: u64::from(tile.len) * pair_cost(layout),
            };
            stream.dispatch(&kernel, &params, &buffers, work).await?;
        }
        both.swap(0, 1);
        monitor.advance(1, None)?;
    }
    stream.read(&both[0], 0, places).await?;
    stream.finish().await
}
