//! Reading tables.

mod csv_files;
mod sources;

pub fn register(suite: &mut crate::harness::Suite) {
    csv_files::register(suite);
    sources::register(suite);
}
