//! What the passes over the vector IR need to know about an instruction set.

use super::RegisterType;
use crate::loops::{Primitive, Signedness, Type};

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    pub register_bytes: usize,
    pub has_fma: bool,
    /// Whether one instruction gives the minimum or maximum of floats, with NaN and zeros as the primitives want them.
    pub has_float_extremes: bool,
}

impl Capabilities {
    /// A full register of the type's own lanes.
    pub fn vector(self, element: Type) -> RegisterType {
        RegisterType::vector(element, element.lane_bytes(), self.register_bytes)
    }

    /// Whether the primitive is worth doing on vectors. The others run lane by lane, and their lanes stay in scalar
    /// registers from one to the next.
    pub fn has_vector_form(self, primitive: Primitive, from: Type, to: Type) -> bool {
        use Primitive::*;
        match primitive {
            Add | Subtract | Negate | Abs | Minimum(_) | Maximum(_) | Compare(..) | Select => true,
            And | Or | Xor | Not | ShiftLeft | ShiftRight(_) | Bitcast => true,
            Sqrt | Floor | Ceil | Truncate | RoundToEven => true,
            MultiplyAdd => self.has_fma,
            Multiply => from != Type::I64,
            MultiplyHigh(_) => from == Type::I32,
            Divide(_) => from.is_float(),
            PopulationCount => from != Type::I64,
            Remainder(_) | LeadingZeros | Math(_) => false,
            Convert(signedness) => match (from, to) {
                (Type::I32, Type::F32) | (Type::F32, Type::I32) => true,
                (Type::I32, Type::F64) => signedness == Signedness::Signed,
                _ => from.is_float() == to.is_float(),
            },
        }
    }
}
