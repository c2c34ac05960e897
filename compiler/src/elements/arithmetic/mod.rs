//! What each elementwise operation means, in machine primitives.
//!
//! A `pred` is a `Bool`. An integer narrower than a byte is an `I32`, extended as its sign demands. A float narrower
//! than 32 bits is an `I32` that holds its bits.

mod convert;
mod division;
mod float;
mod integer;
mod narrow_float;

use crate::graph::Elementwise;
use crate::loops::{Cell, Primitive, Signedness, Type, Value, Values};
use hlojit_ir::op::{BinaryOp, Comparison, UnaryOp};
use hlojit_ir::{ElementKind, ElementType};

pub(crate) use integer::wrap;
pub(crate) use narrow_float::round_single;

pub(crate) fn signedness(element: ElementType) -> Signedness {
    if element.kind() == ElementKind::Signed { Signedness::Signed } else { Signedness::Unsigned }
}

pub(crate) fn cell(element: ElementType) -> Cell {
    match (element, element.size()) {
        (ElementType::Pred, _) => Cell::Whole(Type::Bool),
        (ElementType::F32, _) => Cell::Whole(Type::F32),
        (ElementType::F64, _) => Cell::Whole(Type::F64),
        (_, size) if element.is_integer() && element.bits() >= 8 => Cell::Whole(Type::integer_of(size)),
        (_, 1) => Cell::Byte(signedness(element)),
        (_, 2) => Cell::Half(signedness(element)),
        (_, size) => Cell::Whole(Type::integer_of(size)),
    }
}

pub(crate) fn value_type(element: ElementType) -> Type {
    cell(element).value_type()
}

/// The value of an element, from its cell.
pub(crate) fn after_load(values: &mut Values, element: ElementType, stored: Value) -> Value {
    if element.is_integer() && element.bits() < 8 { wrap(values, element, stored) } else { stored }
}

/// The cell of an element, from its value.
pub(crate) fn before_store(values: &mut Values, element: ElementType, value: Value) -> Value {
    if element.is_integer() && element.bits() < 8 { integer::own_bits(values, element, value) } else { value }
}

/// The value of the element whose bytes are `bits`.
pub(crate) fn constant(values: &mut Values, element: ElementType, bits: u64) -> Value {
    let value = values.constant(value_type(element), bits);
    if element.is_integer() { wrap(values, element, value) } else { value }
}

/// The bytes of the element that `op` leaves every other unchanged with.
pub(crate) fn identity_bits(op: BinaryOp, element: ElementType) -> u64 {
    let ones = u64::MAX >> (64 - element.bits());
    match (element.kind(), op) {
        (ElementKind::Float(format), BinaryOp::Add) => format.encode(-0.0),
        (ElementKind::Float(format), BinaryOp::Minimum) => format.encode(f64::INFINITY),
        (ElementKind::Float(format), BinaryOp::Maximum) => format.encode(f64::NEG_INFINITY),
        (ElementKind::Float(format), _) => format.encode(1.0),
        (ElementKind::Signed, BinaryOp::Minimum) => ones >> 1,
        (ElementKind::Signed, BinaryOp::Maximum) => !(ones >> 1) & ones,
        (_, BinaryOp::Minimum | BinaryOp::And) => ones,
        (_, BinaryOp::Multiply) => 1,
        _ => 0,
    }
}

