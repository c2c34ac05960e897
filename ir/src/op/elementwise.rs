//! Operations that compute each element from the operands' elements at the same place.

use crate::infer::Types;

/// Whether a function of real numbers has only one right result.
#[derive(PartialEq)]
enum Rounding {
    /// The true result, rounded correctly if at all.
    Exact,
    /// Within a bound that the manual gives.
    Approximate,
}

/// Declares each function with its spelling, the element types that it takes, and its rounding. The parser, the printer,
/// the verifier and the tools that judge results need no more than that.
macro_rules! unary_ops {
    ($($variant:ident $name:literal: $types:ident, $rounding:ident;)*) => {
        keywords! {
            /// An elementwise function of one operand.
            UnaryOp { $($variant $name,)* }
        }

        impl UnaryOp {
            pub(crate) fn operand_types(self) -> Types {
                match self { $(Self::$variant => Types::$types,)* }
            }

            /// Whether two implementations may differ in the last bits of a real result.
            pub fn is_approximate(self) -> bool {
                let rounding = match self { $(Self::$variant => Rounding::$rounding,)* };
                rounding == Rounding::Approximate
            }
        }
    };
}

unary_ops! {
    Abs "abs": SignedNumbers, Exact;
    Acos "acos": Inexact, Approximate;
    Acosh "acosh": Inexact, Approximate;
    Asin "asin": Inexact, Approximate;
    Asinh "asinh": Inexact, Approximate;
    Atan "atan": Inexact, Approximate;
    Atanh "atanh": Inexact, Approximate;
    Cbrt "cbrt": Floats, Approximate;
    Ceil "ceil": Floats, Exact;
    Clz "count-leading-zeros": Integers, Exact;
    Cos "cosine": Inexact, Approximate;
    Cosh "cosh": Inexact, Approximate;
    Erf "erf": Floats, Approximate;
    Exp "exponential": Inexact, Approximate;
    Exp2 "exp2": Inexact, Approximate;
    Expm1 "exponential-minus-one": Inexact, Approximate;
    Floor "floor": Floats, Exact;
    Imag "imag": Inexact, Exact;
    IsFinite "is-finite": Floats, Exact;
    Log "log": Inexact, Approximate;
    Log1p "log-plus-one": Inexact, Approximate;
    Log2 "log2": Inexact, Approximate;
    Logistic "logistic": Inexact, Approximate;
    Negate "negate": Numbers, Exact;
    Not "not": Logical, Exact;
    Popcnt "popcnt": Integers, Exact;
    Real "real": Inexact, Exact;
    RoundAwayFromZero "round-nearest-afz": Floats, Exact;
    RoundToEven "round-nearest-even": Floats, Exact;
    Rsqrt "rsqrt": Inexact, Approximate;
    Sign "sign": SignedNumbers, Exact;
    Sin "sine": Inexact, Approximate;
    Sinh "sinh": Inexact, Approximate;
    Sqrt "sqrt": Inexact, Exact;
    Tan "tan": Inexact, Approximate;
    Tanh "tanh": Inexact, Approximate;
}

keywords! {
    /// An elementwise function of two operands of one type.
    BinaryOp {
        Add "add",
        And "and",
        Atan2 "atan2",
        Complex "complex",
        Divide "divide",
        Maximum "maximum",
        Minimum "minimum",
        MulHi "mulhi",
        Multiply "multiply",
        Or "or",
        Power "power",
        Remainder "remainder",
        ShiftLeft "shift-left",
        ShiftRightArithmetic "shift-right-arithmetic",
        ShiftRightLogical "shift-right-logical",
        Subtract "subtract",
        Xor "xor",
    }
}

keywords! {
    /// The relation that `compare` tests.
    Direction { Eq "EQ", Ne "NE", Lt "LT", Le "LE", Gt "GT", Ge "GE", }
}

/// The attributes of `compare`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparison {
    /// The relation.
    pub direction: Direction,
    /// Whether floats are ordered as -NaN < -inf < -0 < +0 < +inf < +NaN.
    pub total_order: bool,
}
