//! Feeds the micro-kernel by strides, with a few elements of the left operand times a few vectors of the right.
//!
//! The left operand may have any layout. In the right operand, columns must be adjacent.

use super::grid::{Grid, Tiles, line_offsets};
use crate::microkernel::{Feed, Row, last_vector_mask, step};
use crate::simd::{CACHE_LINE, CompiledKernel, Kernel, Vector, prefetch};

/// The rows of a whole tile. With 2 or 4 vectors a row, the sums take three quarters of the registers.
const TILE_ROWS: usize = 6;

/// The vectors of a whole tile, when the result has one row.
const ROW_VECTORS: usize = 8;

/// The depth from which a tile takes so long that the CPU does not reach the result early by itself.
const PREFETCH_DEPTH: usize = 64;

/// How far ahead a packed panel is fetched from the second-level cache.
const PREFETCH_BYTES: usize = 1024;

/// The tiles for a result of any size.
pub(crate) fn matrix_tiles<V: Vector>() -> Tiles {
    Tiles::new::<V>(TILE_ROWS, V::REGISTERS / 8 * V::LANES, matrix_kernel::<V>)
}

/// The tiles for a result that is one row of `columns`.
pub(crate) fn row_tiles<V: Vector>(columns: usize) -> Tiles {
    let kernel = if columns <= 4 * V::LANES { short_row_kernel::<V> } else { row_kernel::<V> };
    Tiles::new::<V>(1, ROW_VECTORS * V::LANES, kernel)
}

fn matrix_kernel<V: Vector>(rows: usize, columns: usize) -> CompiledKernel<Grid> {
    let vectors = columns.div_ceil(V::LANES);
    let masked = !columns.is_multiple_of(V::LANES);
    if const { V::REGISTERS >= 32 } {
        match vectors {
            4 => return kernel_of_width::<V, 4>(rows, masked),
            3 => return kernel_of_width::<V, 3>(rows, masked),
            _ => {}
        }
    }
    if vectors == 2 { kernel_of_width::<V, 2>(rows, masked) } else { kernel_of_width::<V, 1>(rows, masked) }
}

/// Only full-height tiles are common enough to deserve a second kernel without the mask.
fn kernel_of_width<V: Vector, const VECTORS: usize>(rows: usize, masked: bool) -> CompiledKernel<Grid> {
    match rows {
        1 => V::enter::<Outer<1, VECTORS>>,
        2 => V::enter::<Outer<2, VECTORS>>,
        3 => V::enter::<Outer<3, VECTORS>>,
        4 => V::enter::<Outer<4, VECTORS>>,
        5 => V::enter::<Outer<5, VECTORS>>,
        _ if masked => V::enter::<Outer<TILE_ROWS, VECTORS>>,
        _ => V::enter::<Outer<TILE_ROWS, VECTORS, false>>,
    }
}

fn row_kernel<V: Vector>(_rows: usize, columns: usize) -> CompiledKernel<Grid> {
    match columns.div_ceil(V::LANES) {
        1 => V::enter::<Outer<1, 1>>,
        2 => V::enter::<Outer<1, 2>>,
        3 => V::enter::<Outer<1, 3>>,
        4 => V::enter::<Outer<1, 4>>,
        5 => V::enter::<Outer<1, 5>>,
        6 => V::enter::<Outer<1, 6>>,
        7 => V::enter::<Outer<1, 7>>,
        _ => V::enter::<Outer<1, ROW_VECTORS>>,
    }
}

/// Interleaved sums round differently, so these kernels serve only a result that is a single tile.
/// Equal columns of an operand then always give equal results.
fn short_row_kernel<V: Vector>(_rows: usize, columns: usize) -> CompiledKernel<Grid> {
    match columns.div_ceil(V::LANES) {
        1 => V::enter::<Outer<1, 1, true, 4>>,
        2 => V::enter::<Outer<1, 2, true, 4>>,
        3 => V::enter::<Outer<1, 3, true, 2>>,
        _ => V::enter::<Outer<1, 4, true, 2>>,
    }
}

/// Tiles of `ROWS` by `VECTORS`, of which the last may be partial if `MASKED`. Each sum is cut into
/// `CHAINS` interleaved ones, to hide the latency of the additions in a small tile.
struct Outer<const ROWS: usize, const VECTORS: usize, const MASKED: bool = true, const CHAINS: usize = 1>;

