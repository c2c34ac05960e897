//! The floating-point types that routines compute in.

/// The type of the operands and the result of a routine or a mathematical function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}
