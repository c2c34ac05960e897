//! The implicit QR iteration on an upper bidiagonal matrix.
//!
//! The tests for convergence, and the sweep without a shift, are Demmel and Kahan's ("Accurate singular values of
//! bidiagonal matrices", 1990). They keep the digits of even the smallest values.

use std::ops::Range;

use faer::MatMut;

use super::{Diagonals, MAX_SWEEPS_PER_VALUE, NEGLIGIBLE, Path};
use crate::number::length;
use crate::rotation::Rotation;
use crate::vector::largest_part;
use crate::{Failure, Outcome};

/// Leaves the values in no order and with any sign, and multiplies `u` and `v` by the vectors.
pub(super) fn iterate<'a>(mut b: Diagonals<'_>, mut u: MatMut<'a, f64>, mut v: MatMut<'a, f64>) -> Outcome {
    let n = b.d.len();
    let rounding = b.epsilon / 2.0;
    let tolerance = rounding * rounding.sqrt().sqrt().sqrt().recip().clamp(10.0, 100.0);
    let smallest = estimates(&b, Path::new(&(0..n), true)).fold(f64::INFINITY, f64::min);
    let threshold = (tolerance * smallest / (n as f64).sqrt()).max(NEGLIGIBLE);

    let mut sweeps = 0..MAX_SWEEPS_PER_VALUE * n;
    let mut previous = 0..0;
    let mut downwards = true;
    let mut end = n;
    while end > 1 {
        let block = unreduced(&mut b, end, threshold);
        if block.len() <= 2 {
            if block.len() == 2 {
                solve_pair(&mut b, block.start, &mut u, &mut v);
            }
            end = block.start;
            continue;
        }
        if block.end <= previous.start || block.start >= previous.end {
            // The sweeps of a graded block run towards its small end.
            downwards = b.d[block.start].abs() >= b.d[end - 1].abs();
        }
        let path = Path::new(&block, downwards);
        if let Some(link) = converged_link(&b, path, tolerance) {
            b.e[link] = 0.0;
            continue;
        }
        sweeps.next().ok_or(Failure::NoConvergence)?;
        // A sweep upwards is a sweep down the transpose.
        let vectors = if downwards { [&mut u, &mut v] } else { [&mut v, &mut u] };
        match shift(&b, &block, path, tolerance) {
            Some(shift) => sweep(&mut b, path, shift, vectors),
            None => sweep_without_shift(&mut b, path, vectors),
        }
        previous = block;
    }
    Ok(())
}

/// The rows before `end`, back to the last link below `threshold`, which becomes zero.
fn unreduced(b: &mut Diagonals<'_>, end: usize, threshold: f64) -> Range<usize> {
    let Some(link) = (0..end - 1).rfind(|&i| b.e[i].abs() <= threshold) else { return 0..end };
    b.e[link] = 0.0;
    link + 1..end
}

/// For each row of the path, an estimate of the smallest singular value of the rows so far.
fn estimates(b: &Diagonals<'_>, path: Path) -> impl Iterator<Item = f64> {
    (0..=path.steps).scan(0.0, move |estimate: &mut f64, step| {
        let share = match step {
            0 => 1.0,
            _ if *estimate == 0.0 => 0.0,
            _ => *estimate / (*estimate + b.e[path.link(step - 1)].abs()),
        };
        *estimate = share * b.d[path.row(step)].abs();
        Some(*estimate)
    })
}

/// A link whose removal changes no singular value by more than `tolerance` times itself.
fn converged_link(b: &Diagonals<'_>, path: Path, tolerance: f64) -> Option<usize> {
    let at_end = (path.link(path.steps - 1), b.d[path.row(path.steps)].abs());
    let within = (0..path.steps).map(|step| path.link(step)).zip(estimates(b, path));
    let mut candidates = std::iter::once(at_end).chain(within);
    candidates.find(|&(link, size)| b.e[link].abs() <= tolerance * size).map(|(link, _)| link)
}

/// The smaller singular value of the path's last two rows, unless subtracting it would ruin a tiny value, or do nothing.
fn shift(b: &Diagonals<'_>, block: &Range<usize>, path: Path, tolerance: f64) -> Option<f64> {
    let rounding = b.epsilon / 2.0;
    let largest = largest_part(&b.d[block.clone()]).max(largest_part(&b.e[block.start..block.end - 1]));
    let smallest = estimates(b, path).fold(f64::INFINITY, f64::min);
    if b.d.len() as f64 * tolerance * smallest <= largest * rounding.max(0.01 * tolerance) {
        return None;
    }
    let i = path.link(path.steps - 1);
    let [_, shift] = values_of_pair(b.d[i], b.e[i], b.d[i + 1]);
    ((shift / b.d[path.first]).powi(2) >= rounding).then_some(shift)
}

