//! Factorisations and solvers for batches of dense row-major matrices, with LAPACK's conventions.
//!
//! The direct methods are plain loops, which hand the bulk of a large matrix to `faer`'s products and triangular
//! solves. The iterative ones are `faer`'s, in double precision whatever the type. One thread works on each matrix,
//! so the results do not depend on the number of threads.

mod cholesky;
mod eig;
mod item;
mod lu;
mod number;
mod qr;
mod spectral;
mod triangular;
mod tridiagonal;
mod vector;

pub use triangular::Triangle;

use faer::{c32, c64};

use crate::math::Precision;
use crate::simd::CACHE_LINE;
use crate::workers::{TASKS_PER_WORKER, share};
use crate::{Call, Failure, Routine};
use item::Item;
use number::Number;

/// Fewer multiplications than this are done before a second worker would have made a difference.
const TASK_MULTIPLICATIONS: usize = 8 << 10;

/// What is done to each `m` by `n` matrix. Each variant lists its inputs and outputs, where `k` is the lesser of `m`
/// and `n`. An `info` is one `i32`, which is 0 on success. Vectors that are not asked for take no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinalgOp {
    /// `potrf`: `a -> factor, info`, with `m = n`. The other triangle is copied.
    Cholesky {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
    },
    /// `getrf`: `a -> factors, pivots[k], info`.
    Lu,
    /// `trsm` from the left: `a[m, m], b[m, n] -> x[m, n]`.
    TriangularSolve(Triangle),
    /// `geqrf`: `a -> factors, tau[k]`.
    Qr,
    /// `orgqr`: `factors, tau[reflectors] -> q`, with `reflectors <= n <= m`.
    HouseholderProduct {
        /// The number of reflectors.
        reflectors: usize,
    },
    /// `gesdd`: `a -> s[k], u[m, left], vh[right, n], info`.
    Svd {
        /// The number of left singular vectors: 0, `k` or `m`.
        left: usize,
        /// The number of right singular vectors: 0, `k` or `n`, to match.
        right: usize,
    },
    /// `syevd` and `heevd`: `a -> vectors, values[n], info`, with `m = n`.
    Eigh {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
        /// Whether the vectors are asked for.
        vectors: bool,
    },
    /// `geev`: `a -> values[n], left, right, info`, with `m = n`. All but `info` are complex.
    Eig {
        /// Whether the left vectors are asked for.
        left: bool,
        /// Whether the right vectors are asked for.
        right: bool,
    },
    /// `gtsv`: `below[m], diagonal[m], above[m], b[m, n] ->` the same four, overwritten, and `info`.
    TridiagonalSolve,
}

/// A batch of problems. No size is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinalgShape {
    /// The problem.
    pub op: LinalgOp,
    /// The type of a real number.
    pub precision: Precision,
    /// Whether an element is a real part followed by an imaginary part.
    pub is_complex: bool,
    /// The number of problems, which is the leading axis of every buffer.
    pub batch: usize,
    /// The rows.
    pub m: usize,
    /// The columns.
    pub n: usize,
}

/// A batch of problems, as a [`Routine`] with the buffers that its [`LinalgOp`] lists. No output overlaps an input.
#[derive(Debug)]
pub struct Linalg {
    shape: LinalgShape,
    solve: unsafe fn(&LinalgShape, Item<'_>),
    worker_bytes: usize,
    /// The most tasks that the work is worth.
    tasks: usize,
}

impl Linalg {
    /// Plans the batch.
    pub fn new(shape: LinalgShape) -> Self {
        match (shape.precision, shape.is_complex) {
            (Precision::F32, false) => Self::of::<f32>(shape),
            (Precision::F64, false) => Self::of::<f64>(shape),
            (Precision::F32, true) => Self::of::<c32>(shape),
            (Precision::F64, true) => Self::of::<c64>(shape),
        }
    }

    fn of<T: Number>(shape: LinalgShape) -> Self {
        let LinalgShape { op, batch, m, n, .. } = shape;
        let (bytes, steps_per_element) = match op {
            LinalgOp::Cholesky { .. } | LinalgOp::Lu => (0, m.min(n)),
            LinalgOp::TriangularSolve(_) => (0, m),
            LinalgOp::TridiagonalSolve => (0, 8),
            LinalgOp::Qr | LinalgOp::HouseholderProduct { .. } => (qr::scratch(m, n) * size_of::<T>(), 2 * m.min(n)),
            LinalgOp::Svd { left, right } => (spectral::svd_scratch::<T::Wide>([m, n], [left, right]), 64 * m.min(n)),
            LinalgOp::Eigh { vectors, .. } => (spectral::eigh_scratch::<T::Wide>(n, vectors), 64 * n),
            LinalgOp::Eig { left, right } => (eig::scratch::<T::Wide>(n, [left, right]), 64 * n),
        };
        let tasks = ((batch * m * n).saturating_mul(steps_per_element) / TASK_MULTIPLICATIONS).clamp(1, batch);
        Self { shape, solve: item::solve::<T>, worker_bytes: bytes.next_multiple_of(CACHE_LINE), tasks }
    }
}

impl Routine for Linalg {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.worker_bytes.saturating_mul(if self.tasks == 1 { 1 } else { threads })
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let first = Item::first(call.buffers, call.scratch, self.worker_bytes);
        // SAFETY: The caller guarantees the buffers. Each index is solved once, and a worker solves one at a time.
        let solve = |index, worker| unsafe { (self.solve)(&self.shape, first.at(index, worker)) };
        if self.tasks == 1 {
            (0..self.shape.batch).for_each(|index| solve(index, 0));
        } else {
            let workers = call.device.workers();
            let tasks = self.tasks.min(workers.count() * TASKS_PER_WORKER);
            workers.for_each(tasks, &|task, worker| {
                share(self.shape.batch, tasks, task).for_each(|index| solve(index, worker));
            });
        }
        Ok(())
    }
}
