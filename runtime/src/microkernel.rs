//! The inner loop of matrix products and convolutions: a tile of sums in registers, to which outer products are added.
//!
//! A [`Feed`] says where the factors of each step are. A matrix product feeds it by strides (`matmul::outer`), and a
//! convolution through tables of offsets (`convolution::tiles`).

use crate::simd::{Vector, sum_each};

/// A walk along the summed axis in the two operands of a tile.
pub(crate) trait Feed {
    /// Whether a row has a factor for each column, and not one for all.
    const ROWS_ARE_WIDE: bool;
    /// The same for the factors that all rows share.
    const SHARED_IS_WIDE: bool;

    /// Where this step's factors for one row are.
    fn row(&self, row: usize) -> *const u8;
    /// Where this step's factors for all rows are.
    fn shared(&self) -> *const u8;
    /// Moves to the next step, which need not exist.
    fn advance(&mut self);
}

/// One row of a tile. If `MASKED`, only the lanes of a mask count in its last vector.
#[derive(Clone, Copy)]
pub(crate) struct Row<V, const VECTORS: usize, const MASKED: bool>([V; VECTORS]);

/// The mask for the last vector of a row of `columns`.
#[inline(always)]
pub(crate) fn last_vector_mask<V: Vector>(columns: usize) -> V::Mask {
    V::mask((columns - 1) % V::LANES + 1)
}

/// Adds one outer product to `sums`, and advances the feed.
///
/// # Safety
///
/// The feed's addresses must be valid for a [`Row`] where they are wide, and else for one element.
#[inline(always)]
pub(crate) unsafe fn step<V: Vector, F: Feed, const ROWS: usize, const VECTORS: usize, const MASKED: bool>(
    sums: &mut [Row<V, VECTORS, MASKED>; ROWS],
    feed: &mut F,
    mask: V::Mask,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let Row(shared) = Row::<V, VECTORS, MASKED>::load(feed.shared(), F::SHARED_IS_WIDE, mask);
        for (row, Row(sums)) in sums.iter_mut().enumerate() {
            let Row(own) = Row::<V, VECTORS, MASKED>::load(feed.row(row), F::ROWS_ARE_WIDE, mask);
            for vector in 0..VECTORS {
                sums[vector] = own[vector].mul_add(shared[vector], sums[vector]);
            }
        }
    }
    feed.advance();
}

impl<V: Vector, const VECTORS: usize, const MASKED: bool> Row<V, VECTORS, MASKED> {
    #[inline(always)]
    pub(crate) fn zero() -> Self {
        Self([V::zero(); VECTORS])
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        for vector in 0..VECTORS {
            self.0[vector] = self.0[vector] + other.0[vector];
        }
    }

    #[inline(always)]
    pub(crate) fn add_multiple(&mut self, factor: V, other: &Self) {
        for vector in 0..VECTORS {
            self.0[vector] = other.0[vector].mul_add(factor, self.0[vector]);
        }
    }

    /// The sum of all lanes.
    #[inline(always)]
    pub(crate) fn total(&self) -> V::Element {
        let mut total = self.0[0];
        for &vector in &self.0[1..] {
            total = total + vector;
        }
        sum_each([total]).to_array()[0]
    }

    /// Loads a row if `is_wide`, and else repeats one element. `from` must be valid for that.
    #[inline(always)]
    pub(crate) unsafe fn load(from: *const u8, is_wide: bool, mask: V::Mask) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if !is_wide {
                return Self([V::splat(*from.cast()); VECTORS]);
            }
            let mut row = Self::zero();
            for (index, vector) in row.0.iter_mut().enumerate() {
                let from = from.add(index * size_of::<V>()).cast();
                *vector = if MASKED && index == VECTORS - 1 { V::load_masked(from, mask) } else { V::load(from) };
            }
            row
        }
    }

    /// `to` must be valid for a row.
    #[inline(always)]
    pub(crate) unsafe fn store(&self, to: *mut u8, mask: V::Mask) {
        for (index, vector) in self.0.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                let to = to.add(index * size_of::<V>()).cast();
                if MASKED && index == VECTORS - 1 { vector.store_masked(to, mask) } else { vector.store(to) }
            }
        }
    }
}
