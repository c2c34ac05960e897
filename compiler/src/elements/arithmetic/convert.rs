//! Conversions between element types, each rounding once.

use super::integer::in_a_word;
use super::{narrow_float, signedness, value_type, wrap};
use crate::loops::{Primitive, Signedness, Type, Value, Values};
use hlojit_ir::op::Direction;
use hlojit_ir::{ElementKind, ElementType};

pub(super) fn convert(values: &mut Values, from: ElementType, to: ElementType, x: Value) -> Value {
    match (from.kind(), to.kind()) {
        _ if from == to => x,
        (ElementKind::Float(format), _) if from.bits() < 32 => {
            let exact = narrow_float::decode(values, format, x);
            convert(values, ElementType::F32, to, exact)
        }
        (_, ElementKind::Pred) => {
            let zero = values.constant(values.ty(x), 0);
            values.compare(Direction::Ne, Signedness::Signed, x, zero)
        }
        (ElementKind::Pred, _) => {
            let [yes, no] = [1, 0].map(|number| {
                let number = values.integer(Type::I32, number);
                convert(values, ElementType::S32, to, number)
            });
            values.select(x, yes, no)
        }
        (ElementKind::Float(_), ElementKind::Float(format)) if to.bits() < 32 => {
            narrow_float::encode(values, format, x)
        }
        (ElementKind::Float(_), ElementKind::Float(_)) => values.convert(x, Signedness::Signed, value_type(to)),
        (ElementKind::Float(_), _) => saturate(values, to, x),
        (_, ElementKind::Float(format)) if to.bits() < 32 => {
            let x = if from.bits() == 64 { shorten_to_odd(values, from, x) } else { in_a_word(values, from, x) };
            let exact =
                values.convert(x, operand_signedness(from), if from.bits() < 32 { Type::F32 } else { Type::F64 });
            narrow_float::encode(values, format, exact)
        }
        (_, ElementKind::Float(_)) => {
            let word = in_a_word(values, from, x);
            values.convert(word, operand_signedness(from), value_type(to))
        }
        _ => {
            let resized = values.convert(x, signedness(from), value_type(to));
            let is_same_sign = signedness(from) == signedness(to);
            let fits = to.bits() > from.bits() && (is_same_sign || signedness(from) == Signedness::Unsigned);
            if fits { resized } else { wrap(values, to, resized) }
        }
    }
}

/// A narrow unsigned value is never negative, and signed conversions are cheaper.
fn operand_signedness(element: ElementType) -> Signedness {
    if element.bits() < 32 { Signedness::Signed } else { signedness(element) }
}

fn saturate(values: &mut Values, to: ElementType, x: Value) -> Value {
    if to.bits() >= 32 {
        return values.convert(x, signedness(to), value_type(to));
    }
    let whole = values.convert(x, Signedness::Signed, Type::I32);
    let low = if signedness(to) == Signedness::Signed { -1 << (to.bits() - 1) } else { 0 };
    let raised = values.binary_with(Primitive::Maximum(Signedness::Signed), whole, low);
    let limited = values.binary_with(Primitive::Minimum(Signedness::Signed), raised, low + (1 << to.bits()) - 1);
    values.convert(limited, Signedness::Signed, value_type(to))
}

/// A 64-bit integer that `f64` holds exactly and that rounds to a narrow float as `x` does: the low bits of a large
/// one are replaced by whether any was set.
fn shorten_to_odd(values: &mut Values, element: ElementType, x: Value) -> Value {
    const LOW: i64 = (1 << 11) - 1;
    let low = values.binary_with(Primitive::And, x, LOW);
    let carried = values.binary_with(Primitive::Add, low, LOW);
    let sticky = values.binary(Primitive::Or, x, carried);
    let shortened = values.binary_with(Primitive::And, sticky, !LOW);
    let size = if signedness(element) == Signedness::Signed { values.unary(Primitive::Abs, x) } else { x };
    let limit = values.integer(Type::I64, 1 << 53);
    let is_exact = values.compare(Direction::Lt, Signedness::Unsigned, size, limit);
    values.select(is_exact, x, shortened)
}
