//! Feeds the micro-kernel with parts of the matrices that a factorisation works on in place.
//!
//! Their sizes change at every step, so nothing is planned: a panel of the right operand stays in the first-level cache
//! while the rows of the left one pass by.

use std::cell::RefCell;
use std::ptr::{null, null_mut};

use super::kernels::View;
use crate::microkernel::{Feed, Row, last_vector_mask, step};
use crate::simd::{CACHE_LINE, Float, Kernel, Vector, prefetch};
use crate::wide::transpose_matrix;

/// The terms that are summed at a time. A panel of the widest tiles is then 32 KiB.
const DEPTH: usize = 128;

/// With 2 or 4 vectors a row, the sums take three quarters of the registers.
const TILE_ROWS: usize = 6;

/// An operand that no more tiles than this read is not worth a copy that only brings its rows together.
const FEW_TILES: usize = 4;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is read through pointers")] [u8; CACHE_LINE]);

thread_local! {
    /// The packed operands, which `Problem::packing_bytes` bounds.
    static PACKED: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

/// [`Kernels::copy`](hlojit_linalg::Kernels::copy).
pub(super) fn copy<V: Vector>(target: View<V::Element>, source: View<V::Element>) {
    let View { rows, columns, .. } = target;
    assert!(target.is_row_major() && [source.rows, source.columns] == [rows, columns]);
    // SAFETY: Both views have these sizes and layouts, and they do not overlap.
    unsafe {
        if source.is_row_major() {
            V::enter::<CopyRows>(&[Bytes::of(target), Bytes::of(source)], null(), null(), null_mut());
        } else {
            assert!(source.is_column_major());
            let (to, from) = (target.at(0, 0).cast(), source.at(0, 0).cast());
            transpose_matrix::<V>(to, target.strides[0], from, source.strides[1], rows, columns);
        }
    }
}

/// [`Kernels::product`](hlojit_linalg::Kernels::product).
pub(super) fn multiply<V: Vector>(c: View<V::Element>, a: View<V::Element>, b: View<V::Element>, subtract: bool) {
    assert!(c.is_row_major() && [a.rows, a.columns, b.columns] == [c.rows, b.rows, c.columns]);
    let width = V::REGISTERS / 8 * V::LANES;
    let depth = a.columns.min(DEPTH);
    let packs_a = !a.is_row_major() && c.columns > width / 2;
    let packs_b = !b.is_row_major() || (c.rows > FEW_TILES * TILE_ROWS && b.strides[0] > width);
    // The padding keeps the rows of a tile in different sets of the cache.
    let a_stride = depth.next_multiple_of(V::LANES) + V::LANES;
    let b_elements = depth * width;
    let elements = b_elements + if packs_a { c.rows * a_stride } else { 0 };
    PACKED.with_borrow_mut(|packed| {
        let lines = (elements * size_of::<V::Element>()).div_ceil(CACHE_LINE);
        if packed.len() < lines {
            *packed = vec![Line([0; CACHE_LINE]); lines];
        }
        let packed = packed.as_mut_ptr().cast::<V::Element>();
        let pack = |source: View<V::Element>, offset: usize, stride: usize| {
            // SAFETY: The memory has room for both operands.
            let target = unsafe { source.moved_to(packed.add(offset), stride) };
            copy::<V>(target, source);
            target
        };
        // A product without terms still writes its zeros.
        for first in (0..a.columns.max(1)).step_by(DEPTH) {
            let a = a.part([0, first], [c.rows, DEPTH]);
            let a = if packs_a { pack(a, b_elements, a_stride) } else { a };
            for column in (0..c.columns).step_by(width) {
                let b = b.part([first, column], [DEPTH, width]);
                let b = if packs_b { pack(b, 0, width) } else { b };
                let c = Bytes::of(c.part([0, column], [c.rows, width]));
                let panel = Panel { c, a: Bytes::of(a), b: Bytes::of(b), subtract, accumulate: subtract || first > 0 };
                // SAFETY: The views have sizes that fit, and the panel is no wider than a tile.
                unsafe { V::enter::<Panel>(&panel, null(), null(), null_mut()) };
            }
        }
    });
}

/// A [`View`] without its type, as the arguments of a [`Kernel`] must be. The strides count bytes.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    start: *mut u8,
    pub rows: usize,
    pub columns: usize,
    strides: [usize; 2],
}

impl Bytes {
    pub fn of<E>(view: View<E>) -> Self {
        let strides = [view.strides[0] * size_of::<E>(), view.strides[1] * size_of::<E>()];
        Self { start: view.at(0, 0).cast(), rows: view.rows, columns: view.columns, strides }
    }

    #[inline(always)]
    pub fn at<E>(&self, row: usize, column: usize) -> *mut E {
        self.start.wrapping_add(row * self.strides[0] + column * self.strides[1]).cast()
    }
}

