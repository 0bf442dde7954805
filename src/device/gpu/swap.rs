//! Like a pager, for tiles that kernels write: one that leaves the window goes back to the host.

use std::collections::VecDeque;

use bytemuck::Pod;

use super::pager::allocate_pages;
use super::{Buffer, Gpu, Pinned, Stream, Ticket};
use crate::Result;
use crate::device::tiles::{Tile, host_index};
use crate::host_memory::{SpillBudget, Store};

/// What a job is about to do with a tile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Change,
    /// It writes all of it before it reads any.
    Replace,
}

/// Where the host keeps the tiles that are not resident.
#[derive(Clone, Copy)]
pub(crate) enum Shelf<'a> {
    Ordinary(&'a SpillBudget),
    Pinned,
}

pub(crate) struct Swap<T> {
    /// The resident tiles, then the window if there is one.
    pages: Vec<Buffer<T>>,
    resident: usize,
    per_item: u64,
    /// The tile in the window, and whether the host's copy is out of date.
    held: Option<(Tile, bool)>,
    away: Away<T>,
}

/// The tiles that are not resident.
enum Away<T> {
    Ordinary {
        stored: Vec<Store<T>>,
        /// The tiles on their way there, oldest first, by their indices in `stored`.
        coming: VecDeque<(usize, Ticket<T>)>,
    },
    Pinned(Pinned<T>),
}

impl<T: Pod + Send + Sync> Swap<T> {
    /// The first so many of the tiles are resident. A tile's first access must replace it.
    pub async fn new(
        gpu: &Gpu,
        what: &str,
        tiles: (&[Tile], usize),
        per_item: u64,
        shelf: Shelf<'_>,
    ) -> Result<Self> {
        let (pages, others) =
            (allocate_pages(gpu, what, tiles, per_item).await?, &tiles.0[tiles.1..]);
        let away = match shelf {
            Shelf::Ordinary(budget) => {
                let lens = others.iter().map(|it| host_index(u64::from(it.len) * per_item));
                let stored = gpu.threads().run(|| budget.zeroed_parts(what, lens))?;
                Away::Ordinary { stored, coming: VecDeque::new() }
            }
            Shelf::Pinned => Away::Pinned(Pinned::new(gpu, what, others, per_item).await?),
        };
        Ok(Self { pages, resident: tiles.1, per_item, held: None, away })
    }

    /// The buffer that holds `tile` from this point of the stream, until another is opened.
    pub async fn open(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
        access: Access,
    ) -> Result<Buffer<T>> {
        let Some(index) = tile.place().checked_sub(self.resident) else {
            return Ok(self.pages[tile.place()].clone());
        };
        let (window, changes) = (self.pages[self.resident].clone(), access != Access::Read);
        let leaving = match self.held {
            Some((held, is_changed)) if held == tile => {
                self.held = Some((tile, is_changed || changes));
                return Ok(window);
            }
            Some((held, true)) => Some(held),
            _ => None,
        };
        let len = |tile: Tile| u64::from(tile.len) * self.per_item;
        match &mut self.away {
            Away::Ordinary { stored, coming } => {
                if let Some(held) = leaving {
                    let ticket = stream.download(&window, len(held)).await?;
                    coming.push_back((held.place() - self.resident, ticket));
                }
                let mut awaited =
                    coming.iter().rposition(|it| it.0 == index).map_or(0, |at| at + 1);
                while let Some((to, ticket)) =
                    coming.pop_front_if(|it| awaited > 0 || stream.has_arrived(&it.1))
                {
                    stream.take_into(ticket, &mut stored[to]).await?;
                    awaited = awaited.saturating_sub(1);
                }
                if access != Access::Replace {
                    stream.upload(&window, 0, &stored[index]).await?;
                }
            }
            Away::Pinned(pinned) => {
                if let Some(held) = leaving {
                    let (buffer, start) = pinned.of(held);
                    stream.copy(&window, 0..len(held), buffer, start);
                }
                if access != Access::Replace {
                    let (buffer, start) = pinned.of(tile);
                    stream.copy(buffer, start..start + len(tile), &window, 0);
                    stream.gpu().count_upload(Buffer::<T>::bytes(len(tile)));
                }
            }
        }
        self.held = Some((tile, changes));
        Ok(window)
    }
}
