//! Takes any text for a model.

#![no_main]

#[expect(dead_code, reason = "the other target uses the rest")]
#[path = "../tests/data/any_bytes.rs"]
mod any_bytes;

use std::sync::LazyLock;

use tilewise::Device;
use tilewise::device::DeviceChoice;

static CPU: LazyLock<Device> =
    LazyLock::new(|| Device::builder().choose(DeviceChoice::Cpu).build().expect("there is a CPU"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    any_bytes::load_as_model(&String::from_utf8_lossy(bytes), &CPU);
});
