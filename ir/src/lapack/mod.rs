//! The custom calls by which JAX reaches LAPACK: their names, configurations and signatures.

mod config;
mod signature;

use crate::call_layout::{self, AxisOrder};
use crate::op::{CustomCall, Transposition, TriangularSolve};
use crate::{Computation, Diagnostic, ElementType, Instruction, Shape};
use config::Config;
use signature::Signature;

/// jaxlib's own solver, which takes the types of its operands.
const PERTURBED_TARGET: &str = "tridiagonal_solve_perturbed_ffi";

/// A LAPACK routine, applied to the last axes of its operands. `k` is the lesser of the rows `m` and the columns `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapack {
    /// `potrf`: `a -> (factor, info)`.
    Cholesky {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
    },
    /// `getrf`: `a -> (factors, pivots[k], info)`.
    Lu,
    /// `trsm`: `a, b -> x`.
    TriangularSolve(TriangularSolve),
    /// `geqrf`: `a -> (factors, tau[k])`.
    Qr,
    /// `orgqr` and `ungqr`: `factors, tau -> q`.
    HouseholderProduct,
    /// `ormqr` and `unmqr`: `factors, tau, c -> product`.
    HouseholderMultiply {
        /// Whether `q` is on the left of `c`.
        left: bool,
        /// Whether its adjoint is taken.
        adjoint: bool,
    },
    /// `geqp3`: `a, fixed[n] -> (factors, order[n], tau[k])`. The columns where `fixed` is not zero come first.
    PivotedQr,
    /// `gehrd`: `a -> (factors, tau[n - 1], info)`.
    Hessenberg {
        /// The first row of the block that is not triangular yet, counted from 0.
        start: usize,
        /// The row after its last one.
        end: usize,
    },
    /// `sytrd` and `hetrd`: `a -> (factors, diagonal[n], subdiagonal[n - 1], tau[n - 1], info)`.
    Tridiagonalise {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
    },
    /// `gees`: `a -> (form, vectors, values, selected, info)`. The values are as for `geev`, and `selected` is 0.
    Schur {
        /// Whether the vectors are computed.
        vectors: bool,
    },
    /// `gesdd` and `gesvd`: `a -> (a, s[k], u, vh, info)`. The shapes say whether `u` and `vh` are square.
    Svd {
        /// Whether `u` and `vh` are computed.
        vectors: bool,
    },
    /// `syevd` and `heevd`: `a -> (vectors, values, info)`.
    Eigh {
        /// Whether the lower triangle holds the matrix.
        lower: bool,
        /// Whether the vectors are computed.
        vectors: bool,
    },
    /// `geev`: `a -> (values, left, right, info)`. For a real matrix the values are two arrays, one for each part.
    Eig {
        /// Whether the left vectors are computed.
        left: bool,
        /// Whether the right vectors are computed.
        right: bool,
    },
    /// `gtsv`: `below, diagonal, above, b -> (below, diagonal, above, x, info)`.
    TridiagonalSolve,
    /// `below, diagonal, above, b -> x`, where pivots that would make `x` overflow are perturbed.
    PerturbedTridiagonalSolve,
}

impl Lapack {
    /// The routine that a custom call in `computation` names, if any, once its shapes, layouts and configuration are
    /// checked.
    pub fn of(
        computation: &Computation,
        instruction: &Instruction,
        call: &CustomCall,
    ) -> Option<Result<Self, Diagnostic>> {
        let operands = Vec::from_iter(instruction.operands.iter().map(|&operand| &computation[operand].shape));
        let (element, name) = split_target(&call.target, &operands)?;
        let config = Config(call.config.as_deref().unwrap_or(""));
        let checked = Self::named(name, element.is_complex(), config).transpose()?.and_then(|lapack| {
            let batch_rank = Signature { element, config, operands }.check(lapack, &instruction.shape)?;
            Ok((lapack, AxisOrder::ColumnMajor { batch_rank }))
        });
        Some(match checked {
            Ok((lapack, order)) => call_layout::check(computation, instruction, call, order).map(|()| lapack),
            Err(fault) => {
                let message = format!("`{}` {fault} (in `{}`)", call.target, instruction.name);
                Err(Diagnostic::invalid(instruction.position, message))
            }
        })
    }

