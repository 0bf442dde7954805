//! Arrow buffers in huge pages, which the allocator does not give to buffers of a few megabytes.

use arrow_buffer::{Buffer, MutableBuffer};

use crate::Result;

/// A buffer of `len` zeros, once `fill` has written to it. It is aligned for any value.
pub(crate) fn filled_buffer(
    what: &str,
    len: usize,
    fill: impl FnOnce(&mut [u8]),
) -> Result<Buffer> {
    super::ensure_room(len as u64, what)?;
    #[cfg(target_os = "linux")]
    if len >= super::HUGE_PAGE {
        use super::HUGE_PAGE;
        let refusal = |_| crate::Error::HostMemory { what: what.into(), needed: len as u64 };
        let mut map = memmap2::MmapMut::map_anon(len + HUGE_PAGE).map_err(refusal)?;
        let start = map.as_ptr().align_offset(HUGE_PAGE);
        // A refusal only leaves the pages small.
        _ = map.advise_range(memmap2::Advice::HugePage, start, len - len % HUGE_PAGE);
        let bytes = &mut map[start..][..len];
        fill(bytes);
        let first = std::ptr::NonNull::from(bytes).cast();
        // SAFETY: the bytes lie in the map, which does not move them, and which the buffer now owns.
        return Ok(unsafe { Buffer::from_custom_allocation(first, len, std::sync::Arc::new(map)) });
    }
    let mut buffer = MutableBuffer::from_len_zeroed(len);
    fill(&mut buffer);
    Ok(buffer.into())
}
