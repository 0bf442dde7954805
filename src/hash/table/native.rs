//! A table's slots on the host. One thread at a time works on a zone, through its rows in order, so
//! there are no atomics and no elections.

use std::ops::Range;

use rayon::prelude::*;

use super::geometry::{ERASED, Geometry, Probe, TAKEN};
use super::store::{Columns, Gain, Stored, Winner, Write};
use crate::device::budget::Reservation;
use crate::device::job::Job;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{Tile, host_index};
use crate::primitives::host::{self, Parts};
use crate::{Result, host_memory};

const NAME: &str = "a batch of keys";
/// A slot is asked for this many keys ahead.
const AHEAD: usize = 8;

pub(super) struct NativeStore {
    pub geometry: Geometry,
    zones: Vec<Vec<u32>>,
    _reservation: Reservation,
}

/// A tile to store or erase, with its rows grouped by zone.
pub(super) struct Staged<'a> {
    keys: KeyBatch<'a>,
    values: Option<KeyBatch<'a>>,
    winner: Winner,
    parts: Parts,
    flags: Option<Block>,
    _scratch: Reservation,
}

/// The rows of a tile of a column.
struct KeyBatch<'a> {
    words: &'a [u32],
    width: usize,
}

impl<'a> KeyBatch<'a> {
    fn new(column: &'a RawColumn<'_>, tile: Tile) -> Self {
        let width = column.width() as usize;
        Self { words: &column.host()[tile.range().start * width..], width }
    }

    fn get(&self, row: u64) -> &'a [u32] {
        &self.words[host_index(row) * self.width..][..self.width]
    }
}

impl Geometry {
    /// The word in `zone` where the key starts, live or erased, or else the empty slot for it.
    fn seek(&self, zone: &[u32], probe: &Probe) -> Option<usize> {
        let (stride, width) = (self.entry.words() as usize, self.entry.key_width as usize);
        let home = probe.home * stride;
        let slots = (home..zone.len()).step_by(stride).chain((0..home).step_by(stride));
        slots.take(self.probes() as usize).find(|&at| {
            let rest_equal = || (1..width).all(|k| zone[at + k] == probe.words[k]);
            zone[at] == 0 || (zone[at] & !ERASED == probe.words[0] && rest_equal())
        })
    }

    /// Takes a slot for each of `rows`, until one finds none. Says where, and if the row created it.
    fn place(
        &self,
        zone: &mut [u32],
        keys: &KeyBatch<'_>,
        rows: &[u64],
    ) -> (Vec<(usize, bool)>, Gain) {
        let (mut places, mut gain) = (Vec::with_capacity(rows.len()), Gain::default());
        for (at, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(at + AHEAD) {
                host::prefetch(
                    &zone[self.probe(keys.get(ahead)).home * self.entry.words() as usize],
                );
            }
            let probe = self.probe(keys.get(row));
            let Some(at) = self.seek(zone, &probe) else { break };
            gain.in_empty_slots += u64::from(zone[at] == 0);
            gain.revived += u64::from(zone[at] & ERASED != 0);
            places.push((at, !is_live(zone[at])));
            zone[at..][..keys.width].copy_from_slice(&probe.words[..keys.width]);
        }
        (places, gain)
    }
}

fn is_live(first_word: u32) -> bool {
    first_word & (TAKEN | ERASED) == TAKEN
}

impl NativeStore {
    pub fn new(job: &Job<'_>, what: &str, geometry: Geometry) -> Result<Self> {
        let _reservation = job.reserve(what, geometry.bytes())?;
        let words = host_index(geometry.bytes() / 4 / u64::from(geometry.shards()));
        let zones =
            (0..geometry.shards()).into_par_iter().map(|_| host_memory::zeroed(what, words));
        let zones = job.device.threads().run(|| zones.collect::<Result<_>>())?;
        Ok(Self { geometry, zones, _reservation })
    }

    pub fn stage<'a>(&self, job: &Job<'_>, write: Write<'a>, tile: Tile) -> Result<Staged<'a>> {
        let scratch = size_of::<u64>() + size_of::<(usize, bool)>() + size_of::<u32>();
        let (threads, keys) = (job.device.threads(), KeyBatch::new(write.keys, tile));
        let zone_of = |row: usize| self.geometry.probe(keys.get(row as u64)).zone;
        Ok(Staged {
            _scratch: job.reserve(NAME, u64::from(tile.len) * scratch as u64)?,
            parts: threads.run(|| Parts::new(tile.len as usize, self.zones.len(), zone_of))?,
            flags: write.flags.then(|| Block::zeroed(tile.len.into(), 1, threads)).transpose()?,
            keys,
            values: write.values.map(|values| KeyBatch::new(values, tile)),
            winner: write.winner,
        })
    }

