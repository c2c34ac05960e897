//! The Rust types of elements, and casts between their slices and bytes.

use super::{ArrayError, check_high_bits};
use crate::ElementType;
use num_complex::Complex;
use std::{fmt, slice};

mod sealed {
    /// Implemented only for types without padding, in which every bit pattern is a value, and for `bool`.
    pub trait Sealed {}
}

/// A Rust type that is laid out as an HLO element type is.
///
/// Types without a Rust twin, such as `s4` and the 8-bit floats, are passed as bytes.
pub trait Element: sealed::Sealed + Copy + fmt::Debug + PartialEq + Send + Sync + 'static {
    /// The HLO element type.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($native:ty => $variant:ident,)*) => {$(
        impl sealed::Sealed for $native {}

        impl Element for $native {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

elements! {
    bool => Pred,
    i8 => S8,
    i16 => S16,
    i32 => S32,
    i64 => S64,
    u8 => U8,
    u16 => U16,
    u32 => U32,
    u64 => U64,
    half::f16 => F16,
    half::bf16 => Bf16,
    f32 => F32,
    f64 => F64,
    Complex<f32> => C64,
    Complex<f64> => C128,
}

pub(super) fn as_bytes<T: Element>(elements: &[T]) -> &[u8] {
    // SAFETY: elements have no padding, so all their bytes are initialised.
    unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// # Safety
///
/// If `T` is `bool`, only 0 and 1 may be written to the result.
pub(super) unsafe fn as_bytes_mut<T: Element>(elements: &mut [T]) -> &mut [u8] {
    // SAFETY: elements have no padding, and the caller writes no byte that would make one invalid.
    unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}

pub(super) fn from_bytes<T: Element>(bytes: &[u8]) -> Result<&[T], ArrayError> {
    if bytes.is_empty() {
        return Ok(&[]);
    }
    check_alignment(T::TYPE, bytes)?;
    check_high_bits(T::TYPE, bytes)?;
    // SAFETY: the start is aligned and the length rounds down. Every bit pattern is an element, but for the high bits
    // of a `bool`, which are zero.
    Ok(unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) })
}

pub(super) fn from_bytes_mut<T: Element>(bytes: &mut [u8]) -> Result<&mut [T], ArrayError> {
    let length = from_bytes::<T>(bytes)?.len();
    if length == 0 {
        return Ok(&mut []);
    }
    // SAFETY: `from_bytes` found that many aligned and valid elements, and elements have no padding.
    Ok(unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), length) })
}

pub(super) fn check_alignment(element: ElementType, bytes: &[u8]) -> Result<(), ArrayError> {
    let alignment = element.part().size();
    if bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(alignment) {
        return Ok(());
    }
    Err(ArrayError::Misaligned { element, alignment })
}
