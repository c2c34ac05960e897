//! Factorisations and solvers for dense row-major matrices, with LAPACK's conventions.
//!
//! Nothing public is generic, so the algorithms are compiled here and nowhere else.

mod buffers;
mod cholesky;
mod eig;
mod lu;
mod number;
mod problem;
mod qr;
mod solver;
mod spectral;
mod triangular;
mod tridiagonal;
mod vector;

pub use problem::{Element, Op, Problem};
pub use solver::Solver;
pub use triangular::Triangle;
