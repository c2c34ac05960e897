//! Bounds on the memory that `rustfft` and `realfft` take to plan a transform. They offer no way to ask, or to fail.

use super::FftShape;
use crate::Tables;
use crate::precision::Precision;

/// Every planner splits these factors off a length. What is left may need a convolution.
const RADICES: [usize; 5] = [2, 3, 5, 7, 11];

/// Covers the plan's own structure, and the padding of its tables to whole vectors.
const OVERHEAD_ELEMENTS: usize = 1 << 10;

pub(super) fn bound(shape: &FftShape) -> Tables {
    let element_bytes = match shape.precision {
        Precision::F32 => 2 * size_of::<f32>(),
        Precision::F64 => 2 * size_of::<f64>(),
    };
    let along = |(axis, &length): (usize, &usize)| {
        // A real row of even length is transformed as a complex one of half that, and then untangled by a table.
        let is_halved = shape.is_real && axis + 1 == shape.lengths.len() && length.is_multiple_of(2);
        let (length, untangling) = if is_halved { (length / 2, length / 2) } else { (length, 0) };
        let convolution = convolution_length(length);
        // The twiddle factors of a transform's stages are about as many as its points. A convolution has those of its
        // own transform, and the spectrum of its filter, which is computed from a copy with scratch memory.
        let twiddles = |points: usize| points + points / 4;
        let kept = OVERHEAD_ELEMENTS + untangling + twiddles(length) + twiddles(convolution) + convolution;
        // Some twiddle factors are gathered in a vector of twice their number.
        let temporary = 2 * (length + convolution);
        Tables { kept: kept * element_bytes, temporary: temporary * element_bytes }
    };
    shape.lengths.iter().enumerate().map(along).fold(Tables::default(), Tables::then)
}

/// The longest convolution that Bluestein's or Rader's algorithm may use for the large factors of `length`.
fn convolution_length(mut length: usize) -> usize {
    for radix in RADICES {
        while length.is_multiple_of(radix) {
            length /= radix;
        }
    }
    if length == 1 { 0 } else { (2 * length).next_power_of_two() }
}
