//! The device layer.

mod arrays;
mod browser;
pub mod choice;
mod loops;
mod shaders;
mod tiles;

pub fn register(suite: &mut crate::harness::Suite) {
    arrays::register(suite);
    browser::register(suite);
    choice::register(suite);
    loops::register(suite);
    shaders::register(suite);
    tiles::register(suite);
}
