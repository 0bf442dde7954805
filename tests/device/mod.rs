//! The device layer.

mod arrays;
mod browser;
mod check;
pub mod choice;
mod constructs;
mod loops;
mod shaders;
mod tiles;

pub fn register(suite: &mut crate::harness::Suite) {
    arrays::register(suite);
    browser::register(suite);
    check::register(suite);
    choice::register(suite);
    constructs::register(suite);
    loops::register(suite);
    shaders::register(suite);
    tiles::register(suite);
}
