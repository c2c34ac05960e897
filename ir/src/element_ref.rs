//! Single elements of arrays of any type, for comparing and reporting them.

use crate::{Array, ArrayRef, ElementKind, ElementType};
use std::fmt;

/// One element of an array. It displays as in a literal.
#[derive(Clone, Copy, Debug)]
pub struct ElementRef<'a> {
    element: ElementType,
    bytes: &'a [u8],
}

impl<'a> ElementRef<'a> {
    /// The element at a place in row-major order.
    pub fn at(array: &'a Array, index: usize) -> Self {
        let element = array.shape().element;
        Self { element, bytes: &array.bytes()[index * element.size()..][..element.size()] }
    }

    /// Every element, in row-major order.
    pub fn all(array: &'a Array) -> impl ExactSizeIterator<Item = Self> {
        (0..array.shape().element_count()).map(|index| Self::at(array, index))
    }

    /// The real and the imaginary part. An integer is rounded.
    pub fn parts(self) -> [f64; 2] {
        match self.element.kind() {
            ElementKind::Float(format) => [format.decode(bits(self.bytes)), 0.0],
            ElementKind::Complex(element) => {
                let (real, imaginary) = self.bytes.split_at(element.size());
                [real, imaginary].map(|bytes| Self { element, bytes }.parts()[0])
            }
            ElementKind::Pred | ElementKind::Signed | ElementKind::Unsigned => [self.integer() as f64, 0.0],
        }
    }

    /// Whether either part is NaN.
    pub fn is_nan(self) -> bool {
        self.parts().into_iter().any(f64::is_nan)
    }

    /// Whether both parts are finite.
    pub fn is_finite(self) -> bool {
        self.parts().into_iter().all(f64::is_finite)
    }

    /// The absolute value, without a part that is not finite.
    pub fn magnitude(self) -> f64 {
        self.parts().into_iter().filter(|part| part.is_finite()).fold(0.0, f64::hypot)
    }

    /// How far it is from another of its type, or `None` if they are the same.
    ///
    /// Any NaN is the same as any other, and infinitely far from a number. The two zeros differ, by 0.
    pub fn distance(self, other: Self) -> Option<f64> {
        if self.bytes == other.bytes {
            return None;
        }
        if !self.is_valid() || !other.is_valid() {
            return Some(f64::INFINITY);
        }
        if !self.element.is_float() && !self.element.is_complex() {
            return Some(self.integer().abs_diff(other.integer()) as f64);
        }
        let pairs = self.parts().into_iter().zip(other.parts());
        let unequal = pairs.filter(|(a, b)| a.to_bits() != b.to_bits() && !(a.is_nan() && b.is_nan()));
        unequal.map(|(a, b)| if (a - b).is_nan() { f64::INFINITY } else { (a - b).abs() }).reduce(f64::hypot)
    }

    fn is_valid(self) -> bool {
        self.element.bits() >= u8::BITS || self.bytes[0] >> self.element.bits() == 0
    }

    fn integer(self) -> i128 {
        let (bits, width) = (bits(self.bytes), self.element.bits());
        let is_negative = self.element.kind() == ElementKind::Signed && bits >> (width - 1) == 1;
        i128::from(bits) - (i128::from(is_negative) << width)
    }
}

impl fmt::Display for ElementRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ArrayRef::from_bytes(self.element, &[], self.bytes) {
            Ok(scalar) => scalar.fmt(f),
            Err(_) => write!(f, "the invalid byte {:#04x}", self.bytes[0]),
        }
    }
}

/// The index along each axis of a place in row-major order.
pub fn coordinates(dims: &[usize], mut index: usize) -> Vec<usize> {
    let mut coordinates = vec![0; dims.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(dims).rev() {
        (index, *coordinate) = (index / size, index % size);
    }
    coordinates
}

/// The number in up to eight `bytes` of native order.
pub(crate) fn bits(bytes: &[u8]) -> u64 {
    let mut wide = [0; 8];
    let start = if cfg!(target_endian = "little") { 0 } else { wide.len() - bytes.len() };
    wide[start..][..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(wide)
}
