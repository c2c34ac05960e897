//! Micro-kernels that take inner products, with vectors that run along the depth.
//!
//! They suit a few rows times a matrix whose columns are contiguous, which they read once and in place.
//! The elements of every line must be adjacent.

use super::grid::{Grid, Tiles, line_offsets};
use crate::simd::{CompiledKernel, Kernel, Vector, prefetch, sum_each};

/// The tiles for a result of any size. A kernel handles any number of columns, so a panel is one column.
pub(crate) fn matrix_tiles<V: Vector>() -> Tiles {
    Tiles::new::<V>(if V::REGISTERS >= 32 { 4 } else { 3 }, 1, matrix_kernel::<V>)
}

/// The tile for a result of one element.
pub(crate) fn scalar_tiles<V: Vector>() -> Tiles {
    Tiles::new::<V>(1, 1, |_, _| V::enter::<Scalar>)
}

fn matrix_kernel<V: Vector>(rows: usize, _columns: usize) -> CompiledKernel<Grid> {
    if const { V::LANES == 2 } {
        kernel_of_width::<V, 2>(rows)
    } else if const { V::LANES >= 8 } && rows == 1 {
        V::enter::<Inner<1, 8>>
    } else {
        kernel_of_width::<V, 4>(rows)
    }
}

fn kernel_of_width<V: Vector, const COLUMNS: usize>(rows: usize) -> CompiledKernel<Grid> {
    match rows {
        1 => V::enter::<Inner<1, COLUMNS>>,
        2 => V::enter::<Inner<2, COLUMNS>>,
        3 => V::enter::<Inner<3, COLUMNS>>,
        _ => V::enter::<Inner<4, COLUMNS>>,
    }
}

/// Tiles of `ROWS` by `COLUMNS` inner products, where `COLUMNS` is a power of two that fits in a vector.
struct Inner<const ROWS: usize, const COLUMNS: usize>;

impl<const ROWS: usize, const COLUMNS: usize> Kernel for Inner<ROWS, COLUMNS> {
    type Arguments = Grid;

    #[inline(always)]
    unsafe fn run<V: Vector>(grid: &Grid, lhs: *const u8, mut rhs: *const u8, mut out: *mut u8) {
        let rows = line_offsets(grid.lhs.line);
        let mut columns = line_offsets(grid.rhs.panel);
        let mut remaining = grid.columns;
        while remaining > 0 {
            let count = remaining.min(COLUMNS);
            if count < COLUMNS {
                // A partial tile repeats its last column, and drops the extra sums.
                columns = columns.map(|offset: usize| offset.min((count - 1) * grid.rhs.panel));
            }
            let (mut row, mut lhs) = (0, lhs);
            while row < grid.rows {
                // SAFETY: every line of the tile, and its first `count` columns of the result, lie in the grid.
                unsafe {
                    let sums = Self::multiply::<V>(grid.depth, Cursor { lhs, rows, rhs, columns });
                    let mut totals = [V::zero(); ROWS];
                    for index in 0..ROWS {
                        totals[index] = sum_each(sums[index]);
                    }
                    write(grid, totals, count, out.add(row * grid.out_stride));
                }
                row += ROWS;
                lhs = lhs.wrapping_add(grid.lhs.panel);
            }
            remaining -= count;
            rhs = rhs.wrapping_add(COLUMNS * grid.rhs.panel);
            out = out.wrapping_add(COLUMNS * size_of::<V::Element>());
        }
    }
}

/// A place along the depth in the lines of a tile, which are at the given offsets from two pointers.
struct Cursor<const ROWS: usize, const COLUMNS: usize> {
    lhs: *const u8,
    rows: [usize; ROWS],
    rhs: *const u8,
    columns: [usize; COLUMNS],
}

