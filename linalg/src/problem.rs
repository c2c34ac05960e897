//! What can be asked for, and the buffers that each question takes.

use crate::Triangle;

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
            Op::TridiagonalSolve => 8,
            Op::Qr | Op::HouseholderProduct { .. } => 2 * m.min(n),
            Op::Svd { .. } | Op::Eigh { .. } | Op::Eig { .. } => 64 * m.min(n),
        };
        (m * n).saturating_mul(per_element)
    }

    /// The bytes that one matrix takes in each input, and in each output.
    pub(crate) fn buffer_bytes(&self) -> [Vec<usize>; 2] {
        let Self { op, element, m, n } = *self;
        let (number, real) = match element {
            Element::F32 => (4, 4),
            Element::F64 => (8, 8),
            Element::C64 => (8, 4),
            Element::C128 => (16, 8),
        };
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
            Op::Svd { left, right } => [vec![matrix], vec![k * real, m * left * number, right * n * number, integer]],
            Op::Eigh { vectors: wanted, .. } => [vec![matrix], vec![vectors(wanted, number), n * real, integer]],
            Op::Eig { left, right } => {
                [vec![matrix], vec![n * complex, vectors(left, complex), vectors(right, complex), integer]]
            }
            Op::TridiagonalSolve => [tridiagonal_system(), [tridiagonal_system(), vec![integer]].concat()],
        }
    }
}
