//! Operations that compute each element from the operands' elements at the same place.

keywords! {
    /// An elementwise function of one operand.
    UnaryOp {
        Abs "abs",
        Acos "acos",
        Acosh "acosh",
        Asin "asin",
        Asinh "asinh",
        Atan "atan",
        Atanh "atanh",
        Cbrt "cbrt",
        Ceil "ceil",
        Clz "count-leading-zeros",
        Cos "cosine",
        Cosh "cosh",
        Erf "erf",
        Exp "exponential",
        Exp2 "exp2",
        Expm1 "exponential-minus-one",
        Floor "floor",
        Imag "imag",
        IsFinite "is-finite",
        Log "log",
        Log1p "log-plus-one",
        Log2 "log2",
        Logistic "logistic",
        Negate "negate",
        Not "not",
        Popcnt "popcnt",
        Real "real",
        RoundAwayFromZero "round-nearest-afz",
        RoundToEven "round-nearest-even",
        Rsqrt "rsqrt",
        Sign "sign",
        Sin "sine",
        Sinh "sinh",
        Sqrt "sqrt",
        Tan "tan",
        Tanh "tanh",
    }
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
