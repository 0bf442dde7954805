//! Takes any bytes for a table.

#![no_main]

#[expect(dead_code, reason = "the other target uses the rest")]
#[path = "../tests/data/any_bytes.rs"]
mod any_bytes;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    any_bytes::read_as_table(bytes, 1 + bytes.len() % 23);
});
