//! Whether compiled values are as close to the interpreter's as their [`Accuracy`] promises.

use super::accuracy::Accuracy;
use super::finding::{at_element, is_floating};
use crate::numpy::store_bits;
use hlojit_interpreter::{Error, Event};
use hlojit_ir::{Array, ElementKind, ElementRef, ElementType, FloatFormat, Lapack, Op};
use std::ops::Range;

/// The largest documented error of a function, and as much again for the interpreter's, in units in the last place.
const FUNCTION_ULPS: f64 = 8.0;

/// Longer sums are added in blocks, so their error stops growing with their length.
const MAX_TERMS: usize = 4096;

/// How often the operands are disturbed, and by how many units in the last place, to learn what they determine.
const DISTURBANCES: u64 = 12;
const DISTURBANCE_ULPS: f64 = 4.0;

/// How many times further than a disturbance moves it a result may be off.
const MARGIN: f64 = 64.0;

/// An element that differs by too much.
#[derive(Clone, Copy)]
pub struct Difference {
    array: usize,
    index: usize,
}

impl Difference {
    /// A clause with the place and both values.
    pub fn describe(self, compiled: &[Array], interpreted: &[Array]) -> String {
        let place = at_element(compiled, self.array, self.index);
        let [compiled, interpreted] = [compiled, interpreted].map(|list| ElementRef::at(&list[self.array], self.index));
        format!("{place}: compiled {compiled}, interpreted {interpreted}")
    }
}

/// The first element of `compiled` that is further from the event's result than `accuracy` allows.
pub fn judge(event: &Event<'_>, accuracy: Accuracy, compiled: &[Array]) -> Result<Option<Difference>, Error> {
    let expected = &event.results[..];
    let Some(inexact) = any_difference(compiled, expected) else { return Ok(None) };
    Ok(match accuracy {
        Accuracy::Exact => Some(inexact),
        Accuracy::Function => first_beyond(compiled, expected, |array, index| {
            let (element, value) = (expected[array].shape().element, ElementRef::at(&expected[array], index));
            ulp(element, value.magnitude()) + FUNCTION_ULPS * ulp(working_type(element), value.magnitude())
        }),
        Accuracy::Sum => judge_sum(event, compiled)?,
        Accuracy::Conditioned => judge_conditioned(event, compiled, 0..compiled.len(), false)?,
        Accuracy::Lapack(routine) => judge_lapack(event, routine, compiled)?,
        Accuracy::Rough => notable_difference(compiled, expected),
    })
}

pub fn any_difference(compiled: &[Array], expected: &[Array]) -> Option<Difference> {
    first_beyond(compiled, expected, |_, _| f64::NEG_INFINITY)
}

/// The first element that differs in the first half of the digits of its array's largest, or an integer that differs.
pub fn notable_difference(compiled: &[Array], expected: &[Array]) -> Option<Difference> {
    let bounds = Vec::from_iter(expected.iter().map(half_of_the_digits));
    first_beyond(compiled, expected, |array, _| bounds[array])
}

fn first_beyond(compiled: &[Array], expected: &[Array], bound: impl Fn(usize, usize) -> f64) -> Option<Difference> {
    let mut unequal = compiled.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b);
    unequal.find_map(|(array, (a, b))| {
        let mut distances = ElementRef::all(a).zip(ElementRef::all(b)).map(|(a, b)| a.distance(b)).enumerate();
        let (index, _) = distances.find(|&(index, distance)| distance.is_some_and(|far| far > bound(array, index)))?;
        Some(Difference { array, index })
    })
}

/// In any order, a sum is off by at most one rounding for each term, at the sum of the terms' absolute values.
fn judge_sum(event: &Event<'_>, compiled: &[Array]) -> Result<Option<Difference>, Error> {
    let (operands, element) = (event.operands()?, compiled[0].shape().element);
    let count = |array: &Array| array.shape().element_count();
    let terms = match &event.instruction.op {
        Op::Dot(axes) => axes.lhs_contracting.iter().map(|&axis| operands[0].shape().dims[axis]).product(),
        Op::Reduce { .. } => count(&operands[0]) / count(&compiled[0]),
        _ => operands.iter().map(count).max().unwrap_or(0),
    };
    let accumulator = match event.instruction.op {
        Op::Scatter { .. } | Op::SelectAndScatter { .. } => element,
        _ if operands[0].shape().element == element => working_type(element),
        _ => ElementType::F32,
    };
    let absolute = operands.iter().map(|operand| map_parts(operand, |[re, im]| [re.abs() + im.abs(), 0.0]));
    let totals = event.evaluate(&Vec::from_iter(absolute))?;
    Ok(first_beyond(compiled, &event.results, |array, index| match ElementRef::at(&totals[array], index) {
        total if total.is_finite() => {
            let value = ElementRef::at(&event.results[array], index).magnitude();
            (terms.min(MAX_TERMS) + 2) as f64 * ulp(accumulator, total.magnitude()) + ulp(element, value)
        }
        // Some orders overflow.
        _ => f64::INFINITY,
    }))
}

