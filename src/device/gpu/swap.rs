//! Like a pager, for tiles that kernels write: one that leaves the window goes back to the host.

use bytemuck::Pod;

use super::pager::allocate_pages;
use super::{Buffer, Gpu, Stream, Ticket};
use crate::Result;
use crate::device::tiles::Tile;

/// What a job is about to do with a tile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Change,
    /// It writes all of it before it reads any.
    Replace,
}

enum Stored<T> {
    Here(Vec<T>),
    Coming(Ticket<T>),
}

pub(crate) struct Swap<T> {
    /// The resident tiles, then the window if there is one.
    pages: Vec<Buffer<T>>,
    resident: usize,
    per_item: u64,
    /// The tile in the window, and whether the host's copy is out of date.
    held: Option<(Tile, bool)>,
    /// For each tile that is not resident.
    stored: Vec<Stored<T>>,
}

impl<T: Pod + Send + Sync> Swap<T> {
    /// The first so many of the tiles are resident. A tile's first access must replace it.
    pub async fn new(
        gpu: &Gpu,
        what: &str,
        tiles: (&[Tile], usize),
        per_item: u64,
    ) -> Result<Self> {
        Ok(Self {
            pages: allocate_pages(gpu, what, tiles, per_item).await?,
            resident: tiles.1,
            per_item,
            held: None,
            stored: tiles.0[tiles.1..].iter().map(|_| Stored::Here(Vec::new())).collect(),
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
                self.stored[held.place() - self.resident] = Stored::Coming(ticket);
            }
            _ => {}
        }
        let values = match std::mem::replace(&mut self.stored[index], Stored::Here(Vec::new())) {
            Stored::Here(values) => values,
            Stored::Coming(ticket) => stream.take(ticket).await?,
        };
        if access != Access::Replace {
            stream.upload(&window, 0, &values).await?;
        }
        self.stored[index] = Stored::Here(values);
        self.held = Some((tile, changes));
        Ok(window)
    }
}
