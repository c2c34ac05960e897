//! Steps within a kernel that gain most from registers wider than generated code has.

mod extreme;
mod narrow_transposition;
mod transposition;

pub use extreme::Extreme;
pub(crate) use extreme::extreme_callee;
pub(crate) use transposition::{transpose_function, transpose_matrix};
