//! The implicit QR iteration on a symmetric tridiagonal matrix, with Wilkinson's shift.

use std::ops::Range;

use faer::MatMut;

use super::{Diagonals, MAX_SWEEPS_PER_VALUE, NEGLIGIBLE, Path};
use crate::number::length;
use crate::rotation::Rotation;
use crate::{Failure, Outcome};

/// Leaves the values in no order, and multiplies `z` by the vectors.
pub(super) fn iterate(mut t: Diagonals<'_>, mut z: MatMut<'_, f64>) -> Outcome {
    let n = t.d.len();
    let mut sweeps = 0..MAX_SWEEPS_PER_VALUE * n;
    let mut start = 0;
    while start < n {
        let mut block = unreduced(&mut t, start..n, false);
        start = block.end;
        // A graded matrix keeps its small values only if they converge first.
        let downwards = t.d[block.end - 1].abs() < t.d[block.start].abs();
        while block.len() > 1 {
            let active = unreduced(&mut t, block.clone(), downwards);
            if active.len() > 2 {
                sweeps.next().ok_or(Failure::NoConvergence)?;
                sweep(&mut t, Path::new(&active, downwards), &mut z);
                continue;
            }
            if active.len() == 2 {
                solve_pair(&mut t, active.start, &mut z);
            }
            block = if downwards { block.start..active.start } else { active.end..block.end };
        }
    }
    Ok(())
}

/// The rows at the top or the bottom of `block`, as far as the first negligible link, which becomes zero.
fn unreduced(t: &mut Diagonals<'_>, block: Range<usize>, at_bottom: bool) -> Range<usize> {
    let tolerance = (t.epsilon / 2.0).powi(2);
    let is_negligible = |&i: &usize| t.e[i].powi(2) <= tolerance * (t.d[i] * t.d[i + 1]).abs() + NEGLIGIBLE.powi(2);
    let mut links = block.start..block.end - 1;
    let Some(i) = (if at_bottom { links.rfind(is_negligible) } else { links.find(is_negligible) }) else {
        return block;
    };
    t.e[i] = 0.0;
    if at_bottom { i + 1..block.end } else { block.start..i + 1 }
}

fn sweep(Diagonals { d, e, .. }: &mut Diagonals<'_>, path: Path, z: &mut MatMut<'_, f64>) {
    let last = path.row(path.steps);
    let last_link = path.link(path.steps - 1);
    let gap = (d[path.row(path.steps - 1)] - d[last]) / (2.0 * e[last_link]);
    // The first diagonal element less the shift, and later the link that the next rotation shortens.
    let mut pivot = d[path.first] - d[last] + e[last_link] / (gap + length(gap, 1.0).copysign(gap));
    // What the previous rotation takes from the next diagonal element.
    let mut transfer = 0.0;
    let mut rotation = Rotation::new(1.0, 1.0);
    for step in 0..path.steps {
        let (row, next) = (path.row(step), path.row(step + 1));
        let bulge = rotation.sine * e[path.link(step)];
        let link = rotation.cosine * e[path.link(step)];
        let previous_link;
        (rotation, previous_link) = Rotation::zeroing(pivot, bulge);
        if step > 0 {
            e[path.link(step - 1)] = previous_link;
        }
        let diagonal = d[row] - transfer;
        let change = (d[next] - diagonal) * rotation.sine + 2.0 * rotation.cosine * link;
        transfer = rotation.sine * change;
        d[row] = diagonal + transfer;
        pivot = rotation.cosine * change - link;
        rotation.apply_to_columns(z, row, next);
    }
    d[last] -= transfer;
    e[last_link] = pivot;
}

/// Diagonalises rows `i` and `i + 1`, and puts the value of larger size first.
fn solve_pair(Diagonals { d, e, .. }: &mut Diagonals<'_>, i: usize, z: &mut MatMut<'_, f64>) {
    let [a, b, c] = [d[i], e[i], d[i + 1]];
    let radius = length(a - c, 2.0 * b);
    let is_negative = a + c < 0.0;
    d[i] = 0.5 * (a + c + if is_negative { -radius } else { radius });
    // The smaller value comes from the determinant, where it does not cancel.
    d[i + 1] = if a + c == 0.0 { -d[i] } else { (a / d[i]) * c - (b / d[i]) * b };
    e[i] = 0.0;

    // One of the two vectors is `(-2b, y)`. Its larger element is made positive.
    let y = a - c + if a >= c { radius } else { -radius };
    let sign = if y.abs() > 2.0 * b.abs() { y } else { -b };
    let size = length(2.0 * b, y).copysign(sign);
    let (x, y) = (-2.0 * b / size, y / size);
    let is_first = is_negative == (a >= c);
    let rotation = if is_first { Rotation::new(x, y) } else { Rotation::new(-y, x) };
    rotation.apply_to_columns(z, i, i + 1);
}