/// Vectors have no fixed sign or basis, work space no meaning, and the factors of a matrix that fails no value.
fn judge_lapack(event: &Event<'_>, routine: Lapack, compiled: &[Array]) -> Result<Option<Difference>, Error> {
    let count = compiled.len();
    let has_failed = [compiled, &event.results].iter().any(|results| {
        let info = &results[count - 1];
        info.shape().element.is_integer() && info.bytes().iter().any(|&byte| byte != 0)
    });
    if !event.operands()?.iter().flat_map(ElementRef::all).all(ElementRef::is_finite) {
        return Ok(None);
    }
    let judged = match routine {
        _ if has_failed => count - 1..count,
        Lapack::Svd { .. } | Lapack::Eigh { .. } => 1..2,
        Lapack::Eig { .. } => 0..count - 3,
        Lapack::Schur { .. } => 2..count - 2,
        Lapack::TridiagonalSolve => 3..4,
        Lapack::Cholesky { .. } | Lapack::Lu | Lapack::TriangularSolve(_) | Lapack::PerturbedTridiagonalSolve => {
            0..count
        }
        Lapack::Qr | Lapack::PivotedQr | Lapack::HouseholderProduct | Lapack::HouseholderMultiply { .. } => 0..count,
        Lapack::Hessenberg { .. } | Lapack::Tridiagonalise { .. } => 0..count,
    };
    judge_conditioned(
        event,
        compiled,
        judged,
        matches!(routine, Lapack::Eig { .. } | Lapack::Schur { .. }) && !has_failed,
    )
}

/// Allows half of the digits, and more where the last digits of the operands move the interpreter's own result as far.
fn judge_conditioned(
    event: &Event<'_>,
    compiled: &[Array],
    judged: Range<usize>,
    is_unordered: bool,
) -> Result<Option<Difference>, Error> {
    let expected = &event.results;
    let mut bounds = vec![f64::INFINITY; expected.len()];
    judged.for_each(|array| bounds[array] = half_of_the_digits(&expected[array]));
    let first = |bounds: &[f64]| {
        first_beyond(compiled, expected, |array, index| {
            let (own, bound) = (ElementRef::at(&compiled[array], index), bounds[array]);
            let is_near = |other| own.distance(other).is_none_or(|distance| distance <= bound);
            let both_overflow = !own.is_finite() && !ElementRef::at(&expected[array], index).is_finite();
            if both_overflow || is_unordered && row(&expected[array], index).any(is_near) {
                f64::INFINITY
            } else {
                bound
            }
        })
    };
    for seed in 0..DISTURBANCES {
        if first(&bounds).is_none() {
            return Ok(None);
        }
        let mut rng = fastrand::Rng::with_seed(seed);
        let operands = Vec::from_iter(event.operands()?.iter().map(|operand| disturbed(operand, &mut rng)));
        for ((bound, moved), expected) in bounds.iter_mut().zip(event.evaluate(&operands)?).zip(expected) {
            let distances = ElementRef::all(&moved).zip(ElementRef::all(expected)).filter_map(|(a, b)| a.distance(b));
            *bound = bound.max(MARGIN * distances.fold(0.0, f64::max));
        }
    }
    Ok(first(&bounds))
}

/// The elements that differ from the one at `index` only along the last axis.
fn row(array: &Array, index: usize) -> impl Iterator<Item = ElementRef<'_>> {
    let length = array.shape().dims.last().copied().unwrap_or(1);
    (0..length).map(move |column| ElementRef::at(array, index - index % length + column))
}

fn disturbed(array: &Array, rng: &mut fastrand::Rng) -> Array {
    let step = (DISTURBANCE_ULPS * ulp(array.shape().element, 1.0)).min(0.5);
    map_parts(array, |parts| parts.map(|part| part * (1.0 + step * (2.0 * rng.f64() - 1.0))))
}

/// Applies `function` to the real and imaginary parts of each element. Integers stay as they are.
fn map_parts(array: &Array, mut function: impl FnMut([f64; 2]) -> [f64; 2]) -> Array {
    let (mut mapped, element) = (array.clone(), array.shape().element);
    let Some(format) = format(element) else { return mapped };
    let part_size = if element.is_complex() { element.size() / 2 } else { element.size() };
    for (bytes, value) in mapped.bytes_mut().chunks_exact_mut(element.size()).zip(ElementRef::all(array)) {
        for (bytes, part) in bytes.chunks_exact_mut(part_size).zip(function(value.parts())) {
            store_bits(bytes, format.encode(part));
        }
    }
    mapped
}

fn half_of_the_digits(array: &Array) -> f64 {
    let (element, largest) =
        (array.shape().element, ElementRef::all(array).map(ElementRef::magnitude).fold(0.0, f64::max));
    if is_floating(element) { ulp(element, 1.0).sqrt() * largest.min(f64::MAX) + ulp(element, 0.0) } else { 0.0 }
}

/// At least the gap between neighbouring floats of this size, and less than twice that. Integers have none.
fn ulp(element: ElementType, magnitude: f64) -> f64 {
    format(element).map_or(0.0, |format| format.decode(1).max(magnitude * 0.5_f64.powi(format.mantissa_bits as i32)))
}

/// The type that compiled code computes in.
fn working_type(element: ElementType) -> ElementType {
    if element.size() < size_of::<f32>() { ElementType::F32 } else { element }
}

fn format(element: ElementType) -> Option<FloatFormat> {
    match element.kind() {
        ElementKind::Float(format) => Some(format),
        ElementKind::Complex(part) => format(part),
        ElementKind::Pred | ElementKind::Signed | ElementKind::Unsigned => None,
    }
}
