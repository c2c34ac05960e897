//! Made-up arguments.

use crate::numpy::store_bits;
use fastrand::Rng;
use hlojit::{Array, ArrayError, ArrayShape};
use hlojit_ir::{ElementKind, Specials};

/// Integers are often indices or trip counts, so they stay below two to this power.
const INTEGER_BITS: u32 = 3;

/// An array of floats from -1 to 1, integers from 0 to 7, or coin flips, as far as its type reaches.
pub fn array(shape: &ArrayShape, rng: &mut Rng) -> Result<Array, ArrayError> {
    let number = shape.element.part();
    let mut array = Array::try_zeros(shape)?;
    for bytes in array.bytes_mut().chunks_exact_mut(number.size()) {
        let bits = match number.kind() {
            ElementKind::Float(format) if format.specials == Specials::ExponentOnly => format.encode(1.0 - rng.f64()),
            ElementKind::Float(format) => format.encode(2.0 * rng.f64() - 1.0),
            kind => {
                let value_bits = number.bits() - u32::from(kind == ElementKind::Signed);
                rng.u64(..1 << value_bits.min(INTEGER_BITS))
            }
        };
        store_bits(bytes, bits);
    }
    Ok(array)
}
