//! The table of functions that generated code calls.

use std::borrow::Cow;

use crate::abi::{CFunction, Parameter, Signature};
use crate::math::{self, Function, Precision};
use crate::simd::{self, CACHE_LINE};
use crate::target::Target;
use crate::wide::{self, Extreme, ExtremeFn};
use crate::{Call, Device, KernelFn, Routine, parallel};

/// A function with the platform's C calling convention that generated code may call.
///
/// `device` is always the `&Device` that [`Cluster::run`](crate::Cluster::run) gave the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// `(routine: &Box<dyn Routine>, device, buffers, count, scratch, callback) -> i32` runs a
    /// [`Routine`] on `count` buffers. `callback` may be null. A status other than zero means that
    /// the run has failed and the cause is recorded: the caller must return that status.
    CallRoutine,
    /// `(device, kernel, buffers, scratch, scratch_stride, tiles) -> i32` runs every tile of a
    /// [`KernelFn`] on the device's workers. Worker `w` gets `scratch + w * scratch_stride`. The
    /// status is as for [`Self::CallRoutine`], and unless it is zero, tiles may have been left out.
    RunParallel,
    /// `(device, destination, source, bytes)` copies between buffers that do not overlap.
    Copy,
    /// `(address, bytes)` starts to bring memory into the cache. It is only a hint, so any address will do.
    Prefetch,
    /// `(device) -> u32` gives the replica that the device runs.
    ReplicaId,
    /// `(device) -> u32` gives the partition that the device runs.
    PartitionId,
    /// `(step)` tells the [`Timeline`](crate::Timeline) of this thread that a step begins.
    BeginStep,
    /// `(a[, b]) -> T` evaluates a function at one point.
    MathScalar(Function, Precision),
    /// `(out, a[, b], n)` evaluates a function on `n` elements.
    MathSlice(Function, Precision),
    /// `(a, b, c) -> T` is `a * b + c` rounded once, for a processor that has no such instruction.
    MultiplyAdd(Precision),
    /// `(elements, n) -> T` finds the least or greatest of `n` floats.
    Extreme(Extreme, Precision),
    /// `(out, out_stride, input, input_stride, rows, columns)` sets `out[r][c] = input[c][r]`, for elements of any
    /// type with the size of the precision.
    Transpose(Precision),
}

impl Symbol {
    /// A name that no other symbol has, for listings.
    pub fn name(self) -> Cow<'static, str> {
        let Entry { name, .. } = self.entry(Target::host());
        match self {
            Self::MathScalar(function, precision) | Self::MathSlice(function, precision) => {
                format!("{name}_{}_{precision:?}", function.name()).to_lowercase().into()
            }
            Self::Extreme(extreme, precision) => format!("{name}_{extreme:?}_{precision:?}").to_lowercase().into(),
            Self::Transpose(precision) | Self::MultiplyAdd(precision) => {
                format!("{name}_{precision:?}").to_lowercase().into()
            }
            _ => name.into(),
        }
    }

    /// Where the function that was compiled for `target` is in this process.
    pub fn address_for(self, target: Target) -> usize {
        self.entry(target).address
    }

    /// [`Self::address_for`] this machine.
    pub fn address(self) -> usize {
        self.address_for(Target::host())
    }

    /// The function's parameters and result.
    pub fn signature(self) -> Signature {
        self.entry(Target::host()).signature
    }

    fn entry(self, target: Target) -> Entry {
        match self {
            Self::CallRoutine => {
                Entry::of("hlojit_call_routine", call_routine as unsafe extern "C" fn(_, _, _, _, _, _) -> _)
            }
            Self::RunParallel => {
                Entry::of("hlojit_run_parallel", run_parallel as unsafe extern "C" fn(_, _, _, _, _, _) -> _)
            }
            Self::Copy => Entry::of("hlojit_copy", copy as unsafe extern "C" fn(_, _, _, _)),
            Self::Prefetch => Entry::of("hlojit_prefetch", prefetch as unsafe extern "C" fn(_, _)),
            Self::BeginStep => Entry::of("hlojit_begin_step", crate::timeline::begin_step as unsafe extern "C" fn(_)),
            Self::ReplicaId => Entry::of("hlojit_replica_id", replica_id as unsafe extern "C" fn(_) -> _),
            Self::PartitionId => Entry::of("hlojit_partition_id", partition_id as unsafe extern "C" fn(_) -> _),
            Self::MultiplyAdd(precision) => match precision {
                Precision::F32 => Entry::of("hlojit_fma", multiply_add_f32 as unsafe extern "C" fn(_, _, _) -> _),
                Precision::F64 => Entry::of("hlojit_fma", multiply_add_f64 as unsafe extern "C" fn(_, _, _) -> _),
            },
            Self::Extreme(extreme, precision) => Entry {
                name: "hlojit_find",
                address: wide::extreme_address(target, extreme, precision),
                signature: match precision {
                    Precision::F32 => ExtremeFn::<f32>::SIGNATURE,
                    Precision::F64 => ExtremeFn::<f64>::SIGNATURE,
                },
            },
            Self::Transpose(precision) => Entry::of("hlojit_transpose", wide::transpose_function(target, precision)),
            Self::MathScalar(function, precision) => Entry {
                name: "hlojit_scalar",
                address: math::scalar_address(target, function, precision),
                signature: math_signatures(function, precision).scalar,
            },
            Self::MathSlice(function, precision) => Entry {
                name: "hlojit_slice",
                address: math::slice_address(target, function, precision),
                signature: math_signatures(function, precision).slice,
            },
        }
    }
}