/// `from` is the type of the last operand.
pub(crate) fn apply(
    values: &mut Values,
    op: Elementwise,
    from: ElementType,
    to: ElementType,
    operands: &[Value],
) -> Value {
    let a = operands[0];
    match op {
        Elementwise::Unary(op) if from.is_float() => float::unary(values, op, a),
        Elementwise::Unary(UnaryOp::Not) if from == ElementType::Pred => values.unary(Primitive::Not, a),
        Elementwise::Unary(op) if from == ElementType::Pred => {
            through_byte(values, operands, |values, byte, x| integer::unary(values, op, byte, x[0]))
        }
        Elementwise::Unary(op) => integer::unary(values, op, from, a),
        Elementwise::Binary(op) => binary(values, op, from, a, operands[1]),
        Elementwise::Compare(comparison) => compare(values, comparison, from, a, operands[1]),
        Elementwise::MultiplyAdd => multiply_add(values, a, operands[1], operands[2]),
        Elementwise::Fma => values.apply(Primitive::MultiplyAdd, operands, values.ty(a)),
        Elementwise::Select => values.select(a, operands[1], operands[2]),
        Elementwise::Convert => convert::convert(values, from, to, a),
        Elementwise::Bitcast => {
            let bits = if from.is_integer() { integer::own_bits(values, from, a) } else { a };
            let bits = match (values.ty(bits), value_type(to)) {
                (own, wanted) if own.bits() == wanted.bits() => values.bitcast(bits, wanted),
                (_, wanted) => values.convert(bits, Signedness::Unsigned, wanted),
            };
            if to.is_integer() { wrap(values, to, bits) } else { bits }
        }
        Elementwise::ReducePrecision { exponent_bits, mantissa_bits } => {
            let ElementKind::Float(format) = from.kind() else { unreachable!("the verifier saw a float") };
            narrow_float::reduce_precision(values, format, a, exponent_bits, mantissa_bits)
        }
    }
}

pub(crate) fn binary(values: &mut Values, op: BinaryOp, element: ElementType, a: Value, b: Value) -> Value {
    use BinaryOp::*;
    match (element.kind(), op) {
        (ElementKind::Float(_), _) => float::binary(values, op, a, b),
        (ElementKind::Pred, And | Multiply | Minimum) => values.binary(Primitive::And, a, b),
        (ElementKind::Pred, Or | Add | Maximum) => values.binary(Primitive::Or, a, b),
        (ElementKind::Pred, Xor | Subtract) => values.binary(Primitive::Xor, a, b),
        (ElementKind::Pred, _) => through_byte(values, &[a, b], |v, byte, x| integer::binary(v, op, byte, x[0], x[1])),
        _ => integer::binary(values, op, element, a, b),
    }
}

/// Rounds once if the CPU can do that in one instruction.
pub(crate) fn multiply_add(values: &mut Values, a: Value, b: Value, addend: Value) -> Value {
    if !values.machine.target.has_fma() {
        let product = values.binary(Primitive::Multiply, a, b);
        return values.binary(Primitive::Add, product, addend);
    }
    values.apply(Primitive::MultiplyAdd, &[a, b, addend], values.ty(a))
}

fn compare(values: &mut Values, comparison: Comparison, element: ElementType, a: Value, b: Value) -> Value {
    let ([a, b], signedness) = match element.kind() {
        ElementKind::Float(_) if comparison.total_order => ([a, b].map(|x| float::rank(values, x)), Signedness::Signed),
        ElementKind::Float(_) => ([a, b], Signedness::Signed),
        ElementKind::Pred => {
            ([a, b].map(|x| convert::convert(values, element, ElementType::S32, x)), Signedness::Signed)
        }
        // An unsigned value with bits to spare is never negative, and signed vector comparisons are cheaper.
        _ if element.bits() < values.ty(a).bits() => ([a, b], Signedness::Signed),
        _ => ([a, b], signedness(element)),
    };
    values.compare(comparison.direction, signedness, a, b)
}

/// Applies an integer operation to `pred` operands.
fn through_byte(
    values: &mut Values,
    operands: &[Value],
    apply: impl FnOnce(&mut Values, ElementType, &[Value]) -> Value,
) -> Value {
    let (pred, byte) = (ElementType::Pred, ElementType::U8);
    let bytes: Vec<_> = operands.iter().map(|&operand| convert::convert(values, pred, byte, operand)).collect();
    let result = apply(values, byte, &bytes);
    convert::convert(values, byte, pred, result)
}
