//! The index arithmetic of columns. Each is a view whose result has the sizes `rows`, none of which is one.

use crate::graph::{AxisStep, OverlayAxis, REGISTER_ELEMENTS, View};
use hlojit_ir::Dims;
use smallvec::SmallVec;

/// The most elements that an array of the state has for each row. Each has its own copy of the code, and its own registers.
pub(super) const MAX_COLUMNS: usize = 16;

fn count(dims: &[usize]) -> usize {
    dims.iter().product()
}

/// The runs of axes that leave few elements for a row, from the most rows to the fewest.
pub(super) fn row_guesses(dims: &[usize]) -> Vec<Dims> {
    let long = Dims::from_iter(dims.iter().copied().filter(|&size| size > 1));
    let runs = (1..=long.len()).flat_map(|length| long.windows(length));
    let suits = |rows: &&[usize]| count(rows) > REGISTER_ELEMENTS && count(dims) / count(rows) <= MAX_COLUMNS;
    let mut guesses = Vec::from_iter(runs.filter(suits).map(Dims::from_slice));
    guesses.sort_by_key(|rows| std::cmp::Reverse(count(rows)));
    guesses.dedup();
    guesses
}

/// The column in which every row has the element at these coordinates.
pub(super) fn uniform(at: &[i64], rows: &[usize]) -> View {
    View { starts: at.into(), steps: SmallVec::from_elem(AxisStep::STAY, rows.len()) }
}

pub(super) fn is_uniform(column: &View) -> bool {
    column.steps.iter().all(|step| *step == AxisStep::STAY)
}

/// The coordinates of a place.
pub(super) fn coordinates(mut place: usize, dims: &[usize]) -> SmallVec<[i64; 4]> {
    let mut at = SmallVec::from_elem(0, dims.len());
    for (coordinate, &size) in at.iter_mut().zip(dims).rev() {
        *coordinate = (place % size) as i64;
        place /= size;
    }
    at
}

/// The columns that make up an array of the state, if it is small or has the axes of the rows side by side.
pub(super) fn split(dims: &[usize], rows: &[usize]) -> Option<Vec<View>> {
    let mut first = uniform(&vec![0; dims.len()], rows);
    let mut row = Dims::from_slice(dims);
    if count(dims) > REGISTER_ELEMENTS {
        let long = Dims::from_iter((0..dims.len()).filter(|&axis| dims[axis] > 1));
        let axes = long.windows(rows.len()).find(|axes| axes.iter().map(|&axis| &dims[axis]).eq(rows))?;
        first.steps = axes.iter().copied().map(AxisStep::along).collect();
        axes.iter().for_each(|&axis| row[axis] = 1);
    }
    let column = |place| View { starts: coordinates(place, &row), ..first.clone() };
    (count(&row) <= MAX_COLUMNS).then(|| (0..count(&row)).map(column).collect())
}

/// The place for the first row and the distance to the next, if that is always the same.
pub(super) fn in_memory(column: &View, dims: &[usize], rows: &[usize]) -> Option<(i64, i64)> {
    let (offset, strides) = column.strides(dims);
    let continues = |axis: usize| strides[axis - 1] == strides[axis] * rows[axis] as i64;
    (1..rows.len()).all(continues).then(|| (offset, strides[rows.len() - 1]))
}

/// The same places in an array of other sizes, if each axis of the rows runs along one of those.
pub(super) fn reshaped(column: &View, from: &[usize], to: &[usize], rows: &[usize]) -> Option<View> {
    let (offset, strides) = column.strides(from);
    let step = |&stride: &i64| {
        if stride == 0 {
            return Some(AxisStep::STAY);
        }
        let axis_stride = |axis: usize| count(&to[axis + 1..]) as i64;
        let axis = (0..to.len()).find(|&axis| to[axis] > 1 && stride % axis_stride(axis) == 0)?;
        Some(AxisStep { axis, by: stride / axis_stride(axis) })
    };
    let view =
        View { starts: coordinates(offset as usize, to), steps: strides.iter().map(step).collect::<Option<_>>()? };
    let is_within = |axis: usize| {
        let (first, last) = view.reach(axis, rows);
        first >= 0 && last < to[axis] as i64
    };
    (0..to.len()).all(is_within).then_some(view)
}

/// Where a column lies with respect to an array that is laid over its own.
pub(super) enum Overlap {
    /// This is the column of the array on top.
    Within(View),
    Outside,
    /// Some rows may lie within and others outside.
    Mixed,
}

pub(super) fn overlap(column: &View, places: &[OverlayAxis], top: &[usize], rows: &[usize]) -> Overlap {
    let mut inner = column.clone();
    let mut is_within = true;
    for (axis, (place, &size)) in places.iter().zip(top).enumerate() {
        let (low, high) = column.reach(axis, rows);
        let stride = place.stride as i64;
        let last = place.start + (size as i64 - 1) * stride;
        let is_in_gap = low == high && (low - place.start) % stride != 0;
        if high < place.start || low > last || is_in_gap {
            return Overlap::Outside;
        }
        is_within &= low >= place.start && high <= last && (low == high || stride == 1);
        inner.starts[axis] = (column.starts[axis] - place.start) / stride;
    }
    if is_within { Overlap::Within(inner) } else { Overlap::Mixed }
}
