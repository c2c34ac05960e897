//! Operations that compute each element from the elements at the same place.

use super::Result;
use super::rules::{Types, common_dims, complex_type, expect_shape, same_shape};
use super::site::{Site, expect_array, like, scalar};
use crate::op::{BinaryOp, Comparison, Direction, UnaryOp};
use crate::{ArrayShape, ComputationId, ElementKind, ElementType, Shape};
use std::cmp::Ordering;

pub(super) fn unary(site: Site, op: UnaryOp) -> Result {
    let [operand] = site.arrays()?;
    op.operand_types().check(operand)?;
    let element = match op {
        UnaryOp::Abs | UnaryOp::Real | UnaryOp::Imag => operand.element.part(),
        UnaryOp::IsFinite => ElementType::Pred,
        _ => operand.element,
    };
    Ok(Shape::array(element, &operand.dims))
}

pub(super) fn binary(site: Site, op: BinaryOp) -> Result {
    use BinaryOp::*;
    let [lhs, rhs] = site.arrays()?;
    same_shape(lhs, rhs)?;
    let types = match op {
        Complex => return Ok(Shape::array(complex_type(lhs)?, &lhs.dims)),
        Add | Multiply | Maximum | Minimum => Types::Any,
        Subtract | Divide | Power => Types::Numbers,
        Remainder => Types::RealNumbers,
        Atan2 => Types::Inexact,
        And | Or | Xor => Types::Logical,
        MulHi | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => Types::Integers,
    };
    types.check(lhs)?;
    Ok(like(lhs))
}

pub(super) fn fma(site: Site) -> Result {
    let [lhs, rhs, addend] = site.arrays()?;
    same_shape(lhs, rhs)?;
    same_shape(lhs, addend)?;
    Types::Floats.check(lhs)?;
    Ok(like(lhs))
}

pub(super) fn compare(site: Site, comparison: Comparison) -> Result {
    let [lhs, rhs] = site.arrays()?;
    same_shape(lhs, rhs)?;
    if comparison.total_order || !matches!(comparison.direction, Direction::Eq | Direction::Ne) {
        Types::Ordered.check(lhs)?;
    }
    Ok(Shape::array(ElementType::Pred, &lhs.dims))
}

pub(super) fn select(site: Site) -> Result {
    let [predicate, on_true, on_false] = site.arrays()?;
    same_shape(on_true, on_false)?;
    scalar_or_whole("the predicate", predicate, ElementType::Pred, on_true)?;
    Ok(like(on_true))
}

pub(super) fn clamp(site: Site) -> Result {
    let [low, operand, high] = site.arrays()?;
    scalar_or_whole("the lower bound", low, operand.element, operand)?;
    scalar_or_whole("the upper bound", high, operand.element, operand)?;
    Ok(like(operand))
}

fn scalar_or_whole(role: &str, array: &ArrayShape, element: ElementType, whole: &ArrayShape) -> Result<()> {
    expect_shape(role, array, element, if array.rank() == 0 { &[] } else { &whole.dims })
}

pub(super) fn convert(site: Site) -> Result {
    let [operand] = site.arrays()?;
    Ok(Shape::array(site.declared_array()?.element, &operand.dims))
}

pub(super) fn bitcast_convert(site: Site) -> Result {
    let [operand] = site.arrays()?;
    let (from, to) = (operand.element, site.declared_array()?.element);
    reinterpretable(from, to)?;
    let mut dims = operand.dims.clone();
    match from.bits().cmp(&to.bits()) {
        Ordering::Equal => {}
        Ordering::Greater => dims.push((from.bits() / to.bits()) as usize),
        Ordering::Less => {
            let pieces = (to.bits() / from.bits()) as usize;
            require!(dims.pop() == Some(pieces), "the last axis of {operand} must have size {pieces} to make {to}");
        }
    }
    Ok(Shape::array(to, &dims))
}

/// Checks that the bits of `from` may be read as `to`. Most bytes are not a `pred`.
pub(super) fn reinterpretable(from: ElementType, to: ElementType) -> Result<()> {
    require!(
        from.is_complex() == to.is_complex() && (from == ElementType::Pred) == (to == ElementType::Pred),
        "cannot read the bits of {from} as {to}"
    );
    Ok(())
}

pub(super) fn stochastic_convert(site: Site) -> Result {
    let [operand, random] = site.arrays()?;
    Types::Floats.check(operand)?;
    require!(
        random.element.kind() == ElementKind::Unsigned && random.element.bits() == operand.element.bits(),
        "the random bits must be unsigned and as wide as {}, not {random}",
        operand.element
    );
    let result = site.declared_array()?;
    Types::RealNumbers.check(result)?;
    Ok(Shape::array(result.element, common_dims(&[operand, random])?))
}

pub(super) fn reduce_precision(site: Site, exponent_bits: u32, mantissa_bits: u32) -> Result {
    let [operand] = site.arrays()?;
    Types::Floats.check(operand)?;
    require!(exponent_bits.cast_signed() > 0, "exponent_bits={exponent_bits} is out of range");
    require!(mantissa_bits.cast_signed() >= 0, "mantissa_bits={mantissa_bits} is out of range");
    Ok(like(operand))
}

pub(super) fn map(site: Site, body: ComputationId) -> Result {
    let arrays = site.arrays_at_least(1)?;
    let dims = common_dims(&arrays)?;
    let scalars: Vec<Shape> = arrays.iter().map(|array| scalar(array.element)).collect();
    let result = expect_array("the body's result", site.call(body, &Vec::from_iter(&scalars))?)?;
    expect_shape("the body's result", result, result.element, &[])?;
    Ok(Shape::array(result.element, dims))
}
