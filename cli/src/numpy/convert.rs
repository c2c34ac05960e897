//! Turning the elements of a file into those of a parameter.

use super::dtype::{Dtype, Kind};
use hlojit_ir::{ElementKind, ElementType, FloatFormat};
use std::ops::RangeInclusive;

/// How elements of one of NumPy's types become elements of one of HLO's.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    from: Dtype,
    to: ElementType,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    SameType,
    Integer,
    /// Real numbers, or the parts of complex ones, are rounded to this type.
    Round(ElementType),
}

/// An integer that the parameter's type cannot hold.
#[derive(Debug, thiserror::Error)]
#[error("element {index} is {value}, outside {} to {}", range.start(), range.end())]
pub struct Misfit {
    index: usize,
    value: i128,
    range: RangeInclusive<i128>,
}

impl Conversion {
    /// The conversion between two types, if they are of the same kind.
    pub fn between(from: Dtype, to: ElementType) -> Option<Self> {
        let method = match (from.kind, to.kind()) {
            _ if from == Dtype::storing(to) => Method::SameType,
            (Kind::Float, _) if from.size == 1 && to == ElementType::F8E5M2 => Method::SameType,
            (Kind::Signed | Kind::Unsigned, ElementKind::Signed | ElementKind::Unsigned) => Method::Integer,
            (Kind::Float, ElementKind::Float(_)) => Method::Round(to),
            (Kind::Complex, ElementKind::Complex(part)) => Method::Round(part),
            _ => return None,
        };
        Some(Self { from, to, method })
    }

    /// Whether the two types differ.
    pub fn changes_type(self) -> bool {
        !matches!(self.method, Method::SameType)
    }

    /// Converts the bytes of elements into those of equally many.
    pub fn apply(self, data: &[u8], converted: &mut [u8]) -> Result<(), Misfit> {
        match self.method {
            Method::SameType => {
                converted.copy_from_slice(data);
                // NumPy ignores the bits that a narrow element does not use, and takes any other byte than 0 as true.
                if self.to == ElementType::Pred {
                    converted.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
                } else if self.to.bits() < u8::BITS {
                    converted.iter_mut().for_each(|byte| *byte &= (1 << self.to.bits()) - 1);
                }
            }
            Method::Integer => self.convert_integers(data, converted)?,
            Method::Round(to) => round_floats(data, self.from.number_size(), converted, to),
        }
        Ok(())
    }

    fn convert_integers(self, data: &[u8], converted: &mut [u8]) -> Result<(), Misfit> {
        let values = 1_i128 << self.to.bits();
        let least = if self.to.kind() == ElementKind::Signed { -values / 2 } else { 0 };
        let range = least..=least + values - 1;
        let unused_bits = i128::BITS as usize - 8 * self.from.size;

        let numbers = data.chunks_exact(self.from.size).map(|bytes| load_bits(bytes) as i128);
        for (index, (bits, place)) in numbers.zip(converted.chunks_exact_mut(self.to.size())).enumerate() {
            let value = if self.from.kind == Kind::Signed { bits << unused_bits >> unused_bits } else { bits };
            if !range.contains(&value) {
                return Err(Misfit { index, value, range });
            }
            store_bits(place, (value & (values - 1)) as u64);
        }
        Ok(())
    }
}

fn round_floats(data: &[u8], size: usize, converted: &mut [u8], to: ElementType) {
    let [quarter, half, target] = [ElementType::F8E5M2, ElementType::F16, to].map(float_format);
    for (bits, place) in data.chunks_exact(size).map(load_bits).zip(converted.chunks_exact_mut(to.size())) {
        let value = match size {
            1 => quarter.decode(bits as u64),
            2 => half.decode(bits as u64),
            4 => f64::from(f32::from_bits(bits as u32)),
            8 => f64::from_bits(bits as u64),
            _ => decode_long_double(bits),
        };
        store_bits(place, target.encode(value));
    }
}

fn float_format(element: ElementType) -> FloatFormat {
    let ElementKind::Float(format) = element.kind() else { unreachable!("{element} is not a floating-point type") };
    format
}

/// Rounds NumPy's `float128`, which is this machine's `long double`: 80 bits and padding on x86, else IEEE 754's.
fn decode_long_double(bits: u128) -> f64 {
    const MAX_FIELD: i32 = 0x7fff;
    const BIAS: i32 = 0x3fff;
    let (fraction_bits, field_start) = if cfg!(target_arch = "x86_64") { (63, 64) } else { (112, 112) };
    let fraction = bits & ((1 << fraction_bits) - 1);
    let magnitude = match (bits >> field_start) as i32 & MAX_FIELD {
        0 => 0.0,
        MAX_FIELD if fraction == 0 => f64::INFINITY,
        MAX_FIELD => f64::NAN,
        field => libm::scalbn((1 << fraction_bits | fraction) as f64, field - BIAS - fraction_bits),
    };
    if bits >> (field_start + 15) & 1 == 1 { -magnitude } else { magnitude }
}

/// The bits of one number.
fn load_bits(bytes: &[u8]) -> u128 {
    let mut wide = [0; size_of::<u128>()];
    let start = if cfg!(target_endian = "big") { wide.len() - bytes.len() } else { 0 };
    wide[start..start + bytes.len()].copy_from_slice(bytes);
    u128::from_ne_bytes(wide)
}

/// Writes the low bits of `bits` as one number.
pub fn store_bits(bytes: &mut [u8], bits: u64) {
    let start = if cfg!(target_endian = "big") { size_of::<u64>() - bytes.len() } else { 0 };
    bytes.copy_from_slice(&bits.to_ne_bytes()[start..start + bytes.len()]);
}