impl<const ROWS: usize, const VECTORS: usize, const MASKED: bool, const CHAINS: usize> Kernel
    for Outer<ROWS, VECTORS, MASKED, CHAINS>
{
    type Arguments = Grid;

    #[inline(always)]
    unsafe fn run<V: Vector>(grid: &Grid, mut lhs: *const u8, rhs: *const u8, mut out: *mut u8) {
        // SAFETY: every tile lies in the grid, and the mask leaves out the lanes past its last column.
        unsafe {
            let mask = last_vector_mask::<V>(grid.columns);
            let rows = line_offsets(grid.lhs.line);
            let mut row = 0;
            while row < grid.rows {
                let (mut column, mut rhs) = (0, rhs);
                while column < grid.columns {
                    let out = out.add(column * size_of::<V::Element>());
                    if ROWS > 1 && grid.depth >= PREFETCH_DEPTH {
                        Self::prefetch_result::<V>(grid, out);
                    }
                    let feed = Strided { lhs, rows, rhs, steps: [grid.lhs.step, grid.rhs.step] };
                    Self::write::<V>(grid, Self::multiply(grid.depth, feed, mask), out, mask);
                    column += VECTORS * V::LANES;
                    rhs = rhs.wrapping_add(grid.rhs.panel);
                }
                row += ROWS;
                lhs = lhs.wrapping_add(grid.lhs.panel);
                out = out.wrapping_add(ROWS * grid.out_stride);
            }
        }
    }
}

/// Feeds a tile from its two panels, by strides.
struct Strided<const ROWS: usize> {
    lhs: *const u8,
    /// The offset of each row from `lhs`.
    rows: [usize; ROWS],
    rhs: *const u8,
    /// From one step of the depth to the next, in `lhs` and in `rhs`.
    steps: [usize; 2],
}

impl<const ROWS: usize> Feed for Strided<ROWS> {
    const ROWS_ARE_WIDE: bool = false;
    const SHARED_IS_WIDE: bool = true;

    #[inline(always)]
    fn row(&self, row: usize) -> *const u8 {
        self.lhs.wrapping_add(self.rows[row])
    }

    #[inline(always)]
    fn shared(&self) -> *const u8 {
        self.rhs
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.lhs = self.lhs.wrapping_add(self.steps[0]);
        self.rhs = self.rhs.wrapping_add(self.steps[1]);
    }
}

impl<const ROWS: usize, const VECTORS: usize, const MASKED: bool, const CHAINS: usize>
    Outer<ROWS, VECTORS, MASKED, CHAINS>
{
    #[inline(always)]
    fn prefetch_result<V: Vector>(grid: &Grid, out: *const u8) {
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                prefetch(out.wrapping_add(row * grid.out_stride + vector * size_of::<V>()));
            }
        }
    }

    #[inline(always)]
    fn prefetch_panel<V: Vector>(feed: &Strided<ROWS>) {
        // Wider tiles measure no faster with a prefetch, and edge tiles have no load to spare.
        if !MASKED && VECTORS * size_of::<V>() == CACHE_LINE && V::REGISTERS < 32 {
            prefetch(feed.rhs.wrapping_add(PREFETCH_BYTES));
        }
    }

    #[inline(always)]
    unsafe fn multiply<V: Vector>(
        depth: usize,
        mut feed: Strided<ROWS>,
        mask: V::Mask,
    ) -> [Row<V, VECTORS, MASKED>; ROWS] {
        let mut chains = [[Row::zero(); ROWS]; CHAINS];
        // SAFETY: there are `depth` steps in all, each within the two panels, and then the correction if any.
        unsafe {
            for _ in 0..depth / CHAINS {
                for sums in &mut chains {
                    Self::prefetch_panel::<V>(&feed);
                    step(sums, &mut feed, mask);
                }
            }
            let mut total = chains[0];
            for _ in 0..depth % CHAINS {
                step(&mut total, &mut feed, mask);
            }
            if V::IS_CORRECTED {
                let correction = Row::load(feed.shared(), true, mask);
                for sums in &mut total {
                    sums.add(&correction);
                }
            }
            for sums in &chains[1..] {
                for row in 0..ROWS {
                    total[row].add(&sums[row]);
                }
            }
            total
        }
    }

    #[inline(always)]
    unsafe fn write<V: Vector>(grid: &Grid, mut sums: [Row<V, VECTORS, MASKED>; ROWS], out: *mut u8, mask: V::Mask) {
        // SAFETY: the caller guarantees the tile of the result.
        unsafe {
            // All loads come first: one that overlaps the span of an earlier masked store would stall.
            if grid.accumulate {
                for (row, sums) in sums.iter_mut().enumerate() {
                    sums.add(&Row::load(out.add(row * grid.out_stride), true, mask));
                }
            }
            for (row, sums) in sums.iter().enumerate() {
                sums.store(out.add(row * grid.out_stride), mask);
            }
        }
    }
}
