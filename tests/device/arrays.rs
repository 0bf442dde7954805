//! Device arrays, and through them the allocator and the staging ring.

use tilewise::Error;
use tilewise::device::DeviceArray;

use crate::harness::{Setup, tests};

tests! {
    on Setup::ALL => [arrays_come_back_whole_around_every_boundary, arrays_draw_on_the_budget_until_dropped];
}

fn arrays_come_back_whole_around_every_boundary(setup: Setup) {
    // Under this budget the ring's buffers hold 256 and 64 KiB, less their headers.
    let device = setup.builder().memory(16 << 20).build().unwrap();
    let boundaries = [1, (65_536 - 2304) / 8, (262_144 - 33_024) / 8, 65_536, 200_000];
    for len in boundaries.into_iter().flat_map(|len: u64| len - 1..=len + 1) {
        let values: Vec<u64> = (1..=len).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        let array = DeviceArray::from_slice(&device, &values).unwrap();
        assert_eq!(array.len(), len);
        assert!(array.to_vec().unwrap() == values, "{len} elements");
    }
    // An odd number of words, long enough for several threads to copy.
    let values: Vec<u32> = (0..1_000_001).collect();
    assert!(DeviceArray::from_slice(setup.device(), &values).unwrap().to_vec().unwrap() == values);
}

fn arrays_draw_on_the_budget_until_dropped(setup: Setup) {
    let device = setup.builder().memory(4 << 20).build().unwrap();
    let values = vec![1.5_f32; 600_000];
    let first = DeviceArray::from_slice(&device, &values).unwrap();
    let held = device.bytes_in_use();
    let Err(Error::Budget { needed, available, .. }) = DeviceArray::from_slice(&device, &values)
    else {
        panic!("a second array does not fit");
    };
    assert_eq!((needed, available), (held + 2_400_000, 4 << 20));
    drop(first);
    assert!(device.bytes_in_use() <= held - 2_400_000);
    assert_eq!(DeviceArray::from_slice(&device, &values).unwrap().len(), 600_000);
    assert_eq!(device.peak_bytes(), held);
}
