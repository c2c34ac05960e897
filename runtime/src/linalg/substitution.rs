//! Small triangular systems, with a right-hand side in each lane.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use hlojit_linalg::{MAX_SUBSTITUTED, Substitution};

use super::kernels::View;
use super::product::Bytes;
use crate::simd::{Float, Kernel, Vector};

/// [`Kernels::substitute`](hlojit_linalg::Kernels::substitute).
pub(super) fn substitute<V: Vector>(a: View<V::Element>, b: View<V::Element>, how: Substitution) {
    assert!(b.is_row_major() && b.rows <= MAX_SUBSTITUTED && [a.rows, a.columns] == [b.rows; 2]);
    // SAFETY: The views have sizes that fit.
    unsafe { V::enter::<System>(&System { a: Bytes::of(a), b: Bytes::of(b), how }, null(), null(), null_mut()) }
}

#[derive(Clone, Copy)]
struct System {
    a: Bytes,
    b: Bytes,
    how: Substitution,
}

impl Kernel for System {
    type Arguments = Self;

    #[inline(always)]
    unsafe fn run<V: Vector>(&system: &Self, _: *const u8, _: *const u8, _: *mut u8) {
        let mut column = 0;
        // SAFETY: Each call starts within the rows, and masks what lies past them.
        unsafe {
            // Several vectors hide the latency from one unknown to the next.
            while column + 3 * V::LANES < system.b.columns {
                column += system.solve::<V, 4>(column);
            }
            while column + V::LANES < system.b.columns {
                column += system.solve::<V, 2>(column);
            }
            if column < system.b.columns {
                system.solve::<V, 1>(column);
            }
        }
    }
}

impl System {
    /// Returns the number of columns that it has done.
    #[inline(always)]
    unsafe fn solve<V: Vector, const VECTORS: usize>(&self, column: usize) -> usize {
        let Self { a, b, how } = self;
        let width = (VECTORS * V::LANES).min(b.columns - column);
        let place = |step: usize| if how.lower { step } else { b.rows - 1 - step };
        let lanes = |vector: usize| if vector + 1 < VECTORS { V::LANES } else { width - vector * V::LANES };
        let minus_one = V::Element::nearest(-1.0);
        let mut rows = [MaybeUninit::<[V; VECTORS]>::uninit(); MAX_SUBSTITUTED];
        let rows = &mut rows[..b.rows];
        // SAFETY: The caller's promise, and the first loop writes every row that the second one reads.
        unsafe {
            for (step, row) in rows.iter_mut().enumerate() {
                for (k, vector) in row.write([V::zero(); VECTORS]).iter_mut().enumerate() {
                    *vector = V::load_first(b.at(place(step), column + k * V::LANES), lanes(k));
                }
            }
            for step in 0..b.rows {
                let i = place(step);
                let mut x = rows[step].assume_init();
                for (k, x) in x.iter_mut().enumerate() {
                    if !how.unit_diagonal {
                        *x = divided(*x, *a.at(i, i));
                    }
                    x.store_first(b.at(i, column + k * V::LANES), lanes(k));
                }
                for (later, row) in (step + 1..).zip(&mut rows[step + 1..]) {
                    let factor = V::splat(*a.at::<V::Element>(place(later), i) * minus_one);
                    for (vector, x) in row.assume_init_mut().iter_mut().zip(&x) {
                        *vector = x.mul_add(factor, *vector);
                    }
                }
            }
        }
        width
    }
}

/// The optimiser makes this one instruction.
#[inline(always)]
fn divided<V: Vector>(vector: V, divisor: V::Element) -> V {
    let mut lanes = vector.to_array();
    for lane in &mut lanes[..V::LANES] {
        *lane = *lane / divisor;
    }
    V::from_slice(&lanes)
}