    pub fn write(&mut self, staged: Staged<'_>, room: u64) -> Stored {
        let (Staged { keys, values, winner, parts, .. }, geometry) = (&staged, self.geometry);
        let zones = self.zones.par_iter_mut().enumerate();
        let (places, gains): (Vec<_>, Vec<_>) =
            zones.map(|(number, zone)| geometry.place(zone, keys, parts.part(number))).unzip();
        let stuck = places.iter().zip(parts.lens()).any(|(places, rows)| places.len() < rows);
        let mut stored = Stored { kept: Vec::new(), gains, stuck, flags: None };
        let fits = stored.fits(room);
        self.zones.par_iter_mut().enumerate().for_each(|(number, zone)| {
            for (&(at, created), &row) in places[number].iter().zip(parts.part(number)) {
                match values {
                    _ if !fits && created => zone[at] |= ERASED,
                    Some(values) if fits && (created || *winner == Winner::Last) => {
                        zone[at + keys.width..][..values.width].copy_from_slice(values.get(row));
                    }
                    _ => {}
                }
            }
        });
        if let Some(mut flags) = staged.flags {
            for (&(_, created), &row) in places.iter().flatten().zip(&staged.parts.items) {
                flags.words_mut()[host_index(row)] = created.into();
            }
            stored.flags = Some(RawColumn::from_block(flags, 1));
        }
        stored
    }

    pub fn find(
        &self,
        job: &Job<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
        with_values: bool,
    ) -> Result<Columns> {
        let (geometry, threads, keys) =
            (&self.geometry, job.device.threads(), KeyBatch::new(keys, tile));
        let (rows, entry) = (tile.len as usize, geometry.entry);
        let slot_of = |row: usize| {
            if row + AHEAD < rows {
                let ahead = geometry.probe(keys.get((row + AHEAD) as u64));
                host::prefetch(&self.zones[ahead.zone][ahead.home * entry.words() as usize]);
            }
            let probe = geometry.probe(keys.get(row as u64));
            let zone = &self.zones[probe.zone];
            geometry.seek(zone, &probe).map(|at| &zone[at..]).filter(|slot| is_live(slot[0]))
        };
        let flags =
            host::generate(rows, 1, threads, |row, out| out[0] = slot_of(row).is_some().into())?;
        let copy = |row: usize, out: &mut [u32]| {
            if let Some(slot) = slot_of(row) {
                out.copy_from_slice(&slot[keys.width..][..out.len()]);
            }
        };
        Ok((
            flags,
            host::generate(rows, entry.value_width * u32::from(with_values), threads, copy)?,
        ))
    }

    pub fn erase(&mut self, Staged { keys, parts, .. }: &Staged<'_>) -> Vec<u64> {
        let geometry = self.geometry;
        let erase = |(number, zone): (usize, &mut Vec<u32>)| {
            let mut erased = 0;
            for &row in parts.part(number) {
                let slot = geometry.seek(zone, &geometry.probe(keys.get(row)));
                if let Some(at) = slot.filter(|&at| is_live(zone[at])) {
                    zone[at] |= ERASED;
                    erased += 1;
                }
            }
            erased
        };
        self.zones.par_iter_mut().enumerate().map(erase).collect()
    }

    pub fn retrieve(&self, job: &Job<'_>, zone: u32, slots: Range<u32>) -> Result<Columns> {
        let (entry, threads) = (self.geometry.entry, job.device.threads());
        let slot = |at: usize| {
            &self.zones[zone as usize][(slots.start as usize + at) * entry.words() as usize..]
        };
        let live = threads.run(|| host::compact(slots.len(), |at| is_live(slot(at)[0])))?;
        let keys = host::generate(live.len(), entry.key_width, threads, |row, key| {
            self.geometry.decode(zone, slot(host_index(live[row])), key);
        })?;
        let copy = |row: usize, out: &mut [u32]| {
            out.copy_from_slice(
                &slot(host_index(live[row]))[entry.key_width as usize..][..out.len()],
            );
        };
        Ok((keys, host::generate(live.len(), entry.value_width, threads, copy)?))
    }

    pub fn clear(&mut self, job: &Job<'_>) {
        job.device.threads().run(|| self.zones.par_iter_mut().for_each(|zone| zone.fill(0)));
    }
}
