//! All integration tests, in one binary. `harness.rs` says where each kind runs.

mod boost;
mod chromium;
mod cli;
mod cluster;
mod data;
mod device;
mod faults;
mod harness;
mod hash;
mod large;
mod layers;
mod tables;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::new();
    device::register(&mut suite);
    data::register(&mut suite);
    boost::register(&mut suite);
    hash::register(&mut suite);
    cluster::register(&mut suite);
    cli::boosting::register(&mut suite);
    cli::comfort::register(&mut suite);
    cli::formats::register(&mut suite);
    cli::forms::register(&mut suite);
    cli::outputs::register(&mut suite);
    cli::points::register(&mut suite);
    #[cfg(target_os = "linux")]
    cli::processes::register(&mut suite);
    cli::register(&mut suite);
    cli::remembering::register(&mut suite);
    cli::reports::register(&mut suite);
    cli::tables::register(&mut suite);
    cli::writers::register(&mut suite);
    faults::register(&mut suite);
    layers::register(&mut suite);
    large::register(&mut suite);
    suite.run()
}
