//! Group-by and join on tables that outgrow the host's memory.
//!
//! Both cut their input into pieces that fit, and give each to the job in memory. Where rows of one key
//! have to meet, they are first dealt out to a temporary file by the hash of that key. Every row carries
//! its number, by which the pieces' results are merged into the order that the whole would have had.

mod flat;
mod group;
mod input;
mod join;
mod merge;
mod partial;
#[cfg(not(target_arch = "wasm32"))]
mod sections;
mod shelf;

pub(super) use group::group;
pub(super) use join::join;
pub(super) use merge::Spilled;
#[cfg(not(target_arch = "wasm32"))]
pub(super) use sections::group_few;

use crate::host_memory::room_left;
use crate::{Error, Rows};

/// The system is not asked about a job that takes less than this beside its cells.
const SMALL_BYTES: u64 = 8 << 20;
/// The bounds on a piece. A larger one would be no faster, and would keep a cancellation waiting.
const PIECE_BYTES: [u64; 2] = [64 << 10, 4 << 30];

/// The host memory that a job may work in.
pub(super) struct Limit {
    /// `None` if it is the default, and the job is small.
    bytes: Option<u64>,
    /// What the job takes beside its cells.
    work: u64,
    can_spill: bool,
}

impl Limit {
    /// Each of the `tables` comes with the bytes that the job takes for a row beside its cells.
    pub fn new(stated: Option<u64>, tables: &[(Rows<'_>, u64)]) -> Self {
        let work = tables
            .iter()
            .map(|(rows, bytes)| rows.len().saturating_mul(*bytes))
            .fold(0, u64::saturating_add);
        // A browser has no files, and a matrix no batches.
        let can_spill = cfg!(not(target_arch = "wasm32"))
            && work > 0
            && tables.iter().all(|it| it.0.schema().is_some());
        let default = || (can_spill && work >= SMALL_BYTES).then(|| room_left() / 2);
        Self { bytes: stated.or_else(default).filter(|_| can_spill), work, can_spill }
    }

    /// The bytes of cells that a job in memory may read from each table. `None` if it is not worth a try.
    pub fn for_cells(&self) -> Option<u64> {
        // A result may take as much again.
        self.bytes.map_or(Some(u64::MAX), |bytes| Some(bytes.checked_sub(self.work)? / 2))
    }

    /// Whether a job that failed so in memory may succeed in pieces.
    pub fn is_cause_of(&self, error: &Error) -> bool {
        self.can_spill && matches!(error, Error::HostMemory { .. })
    }

    /// Those of one piece, with the work on it.
    pub fn bytes(&self) -> u64 {
        (self.bytes.unwrap_or(u64::MAX).min(room_left() / 2) / 2)
            .clamp(PIECE_BYTES[0], PIECE_BYTES[1])
    }
}