impl<const ROWS: usize, const COLUMNS: usize> Inner<ROWS, COLUMNS> {
    #[inline(always)]
    unsafe fn multiply<V: Vector>(mut depth: usize, mut cursor: Cursor<ROWS, COLUMNS>) -> [[V; COLUMNS]; ROWS] {
        // SAFETY: the steps cover exactly the `depth` elements of each line.
        unsafe {
            let mut sums = [[V::zero(); COLUMNS]; ROWS];
            while depth >= V::LANES {
                Self::step(&mut sums, &cursor, None);
                cursor.lhs = cursor.lhs.add(size_of::<V>());
                cursor.rhs = cursor.rhs.add(size_of::<V>());
                depth -= V::LANES;
            }
            if depth > 0 {
                Self::step(&mut sums, &cursor, Some(V::mask(depth)));
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector>(sums: &mut [[V; COLUMNS]; ROWS], cursor: &Cursor<ROWS, COLUMNS>, mask: Option<V::Mask>) {
        // SAFETY: the caller guarantees the chosen lanes of every line.
        unsafe {
            let mut rows = [V::zero(); ROWS];
            for (row, offset) in rows.iter_mut().zip(&cursor.rows) {
                *row = load(cursor.lhs.add(*offset), 0, mask);
            }
            for (index, &offset) in cursor.columns.iter().enumerate() {
                let column = load(cursor.rhs.add(offset), 0, mask);
                if ROWS > 1 {
                    // With several rows the loads are too slow to keep the CPU's own prefetcher ahead.
                    prefetch(cursor.rhs.wrapping_add(offset + COLUMNS * cursor.columns[1]));
                }
                for row in 0..ROWS {
                    sums[row][index] = V::mul_add(rows[row], column, sums[row][index]);
                }
            }
        }
    }
}

/// One inner product, as interleaved sums that hide the latency of the additions.
struct Scalar;

impl Kernel for Scalar {
    type Arguments = Grid;

    #[inline(always)]
    unsafe fn run<V: Vector>(grid: &Grid, lhs: *const u8, rhs: *const u8, out: *mut u8) {
        const CHAINS: usize = 4;
        let (whole, rest) = (grid.depth / V::LANES, grid.depth % V::LANES);
        // SAFETY: the three parts cover exactly the `depth` elements of the two lines.
        unsafe {
            let mut sums = [V::zero(); CHAINS];
            for round in 0..whole / CHAINS {
                for (chain, sum) in sums.iter_mut().enumerate() {
                    let vector = round * CHAINS + chain;
                    *sum = V::mul_add(load(lhs, vector, None), load(rhs, vector, None), *sum);
                }
            }
            for vector in whole - whole % CHAINS..whole {
                sums[0] = V::mul_add(load(lhs, vector, None), load(rhs, vector, None), sums[0]);
            }
            if rest > 0 {
                let mask = Some(V::mask(rest));
                sums[1] = V::mul_add(load(lhs, whole, mask), load(rhs, whole, mask), sums[1]);
            }
            let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
            write(grid, [sum_each([sum])], 1, out);
        }
    }
}

/// Loads vector number `vector` of a line, which must have the chosen lanes.
#[inline(always)]
unsafe fn load<V: Vector>(line: *const u8, vector: usize, mask: Option<V::Mask>) -> V {
    // SAFETY: the caller guarantees the lanes.
    unsafe {
        let from = line.add(vector * size_of::<V>()).cast();
        match mask {
            Some(mask) => V::load_masked(from, mask),
            None => V::load(from),
        }
    }
}

/// Writes the first `count` columns of a tile, for which `out` must be valid.
#[inline(always)]
unsafe fn write<V: Vector, const ROWS: usize>(grid: &Grid, totals: [V; ROWS], count: usize, out: *mut u8) {
    // SAFETY: the mask leaves out the other columns.
    unsafe {
        let mask = V::mask(count);
        for (row, &total) in totals.iter().enumerate() {
            let to = out.add(row * grid.out_stride).cast();
            let total = if grid.accumulate { V::load_masked(to, mask) + total } else { total };
            total.store_masked(to, mask);
        }
    }
}
