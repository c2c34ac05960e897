//! A real row of even length is transformed as a complex one of its pairs. These steps go between the two spectra.

use super::butterflies::{Split, root};
use crate::precision::Precision;
use crate::simd::{Float, Lane, lane_entry};
use crate::target::Target;

/// The row's spectrum at a frequency and at its mirror image, from that of the pairs.
#[inline(always)]
pub(super) fn separated<V: Lane>(own: Split<V>, mirror: Split<V>, root: Split<V>) -> [Split<V>; 2] {
    let (a, b) = (own.scaled(0.5), mirror.scaled(0.5));
    let even = Split { re: a.re + b.re, im: a.im - b.im };
    let odd = Split { re: a.im + b.im, im: b.re - a.re }.times(root);
    [even + odd, Split { re: even.re - odd.re, im: odd.im - even.im }]
}

/// The reverse of [`separated`], times two.
#[inline(always)]
pub(super) fn joined<V: Lane>(a: Split<V>, b: Split<V>, root: Split<V>) -> [Split<V>; 2] {
    let even = Split { re: a.re + b.re, im: a.im - b.im };
    // With its parts swapped, a number is multiplied by the conjugate of the root.
    let odd = Split { re: a.re - b.re, im: a.im + b.im }.swapped().times(root).swapped();
    [even.with_quarter_turns(odd)[1], Split { re: even.re + odd.im, im: odd.re - even.im }]
}

/// The step for one long row, with neighbouring frequencies in the lanes.
pub(super) struct Untangler<T> {
    entry: unsafe fn(*mut u8, *const u8, usize, bool),
    roots: Vec<[T; 2]>,
    pairs: usize,
}

impl<T: Float> Untangler<T> {
    pub fn new(pairs: usize, target: Target) -> Option<Self> {
        let precision = if T::BITS == 32 { Precision::F32 } else { Precision::F64 };
        let (entry, _) = lane_entry!(target, precision, untangle(row: *mut u8, roots: *const u8, pairs: usize, is_inverse: bool) -> ())?;
        Some(Self { entry, roots: (0..=pairs / 2).map(|k| root(k, 2 * pairs)).collect(), pairs })
    }

    /// The row has one more number than there are pairs.
    pub fn run(&self, row: &mut [[T; 2]], is_inverse: bool) {
        let ([re, im], [last, _]) = (row[0], row[self.pairs]);
        // A frequency that is its own mirror image has no imaginary part in a real signal.
        row[0] = if is_inverse { [re + last, re - last] } else { [re + im, T::default()] };
        row[self.pairs] = [re - im, T::default()];
        // SAFETY: The row and the roots have these lengths, and the target proves the entry's features.
        unsafe { (self.entry)(row.as_mut_ptr().cast(), self.roots.as_ptr().cast(), self.pairs, is_inverse) }
    }
}

/// Does every frequency from 1 to below `pairs`. `roots` reaches to half of that.
#[inline(always)]
unsafe fn untangle<V: Lane>(row: *mut u8, roots: *const u8, pairs: usize, is_inverse: bool) {
    let (row, roots) = (row.cast::<[V::Element; 2]>(), roots.cast::<[V::Element; 2]>());
    let mut k = 1;
    // SAFETY: The caller's promise. A step's two ranges share at most the middle, and are both read first.
    unsafe {
        while k + V::LANES - 1 <= pairs / 2 {
            let (own, mirror) = (row.add(k), row.add(pairs - k + 1 - V::LANES));
            let (a, b, root) = (Split::<V>::load(own), reversed(Split::load(mirror)), Split::load(roots.add(k)));
            let [a, b] = if is_inverse { joined(a, b, root) } else { separated(a, b, root) };
            reversed(b).store(mirror);
            a.store(own);
            k += V::LANES;
        }
        for k in k..=pairs / 2 {
            let (a, b, root) =
                (Split::splat(*row.add(k)), Split::splat(*row.add(pairs - k)), Split::splat(*roots.add(k)));
            let [a, b]: [Split<V::Element>; 2] = if is_inverse { joined(a, b, root) } else { separated(a, b, root) };
            *row.add(pairs - k) = [b.re, b.im];
            *row.add(k) = [a.re, a.im];
        }
    }
}

/// The optimiser makes this one shuffle for each part.
#[inline(always)]
fn reversed<V: Lane>(number: Split<V>) -> Split<V> {
    let number = swap_neighbours::<V, 2>(swap_neighbours::<V, 1>(number));
    swap_neighbours::<V, 8>(swap_neighbours::<V, 4>(number))
}

#[inline(always)]
fn swap_neighbours<V: Lane, const SIZE: usize>(number: Split<V>) -> Split<V> {
    if SIZE >= V::LANES {
        return number;
    }
    let (even, odd) = V::swap_blocks(number.re, number.im, SIZE);
    let (re, im) = V::swap_blocks(odd, even, SIZE);
    Split { re, im }
}