/// Copies the second of two row-major matrices to the first. Their rows are too short for a call each.
struct CopyRows;

impl Kernel for CopyRows {
    type Arguments = [Bytes; 2];

    #[inline(always)]
    unsafe fn run<V: Vector>(&[target, source]: &[Bytes; 2], _: *const u8, _: *const u8, _: *mut u8) {
        for row in 0..target.rows {
            for column in (0..target.columns).step_by(V::LANES) {
                let count = target.columns - column;
                // SAFETY: That leaves out what lies past the row.
                unsafe { V::load_first(source.at(row, column), count).store_first(target.at(row, column), count) };
            }
        }
    }
}

/// A product whose result is one tile wide.
#[derive(Clone, Copy)]
struct Panel {
    c: Bytes,
    a: Bytes,
    b: Bytes,
    subtract: bool,
    accumulate: bool,
}

impl Kernel for Panel {
    type Arguments = Self;

    #[inline(always)]
    unsafe fn run<V: Vector>(&panel: &Self, _: *const u8, _: *const u8, _: *mut u8) {
        let is_whole = panel.c.columns.is_multiple_of(V::LANES);
        // SAFETY: Each arm has as many vectors as the columns need.
        unsafe {
            match panel.c.columns.div_ceil(V::LANES) {
                1 if is_whole => panel.tiles::<V, 8, 1, false>(),
                1 => panel.tiles::<V, 8, 1, true>(),
                2 if is_whole => panel.tiles::<V, TILE_ROWS, 2, false>(),
                2 => panel.tiles::<V, TILE_ROWS, 2, true>(),
                _ if const { V::REGISTERS < 32 } => unreachable!("a tile has two vectors"),
                3 => panel.tiles::<V, TILE_ROWS, 3, true>(),
                _ if is_whole => panel.tiles::<V, TILE_ROWS, 4, false>(),
                _ => panel.tiles::<V, TILE_ROWS, 4, true>(),
            }
        }
    }
}

impl Panel {
    #[inline(always)]
    unsafe fn tiles<V: Vector, const ROWS: usize, const VECTORS: usize, const MASKED: bool>(&self) {
        let mut row = 0;
        // SAFETY: The caller's promise, and every tile starts within the result.
        unsafe {
            while row + ROWS <= self.c.rows {
                self.tile::<V, ROWS, VECTORS, MASKED>(row);
                row += ROWS;
            }
            while row < self.c.rows {
                self.tile::<V, 2, VECTORS, MASKED>(row);
                row += 2;
            }
        }
    }

    /// A row past the last one repeats that, and is not stored.
    #[inline(always)]
    unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize, const MASKED: bool>(&self, first: usize) {
        let Self { c, a, b, .. } = self;
        let mask = last_vector_mask::<V>(c.columns);
        let count = ROWS.min(c.rows - first);
        let mut feed = Operands { a: a.at(first, 0), rows: [0; ROWS], b: b.start, steps: [a.strides[1], b.strides[0]] };
        for row in 0..ROWS {
            feed.rows[row] = row.min(count - 1) * a.strides[0];
            for line in 0..=VECTORS * size_of::<V>() / CACHE_LINE {
                prefetch(c.at::<u8>(first + row, 0).wrapping_add(line * CACHE_LINE));
            }
        }
        let mut sums = [Row::<V, VECTORS, MASKED>::zero(); ROWS];
        let sign = V::splat(Float::nearest(if self.subtract { -1.0 } else { 1.0 }));
        // SAFETY: The caller's promise.
        unsafe {
            for _ in 0..b.rows {
                step(&mut sums, &mut feed, mask);
            }
            for (row, sum) in sums.iter().enumerate() {
                if row < count {
                    let to = c.at(first + row, 0);
                    let mut total = if self.accumulate { Row::load(to, true, mask) } else { Row::zero() };
                    total.add_multiple(sign, sum);
                    total.store(to, mask);
                }
            }
        }
    }
}

struct Operands<const ROWS: usize> {
    a: *const u8,
    /// The offset of each row from `a`.
    rows: [usize; ROWS],
    b: *const u8,
    steps: [usize; 2],
}

impl<const ROWS: usize> Feed for Operands<ROWS> {
    const ROWS_ARE_WIDE: bool = false;
    const SHARED_IS_WIDE: bool = true;

    #[inline(always)]
    fn row(&self, row: usize) -> *const u8 {
        self.a.wrapping_add(self.rows[row])
    }

    #[inline(always)]
    fn shared(&self) -> *const u8 {
        self.b
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.a = self.a.wrapping_add(self.steps[0]);
        self.b = self.b.wrapping_add(self.steps[1]);
    }
}
