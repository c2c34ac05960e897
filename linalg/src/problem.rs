//! What can be asked for, and the buffers that each question takes.

use crate::Triangle;
use crate::product::MAX_TILE;

/// What is done to each `m` by `n` matrix. Each variant lists its inputs and outputs, where `k` is the lesser of `m`
/// and `n`. An `info` is one `i32`, which is 0 on success. Vectors that are not asked for take no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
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
    /// `ormqr`: `factors[order, columns], tau[reflectors], c -> product`. The `order` of `Q` is `m` or `n`, to fit its
    /// side, and no less than `reflectors`.
    HouseholderMultiply {
        /// The number of reflectors.
        reflectors: usize,
        /// The columns of the factors, no fewer than `reflectors`.
        columns: usize,
        /// Whether `Q` is on the left.
        left: bool,
        /// Whether its adjoint is taken.
        adjoint: bool,
    },
    /// `geqp3`: `a, fixed[n] -> factors, order[n], tau[k]`. `fixed` and `order` are `i32`.
    PivotedQr,
    /// `gehrd`: `a -> factors, tau[n - 1], info`, with `m = n`.
    Hessenberg {
        /// The first row of the block that is not triangular yet.
        start: usize,
        /// The row after its last one. It has at least one.
        end: usize,
    },
    /// `sytrd` and `hetrd`: `a -> factors, diagonal[n], subdiagonal[n - 1], tau[n - 1], info`, with `m = n`.
    Tridiagonalise {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
    },
    /// `gees`: `a -> form, vectors, values[n], info`, with `m = n`. The values are complex.
    Schur {
        /// Whether the vectors are asked for.
        vectors: bool,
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
    /// `below[m], diagonal[m], above[m], b[m, n] -> x[m, n]`, which is finite even if the matrix is singular.
    PerturbedTridiagonalSolve,
}

/// The type of a matrix's elements. A complex number is a real part followed by an imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// LAPACK's `s`.
    F32,
    /// LAPACK's `d`.
    F64,
    /// LAPACK's `c`.
    C64,
    /// LAPACK's `z`.
    C128,
}

impl Element {
    /// The bytes of an element, and of its real part.
    fn sizes(self) -> (usize, usize) {
        match self {
            Self::F32 => (4, 4),
            Self::F64 => (8, 8),
            Self::C64 => (8, 4),
            Self::C128 => (16, 8),
        }
    }
}

/// An operation on matrices of one size and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The operation.
    pub op: Op,
    /// The type of the elements.
    pub element: Element,
    /// The rows, at least one.
    pub m: usize,
    /// The columns, at least one.
    pub n: usize,
}

impl Problem {
    /// Roughly the time for one matrix, counted in multiplications.
    pub fn cost(&self) -> usize {
        let Self { op, m, n, .. } = *self;
        let per_element = match op {
            Op::Cholesky { .. } | Op::Lu => m.min(n),
            Op::TriangularSolve(_) => m,
            Op::TridiagonalSolve | Op::PerturbedTridiagonalSolve => 8,
            Op::Qr | Op::PivotedQr | Op::HouseholderProduct { .. } => 2 * m.min(n),
            Op::HouseholderMultiply { reflectors, .. } => 2 * reflectors,
            Op::Hessenberg { .. } | Op::Tridiagonalise { .. } => 2 * n,
            Op::Svd { .. } | Op::Eigh { .. } | Op::Eig { .. } | Op::Schur { .. } => 64 * m.min(n),
        };
        (m * n).saturating_mul(per_element)
    }

    /// A bound on the memory that products fill with packed copies of their operands. They keep that memory
    /// themselves, once for each thread, however many problems the thread solves.
    pub fn packing_bytes(&self) -> usize {
        /// Operands are packed to this depth at a time, and padded to a multiple of at most this many rows.
        const MAX_DEPTH: usize = 512;
        const MAX_REAL_DEPTH: usize = 144;
        const MAX_PADDING: usize = 96;
        /// With no more rows or columns than this, the loops are plain.
        const SMALL: usize = 16;

        let Self { op, element, m, n } = *self;
        let (number, real) = element.sizes();
        let (depth, bytes) = match op {
            Op::TridiagonalSolve | Op::PerturbedTridiagonalSolve => (0, number),
            Op::TriangularSolve(_) if n > 1 => (m, number),
            // Their divide and conquer is in `f64`.
            Op::Svd { .. } | Op::Eigh { .. } => (m.min(n), number.max(size_of::<f64>())),
            _ => (m.min(n), number),
        };
        let lines = m.max(n).min(MAX_TILE) + MAX_PADDING;
        match depth {
            ..=SMALL => 0,
            // Of the second operand they hold one panel, which the padding covers.
            _ if number == real => lines * (m.max(n) + 2 * SMALL).min(MAX_REAL_DEPTH) * bytes,
            _ => 2 * lines * m.max(n).min(MAX_DEPTH) * bytes,
        }
    }

    /// The bytes that one matrix takes in each input, and in each output.
    pub(crate) fn buffer_bytes(&self) -> [Vec<usize>; 2] {
        let Self { op, element, m, n } = *self;
        let (number, real) = element.sizes();
        let (complex, integer) = (2 * real, size_of::<i32>());
        let k = m.min(n);
        let matrix = m * n * number;
        let vectors = |wanted: bool, bytes: usize| if wanted { m * n * bytes } else { 0 };
        let tridiagonal_system = || vec![m * number, m * number, m * number, matrix];
        match op {
            Op::Cholesky { .. } => [vec![matrix], vec![matrix, integer]],
            Op::Lu => [vec![matrix], vec![matrix, k * integer, integer]],
            Op::TriangularSolve(_) => [vec![m * m * number, matrix], vec![matrix]],
            Op::Qr => [vec![matrix], vec![matrix, k * number]],
            Op::HouseholderProduct { reflectors } => [vec![matrix, reflectors * number], vec![matrix]],
            Op::HouseholderMultiply { reflectors, columns, left, .. } => {
                let order = if left { m } else { n };
                [vec![order * columns * number, reflectors * number, matrix], vec![matrix]]
            }
            Op::PivotedQr => [vec![matrix, n * integer], vec![matrix, n * integer, k * number]],
            Op::Hessenberg { .. } => [vec![matrix], vec![matrix, (n - 1) * number, integer]],
            Op::Tridiagonalise { .. } => {
                [vec![matrix], vec![matrix, n * real, (n - 1) * real, (n - 1) * number, integer]]
            }
            Op::Schur { vectors: wanted } => {
                [vec![matrix], vec![matrix, vectors(wanted, number), n * complex, integer]]
            }
            Op::PerturbedTridiagonalSolve => [tridiagonal_system(), vec![matrix]],
            Op::Svd { left, right } => [vec![matrix], vec![k * real, m * left * number, right * n * number, integer]],
            Op::Eigh { vectors: wanted, .. } => [vec![matrix], vec![vectors(wanted, number), n * real, integer]],
            Op::Eig { left, right } => {
                [vec![matrix], vec![n * complex, vectors(left, complex), vectors(right, complex), integer]]
            }
            Op::TridiagonalSolve => [tridiagonal_system(), [tridiagonal_system(), vec![integer]].concat()],
        }
    }
}
