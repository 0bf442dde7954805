//! Drives the window as a person would, through its accessibility tree.

mod cluster;
mod reading;
mod train;
mod window;
