//! Choosing a device, sharing one, and losing one.

use std::ops::ControlFlow;

use tilewise::device::{AdapterKind, DeviceChoice, Inventory};
use tilewise::wgpu_31::wgpu::util::DeviceExt;
use tilewise::wgpu_31::{array_from, buffers_of, share, wgpu};
use tilewise::{Booster, Device, Error, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::Mixed;

tests! {
    plain: [auto_never_takes_a_software_adapter];
    on &[Setup::Tuned] => [
        an_adapter_is_found_by_part_of_its_name_or_by_its_number,
        a_lent_device_trains_the_same_model,
        an_applications_buffer_goes_in_and_out,
        a_device_destroyed_in_mid_job_is_an_error,
    ];
    on Setup::GPU => [kernels_are_timed_on_request];
}

fn auto_never_takes_a_software_adapter() {
    let hardware =
        Inventory::take().adapters.into_iter().find(|it| it.kind() != AdapterKind::Software);
    assert_eq!(Device::auto().unwrap().adapter(), hardware.as_ref());
}

fn an_adapter_is_found_by_part_of_its_name_or_by_its_number(setup: Setup) {
    let name = setup.device().adapter().unwrap().name();
    let named = |name: &str| Device::builder().choose(DeviceChoice::Named(name.into())).build();
    assert_eq!(named(&name[1..].to_uppercase()).unwrap().adapter().unwrap().name(), name);
    assert_says(named("abacus").unwrap_err(), &["abacus", name]);
    let chosen = |text: &str| Device::builder().choose(text.parse().unwrap()).build();
    assert_eq!(chosen("gpu:0").unwrap().adapter(), chosen("gpu").unwrap().adapter());
    assert_says(chosen("GPU:99").unwrap_err(), &["gpu:99", "the last is"]);
}

/// The setup's adapter, opened as an application would.
pub fn application_device(setup: Setup) -> (wgpu::Device, wgpu::Queue) {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let adapters = pollster::block_on(
        wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::PRIMARY),
    );
    let adapter =
        adapters.iter().find(|it| it.get_info().name == setup.device().adapter().unwrap().name());
    pollster::block_on(adapter.unwrap().request_device(&Default::default())).unwrap()
}

fn a_lent_device_trains_the_same_model(setup: Setup) {
    let (device, queue) = application_device(setup);
    let lent = share(Device::builder(), &device, &queue).unwrap();
    let (booster, data) =
        (Booster::new(Objective::Binary).rounds(3), Mixed::new(500, Objective::Binary).dataset());
    assert!(booster.fit(&lent, &data).unwrap() == booster.fit(setup.device(), &data).unwrap());
}

fn an_applications_buffer_goes_in_and_out(setup: Setup) {
    use wgpu::BufferUsages as Usage;
    let (device, queue) = application_device(setup);
    let lent = share(Setup::Tiny.builder(), &device, &queue).unwrap();
    let keys: Vec<u64> = (0..200_000).map(|it| it * it).collect();
    let buffer = |usage| {
        let contents = bytemuck::cast_slice(&keys);
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage,
        })
    };
    let (readable, uploaded) = (buffer(Usage::COPY_SRC), lent.uploaded_bytes());
    let array = array_from::<u64>(&lent, readable.slice(8..)).unwrap();
    assert_eq!((array.to_vec().unwrap(), lent.uploaded_bytes()), (keys[1..].into(), uploaded));

    let parts = buffers_of(&array);
    assert!(parts.len() > 1);
    let read = |part| array_from::<u64>(&lent, part).unwrap().to_vec().unwrap();
    assert_eq!(Vec::from_iter(parts.into_iter().flat_map(read)), keys[1..]);

    let refusal = |device, slice| array_from::<u64>(device, slice).unwrap_err();
    let unreadable = buffer(Usage::STORAGE);
    assert_says(refusal(&lent, unreadable.slice(..)), &["COPY_SRC"]);
    assert_says(refusal(&lent, readable.slice(..12)), &["8 bytes", "12 bytes"]);
    assert_says(refusal(Setup::Native.device(), readable.slice(..)), &["CPU"]);
}

fn a_device_destroyed_in_mid_job_is_an_error(setup: Setup) {
    let (device, queue) = application_device(setup);
    let doomed =
        share(Device::builder(), &device, &queue).unwrap().with_progress(move |progress| {
            if progress.done == 2 {
                device.destroy();
            }
            ControlFlow::Continue(())
        });
    let (booster, data) =
        (Booster::new(Objective::Binary).rounds(50), Mixed::new(500, Objective::Binary).dataset());
    for _ in 0..2 {
        let error = booster.fit(&doomed, &data).unwrap_err();
        assert!(matches!(error, Error::DeviceLost(_)), "{error:?}");
    }
}

fn kernels_are_timed_on_request(setup: Setup) {
    let (booster, data) =
        (Booster::new(Objective::Binary).rounds(5), Mixed::new(300, Objective::Binary).dataset());
    let device = setup.builder().time_kernels(true).build().unwrap();
    assert!(booster.fit(&device, &data).unwrap() == booster.fit(setup.device(), &data).unwrap());
    let times = device.take_kernel_times();
    let gradients = times.iter().find(|kernel| kernel.name == "boost/gradients").unwrap();
    assert_eq!(gradients.dispatches, 5);
    assert!(!times[0].time.is_zero());
    assert_eq!((device.take_kernel_times(), setup.device().take_kernel_times()), (vec![], vec![]));
}