    /// The operand whose last axes are the `m` rows and `n` columns of the problem.
    pub fn main_operand(self) -> usize {
        match self {
            Self::TriangularSolve(_) => 1,
            Self::HouseholderMultiply { .. } => 2,
            Self::TridiagonalSolve | Self::PerturbedTridiagonalSolve => 3,
            _ => 0,
        }
    }

    fn named(name: &str, is_complex: bool, config: Config<'_>) -> Result<Option<Self>, Fault> {
        let lower = || config.choice("uplo", &['L', 'U']);
        let wanted = |key| config.choice(key, &['V', 'N']);
        Ok(Some(match (name, is_complex) {
            ("potrf", _) => Self::Cholesky { lower: lower()? },
            ("getrf", _) => Self::Lu,
            ("trsm", _) => Self::TriangularSolve(TriangularSolve {
                left_side: config.choice("side", &['L', 'R'])?,
                lower: lower()?,
                unit_diagonal: config.choice("diag", &['U', 'N'])?,
                transpose: match config.letter("trans_x", &['N', 'T', 'C'])? {
                    'N' => Transposition::None,
                    'T' => Transposition::Transpose,
                    _ => Transposition::Adjoint,
                },
            }),
            ("geqrf", _) => Self::Qr,
            ("geqp3", _) => Self::PivotedQr,
            ("orgqr", false) | ("ungqr", true) => Self::HouseholderProduct,
            ("ormqr", false) | ("unmqr", true) => {
                Self::HouseholderMultiply { left: config.flag("left")?, adjoint: config.flag("transpose")? }
            }
            ("gehrd", _) => Self::Hessenberg { start: config.row("low")? - 1, end: config.row("high")? },
            ("sytrd", false) | ("hetrd", true) => Self::Tridiagonalise { lower: lower()? },
            ("gees", _) => {
                // jaxlib cannot sort the eigenvalues either.
                config.letter("sort", &['N'])?;
                Self::Schur { vectors: wanted("mode")? }
            }
            ("gesdd" | "gesvd", _) => Self::Svd { vectors: config.svd_mode()? != 'N' },
            ("syevd", false) | ("heevd", true) => Self::Eigh { lower: lower()?, vectors: wanted("mode")? },
            ("geev", _) => Self::Eig { left: wanted("compute_left")?, right: wanted("compute_right")? },
            ("gtsv", _) => Self::TridiagonalSolve,
            (PERTURBED_TARGET, _) => Self::PerturbedTridiagonalSolve,
            _ => return Ok(None),
        }))
    }
}

/// The element type that a target takes, and the name of its routine.
fn split_target<'a>(target: &'a str, operands: &[&Shape]) -> Option<(ElementType, &'a str)> {
    use ElementType::{C64, C128, F32, F64};
    if target == PERTURBED_TARGET {
        let given = operands.first().and_then(|operand| operand.as_array()).map(|array| array.element);
        return Some((given.filter(|element| matches!(element, F64 | C64 | C128)).unwrap_or(F32), target));
    }
    match target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.split_at_checked(1)? {
        ("s", name) => Some((F32, name)),
        ("d", name) => Some((F64, name)),
        ("c", name) => Some((C64, name)),
        ("z", name) => Some((C128, name)),
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("needs `{key}` in its backend_config to be {expected}, but it is {given}")]
    Config { key: &'static str, expected: String, given: String },
    #[error("needs operand {index} to be an array with at least {rank} axes")]
    Rank { index: usize, rank: usize },
    #[error("takes {expected} operands, but has {given}")]
    OperandCount { expected: usize, given: usize },
    #[error("needs operand {index} to be {expected}, but it is {given}")]
    Operand { index: usize, expected: Box<Shape>, given: Box<Shape> },
    #[error("needs reflectors <= columns <= rows, but has {reflectors}, {columns} and {rows}")]
    Reflectors { reflectors: usize, columns: usize, rows: usize },
    #[error("has {reflectors} reflectors, but a matrix of {rows} by {columns} holds fewer")]
    TooManyReflectors { reflectors: usize, rows: usize, columns: usize },
    #[error("needs low <= high <= rows, but has {low}, {high} and {rows}")]
    Block { low: usize, high: usize, rows: usize },
    #[error("counts rows and columns in 32 bits, but has {0}")]
    Size(usize),
    #[error("returns {expected}, not {given}")]
    Result { expected: Box<Shape>, given: Box<Shape> },
}
