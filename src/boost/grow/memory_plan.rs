//! What a back end says of its use of memory before it trains.

/// How training shares out a device's memory. It comes from [`crate::boost::Training::plan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The tiles that the training rows are cut into.
    pub tiles: u64,
    /// The bytes of bins and row state that stay on the device.
    pub resident_bytes: u64,
    /// Those that stay on the host, and come over the bus when they are needed.
    pub streamed_bytes: u64,
    /// Whether the host pins a copy of those, which the device then reads by itself.
    pub is_pinned: bool,
    /// If a tree is finished by groups of subtrees, the most rows that a group has; or else 0.
    pub group_rows: u64,
    /// The histograms that exist at once.
    pub histograms: u64,
    /// The most passes over the rows for one tree.
    pub passes: u64,
    /// The most bytes in use on the device.
    pub peak_bytes: u64,
}
