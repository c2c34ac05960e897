//! Operations that read or write at places that are known only during the run.

use super::bounds::check_shape;
use super::rules::{
    AxisSet, Types, common_dims, distinct_axes, expect_shape, one_per_axis, paired_axes, same_type, sizes_of,
};
use super::site::{Site, like, one_or_tuple};
use super::{Result, ShapeError};
use crate::op::IndexingAxes;
use crate::print::join;
use crate::{ArrayShape, ComputationId, Dims, Shape};

pub(super) fn dynamic_slice(site: Site, sizes: &[usize]) -> Result {
    let arrays = site.arrays_at_least(1)?;
    start_indices(&arrays[1..], arrays[0])?;
    window_fits("dynamic_slice_sizes", sizes, arrays[0])?;
    Ok(Shape::array(arrays[0].element, sizes))
}

pub(super) fn dynamic_update_slice(site: Site) -> Result {
    let arrays = site.arrays_at_least(2)?;
    let (operand, update) = (arrays[0], arrays[1]);
    same_type(operand, update)?;
    start_indices(&arrays[2..], operand)?;
    window_fits("the update's sizes", &update.dims, operand)?;
    Ok(like(operand))
}

fn start_indices(indices: &[&ArrayShape], operand: &ArrayShape) -> Result<()> {
    one_per_axis("the start indices", indices.len(), operand)?;
    for index in indices {
        Types::Integers.check(index)?;
        expect_shape("a start index", index, indices[0].element, &[])?;
    }
    Ok(())
}

fn window_fits(role: &str, sizes: &[usize], operand: &ArrayShape) -> Result<()> {
    one_per_axis(role, sizes.len(), operand)?;
    require!(all_within(sizes, &operand.dims), "{role} {{{}}} do not fit in {operand}", join(sizes, ","));
    Ok(())
}

fn all_within(sizes: &[usize], bounds: &[usize]) -> bool {
    sizes.iter().zip(bounds).all(|(size, bound)| size <= bound)
}

pub(super) fn gather(site: Site, axes: &IndexingAxes, slice_sizes: &[usize]) -> Result {
    let [operand, indices] = site.arrays()?;
    let Indexing { omitted, index_dims } = indexing(axes, &GATHER, operand, indices)?;
    window_fits("slice_sizes", slice_sizes, operand)?;

    let mut dims = index_dims;
    for (&axis, size) in axes.window_axes.iter().zip(omitted.others(slice_sizes)) {
        dims.insert(axis, size);
    }
    let result = Shape::array(operand.element, &dims);
    check_shape(&result)?;

    for (axis, &size) in slice_sizes.iter().enumerate().filter(|&(axis, _)| omitted.contains(axis)) {
        require!(size <= 1, "the collapsed or batching axis {axis} must have slice size 1, not {size}");
        if size == 0 && !dims.contains(&0) {
            return Err(ShapeError::unsupported(format_args!("cannot fill {result} from slices that are empty")));
        }
    }
    Ok(result)
}

pub(super) fn scatter(site: Site, axes: &IndexingAxes, combiner: ComputationId) -> Result {
    let arrays = site.arrays_at_least(3)?;
    require!(arrays.len() % 2 == 1, "takes arrays, indices and an update per array, not {} operands", arrays.len());
    let count = arrays.len() / 2;
    let operands = &arrays[..count];
    let indices = arrays[count];
    let updates = &arrays[count + 1..];
    common_dims(operands)?;
    common_dims(updates)?;
    operands.iter().zip(updates).try_for_each(|(operand, update)| same_type(operand, update))?;
    site.combiner(combiner, operands)?;

    let (operand, update) = (operands[0], updates[0]);
    let Indexing { omitted, index_dims } = indexing(axes, &SCATTER, operand, indices)?;
    let window_axes = distinct_axes(SCATTER.window, &axes.window_axes, update)?;
    require!(
        window_axes.others(&update.dims) == index_dims,
        "outside update_window_dims, the updates {update} must have the sizes [{}] of the indices {indices}",
        join(&index_dims, ",")
    );
    require!(
        all_within(&sizes_of(&axes.window_axes, update), &omitted.others(&operand.dims)),
        "the windows of the updates {update} do not fit in {operand}"
    );
    Ok(one_or_tuple(operands.iter().map(|operand| like(operand))))
}

/// What HLO text calls the fields of [`IndexingAxes`].
pub(crate) struct IndexingNames {
    pub window: &'static str,
    pub collapsed: &'static str,
    pub indexed: &'static str,
    pub operand_batch: &'static str,
    pub index_batch: &'static str,
}

pub(crate) const GATHER: IndexingNames = IndexingNames {
    window: "offset_dims",
    collapsed: "collapsed_slice_dims",
    indexed: "start_index_map",
    operand_batch: "operand_batching_dims",
    index_batch: "start_indices_batching_dims",
};

pub(crate) const SCATTER: IndexingNames = IndexingNames {
    window: "update_window_dims",
    collapsed: "inserted_window_dims",
    indexed: "scatter_dims_to_operand_dims",
    operand_batch: "input_batching_dims",
    index_batch: "scatter_indices_batching_dims",
};

struct Indexing {
    /// The operand's axes that a window lacks.
    omitted: AxisSet,
    /// The sizes of the indices without the index vector's axis.
    index_dims: Dims,
}

/// Checks what `gather` and `scatter` have in common.
fn indexing(
    axes: &IndexingAxes,
    names: &IndexingNames,
    operand: &ArrayShape,
    indices: &ArrayShape,
) -> Result<Indexing> {
    Types::Integers.check(indices)?;
    let vector_axis = axes.index_vector_axis;
    let (vector, components) = if vector_axis == indices.rank() {
        (AxisSet::default(), 1)
    } else {
        (distinct_axes("index_vector_dim", &[vector_axis], indices)?, indices.dims[vector_axis])
    };
    require!(
        axes.indexed_axes.len() == components,
        "{} lists {} axes, but each index in {indices} has {components} components",
        names.indexed,
        axes.indexed_axes.len()
    );

    let batch = distinct_axes(names.operand_batch, &axes.operand_batch_axes, operand)?;
    batch.with(names.indexed, &axes.indexed_axes, operand)?;
    let omitted = batch.with(names.collapsed, &axes.collapsed_axes, operand)?;
    vector.with(names.index_batch, &axes.index_batch_axes, indices)?;
    paired_axes("batching", (&axes.operand_batch_axes, operand), (&axes.index_batch_axes, indices))?;

    let index_dims = vector.others(&indices.dims);
    let window = &axes.window_axes;
    let window_rank = omitted.others(&operand.dims).len();
    require!(
        window.len() == window_rank,
        "{} lists {} axes, but a window of {operand} has {window_rank}",
        names.window,
        window.len()
    );
    let rank = index_dims.len() + window_rank;
    require!(
        window.is_sorted_by(|a, b| a < b) && window.iter().all(|&axis| axis < rank),
        "{}={{{}}} must increase and stay below {rank}",
        names.window,
        join(window, ",")
    );
    Ok(Indexing { omitted, index_dims })
}
