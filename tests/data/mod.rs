//! Reading tables.

mod any_bytes;
mod binary_files;
mod conventions;
mod csv_files;
mod properties;
mod sources;

pub fn register(suite: &mut crate::harness::Suite) {
    binary_files::register(suite);
    conventions::register(suite);
    csv_files::register(suite);
    properties::register(suite);
    sources::register(suite);
}
