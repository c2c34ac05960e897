//! The inner loops, on slices.

use std::cell::Cell;

use num_traits::{Float, Zero};

use crate::number::{Number, Real};

thread_local! {
    /// Set by the solver that this thread works for. An argument would have to pass through every algorithm.
    pub(crate) static MAY_USE_WIDE_VECTORS: Cell<bool> = const { Cell::new(true) };
}

/// Compiles a block for the widest vectors that the processor has. That changes no result, since the loops here fix the
/// order of their sums and fuse nothing. Only what is inlined into the block gains.
macro_rules! wide {
    ($block:block) => {
        $crate::vector::dispatch(
            #[inline(always)]
            || $block,
        )
    };
}
pub(crate) use wide;

/// The bound makes the closure's own body its `FnOnce`. Otherwise that is a shim, which is compiled for narrow vectors.
#[inline(always)]
pub(crate) fn dispatch<R>(block: impl FnOnce() -> R) -> R {
    let instructions = if MAY_USE_WIDE_VECTORS.get() { pulp::Arch::new() } else { pulp::Arch::Scalar };
    instructions.dispatch(block)
}

/// Independent sums, which let a long dot product use vector instructions.
const LANES: usize = 8;

#[inline(always)]
fn total<T: Number>([a, b, c, d, e, f, g, h]: [T; LANES]) -> T {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// The sum of `term` over the pairs of two slices of one length.
#[inline(always)]
pub(crate) fn sum_pairs<T: Number>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut sum = T::zero();
    if !a_chunks.is_empty() {
        let mut lanes = [T::zero(); LANES];
        for (a, b) in a_chunks.iter().zip(b_chunks) {
            for lane in 0..LANES {
                lanes[lane] += term(a[lane], b[lane]);
            }
        }
        sum = total(lanes);
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum += term(a, b);
    }
    sum
}

/// `aᴴ b`.
#[inline(always)]
pub(crate) fn inner_product<T: Number>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, |a, b| a.conjugate() * b)
}

/// `target -= factor * source`.
#[inline(always)]
pub(crate) fn subtract_multiple<T: Number>(target: &mut [T], factor: T, source: &[T]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target -= factor * source;
    }
}

/// `x *= factor`.
#[inline(always)]
pub(crate) fn scale<T: Number>(x: &mut [T], factor: T) {
    for x in x {
        *x *= factor;
    }
}

/// `x *= factor`, which leaves the parts of a complex number apart.
#[inline(always)]
pub(crate) fn scale_by_real<T: Number>(x: &mut [T], factor: T::Part) {
    for x in x {
        *x = x.times_real(factor);
    }
}

/// The largest absolute value of a real or imaginary part. NaN does not count.
pub(crate) fn largest_part<T: Number>(x: &[T]) -> T::Part {
    x.iter().fold(T::Part::zero(), |largest, x| largest.max(x.re().abs()).max(x.im().abs()))
}

/// The place of the first of the largest values.
pub(crate) fn place_of_largest<R: Real>(values: impl Iterator<Item = R>) -> usize {
    let best = values.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(place, _)| place)
}

/// The Euclidean norm, over the whole range of the type.
#[inline]
pub(crate) fn norm<T: Number>(x: &[T]) -> T::Part {
    let squares = inner_product(x, x).re();
    if squares.is_nan() || (squares > T::Part::tiny() && squares.is_finite()) { squares.sqrt() } else { scaled_norm(x) }
}

#[cold]
fn scaled_norm<T: Number>(x: &[T]) -> T::Part {
    let largest = largest_part(x);
    if largest.is_zero() || largest.is_infinite() {
        return largest;
    }
    largest * sum_pairs(x, x, |a, b| a.over_real(largest).conjugate() * b.over_real(largest)).re().sqrt()
}
