//! The transpose of a matrix, a square of vectors at a time.

use super::narrow_transposition::transpose_narrow;
use crate::precision::Precision;
use crate::simd::{Kernel, MAX_LANES, Vector, WithVector, transpose, with_vector};
use crate::target::Target;

/// `(out, out_stride, input, input_stride, rows, columns)` sets `out[r][c] = input[c][r]`; strides are in elements.
pub(crate) type TransposeFn = unsafe extern "C" fn(*mut u8, usize, *const u8, usize, usize, usize);

/// For elements of 1, 2, 4 or 8 bytes.
pub(crate) fn transpose_function(target: Target, bytes: usize) -> TransposeFn {
    struct Choose;
    impl WithVector for Choose {
        type Output = TransposeFn;

        fn apply<V: Vector>(self) -> TransposeFn {
            transpose_matrix::<V>
        }
    }
    match bytes {
        1 => transpose_narrow::<8>,
        2 => transpose_narrow::<4>,
        4 => with_vector(target, Precision::F32, Choose),
        _ => with_vector(target, Precision::F64, Choose),
    }
}

pub(crate) unsafe extern "C" fn transpose_matrix<V: Vector>(
    out: *mut u8,
    out_stride: usize,
    input: *const u8,
    input_stride: usize,
    rows: usize,
    columns: usize,
) {
    // SAFETY: generated code passes matrices of these sizes.
    unsafe {
        V::enter::<Transpose>(&Transpose { out_stride, input_stride, rows, columns }, input, std::ptr::null(), out)
    }
}

/// The rows of the output that are filled together. Their cache lines, 16 KiB, stay in the first level until full.
pub(super) const BAND: usize = 256;

struct Transpose {
    out_stride: usize,
    input_stride: usize,
    rows: usize,
    columns: usize,
}

impl Kernel for Transpose {
    type Arguments = Self;

    /// Follows a few rows of the input at a time, which the hardware then prefetches.
    #[inline(always)]
    unsafe fn run<V: Vector>(matrix: &Self, input: *const u8, _: *const u8, out: *mut u8) {
        let (input, out) = (input.cast::<V::Element>(), out.cast::<V::Element>());
        for band in (0..matrix.rows).step_by(BAND) {
            for column in (0..matrix.columns).step_by(V::LANES) {
                for row in (band..matrix.rows.min(band + BAND)).step_by(V::LANES) {
                    let (rows, columns) = (V::LANES.min(matrix.rows - row), V::LANES.min(matrix.columns - column));
                    // SAFETY: the square starts within both matrices, and is cut to end within them.
                    unsafe {
                        let (from, to) =
                            (input.add(column * matrix.input_stride + row), out.add(row * matrix.out_stride + column));
                        if rows == V::LANES && columns == V::LANES {
                            matrix.square::<V>(from, to, V::LANES, V::LANES);
                        } else {
                            matrix.square::<V>(from, to, rows, columns);
                        }
                    }
                }
            }
        }
    }
}

impl Transpose {
    /// # Safety
    ///
    /// Both matrices must have room for the sizes.
    #[inline(always)]
    unsafe fn square<V: Vector>(&self, from: *const V::Element, to: *mut V::Element, rows: usize, columns: usize) {
        // SAFETY: the masks keep every access within the sizes.
        unsafe {
            let mut vectors = [V::zero(); MAX_LANES];
            for (column, vector) in vectors.iter_mut().enumerate().take(columns) {
                let from = from.add(column * self.input_stride);
                *vector = if rows == V::LANES { V::load(from) } else { V::load_masked(from, V::mask(rows)) };
            }
            transpose(&mut vectors);
            for (row, &vector) in vectors.iter().enumerate().take(rows) {
                let to = to.add(row * self.out_stride);
                if columns == V::LANES { vector.store(to) } else { vector.store_masked(to, V::mask(columns)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposes_keep_bits_and_stay_within_their_matrices() {
        for target in Target::each_instruction_set() {
            for (rows, columns) in [(1, 1), (16, 32), (19, 35), (300, 5)] {
                let input: Vec<u32> = (0..columns * (rows + 2)).map(|at| 0x7f80_0001 + at as u32).collect();
                let mut out = vec![0u32; rows * (columns + 1)];
                let function = transpose_function(target, size_of::<u32>());
                // SAFETY: both vectors hold matrices of these sizes and strides.
                unsafe {
                    function(out.as_mut_ptr().cast(), columns + 1, input.as_ptr().cast(), rows + 2, rows, columns)
                };
                for (at, &found) in out.iter().enumerate() {
                    let (row, column) = (at / (columns + 1), at % (columns + 1));
                    assert_eq!(found, if column < columns { input[column * (rows + 2) + row] } else { 0 });
                }
            }
        }
    }
}