fn sweep(Diagonals { d, e, .. }: &mut Diagonals<'_>, path: Path, shift: f64, [u, v]: [&mut MatMut<'_, f64>; 2]) {
    let first = d[path.first];
    // Each rotation moves `bulge` into `pivot`, and makes a new bulge on the other side of the diagonals.
    let mut pivot = (first.abs() - shift) * (first.signum() + shift / first);
    let mut bulge = e[path.link(0)];
    for step in 0..path.steps {
        let (row, next) = (path.row(step), path.row(step + 1));
        let link = path.link(step);
        let (right, previous_link) = Rotation::zeroing(pivot, bulge);
        if step > 0 {
            e[path.link(step - 1)] = previous_link;
        }
        (pivot, e[link]) = right.apply(d[row], e[link]);
        bulge = right.sine * d[next];
        d[next] *= right.cosine;

        let left;
        (left, d[row]) = Rotation::zeroing(pivot, bulge);
        (pivot, d[next]) = left.apply(e[link], d[next]);
        if step + 1 < path.steps {
            bulge = left.sine * e[path.link(step + 1)];
            e[path.link(step + 1)] *= left.cosine;
        }
        right.apply_to_columns(v, row, next);
        left.apply_to_columns(u, row, next);
    }
    e[path.link(path.steps - 1)] = pivot;
}

/// Subtracts nothing, so every element keeps its digits.
fn sweep_without_shift(Diagonals { d, e, .. }: &mut Diagonals<'_>, path: Path, [u, v]: [&mut MatMut<'_, f64>; 2]) {
    let [mut left, mut right] = [Rotation::IDENTITY; 2];
    for step in 0..path.steps {
        let (row, next) = (path.row(step), path.row(step + 1));
        let size;
        (right, size) = Rotation::zeroing(d[row] * right.cosine, e[path.link(step)]);
        if step > 0 {
            e[path.link(step - 1)] = left.sine * size;
        }
        (left, d[row]) = Rotation::zeroing(left.cosine * size, d[next] * right.sine);
        right.apply_to_columns(v, row, next);
        left.apply_to_columns(u, row, next);
    }
    let last = path.row(path.steps);
    let size = d[last] * right.cosine;
    d[last] = size * left.cosine;
    e[path.link(path.steps - 1)] = size * left.sine;
}

/// The larger and the smaller singular value of `[[f, g], [0, h]]`, where `g` is not zero.
fn values_of_pair(f: f64, g: f64, h: f64) -> [f64; 2] {
    let larger = 0.5 * (length(f.abs() + h.abs(), g) + length(f.abs() - h.abs(), g));
    [larger, (f / larger * h).abs()]
}

/// Diagonalises rows `i` and `i + 1`, and puts the value of larger size first.
fn solve_pair(Diagonals { d, e, .. }: &mut Diagonals<'_>, i: usize, u: &mut MatMut<'_, f64>, v: &mut MatMut<'_, f64>) {
    let [f, g, h] = [d[i], e[i], d[i + 1]];
    let [left, right] = if h.abs() > f.abs() {
        let [left, right] = rotations_of_pair(h, g, f);
        [right, left].map(|rotation| Rotation::new(rotation.sine, rotation.cosine))
    } else {
        rotations_of_pair(f, g, h)
    };
    let [larger, smaller] = values_of_pair(f, g, h);
    let corner = left.cosine * (f * right.cosine + g * right.sine) + left.sine * h * right.sine;
    d[i] = larger.copysign(corner);
    // Rotations keep the determinant.
    d[i + 1] = smaller * corner.signum() * f.signum() * h.signum();
    e[i] = 0.0;
    left.apply_to_columns(u, i, i + 1);
    right.apply_to_columns(v, i, i + 1);
}

/// The left and right vectors of the larger singular value of `[[f, g], [0, h]]`, where `h` is no larger than `f`.
fn rotations_of_pair(f: f64, g: f64, h: f64) -> [Rotation; 2] {
    if f.abs() < 0.5 * f64::EPSILON * g.abs() {
        return [Rotation::new(1.0, h / g), Rotation::new(f / g, 1.0)];
    }
    // In units of `f`, and arranged so that nothing cancels.
    let link = g / f;
    let difference = (f.abs() - h.abs()) / f.abs();
    let sum = 2.0 - difference;
    let [long, short] = [sum, difference].map(|side| length(side, link));
    let larger = 0.5 * (long + short);
    let tangent = 0.5 * (link / (long + sum) + link / (short + difference)) * (1.0 + larger);
    let (right, _) = Rotation::zeroing(1.0, tangent);
    [Rotation::new((right.cosine + right.sine * link) / larger, h / f * right.sine / larger), right]
}
