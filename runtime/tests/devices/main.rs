//! Tests of the pool, the cluster and the collectives, driven as generated code drives them.

mod all_reduce;
mod cluster;
mod failure;
mod symbols;

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use hlojit_runtime::{AllReduce, Cluster, ClusterConfig, Device, DeviceAssignment, KernelFn, Routine, Site, Symbol};

/// Element counts that are reduced by every member, in one slice, and in several slices.
const SIZES: [usize; 3] = [3, 1500, 5000];

fn cluster(replicas: usize, threads_per_device: usize) -> Cluster {
    let assignment = DeviceAssignment::identity(replicas, 1).unwrap();
    Cluster::new(ClusterConfig { assignment, threads_per_device })
}

/// The function behind `symbol`, which must have type `F`.
unsafe fn function<F: Copy>(symbol: Symbol) -> F {
    // SAFETY: The caller's promise.
    unsafe { std::mem::transmute_copy(&symbol.address(hlojit_runtime::Target::host())) }
}

/// A routine as generated code holds it.
struct Step(Box<dyn Routine>);

impl Step {
    unsafe fn call(&self, device: &Device, buffers: &[*mut u8], callback: Option<KernelFn>) -> i32 {
        type CallRoutine =
            unsafe extern "C" fn(&Box<dyn Routine>, &Device, *const *mut u8, usize, *mut u8, Option<KernelFn>) -> i32;
        // SAFETY: This is the symbol's documented type, and the caller gives what the routine needs.
        unsafe {
            let call: CallRoutine = function(Symbol::CallRoutine);
            call(&self.0, device, buffers.as_ptr(), buffers.len(), ptr::null_mut(), callback)
        }
    }
}

fn is_stopped(device: &Device) -> bool {
    // SAFETY: The device has a pointer at this offset, to a flag that lives as long as it does.
    let flag = unsafe { *ptr::from_ref(device).byte_add(Device::STOP_FLAG_OFFSET).cast::<&AtomicU32>() };
    flag.load(Ordering::Relaxed) != 0
}

/// Neither commutative nor associative, so a result shows the order in which it was reduced.
fn mix(lhs: u32, rhs: u32) -> u32 {
    lhs.wrapping_mul(31).wrapping_add(rhs)
}

unsafe extern "C" fn mix_kernel(buffers: *const *mut u8, _scratch: *mut u8, begin: usize, end: usize) {
    // SAFETY: A combiner gets three arrays that hold the range.
    unsafe {
        let [out, lhs, rhs] = *buffers.cast::<[*mut u32; 3]>();
        for i in begin..end {
            *out.add(i) = mix(*lhs.add(i), *rhs.add(i));
        }
    }
}

/// An all-reduce with [`mix`] that makes up its input and checks its result.
struct Checked {
    step: Step,
    groups: Vec<Vec<usize>>,
    elements: usize,
}

impl Checked {
    fn new(id: u32, groups: &[Vec<usize>], elements: usize) -> Self {
        let site = Site { id, opcode: "all-reduce", name: format!("sum.{id}"), line: 10 + id };
        Self { step: Step(Box::new(AllReduce::new(site, groups, elements, 4))), groups: groups.into(), elements }
    }

    fn among(devices: usize, id: u32, elements: usize) -> Self {
        Self::new(id, &[(0..devices).collect()], elements)
    }

    /// Members must pass the same `seed`. They differ in whether they reduce in place.
    fn run(&self, device: &Device, seed: usize) -> i32 {
        let value = |rank: usize, i: usize| (seed * 7919 + rank * rank * 104_729 + i) as u32;
        let rank = device.rank();
        let mut input: Vec<_> = (0..self.elements).map(|i| value(rank, i)).collect();
        let mut output = vec![0; self.elements];
        let in_place = (seed >> (rank % 3)) % 2 == 1;
        let source = input.as_mut_ptr();
        let target = if in_place { source } else { output.as_mut_ptr() };
        // SAFETY: The buffers have the planned size, and the combiner works on their type.
        let status = unsafe { self.step.call(device, &[source.cast(), target.cast()], Some(mix_kernel)) };
        if status == 0 {
            let group = self.groups.iter().find(|group| group.contains(&rank)).unwrap();
            for (i, &actual) in if in_place { &input } else { &output }.iter().enumerate() {
                assert_eq!(Some(actual), group.iter().map(|&member| value(member, i)).reduce(mix), "element {i}");
            }
            assert!(in_place || input.iter().enumerate().all(|(i, &kept)| kept == value(rank, i)));
        }
        status
    }

    /// Runs once for each seed, up to the first failure.
    fn repeat(&self, device: &Device, seeds: std::ops::Range<usize>) -> i32 {
        seeds.map(|seed| self.run(device, seed)).find(|&status| status != 0).unwrap_or(0)
    }
}
