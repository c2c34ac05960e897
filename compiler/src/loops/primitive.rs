//! Machine types and the operations on them.

use hlojit_ir::op::Direction;
use hlojit_runtime::math;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// In memory.
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// In a vector. A mask can have lanes of any size; most come from comparing 32-bit numbers.
    pub fn lane_bytes(self) -> usize {
        if self == Self::Bool { Self::I32.bytes() } else { self.bytes() }
    }

    /// The constant with every bit set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The integer type of the same width.
    pub fn integer(self) -> Self {
        Self::integer_of(self.bytes())
    }

    pub fn integer_of(bytes: usize) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            8 => Self::I64,
            _ => unreachable!("no integer has {bytes} bytes"),
        }
    }

    /// The bits of the nearest number of a floating-point type.
    pub fn float_bits(self, number: f64) -> u64 {
        if self == Self::F32 { (number as f32).to_bits().into() } else { number.to_bits() }
    }

    /// The bit that holds the sign.
    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The number that the bits of a floating-point type stand for.
    pub fn float_value(self, bits: u64) -> f64 {
        if self == Self::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The text of a constant.
    pub fn format(self, bits: u64) -> String {
        match self {
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            _ => (bits as i64).to_string(),
        }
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
    /// The low byte of a larger integer.
    Byte(Signedness),
    /// The low half of an `I32`.
    Half(Signedness),
    /// The high half of an `I32`, whose low half is loaded as zero.
    HighHalf,
}

impl Cell {
    /// The type of the values that are stored so.
    pub fn value_type(self) -> Type {
        match self {
            Self::Whole(ty) => ty,
            Self::Byte(_) | Self::Half(_) | Self::HighHalf => Type::I32,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Whole(ty) => ty.bytes(),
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
    /// From the bits of an `f16` in an `I16` to an `F32`. Only wide code has this and the next, which both keep the
    /// payload of a NaN and make it quiet.
    FromHalf,
    ToHalf,
}

impl Primitive {
    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight(_))
    }
}
