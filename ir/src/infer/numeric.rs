//! Fourier transforms, linear algebra, batch normalisation and random numbers.

use super::Result;
use super::rules::{Types, axis_size, complex_type, expect_shape, same_shape, same_type};
use super::site::{Site, expect_array, like};
use crate::op::{BatchNormKind, FftKind, RngAlgorithm, RngDistribution};
use crate::print::join;
use crate::{ArrayShape, Dims, ElementType, Shape};

pub(super) fn fft(site: Site, kind: FftKind, lengths: &[usize]) -> Result {
    let [operand] = site.arrays()?;
    require!((1..=3).contains(&lengths.len()), "fft_length must list 1 to 3 lengths, not {}", lengths.len());
    // The spectrum of a real signal is symmetric, so only half of its last axis is kept.
    let mut halved = Dims::from_slice(lengths);
    if let Some(last @ 1..) = halved.last_mut() {
        *last = *last / 2 + 1;
    }
    let (before, after, element) = match kind {
        FftKind::Forward | FftKind::Inverse => (lengths, lengths, operand.element),
        FftKind::RealForward => (lengths, &*halved, complex_type(operand)?),
        FftKind::RealInverse => (&*halved, lengths, operand.element.part()),
    };
    if kind != FftKind::RealForward {
        Types::Complex.check(operand)?;
    }
    // XLA takes these transforms of nothing too. Their results are zero, or empty.
    let is_empty = lengths.contains(&0) || operand.dims.contains(&0);
    let fits_as_nothing = match (kind, lengths) {
        (FftKind::Forward | FftKind::Inverse, _) if is_empty && lengths.len() <= operand.rank() => {
            return Ok(like(operand));
        }
        (FftKind::RealInverse, [outer @ .., 0]) => operand.dims.ends_with(&[outer, &[1]].concat()),
        _ => false,
    };
    require!(
        operand.dims.ends_with(before) || fits_as_nothing,
        "for fft_length={{{}}}, the last axes of {operand} must be [{}]",
        join(lengths, ","),
        join(before, ",")
    );
    Ok(Shape::array(element, &[&operand.dims[..operand.rank() - before.len()], after].concat()))
}

pub(super) fn cholesky(site: Site) -> Result {
    let [matrices] = site.arrays()?;
    square_matrices(matrices)?;
    Ok(like(matrices))
}

pub(super) fn triangular_solve(site: Site, left_side: bool) -> Result {
    let [a, b] = site.arrays()?;
    let (batch, order) = square_matrices(a)?;
    same_type(a, b)?;
    require!(b.rank() == a.rank() && b.dims.starts_with(batch), "the batch axes of {a} and {b} differ");
    let (shared, lines) = if left_side { (batch.len(), "rows") } else { (batch.len() + 1, "columns") };
    require!(b.dims[shared] == order, "{b} must have {order} {lines} to be solved with {a}");
    Ok(like(b))
}

/// The batch sizes and the order of a batch of square matrices.
fn square_matrices(array: &ArrayShape) -> Result<(&[usize], usize)> {
    Types::Inexact.check(array)?;
    require!(matches!(*array.dims, [.., rows, columns] if rows == columns), "{array} does not hold square matrices");
    let (batch, matrix) = array.dims.split_at(array.rank() - 2);
    Ok((batch, matrix[0]))
}

pub(super) fn batch_norm(site: Site, kind: BatchNormKind, feature_axis: usize) -> Result {
    let (operand, per_feature) = match kind {
        BatchNormKind::Training => site.arrays().map(|[operand, scale, offset]| (operand, vec![scale, offset]))?,
        BatchNormKind::Inference => {
            let [operand, scale, offset, mean, variance] = site.arrays()?;
            (operand, vec![scale, offset, mean, variance])
        }
        BatchNormKind::Gradient => {
            let [operand, scale, mean, variance, gradient] = site.arrays()?;
            same_shape(operand, gradient)?;
            (operand, vec![scale, mean, variance])
        }
    };
    Types::Floats.check(operand)?;
    let features = axis_size("feature_index", feature_axis, operand)?;
    for array in &per_feature {
        expect_shape("an operand with a value per feature", array, operand.element, &[features])?;
    }
    Ok(match kind {
        BatchNormKind::Inference => like(operand),
        BatchNormKind::Training | BatchNormKind::Gradient => {
            Shape::Tuple(vec![like(operand), like(per_feature[0]), like(per_feature[0])])
        }
    })
}

pub(super) fn rng(site: Site, distribution: RngDistribution) -> Result {
    let result = site.declared_array()?;
    for parameter in site.arrays::<2>()? {
        expect_shape("a parameter of the distribution", parameter, result.element, &[])?;
    }
    match distribution {
        RngDistribution::Uniform => Types::Ordered.check(result)?,
        RngDistribution::Normal => Types::Floats.check(result)?,
    }
    Ok(like(result))
}

pub(super) fn rng_bit_generator(site: Site, algorithm: RngAlgorithm) -> Result {
    let [state] = site.arrays()?;
    let has_wide_counter = algorithm != RngAlgorithm::ThreeFry && *state.dims == [3];
    expect_shape("the state", state, ElementType::U64, &[if has_wide_counter { 3 } else { 2 }])?;
    let bits = expect_array("the second result", &site.declared_tuple(2)?[1])?;
    Types::RealNumbers.check(bits)?;
    require!(bits.element.bits() >= 8, "cannot generate {bits}, whose elements are narrower than a byte");
    Ok(Shape::Tuple(vec![like(state), like(bits)]))
}
