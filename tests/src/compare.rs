//! Where arrays differ, and by how much.

use crate::Failure;
use hlojit::Array;
use hlojit_ir::{ElementRef, coordinates};
use std::fmt::Write;

/// How many of the differing elements a report lists.
const LISTED: usize = 5;

/// How far a floating-point or complex element may be from the expected one: `absolute + relative * |expected|`.
///
/// Integers must always be equal. Any NaN matches any other, and an infinity matches only itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// The same bits, so that `0.0` differs from `-0.0`. This is the default.
    pub const EXACT: Self = Self::new(0.0, 0.0);

    /// The sum of a fixed bound and one in proportion to the expected element.
    pub const fn new(absolute: f64, relative: f64) -> Self {
        Self { absolute, relative }
    }

    /// A fixed bound.
    pub const fn absolute(bound: f64) -> Self {
        Self::new(bound, 0.0)
    }

    /// A bound in proportion to the expected element.
    pub const fn relative(bound: f64) -> Self {
        Self::new(0.0, bound)
    }

    /// The distance between the elements at `index`, if it is too great.
    fn excess(self, actual: &Array, expected: &Array, index: usize) -> Option<f64> {
        let (element, expected) = (expected.shape().element, ElementRef::at(expected, index));
        let distance = ElementRef::at(actual, index).distance(expected)?;
        let may_differ = self != Self::EXACT && (element.is_float() || element.is_complex());
        let is_close = may_differ && distance <= self.absolute + self.relative * expected.magnitude();
        (!is_close).then_some(distance)
    }
}

/// Succeeds if the lists have the same shapes, and elements within `tolerance`.
pub fn compare(actual: &[Array], expected: &[Array], tolerance: Tolerance) -> Result<(), Failure> {
    if actual.len() != expected.len() {
        return Err(Failure::new(format!("expected {} array(s), but got {}", expected.len(), actual.len())));
    }
    let pairs = actual.iter().zip(expected).enumerate();
    let reports = pairs.filter_map(|(index, (actual, expected))| {
        describe_difference(actual, expected, tolerance).map(|report| format!("array {index}: {report}"))
    });
    let reports: Vec<_> = hlojit_float_mode::with_default(|| reports.collect());
    if reports.is_empty() { Ok(()) } else { Err(Failure::new(reports.join("\n"))) }
}

/// Panics with a report unless [`compare`] succeeds.
#[track_caller]
pub fn assert_close(actual: &[Array], expected: &[Array], tolerance: Tolerance) {
    if let Err(failure) = compare(actual, expected, tolerance) {
        panic!("{failure}");
    }
}

fn describe_difference(actual: &Array, expected: &Array, tolerance: Tolerance) -> Option<String> {
    let shape = expected.shape();
    if actual.shape() != shape {
        return Some(format!("expected {shape}, but got {}", actual.shape()));
    }
    if actual.bytes() == expected.bytes() {
        return None;
    }
    let distance = |index| tolerance.excess(actual, expected, index);
    let wrong: Vec<_> = (0..shape.element_count()).filter_map(|index| Some((index, distance(index)?))).collect();
    let &(worst, greatest) = wrong.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;

    let place = |index| coordinates(&shape.dims, index);
    let mut report = format!(
        "{} of the {} elements of {shape} differ, by up to {greatest:e} at {:?}",
        wrong.len(),
        shape.element_count(),
        place(worst)
    );
    for &(index, _) in wrong.iter().take(LISTED) {
        let (actual, expected) = (ElementRef::at(actual, index), ElementRef::at(expected, index));
        write!(report, "\n  at {:?}: expected {expected}, but got {actual}", place(index)).ok()?;
    }
    Some(report)
}
