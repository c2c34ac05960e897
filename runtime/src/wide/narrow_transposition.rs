//! The transpose of a matrix of 8- or 16-bit elements, by squares whose rows are 64-bit words.

use super::transposition::BAND;

/// The arguments are those of [`TransposeFn`](super::transposition::TransposeFn). `SIDE` elements fill a word.
pub(crate) unsafe extern "C" fn transpose_narrow<const SIDE: usize>(
    out: *mut u8,
    out_stride: usize,
    input: *const u8,
    input_stride: usize,
    rows: usize,
    columns: usize,
) {
    let bytes = size_of::<u64>() / SIDE;
    let from = |row: usize, column: usize| input.wrapping_add((column * input_stride + row) * bytes);
    let to = |row: usize, column: usize| out.wrapping_add((row * out_stride + column) * bytes);
    if rows < SIDE || columns < SIDE {
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            // SAFETY: generated code passes two separate matrices of these sizes.
            unsafe { to(row, column).copy_from_nonoverlapping(from(row, column), bytes) };
        }
        return;
    }
    for band in (0..rows).step_by(BAND) {
        // The last square along each side overlaps the one before.
        for column in (0..columns).step_by(SIDE).map(|column| column.min(columns - SIDE)) {
            for row in (band..rows.min(band + BAND)).step_by(SIDE).map(|row| row.min(rows - SIDE)) {
                // SAFETY: the square lies within the input.
                let load = |line| u64::from_le_bytes(unsafe { from(row, column + line).cast::<[u8; 8]>().read() });
                for (line, word) in transposed::<SIDE>(std::array::from_fn(load)).into_iter().enumerate() {
                    // SAFETY: the square lies within the output.
                    unsafe { to(row + line, column).cast::<[u8; 8]>().write(word.to_le_bytes()) };
                }
            }
        }
    }
}

/// Swaps the two quarters off the diagonal, and then does the same within each quarter.
#[inline(always)]
fn transposed<const SIDE: usize>(mut words: [u64; SIDE]) -> [u64; SIDE] {
    for round in 0..SIDE.ilog2() {
        let (distance, shift) = (SIDE >> (round + 1), u32::BITS >> round);
        let low_parts = u64::MAX / ((1 << shift) + 1);
        for upper in 0..SIDE {
            if upper & distance == 0 {
                let difference = (words[upper] >> shift ^ words[upper + distance]) & low_parts;
                words[upper] ^= difference << shift;
                words[upper + distance] ^= difference;
            }
        }
    }
    words
}
