//! NumPy's element types, and those that HLO's types are stored as.

use hlojit_ir::{ElementKind, ElementType};
use std::fmt;

/// How NumPy reads the bytes of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    /// Bytes without a meaning, which stand for the types that NumPy lacks.
    Raw,
}

/// An element type of NumPy, in this machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub kind: Kind,
    /// The bytes that one element takes.
    pub size: usize,
}

impl Dtype {
    /// The type that holds elements of `element` as they lie in memory. It is never `f1`, which `np.load` refuses.
    pub fn storing(element: ElementType) -> Self {
        let kind = match element.kind() {
            ElementKind::Pred => Kind::Bool,
            ElementKind::Signed if element.bits() >= 8 => Kind::Signed,
            ElementKind::Unsigned if element.bits() >= 8 => Kind::Unsigned,
            ElementKind::Float(_) if element.bits() >= 16 && element != ElementType::Bf16 => Kind::Float,
            ElementKind::Complex(_) => Kind::Complex,
            ElementKind::Signed | ElementKind::Unsigned | ElementKind::Float(_) => Kind::Raw,
        };
        Self { kind, size: element.size() }
    }

    /// The type with a code such as `f4`, if it can hold numbers.
    pub fn from_code(code: &str) -> Option<Self> {
        let (letter, size) = code.split_at_checked(1)?;
        let size = size.parse().ok()?;
        let kind = match (letter, size) {
            ("b", 1) => Kind::Bool,
            ("i", 1 | 2 | 4 | 8) => Kind::Signed,
            ("u", 1 | 2 | 4 | 8) => Kind::Unsigned,
            // `np.save` labels the float8_e5m2 of ml_dtypes `f1`, its complex32 `c4`, and its other types as raw bytes.
            ("f", 1 | 2 | 4 | 8 | 16) => Kind::Float,
            ("c", 4 | 8 | 16 | 32) => Kind::Complex,
            ("V", 1 | 2) => Kind::Raw,
            _ => return None,
        };
        Some(Self { kind, size })
    }

    /// The type as a header spells it, such as `<f4`.
    pub fn descriptor(self) -> String {
        let order = match self.number_size() {
            1 => '|',
            _ if self.kind == Kind::Raw => '|',
            _ if cfg!(target_endian = "big") => '>',
            _ => '<',
        };
        let letter = match self.kind {
            Kind::Bool => 'b',
            Kind::Signed => 'i',
            Kind::Unsigned => 'u',
            Kind::Float => 'f',
            Kind::Complex => 'c',
            Kind::Raw => 'V',
        };
        format!("{order}{letter}{}", self.size)
    }

    /// The bytes of one real number, of which a complex element has two.
    pub fn number_size(self) -> usize {
        if self.kind == Kind::Complex { self.size / 2 } else { self.size }
    }
}

/// Writes NumPy's name for the type.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.size * 8;
        match self.kind {
            Kind::Bool => write!(f, "bool"),
            Kind::Signed => write!(f, "int{bits}"),
            Kind::Unsigned => write!(f, "uint{bits}"),
            Kind::Float if self.size == 1 => write!(f, "float8_e5m2"),
            Kind::Float => write!(f, "float{bits}"),
            Kind::Complex => write!(f, "complex{bits}"),
            Kind::Raw => write!(f, "V{}", self.size),
        }
    }
}
