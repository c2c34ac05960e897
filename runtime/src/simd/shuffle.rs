//! Movement across lanes, built from [`Vector::swap_blocks`].

use super::{MAX_LANES, Vector};

/// Transposes the square that the first `V::LANES` vectors form.
#[inline(always)]
pub(crate) fn transpose<V: Vector>(rows: &mut [V; MAX_LANES]) {
    swap_corners::<V, 1>(rows);
    swap_corners::<V, 2>(rows);
    swap_corners::<V, 4>(rows);
    swap_corners::<V, 8>(rows);
}

/// Swaps the off-diagonal quarters of every square of `2 * SIZE` lanes.
#[inline(always)]
fn swap_corners<V: Vector, const SIZE: usize>(rows: &mut [V; MAX_LANES]) {
    if SIZE >= V::LANES {
        return;
    }
    for pair in 0..V::LANES / 2 {
        let upper = pair / SIZE * 2 * SIZE + pair % SIZE;
        (rows[upper], rows[upper + SIZE]) = V::swap_blocks(rows[upper], rows[upper + SIZE], SIZE);
    }
}

/// Returns a vector whose lane `i` is the sum of the lanes of `vectors[i]`, added as a balanced tree.
///
/// `COUNT` is a power of two, and at most `V::LANES`.
#[inline(always)]
pub(crate) fn sum_each<V: Vector, const COUNT: usize>(mut vectors: [V; COUNT]) -> V {
    add_neighbours::<V, COUNT, 1>(&mut vectors);
    add_neighbours::<V, COUNT, 2>(&mut vectors);
    add_neighbours::<V, COUNT, 4>(&mut vectors);
    add_neighbours::<V, COUNT, 8>(&mut vectors);

    vectors[0]
}

/// Adds lanes that are `SIZE` apart, which halves the number of vectors until one is left.
#[inline(always)]
fn add_neighbours<V: Vector, const COUNT: usize, const SIZE: usize>(vectors: &mut [V; COUNT]) {
    if SIZE >= V::LANES {
        return;
    }
    for pair in 0..COUNT.div_ceil(2 * SIZE) {
        let first = pair * 2 * SIZE;
        let second = if SIZE < COUNT { first + SIZE } else { first };
        let (even, odd) = V::swap_blocks(vectors[first], vectors[second], SIZE);
        vectors[first] = even + odd;
    }
}
