//! Arrays for tests: written out, or made up.

use fastrand::Rng;
use hlojit::{Array, ArrayShape, ElementType};
use hlojit_ir::{ElementKind, Op, Specials};

/// The array that a shape and an HLO literal describe, such as `"s32[2,2] {{1, 2}, {3, 4}}"` or `"bf16[] -inf"`.
///
/// # Panics
///
/// If the text is not that.
#[track_caller]
pub fn literal(text: &str) -> Array {
    let (shape, elements) = text.trim().split_once(' ').expect("a literal is a shape, a space and the elements");
    let module = format!("HloModule literal\nENTRY main {{ ROOT c = {shape} constant({elements}) }}");
    let module = hlojit_parser::parse(&module).unwrap_or_else(|error| panic!("`{text}`: {}", error.message));
    let entry = module.entry_computation();
    match &entry[entry.root].op {
        Op::Constant(Some(arrays)) if arrays.len() == 1 => Array::clone(&arrays[0]),
        _ => panic!("`{text}` is not one array"),
    }
}

/// What the elements of a made-up array are drawn from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Values {
    /// Floats from -1 to 1, and integers from -8 to 8, as far as the type reaches.
    #[default]
    Moderate,
    /// Whole numbers from -3 to 3, whose sums are exact in any order.
    SmallIntegers,
    /// Any bit pattern, with many zeros, extremes, infinities and NaNs.
    Extreme,
}

impl Values {
    /// An array of these values, which depends only on `shape` and `seed`.
    pub fn array(self, shape: &ArrayShape, seed: u64) -> Array {
        let number = shape.element.part();
        let mut rng = Rng::with_seed(seed);
        let mut array = Array::zeros(shape);
        for bytes in array.bytes_mut().chunks_exact_mut(number.size()) {
            let bits = hlojit_float_mode::with_default(|| self.draw(number, &mut rng)) & mask(number);
            bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
        }
        array
    }

    fn draw(self, number: ElementType, rng: &mut Rng) -> u64 {
        match (self, number.kind()) {
            (_, ElementKind::Pred) => u64::from(rng.bool()),
            (Self::Extreme, _) => extreme(number, rng),
            (Self::Moderate, ElementKind::Float(format)) if format.specials == Specials::ExponentOnly => {
                format.encode(1.0 - rng.f64())
            }
            (Self::Moderate, ElementKind::Float(format)) => format.encode(2.0 * rng.f64() - 1.0),
            (Self::Moderate, ElementKind::Unsigned) => rng.u64(..=8),
            (Self::Moderate, _) => rng.i64(-8..=8).cast_unsigned(),
            (Self::SmallIntegers, ElementKind::Float(format)) => format.encode(f64::from(rng.i8(-3..=3))),
            (Self::SmallIntegers, ElementKind::Unsigned) => rng.u64(..=3),
            (Self::SmallIntegers, _) => rng.i64(-3..=3).cast_unsigned(),
        }
    }
}

fn extreme(number: ElementType, rng: &mut Rng) -> u64 {
    const NOTABLE: [f64; 6] = [0.0, 0.5, 1.0, 2.5, f64::INFINITY, f64::NAN];
    let top_bit = 1_u64 << (number.bits() - 1);
    let nearby = rng.i64(-2..=2).cast_unsigned();
    match (rng.u8(..8), number.kind()) {
        (0, _) => nearby,
        (1, _) => top_bit.wrapping_add(nearby),
        (2, ElementKind::Float(format)) => {
            format.encode(NOTABLE[rng.usize(..NOTABLE.len())]) | (top_bit * rng.u64(..2))
        }
        (3, ElementKind::Float(format)) => format.encode(f64::from(1 - 2 * rng.i8(0..2)) * 2_f64.powi(rng.i32(0..66))),
        (4 | 5, ElementKind::Float(format)) => format.encode(600.0 * rng.f64() - 300.0),
        (2 | 3, _) => rng.u64(..=u64::from(number.bits()) + 1),
        _ => rng.u64(..),
    }
}

/// The bits that a real number of this type may have set.
fn mask(number: ElementType) -> u64 {
    u64::MAX >> (u64::BITS - number.bits())
}
