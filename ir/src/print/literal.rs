//! The elements of arrays as text: in full for constants, and abridged for people.

use crate::element_ref::bits;
use crate::{Array, ArrayRef, ElementKind, ElementType, FloatFormat, Shape, Specials};
use hlojit_float_mode::with_default;
use std::fmt::{Display, Formatter, Result, from_fn};
use std::slice::Iter;
use std::sync::Arc;

/// An array with more elements is abridged for people.
const MAX_UNABRIDGED: usize = 100;

/// How many entries an abridged axis keeps at each end.
const EDGE: usize = 3;

/// Writes a literal of the given shape, taking its arrays from `arrays`.
pub(super) fn write_literal(f: &mut Formatter<'_>, shape: &Shape, arrays: &mut Iter<'_, Arc<Array>>) -> Result {
    match shape {
        Shape::Array(_) => arrays.next().map_or(Ok(()), |array| {
            let style = Style { element: array.shape().element, is_abridged: false, has_lines: false };
            style.write_block(f, &array.shape().dims, array.bytes(), 0)
        }),
        Shape::Tuple(parts) => {
            f.write_str("(")?;
            for (i, part) in parts.iter().enumerate() {
                f.write_str(if i == 0 { "" } else { ", " })?;
                write_literal(f, part, arrays)?;
            }
            f.write_str(")")
        }
        Shape::Token => f.write_str("token"),
    }
}

/// The elements in nested braces. A large array shows only both ends of each long axis. The alternate form, `{:#}`,
/// puts each row on a line of its own.
impl Display for ArrayRef<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (element, bytes) = (self.element(), self.bytes());
        if bytes.is_empty() {
            return f.write_str("{}");
        }
        let is_abridged = bytes.len() / element.size() > MAX_UNABRIDGED;
        Style { element, is_abridged, has_lines: f.alternate() }.write_block(f, self.dims(), bytes, 0)
    }
}

/// As for [`ArrayRef`].
impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.view().fmt(f)
    }
}

#[derive(Clone, Copy)]
struct Style {
    element: ElementType,
    is_abridged: bool,
    has_lines: bool,
}

impl Style {
    /// Writes the array of `dims` in `bytes`, which stands within `depth` braces.
    fn write_block(self, f: &mut Formatter<'_>, dims: &[usize], bytes: &[u8], depth: usize) -> Result {
        let Some((&size, inner)) = dims.split_first() else {
            return element(self.element, bytes).fmt(f);
        };
        let breaks_lines = self.has_lines && !inner.is_empty();
        let separator = from_fn(|f| if breaks_lines { write!(f, ",\n {:depth$}", "") } else { f.write_str(", ") });
        let skipped = if self.is_abridged && size > 2 * EDGE { EDGE..size - EDGE } else { size..size };
        let stride = bytes.len() / size.max(1);

        f.write_str("{")?;
        for index in (0..skipped.start).chain(skipped.end..size) {
            if index > 0 {
                separator.fmt(f)?;
            }
            if index == skipped.end {
                write!(f, "...{separator}")?;
            }
            self.write_block(f, inner, &bytes[index * stride..][..stride], depth + 1)?;
        }
        f.write_str("}")
    }
}

/// One element, in a form that reads back as the same bits.
pub(super) fn element(element_type: ElementType, bytes: &[u8]) -> impl Display {
    from_fn(move |f| match element_type.kind() {
        ElementKind::Pred => write!(f, "{}", bits(bytes) != 0),
        ElementKind::Unsigned => write!(f, "{}", bits(bytes)),
        ElementKind::Signed => {
            let unused = u64::BITS - element_type.bits();
            write!(f, "{}", (bits(bytes) << unused).cast_signed() >> unused)
        }
        ElementKind::Float(format) => with_default(|| write_float(f, format, bits(bytes))),
        ElementKind::Complex(part) => {
            let (real, imaginary) = bytes.split_at(part.size());
            write!(f, "({}, {})", element(part, real), element(part, imaginary))
        }
    })
}

fn write_float(f: &mut Formatter<'_>, format: FloatFormat, bits: u64) -> Result {
    let value = format.decode(bits);
    if value.is_nan() {
        let is_negative = value.is_sign_negative() && format.specials != Specials::NanNegativeZero;
        f.write_str(if is_negative { "-nan" } else { "nan" })?;
        let payload = bits & ((1 << format.mantissa_bits) - 1);
        return if format.encode(value) == bits { Ok(()) } else { write!(f, "({payload:#x})") };
    }
    if format.mantissa_bits < f32::MANTISSA_DIGITS {
        // XLA reads every float as a double first, and rounding twice can miss the single that the text was made from.
        let short = format!("{:?}", value as f32);
        if short.parse().is_ok_and(|double| format.encode(double) == bits) {
            return f.write_str(&short);
        }
    }
    write!(f, "{value:?}")
}
