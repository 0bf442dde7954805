//! The one error type of the crate.

use std::path::PathBuf;

use bytesize::ByteSize;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the cause; [`Error::help`] says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error("{name} must be {}, but is {}", escaped(expected), escaped(given))]
    #[non_exhaustive]
    Parameter {
        /// The setting, in words for people. They may change.
        name: &'static str,
        /// The values that it can take.
        expected: String,
        /// The value that it was given.
        given: String,
    },

    /// The input cannot be used as it is. The message says where and why.
    #[error("{}", escaped(.0))]
    Data(String),

    /// A column was asked for that the table does not have.
    #[error("{} has no column {name:?}", escaped(table))]
    #[non_exhaustive]
    UnknownColumn {
        /// What the table is called in messages.
        table: String,
        /// The name that was asked for.
        name: String,
        /// The names that the table has.
        available: Vec<String>,
    },

    /// A column that was to give coordinates holds something other than numbers.
    #[error("the column {name:?} of {} does not hold numbers", escaped(table))]
    #[non_exhaustive]
    NotNumeric {
        /// What the table is called in messages.
        table: String,
        /// The column.
        name: String,
    },

    /// The job cannot run inside the memory budget, however it is tiled.
    #[error(
        "the memory budget of {} is too small: {what} needs {}",
        ByteSize(*available), rounded_up(*needed)
    )]
    #[non_exhaustive]
    Budget {
        /// The job or buffer that does not fit.
        what: String,
        /// A budget that would do, in bytes. It is the smallest, unless a table has to grow.
        needed: u64,
        /// The budget, in bytes.
        available: u64,
    },

    /// Something that cannot be cut into tiles exceeds a limit of the adapter.
    #[error("{what} needs {needed}, but this device allows {limit}")]
    #[non_exhaustive]
    Limit {
        /// What is too large, and the unit of the two figures.
        what: String,
        /// The size asked for.
        needed: u64,
        /// The largest size allowed.
        limit: u64,
    },

    /// The driver refused memory that the budget allowed.
    #[error("the GPU is out of memory, with {} in use by Tilewise", ByteSize(*in_use))]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were allocated at the time.
        in_use: u64,
    },

    /// The process cannot take the host memory that a step needs, so the step was not tried.
    #[error("the host has no room for {} of {what}", ByteSize(*needed))]
    #[non_exhaustive]
    HostMemory {
        /// What the memory was for.
        what: String,
        /// The bytes that were asked for, beyond those in use.
        needed: u64,
    },

    /// No adapter matches the request, or none that matches works.
    #[error("no usable GPU: {reason}")]
    #[non_exhaustive]
    NoAdapter {
        /// What was looked for, and what was found.
        reason: String,
        /// How to mend it, where that is known.
        fix: Option<String>,
    },

    /// The device was lost or reset, or the system killed a submission.
    #[error("the GPU was lost: {0}")]
    DeviceLost(String),

    /// The driver rejected valid work, or a kernel failed one of its own checks.
    #[error("the device failed: {0}")]
    Device(String),

    /// A gradient, a sum or a leaf value left the range of `f32`.
    #[error("training overflowed the range of 32-bit floats")]
    Overflow,

    /// A table whose capacity is fixed was given more keys than that.
    #[error("the table is full: its capacity is {} keys", crate::text::count(*capacity))]
    #[non_exhaustive]
    Full {
        /// The keys that it can hold.
        capacity: u64,
    },

    /// [`Workers::sum`](crate::boost::Workers::sum) failed.
    #[error("the workers lost touch: {0}")]
    Workers(std::io::Error),

    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,

    /// A saved model or clustering is damaged, is of a later version, or is none.
    #[error("{} cannot be loaded: {}", escaped(name), escaped(reason))]
    #[non_exhaustive]
    Format {
        /// The file's name, or a stand-in for text in memory.
        name: String,
        /// What is wrong with it.
        reason: String,
    },

    /// A file could not be read or written.
    #[error("{}", escaped(&format!("{}: {cause}", path.display())))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

/// Text from the input, without the control characters that would steer a terminal.
fn escaped(text: &str) -> String {
    let escape =
        |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    text.chars().map(escape).collect()
}

/// A size as [`ByteSize`] spells it, but never less than `bytes`, since users type it back.
fn rounded_up(bytes: u64) -> String {
    let power = bytes.max(1).ilog2() / 10;
    let tenths = (u128::from(bytes) * 10).div_ceil(1 << (10 * power));
    match ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{}.{} {unit}", tenths / 10, tenths % 10),
    }
}

impl Error {
    /// The choice that is called `typed`, or an error that lists those of the setting `name`.
    pub(crate) fn choose<T: Copy>(
        name: &'static str,
        typed: &str,
        choices: &[(&str, T)],
    ) -> Result<T> {
        choices.iter().find(|it| it.0.eq_ignore_ascii_case(typed)).map(|it| it.1).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|it| it.0).collect();
            let expected = format!("one of {}", names.join(", "));
            Self::Parameter { name, expected, given: format!("{typed:?}") }
        })
    }

    /// What the user can do about this error, where the message does not already say so.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::UnknownColumn { name, available, .. } => {
                let nearest = crate::text::nearest(name, available);
                let guess = nearest.map(|it| format!("did you mean {it:?}? ")).unwrap_or_default();
                Some(format!("{guess}its columns are {}", crate::text::list(available)))
            }
            Self::Budget { needed, .. } => {
                Some(format!("raise the memory budget to {needed} bytes or more"))
            }
            Self::OutOfMemory { .. } => {
                Some("state a smaller memory budget, or close other programs on the GPU".into())
            }
            Self::HostMemory { .. } => {
                Some("use fewer rows or columns, or give the process more memory".into())
            }
            Self::Full { .. } => Some("give it a larger capacity, or let it grow".into()),
            Self::NoAdapter { fix, .. } => fix.clone(),
            Self::Overflow => {
                Some("scale the labels or weights down, or lower the learning rate".into())
            }
            _ => None,
        }
    }

    /// Fails with [`Error::Parameter`] unless `valid` holds.
    pub(crate) fn require(
        valid: bool,
        name: &'static str,
        expected: impl ToString,
        given: impl ToString,
    ) -> Result<()> {
        if valid {
            return Ok(());
        }
        Err(Self::Parameter { name, expected: expected.to_string(), given: given.to_string() })
    }

    /// For `map_err`: ties an I/O error to its file.
    #[cfg(any(feature = "csv", not(target_arch = "wasm32")))]
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
