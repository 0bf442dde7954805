//! Like a pager, for tiles that kernels write: one that leaves the window goes back to the host.

use std::collections::VecDeque;

use bytemuck::Pod;

use super::pager::allocate_pages;
use super::{Buffer, Gpu, Stream, Ticket};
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

pub(crate) struct Swap<T> {
    /// The resident tiles, then the window if there is one.
    pages: Vec<Buffer<T>>,
    resident: usize,
    per_item: u64,
    /// The tile in the window, and whether the host's copy is out of date.
    held: Option<(Tile, bool)>,
    /// For each tile that is not resident.
    stored: Vec<Store<T>>,
    /// The tiles on their way there, oldest first, by their indices in `stored`.
    coming: VecDeque<(usize, Ticket<T>)>,
}

impl<T: Pod + Send + Sync> Swap<T> {
    /// The first so many of the tiles are resident. A tile's first access must replace it.
    pub async fn new(
        gpu: &Gpu,
        what: &str,
        tiles: (&[Tile], usize),
        per_item: u64,
        budget: &SpillBudget,
    ) -> Result<Self> {
        let lens = tiles.0[tiles.1..].iter().map(|it| host_index(u64::from(it.len) * per_item));
        Ok(Self {
            pages: allocate_pages(gpu, what, tiles, per_item).await?,
            resident: tiles.1,
            per_item,
            held: None,
            stored: gpu.threads().run(|| budget.zeroed_parts(what, lens))?,
            coming: VecDeque::new(),
        })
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
        match self.held {
            Some((held, is_changed)) if held == tile => {
                self.held = Some((tile, is_changed || changes));
                return Ok(window);
            }
            Some((held, true)) => {
                let ticket = stream.download(&window, u64::from(held.len) * self.per_item).await?;
                self.coming.push_back((held.place() - self.resident, ticket));
            }
            _ => {}
        }
        let mut awaited = self.coming.iter().rposition(|it| it.0 == index).map_or(0, |at| at + 1);
        while let Some((to, ticket)) =
            self.coming.pop_front_if(|it| awaited > 0 || stream.has_arrived(&it.1))
        {
            stream.take_into(ticket, &mut self.stored[to]).await?;
            awaited = awaited.saturating_sub(1);
        }
        if access != Access::Replace {
            stream.upload(&window, 0, &self.stored[index]).await?;
        }
        self.held = Some((tile, changes));
        Ok(window)
    }
}
