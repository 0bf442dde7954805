//! Reading tables.

mod any_bytes;
mod csv_files;
mod properties;
mod sources;

pub fn register(suite: &mut crate::harness::Suite) {
    csv_files::register(suite);
    properties::register(suite);
    sources::register(suite);
}
