//! The names of the mathematical functions.

/// A mathematical function of one or two floating-point numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// `e^x`. Within 1.5 ulp.
    Exp,
    /// `2^x`, exact for an integer. Within 1.5 ulp.
    Exp2,
    /// `e^x - 1`. Within 3 ulp.
    Expm1,
    /// The natural logarithm. Within 2.5 ulp.
    Log,
    /// `log(1 + x)`. Within 2.5 ulp.
    Log1p,
    /// The logarithm to base 2, exact for a power of two. Within 2.5 ulp.
    Log2,
    /// `1 / (1 + e^-x)`. Within 3 ulp.
    Logistic,
    /// The hyperbolic tangent. Within 3 ulp.
    Tanh,
    /// The sine. Within 2 ulp.
    Sin,
    /// The cosine. Within 2 ulp.
    Cos,
    /// The tangent. Within 4 ulp.
    Tan,
    /// The error function. Within 3 ulp.
    Erf,
    /// `log |gamma(x)|`. Within 5 ulp, or for `x < 0` within 10 of the greatest of the result, `lgamma(1 - x)` and 1.
    Lgamma,
    /// The derivative of [`Self::Lgamma`]. Within 4 ulp, or for `x < 0` within 10 of the greatest of the result,
    /// `digamma(1 - x)` and 1.
    Digamma,
    /// The cube root. Within 1 ulp.
    Cbrt,
    /// `1 / sqrt(x)`. Within 1.5 ulp.
    Rsqrt,
    /// The inverse cosine. Within 1 ulp.
    Acos,
    /// The inverse hyperbolic cosine. Within 3 ulp.
    Acosh,
    /// The inverse sine. Within 1 ulp.
    Asin,
    /// The inverse hyperbolic sine. Within 3 ulp.
    Asinh,
    /// The inverse hyperbolic tangent. Within 3 ulp.
    Atanh,
    /// The hyperbolic cosine. Within 3 ulp.
    Cosh,
    /// The hyperbolic sine. Within 3 ulp.
    Sinh,
    /// `a^b`, with the special cases of C's `pow`. Within 1.5 ulp.
    Pow,
    /// The angle of the point `(b, a)`, with the special cases of C's `atan2`. Within 3 ulp.
    Atan2,
    /// The exact remainder of `a / b` with the sign of `a`: C's `fmod`.
    Remainder,
}

impl Function {
    /// Every function.
    pub const ALL: [Self; 26] = [
        Self::Exp,
        Self::Exp2,
        Self::Expm1,
        Self::Log,
        Self::Log1p,
        Self::Log2,
        Self::Logistic,
        Self::Tanh,
        Self::Sin,
        Self::Cos,
        Self::Tan,
        Self::Erf,
        Self::Lgamma,
        Self::Digamma,
        Self::Cbrt,
        Self::Rsqrt,
        Self::Acos,
        Self::Acosh,
        Self::Asin,
        Self::Asinh,
        Self::Atanh,
        Self::Cosh,
        Self::Sinh,
        Self::Pow,
        Self::Atan2,
        Self::Remainder,
    ];

    /// The function's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exp => "exp",
            Self::Exp2 => "exp2",
            Self::Expm1 => "expm1",
            Self::Log => "log",
            Self::Log1p => "log1p",
            Self::Log2 => "log2",
            Self::Logistic => "logistic",
            Self::Tanh => "tanh",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tan => "tan",
            Self::Erf => "erf",
            Self::Lgamma => "lgamma",
            Self::Digamma => "digamma",
            Self::Cbrt => "cbrt",
            Self::Rsqrt => "rsqrt",
            Self::Acos => "acos",
            Self::Acosh => "acosh",
            Self::Asin => "asin",
            Self::Asinh => "asinh",
            Self::Atanh => "atanh",
            Self::Cosh => "cosh",
            Self::Sinh => "sinh",
            Self::Pow => "pow",
            Self::Atan2 => "atan2",
            Self::Remainder => "remainder",
        }
    }

    /// The number of operands: 1 or 2.
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Exp
            | Self::Expm1
            | Self::Log
            | Self::Log1p
            | Self::Logistic
            | Self::Tanh
            | Self::Sin
            | Self::Cos
            | Self::Tan
            | Self::Erf
            | Self::Exp2
            | Self::Log2
            | Self::Lgamma
            | Self::Digamma
            | Self::Cbrt
            | Self::Rsqrt
            | Self::Acos
            | Self::Acosh
            | Self::Asin
            | Self::Asinh
            | Self::Atanh
            | Self::Cosh
            | Self::Sinh => 1,
            Self::Pow | Self::Atan2 | Self::Remainder => 2,
        }
    }
}
