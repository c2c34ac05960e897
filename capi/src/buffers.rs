//! The caller's pointers, and the checks that let them become Rust's slices.

use crate::error::Misuse;
use hlojit::{ArrayMut, ArrayRef, ArrayShape, Executable};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::{fmt, slice};

/// An array that a run reads. Arguments may share memory with each other.
#[repr(C)]
pub struct Argument {
    /// The elements, row-major and aligned to the size of one (of one part, if complex). May be NULL if there are none.
    pub data: *const c_void,
    /// The bytes at `data`, which must be exactly those of the parameter.
    pub size: usize,
}

/// Room for an array that a run writes. It may be the very buffer of the argument that it is aliased with, on the same
/// device, which is then updated in place. Otherwise it shares memory with no argument and no other result.
#[repr(C)]
pub struct ResultBuffer {
    /// Aligned as an argument is. May be NULL if the result has no elements.
    pub data: *mut c_void,
    /// The bytes at `data`, which must be exactly those of the result.
    pub size: usize,
}

/// The arrays of one device. A list may be NULL if it is empty.
#[repr(C)]
pub struct Buffers {
    /// One for each parameter.
    pub arguments: *const Argument,
    /// The length of `arguments`.
    pub argument_count: usize,
    /// One for each result.
    pub results: *const ResultBuffer,
    /// The length of `results`.
    pub result_count: usize,
}

/// Which buffer is meant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    device: usize,
    is_result: bool,
    index: usize,
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.is_result { "result" } else { "argument" };
        write!(f, "{role} {} of device {}", self.index, self.device)
    }
}

/// A buffer that has the size of its shape.
#[derive(Clone, Copy)]
struct Span<'a> {
    slot: Slot,
    shape: &'a ArrayShape,
    data: NonNull<u8>,
    size: usize,
    /// Whether it is an argument that has the buffer of its aliased result.
    is_in_place: bool,
}

impl<'a> Span<'a> {
    fn new(slot: Slot, shape: &'a ArrayShape, data: *mut c_void, size: usize) -> Result<Self, Misuse> {
        let expected = shape.byte_size();
        if size != expected {
            return Err(Misuse::Size { slot, shape: shape.to_string(), expected, found: size });
        }
        if data.addr().checked_add(size).is_none() {
            return Err(Misuse::Wraps(slot));
        }
        let data = if size == 0 { NonNull::<u128>::dangling().as_ptr().cast() } else { data.cast() };
        Ok(Self { slot, shape, data: NonNull::new(data).ok_or(Misuse::NullBuffer(slot))?, size, is_in_place: false })
    }

    fn start(&self) -> usize {
        self.data.addr().get()
    }

    fn end(&self) -> usize {
        self.start() + self.size
    }
}

// A run of one device on a few arrays allocates nothing.
type List<T> = SmallVec<[T; 16]>;
type ListPerDevice<T> = SmallVec<[List<T>; 1]>;

pub(crate) struct Arrays<'a> {
    /// None for an argument that lies in the buffer of its aliased result.
    pub arguments: ListPerDevice<Option<ArrayRef<'a>>>,
    pub results: ListPerDevice<ArrayMut<'a>>,
}

/// Borrows the buffers as the arrays of a run of `executable`.
///
/// # Safety
///
/// What `hlojit_run` requires of `devices` must hold as long as the arrays live.
pub(crate) unsafe fn borrow(
    executable: &Executable,
    devices: *const Buffers,
    device_count: usize,
) -> Result<Arrays<'_>, Misuse> {
    // SAFETY: the caller vouches for the lists.
    let spans = unsafe { read_spans(executable, devices, device_count) }?;
    check_overlap(&spans)?;

    let mut arrays = Arrays { arguments: SmallVec::new(), results: SmallVec::new() };
    arrays.arguments.resize_with(device_count, SmallVec::new);
    arrays.results.resize_with(device_count, SmallVec::new);
    for &Span { slot, shape, data, size, is_in_place } in &spans {
        let unfit = |error| Misuse::Array(slot, error);
        if slot.is_result {
            // SAFETY: the caller vouches for these bytes, and no other buffer has any of them.
            let bytes = unsafe { slice::from_raw_parts_mut(data.as_ptr(), size) };
            arrays.results[slot.device].push(ArrayMut::from_bytes(shape.element, &shape.dims, bytes).map_err(unfit)?);
        } else if is_in_place {
            arrays.arguments[slot.device].push(None);
        } else {
            // SAFETY: the caller vouches for these bytes, and no result has any of them.
            let bytes = unsafe { slice::from_raw_parts(data.as_ptr(), size) };
            let argument = ArrayRef::from_bytes(shape.element, &shape.dims, bytes).map_err(unfit)?;
            arrays.arguments[slot.device].push(Some(argument));
        }
    }
    Ok(arrays)
}

