//! Machine types and the operations on them.

use hlojit_ir::op::Direction;
use hlojit_runtime::math;

/// The type of a value. Narrower elements are computed in 32 bits, so that vectors have two or four lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The constant with every bit set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The integer type of the same width.
    pub fn integer(self) -> Self {
        if self.bits() == 64 { Self::I64 } else { Self::I32 }
    }

    /// How many values fill a 128-bit register.
    pub fn lanes_per_register(self) -> usize {
        if self.bits() == 64 { 2 } else { 4 }
    }

    /// The precision of a floating-point type.
    pub fn precision(self) -> math::Precision {
        if self == Self::F64 { math::Precision::F64 } else { math::Precision::F32 }
    }
}

/// How an operation reads its integers. Floats are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Signedness {
    Signed,
    Unsigned,
}

/// How a value lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cell {
    /// The value's own bytes; one byte for a `Bool`.
    Whole(Type),
    /// The low byte of an `I32`.
    Byte(Signedness),
    /// The low half of an `I32`.
    Half(Signedness),
    /// The high half of an `I32`, whose low half is loaded as zero.
    HighHalf,
}

impl Cell {
    pub fn value_type(self) -> Type {
        match self {
            Self::Whole(ty) => ty,
            Self::Byte(_) | Self::Half(_) | Self::HighHalf => Type::I32,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Whole(ty) => ty.bits().div_ceil(8) as usize,
            Self::Byte(_) => 1,
            Self::Half(_) | Self::HighHalf => 2,
        }
    }
}

/// An operation on scalars. Integers wrap and floats follow IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Add,
    Subtract,
    Multiply,
    MultiplyHigh(Signedness),
    /// `a * b + c` on floats, rounded once.
    MultiplyAdd,
    /// For integers, the operands must be such that the quotient exists, wherever the value is computed.
    Divide(Signedness),
    /// Of integers, with the same condition as division.
    Remainder(Signedness),
    /// Propagates NaN, and takes -0 to be less than +0.
    Minimum(Signedness),
    Maximum(Signedness),
    Negate,
    Abs,
    And,
    Or,
    Xor,
    Not,
    /// Shift counts are taken modulo the width.
    ShiftLeft,
    ShiftRight(Signedness),
    LeadingZeros,
    PopulationCount,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
    RoundToEven,
    Math(math::Function),
    Compare(Direction, Signedness),
    Select,
    /// Between number types; the signedness is the integer operand's, or else the integer result's. Floats become
    /// integers with saturation, and NaN becomes zero.
    Convert(Signedness),
    Bitcast,
}

/// Whether [`Primitive::MultiplyAdd`] is one instruction on this processor. Otherwise it is a call.
pub(crate) fn has_fma_instruction() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
