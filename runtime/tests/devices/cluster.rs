use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::thread;

use hlojit_runtime::{AssignmentError, Device, DeviceAssignment};

use crate::{Checked, SIZES, cluster, mix_kernel};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: It passes every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: The caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: The caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn each_device_keeps_a_thread_of_its_own() {
    let cluster = cluster(4, 1);
    let threads = || {
        let threads = Mutex::new([None; 4]);
        let result = cluster.run(&|device| {
            threads.lock().unwrap()[device.id()] = Some(thread::current().id());
            0
        });
        result.unwrap();
        threads.into_inner().unwrap().map(Option::unwrap)
    };
    let first = threads();
    assert_eq!(first[0], thread::current().id());
    assert!((1..4).all(|device| !first[..device].contains(&first[device])));
    assert_eq!(threads(), first);
}

#[test]
fn a_warm_run_allocates_nothing() {
    for devices in [1, 3] {
        let cluster = cluster(devices, 2);
        let sums = SIZES.map(|elements| Checked::among(devices, 0, elements));
        let body = |device: &Device| {
            let mut data = [0_u32; SIZES[2]];
            let buffers = [data.as_mut_ptr().cast(); 2];
            device.workers().for_each(4, &|_, _| {});
            // SAFETY: The buffer is large enough for every size.
            sums.iter().map(|sum| unsafe { sum.step.call(device, &buffers, Some(mix_kernel)) }).sum()
        };
        cluster.run(&body).unwrap();
        let before = ALLOCATIONS.get();
        for _ in 0..20 {
            cluster.run(&body).unwrap();
        }
        assert_eq!(ALLOCATIONS.get(), before);
    }
}

#[test]
fn an_assignment_must_be_a_permutation() {
    let refusal = |devices| DeviceAssignment::new(3, 1, devices).unwrap_err();
    assert_eq!(refusal(&[0, 1]), AssignmentError::Length { listed: 2, count: 3 });
    assert_eq!(refusal(&[0, 3, 1]), AssignmentError::UnknownDevice { device: 3, count: 3 });
    assert_eq!(refusal(&[2, 0, 2]), AssignmentError::RepeatedDevice { device: 2 });
}

#[test]
fn the_number_of_devices_is_bounded() {
    for (replicas, partitions) in [(0, 1), (1, 0), (DeviceAssignment::MAX_DEVICES, 2), (usize::MAX, 2)] {
        let refusal = AssignmentError::DeviceCount { replicas, partitions };
        assert_eq!(DeviceAssignment::identity(replicas, partitions), Err(refusal));
    }
}