/// Copies the lists, so that it does no harm if a result lies on top of one.
///
/// # Safety
///
/// Each list must be null or as long as its count says.
unsafe fn read_spans(
    executable: &Executable,
    devices: *const Buffers,
    device_count: usize,
) -> Result<List<Span<'_>>, Misuse> {
    if device_count != executable.device_count() {
        return Err(Misuse::DeviceCount { expected: executable.device_count(), found: device_count });
    }
    let (parameters, result_shapes) = (executable.signature().parameters(), executable.signature().results());
    let mut spans = List::new();
    // SAFETY: the caller vouches for the list.
    for (device, buffers) in unsafe { list("devices", devices, device_count) }?.iter().enumerate() {
        check_count(device, "argument(s)", parameters.len(), buffers.argument_count)?;
        check_count(device, "result(s)", result_shapes.len(), buffers.result_count)?;
        // SAFETY: as above.
        let arguments = unsafe { list("arguments", buffers.arguments, buffers.argument_count) }?;
        // SAFETY: as above.
        let results = unsafe { list("results", buffers.results, buffers.result_count) }?;

        for (index, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
            let slot = Slot { device, is_result: false, index };
            let data = argument.data.cast_mut();
            let is_in_place = parameter.aliased_result().is_some_and(|result| results[result].data == data);
            spans.push(Span { is_in_place, ..Span::new(slot, parameter.shape(), data, argument.size)? });
        }
        for (index, (shape, result)) in result_shapes.iter().zip(results).enumerate() {
            spans.push(Span::new(Slot { device, is_result: true, index }, shape, result.data, result.size)?);
        }
    }
    Ok(spans)
}

/// # Safety
///
/// `items` must be null, or point to `count` items that last for `'a`.
unsafe fn list<'a, T>(name: &'static str, items: *const T, count: usize) -> Result<&'a [T], Misuse> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() => Err(Misuse::Null(name)),
        // SAFETY: the caller vouches for the items.
        _ => Ok(unsafe { slice::from_raw_parts(items, count) }),
    }
}

fn check_count(device: usize, list: &'static str, expected: usize, found: usize) -> Result<(), Misuse> {
    if found == expected { Ok(()) } else { Err(Misuse::BufferCount { device, list, expected, found }) }
}

/// Sweeps the buffers by address, since comparing every pair is too slow for a model with thousands of arrays.
fn check_overlap(spans: &[Span<'_>]) -> Result<(), Misuse> {
    let mut by_address: List<_> = spans.iter().filter(|span| span.size > 0 && !span.is_in_place).collect();
    by_address.sort_unstable_by_key(|span| span.start());
    // A result that passed lies beyond all earlier buffers, so the one that reaches farthest is the only one to ask.
    let mut farthest: Option<&Span<'_>> = None;
    for span in by_address {
        match farthest {
            Some(open) if span.start() < open.end() && span.slot.is_result => {
                return Err(Misuse::Overlap(span.slot, open.slot));
            }
            Some(open) if span.start() < open.end() && open.slot.is_result => {
                return Err(Misuse::Overlap(open.slot, span.slot));
            }
            Some(open) if span.end() <= open.end() => {}
            Some(_) | None => farthest = Some(span),
        }
    }
    Ok(())
}
