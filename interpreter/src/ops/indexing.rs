//! `gather` and `scatter`.

use crate::combiner::Combiner;
use crate::error::Result;
use crate::index::{View, indices, other_axes, pick};
use crate::tensor::Tensor;
use hlojit_ir::Dims;
use hlojit_ir::op::IndexingAxes;

/// The operand's axes that a window keeps.
fn kept_axes(axes: &IndexingAxes, operand_rank: usize) -> Dims {
    other_axes(operand_rank, &[&axes.collapsed_axes, &axes.operand_batch_axes])
}

/// Calls `visit` for each window with its start along each of the operand's axes, and its offset in `windows`.
fn for_each_window(
    axes: &IndexingAxes,
    operand_rank: usize,
    starts: &Tensor,
    windows: &View,
    mut visit: impl FnMut(&[i128], usize) -> Result<()>,
) -> Result<()> {
    if windows.dims.contains(&0) {
        return Ok(());
    }
    let windows = windows.along(&other_axes(windows.dims.len(), &[&axes.window_axes]));
    let mut outer_dims = starts.dims.clone();
    let mut component_stride = 0;
    let starts_view = starts.view();
    if let Some(size) = outer_dims.get_mut(axes.index_vector_axis) {
        *size = 1;
        component_stride = starts_view.strides[axes.index_vector_axis];
    }
    let mut start = vec![0; operand_rank];
    for (index, window) in indices(&outer_dims).zip(windows.offsets()) {
        for (component, &axis) in axes.indexed_axes.iter().enumerate() {
            start[axis] = starts.get(starts_view.offset(&index) + component * component_stride).integer();
        }
        for (&axis, &index_axis) in axes.operand_batch_axes.iter().zip(&axes.index_batch_axes) {
            start[axis] = index[index_axis] as i128;
        }
        visit(&start, window)?;
    }
    Ok(())
}

/// A window that would stick out of the operand is moved until it fits.
pub fn gather(
    operand: &Tensor,
    starts: &Tensor,
    axes: &IndexingAxes,
    sizes: &[usize],
    dims: &[usize],
) -> Result<Tensor> {
    let mut result = Tensor::zeros(operand.element, dims)?;
    let (operand_view, windows) = (operand.view(), result.view());
    let source = operand_view.cropped(sizes).along(&kept_axes(axes, operand.rank()));
    let target = windows.along(&axes.window_axes);
    let mut writer = result.writer()?;
    for_each_window(axes, operand.rank(), starts, &windows, |start, window| {
        let clamp = |axis: usize| start[axis].clamp(0, (operand.dims[axis] - sizes[axis]) as i128) as usize;
        let corner: Dims = (0..start.len()).map(clamp).collect();
        for (from, to) in source.offsets_from(operand_view.offset(&corner)).zip(target.offsets_from(window)) {
            writer.set(to, operand.get(from));
        }
        Ok(())
    })?;
    Ok(result)
}

/// Updates apply in the row-major order of their indices. A window that would stick out is dropped whole.
pub fn scatter(mut operands: Vec<Tensor>, axes: &IndexingAxes, combiner: &mut Combiner) -> Result<Vec<Tensor>> {
    let rest = operands.split_off(operands.len() / 2);
    let (starts, updates) = (&rest[0], &rest[1..]);
    let (operand_view, windows) = (operands[0].view(), updates[0].view());
    let rank = operand_view.dims.len();
    let kept = kept_axes(axes, rank);
    let mut sizes = Dims::from_elem(1, rank);
    for (&axis, size) in kept.iter().zip(pick(&windows.dims, &axes.window_axes)) {
        sizes[axis] = size;
    }
    let source = windows.along(&axes.window_axes);
    let target = operand_view.cropped(&sizes).along(&kept);
    let mut writers = operands.iter_mut().map(Tensor::writer).collect::<Result<Vec<_>>>()?;
    for_each_window(axes, rank, starts, &windows, |start, window| {
        let fits =
            |axis: usize| start[axis] >= 0 && start[axis] + sizes[axis] as i128 <= operand_view.dims[axis] as i128;
        if !(0..rank).all(fits) {
            return Ok(());
        }
        let corner: Dims = start.iter().map(|&coordinate| coordinate as usize).collect();
        for (from, to) in source.offsets_from(window).zip(target.offsets_from(operand_view.offset(&corner))) {
            let current = writers.iter().map(|writer| writer.get(to));
            let combined = combiner.call(current.chain(updates.iter().map(|update| update.get(from))))?;
            writers.iter_mut().zip(combined).for_each(|(writer, &value)| writer.set(to, value));
        }
        Ok(())
    })?;
    Ok(operands)
}
