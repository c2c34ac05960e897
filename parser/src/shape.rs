//! Shapes and layouts, such as `(f32[2,<=3]{1,0:T(8,128)}, token[])`.

use crate::error::{Failure, Parsed, Quoted, expected, expected_either, invalid, unknown, unsupported};
use crate::limits::Depth;
use crate::token::{after, bracketed, integer, list, skip_space, symbol, word};
use hlojit_ir::limits::MAX_RANK;
use hlojit_ir::{ArrayShape, Dims, ElementType, Layout, Shape};
use nom::Parser;
use nom::combinator::opt;
use nom::multi::separated_list0;
use nom::sequence::{preceded, terminated};
use smallvec::SmallVec;

/// XLA's element types that hlojit lacks.
const UNSUPPORTED_TYPES: &[&str] = &["s1", "u1", "f6e2m3fn", "f6e3m2fn", "opaque"];

/// What opens the shape of a pinned buffer, as in `b(f32[4])`. Pinning changes no value, so it counts as its array.
const BUFFER: &str = "b(";

pub fn shape(input: &str) -> Parsed<'_, Shape> {
    shape_at(input, Depth::default())
}

/// The shape that may precede an opcode or an operand.
pub fn optional_shape(input: &str) -> Parsed<'_, Option<Shape>> {
    let input = skip_space(input);
    if input.starts_with('(') || input.starts_with(BUFFER) || (word("a type"), symbol("[")).parse(input).is_ok() {
        shape.map(Some).parse(input)
    } else {
        Ok((input, None))
    }
}

fn shape_at(input: &str, depth: Depth) -> Parsed<'_, Shape> {
    if after(input, "(").is_some() {
        let depth = depth.inside(input)?;
        return list("(", |part| shape_at(part, depth), ")").map(Shape::Tuple).parse(input);
    }
    if let Some(inside) = after(input, BUFFER) {
        return terminated(array_or_token, symbol(")")).parse(inside);
    }
    array_or_token(input)
}

fn array_or_token(input: &str) -> Parsed<'_, Shape> {
    let (rest, type_name) = word("a shape")(input)?;
    if type_name == "token" {
        return (symbol("["), symbol("]")).map(|_| Shape::Token).parse(rest);
    }
    let element = ElementType::from_name(type_name).ok_or_else(|| unknown_type(type_name))?;
    let (rest, axes): (_, SmallVec<[Axis; 8]>) = list("[", axis, "]")(rest)?;
    if axes.len() > MAX_RANK {
        return Err(unsupported(input, format!("the shape has {} axes; the limit is {MAX_RANK}", axes.len())));
    }
    let mut array = ArrayShape::new(element, &[]);
    for (index, axis) in axes.iter().enumerate() {
        array.dims.push(axis.size);
        array.dynamic_axes |= u64::from(axis.is_bound) << index;
    }
    if !starts_with_layout(rest) {
        return Ok((rest, Shape::Array(array)));
    }
    let (rest, layout) = layout(skip_space(rest))?;
    if !is_permutation(&layout.minor_to_major, array.rank()) {
        return Err(invalid(input, format!("the layout must name each of the {} axes once", array.rank())));
    }
    array.layout = Some(layout);
    Ok((rest, Shape::Array(array)))
}

fn unknown_type(name: &str) -> Failure<'_> {
    if UNSUPPORTED_TYPES.contains(&name) {
        return unsupported(name, format!("the element type {} is not supported", Quoted(name)));
    }
    unknown("element type", name, ElementType::ALL.iter().map(|element| element.name()))
}

struct Axis {
    size: usize,
    is_bound: bool,
}

fn axis(input: &str) -> Parsed<'_, Axis> {
    if after(input, "?").is_some() {
        return Err(unsupported(input, "an axis of unbounded size (`?`) is not supported"));
    }
    let (rest, (bound, size)) = (opt(symbol("<=")), integer).parse(input)?;
    Ok((rest, Axis { size, is_bound: bound.is_some() }))
}

/// Tells a layout from the body of a computation, which also follows a shape and starts with a brace.
fn starts_with_layout(input: &str) -> bool {
    after(input, "{").is_some_and(|inside| matches!(skip_space(inside).as_bytes(), [b'0'..=b'9' | b':' | b'}', ..]))
}

fn layout(input: &str) -> Parsed<'_, Layout> {
    if let Ok((rest, order)) = list("{", integer::<usize>, "}")(input) {
        return Ok((rest, Layout::new(order, None)));
    }
    let (rest, order) = preceded(symbol("{"), separated_list0(symbol(","), integer::<usize>)).parse(input)?;
    if after(rest, ":").is_none() {
        return Err(expected_either(rest, ":", "}"));
    }
    let (rest, inside) = bracketed(input, b'{', b'}')?;
    let (_, details) = inside.split_once(':').ok_or_else(|| expected(input, "a layout"))?;
    Ok((rest, Layout::new(Dims::from_vec(order), Some(details.trim().into()))))
}

/// Whether `order` holds each number below `rank` once. The rank is at most `MAX_RANK`.
pub fn is_permutation(order: &[usize], rank: usize) -> bool {
    order.len() == rank && (0..rank).all(|axis| order.contains(&axis))
}
