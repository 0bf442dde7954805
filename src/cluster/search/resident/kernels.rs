//! The kernels that order points and span them.

use crate::cluster::distance::Norm;
use crate::cluster::number;
use crate::cluster::real::Real;
use crate::cluster::search::gpu::THREADS;
use crate::cluster::search::pages::Mark;
use crate::cluster::search::{MIXED, NONE};
use crate::cluster::space::LEAF;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::primitives::{COMPACTION, merge_sort};

/// In a component with no edge yet, one point in so many goes first, to bound the others.
pub(in crate::cluster) const SCOUTS: u32 = 64;

pub(super) const AXES: ShaderFile = wgsl!("cluster/resident/axes");
pub(super) const KEYS: ShaderFile = wgsl!("cluster/resident/keys");
pub(super) const KEYED_POINTS: ShaderFile = wgsl!("cluster/resident/keyed_points");
pub(super) const LINKS: ShaderFile = wgsl!("cluster/resident/links");

shared_struct! {
    struct SortParams {
        len: u32,
        /// A power of two.
        run: u32,
    }
}

shared_struct! {
    struct RoundParams {
        /// The points, without their padding and with it.
        len: u32,
        end: u32,
        leaves: u32,
        listed: u32,
        k: u32,
        min_samples: u32,
        /// A tile of queries, and its length with the padding.
        first: u32,
        count: u32,
        lanes: u32,
        stage: u32,
        zero: u32,
    }
}

pub(super) fn shader(source: ShaderFile, dims: usize) -> Shader {
    let imports = [
        COMPACTION,
        wgsl!("cluster/layout"),
        wgsl!("cluster/measure"),
        wgsl!("cluster/resident/edges"),
        wgsl!("cluster/resident/lowering"),
    ];
    let constants = [
        ("THREADS", THREADS),
        ("DIMS", number(dims)),
        ("LEAF", number(LEAF)),
        ("NONE", NONE),
        ("MIXED", MIXED),
        ("SCOUTS", SCOUTS),
        ("UNBOUNDED", f32::UNBOUNDED.to_bits()),
        ("PADDING_CORE", f32::MAX.to_bits()),
        ("OUTSIDE_BITS", f32::OUTSIDE.to_bits()),
    ];
    let shader = Shader::new(source).importable(&imports).constants(constants);
    shader.declare::<SortParams>().declare::<RoundParams>().declare::<Mark>()
}

/// A pass of the sort of these `items`.
pub(super) fn merge(items: ShaderFile) -> Shader {
    merge_sort::shader(items).declare::<Mark>()
}

pub(super) struct Steps {
    pub fold: Shader,
    pub gather: Shader,
    pub harvest: Shader,
    pub consult: Shader,
    pub enlist: Shader,
    pub learn: Shader,
    pub elect: Shader,
    pub hook: Shader,
    pub jump: Shader,
}

impl Steps {
    pub fn new(dims: usize, norm: Norm) -> Self {
        Self {
            fold: shader(wgsl!("cluster/resident/fold"), dims),
            gather: shader(wgsl!("cluster/resident/gather"), dims),
            harvest: shader(wgsl!("cluster/resident/harvest"), 1),
            consult: shader(wgsl!("cluster/resident/consult"), dims).with(norm.shader()),
            enlist: shader(wgsl!("cluster/resident/enlist"), 1),
            learn: shader(wgsl!("cluster/resident/learn"), 1),
            elect: shader(wgsl!("cluster/resident/elect"), 1),
            hook: shader(wgsl!("cluster/resident/hook"), 1),
            jump: shader(wgsl!("cluster/resident/jump"), 1),
        }
    }
}

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(in crate::cluster::search) fn shaders() -> Vec<Shader> {
    let Steps { fold, gather, harvest, consult, enlist, learn, elect, hook, jump } =
        Steps::new(3, Norm::Squares);
    let mut all = vec![fold, gather, harvest, consult, enlist, learn, elect, hook, jump];
    all.extend([shader(AXES, 3), shader(KEYS, 3), merge(KEYED_POINTS), merge(LINKS)]);
    all.push(Steps::new(10, Norm::Magnitudes).consult);
    all
}
