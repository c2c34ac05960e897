//! Element types, each described once.

use std::fmt;

/// How the bits of an element are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementKind {
    /// One byte holding 0 or 1.
    Pred,
    /// A two's complement integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A binary floating-point number.
    Float(FloatFormat),
    /// A real part followed by an imaginary part, both of the given type.
    Complex(ElementType),
}

/// The fields of a floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    /// The width of the exponent field.
    pub exponent_bits: u32,
    /// The width of the stored fraction.
    pub mantissa_bits: u32,
    /// What is subtracted from the exponent field.
    pub bias: i32,
    /// Which bit patterns are not finite numbers.
    pub specials: Specials,
}

/// Which bit patterns of a floating-point format are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Specials {
    /// The largest exponent holds the infinities and NaNs.
    Ieee,
    /// No infinities; all ones after the sign is NaN.
    NanAllOnes,
    /// No infinities and one zero; the pattern of negative zero is NaN.
    NanNegativeZero,
    /// Every pattern is a finite number.
    None,
    /// No sign, zero, subnormals or infinities; all ones is NaN.
    ExponentOnly,
}

const fn float(exponent_bits: u32, mantissa_bits: u32, bias: i32, specials: Specials) -> ElementKind {
    ElementKind::Float(FloatFormat { exponent_bits, mantissa_bits, bias, specials })
}

macro_rules! element_types {
    ($($variant:ident $name:literal $bits:literal $kind:expr;)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl ElementType {
            /// Every element type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in HLO text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The type with this name in HLO text.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// The number of bits that carry the value.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }

            /// How the bits are read.
            #[doc(hidden)]
            pub const fn kind(self) -> ElementKind {
                match self { $(Self::$variant => $kind,)* }
            }
        }
    };
}

element_types! {
    Pred "pred" 1 ElementKind::Pred;
    S2 "s2" 2 ElementKind::Signed;
    S4 "s4" 4 ElementKind::Signed;
    S8 "s8" 8 ElementKind::Signed;
    S16 "s16" 16 ElementKind::Signed;
    S32 "s32" 32 ElementKind::Signed;
    S64 "s64" 64 ElementKind::Signed;
    U2 "u2" 2 ElementKind::Unsigned;
    U4 "u4" 4 ElementKind::Unsigned;
    U8 "u8" 8 ElementKind::Unsigned;
    U16 "u16" 16 ElementKind::Unsigned;
    U32 "u32" 32 ElementKind::Unsigned;
    U64 "u64" 64 ElementKind::Unsigned;
    F4E2M1Fn "f4e2m1fn" 4 float(2, 1, 1, Specials::None);
    F8E3M4 "f8e3m4" 8 float(3, 4, 3, Specials::Ieee);
    F8E4M3 "f8e4m3" 8 float(4, 3, 7, Specials::Ieee);
    F8E4M3Fn "f8e4m3fn" 8 float(4, 3, 7, Specials::NanAllOnes);
    F8E4M3Fnuz "f8e4m3fnuz" 8 float(4, 3, 8, Specials::NanNegativeZero);
    F8E4M3B11Fnuz "f8e4m3b11fnuz" 8 float(4, 3, 11, Specials::NanNegativeZero);
    F8E5M2 "f8e5m2" 8 float(5, 2, 15, Specials::Ieee);
    F8E5M2Fnuz "f8e5m2fnuz" 8 float(5, 2, 16, Specials::NanNegativeZero);
    F8E8M0Fnu "f8e8m0fnu" 8 float(8, 0, 127, Specials::ExponentOnly);
    F16 "f16" 16 float(5, 10, 15, Specials::Ieee);
    Bf16 "bf16" 16 float(8, 7, 127, Specials::Ieee);
    F32 "f32" 32 float(8, 23, 127, Specials::Ieee);
    F64 "f64" 64 float(11, 52, 1023, Specials::Ieee);
    C64 "c64" 64 ElementKind::Complex(ElementType::F32);
    C128 "c128" 128 ElementKind::Complex(ElementType::F64);
}

impl ElementType {
    /// The bytes that one element takes in memory. A type narrower than a byte fills the low bits of one, and the
    /// high bits are zero.
    pub const fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Whether this is a signed or unsigned integer type.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), ElementKind::Signed | ElementKind::Unsigned)
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), ElementKind::Float(_))
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), ElementKind::Complex(_))
    }

    /// The type of each part of a complex type; any other type is its own.
    #[doc(hidden)]
    pub const fn part(self) -> Self {
        if let ElementKind::Complex(part) = self.kind() { part } else { self }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