struct Entry {
    name: &'static str,
    address: usize,
    signature: Signature,
}

impl Entry {
    fn of<F: CFunction>(name: &'static str, function: F) -> Self {
        Self { name, address: function.address(), signature: F::SIGNATURE }
    }
}

struct MathSignatures {
    scalar: Signature,
    slice: Signature,
}

fn math_signatures(function: Function, precision: Precision) -> MathSignatures {
    fn of<T: Parameter>(function: Function) -> MathSignatures {
        if function.arity() == 1 {
            MathSignatures {
                scalar: <unsafe extern "C" fn(T) -> T>::SIGNATURE,
                slice: <unsafe extern "C" fn(*mut T, *const T, usize)>::SIGNATURE,
            }
        } else {
            MathSignatures {
                scalar: <unsafe extern "C" fn(T, T) -> T>::SIGNATURE,
                slice: <unsafe extern "C" fn(*mut T, *const T, *const T, usize)>::SIGNATURE,
            }
        }
    }
    match precision {
        Precision::F32 => of::<f32>(function),
        Precision::F64 => of::<f64>(function),
    }
}

unsafe extern "C" fn call_routine(
    routine: *const Box<dyn Routine>,
    device: &Device,
    buffers: *const *mut u8,
    count: usize,
    scratch: *mut u8,
    callback: Option<KernelFn>,
) -> i32 {
    let buffers = match count {
        0 => &[],
        // SAFETY: Generated code passes a table of `count` pointers.
        _ => unsafe { std::slice::from_raw_parts(buffers, count) },
    };
    let call = Call { device, buffers, scratch, callback };
    // SAFETY: The routine outlives the code that calls it, which passes what it was planned for.
    let succeeded = device.attempt(|| unsafe { (*routine).run(call) });
    i32::from(!succeeded || device.is_stopped())
}

unsafe extern "C" fn run_parallel(
    device: &Device,
    kernel: KernelFn,
    buffers: *const *mut u8,
    scratch: *mut u8,
    scratch_stride: usize,
    tiles: usize,
) -> i32 {
    // SAFETY: Generated code passes a kernel of independent tiles with the memory planned for it.
    unsafe { parallel::run_kernel(device, kernel, buffers, scratch, scratch_stride, tiles) };
    i32::from(device.is_stopped())
}

unsafe extern "C" fn copy(device: &Device, destination: *mut u8, source: *const u8, bytes: usize) {
    // A donated argument is already where its result belongs.
    if destination.cast_const() != source {
        // SAFETY: Generated code passes buffers of at least this size, which are the same or disjoint.
        unsafe { parallel::copy(device.workers(), destination, source, bytes) }
    }
}

extern "C" fn prefetch(address: *const u8, bytes: usize) {
    for offset in (0..bytes).step_by(CACHE_LINE) {
        simd::prefetch(address.wrapping_add(offset));
    }
}

extern "C" fn multiply_add_f32(a: f32, b: f32, addend: f32) -> f32 {
    a.mul_add(b, addend)
}

extern "C" fn multiply_add_f64(a: f64, b: f64, addend: f64) -> f64 {
    a.mul_add(b, addend)
}

// The casts lose nothing, because of `DeviceAssignment::MAX_DEVICES`.

extern "C" fn replica_id(device: &Device) -> u32 {
    device.replica() as u32
}

extern "C" fn partition_id(device: &Device) -> u32 {
    device.partition() as u32
}
