//! Lowers the graph to the loop IR.
//!
//! There is one lowering, `Elements::read`, from a node and coordinates to a value. Fusion only decides at which nodes
//! it stops and loads. A kernel calls it with loop counters, the entry function with the constant coordinates of a
//! small array, and the constant folder with those of a scalar.

mod arithmetic;
mod combiner;
mod comparator;
mod elements;
mod entry;
mod kernel;
mod movement;
mod nest;
mod prefetch;
mod reduce;
mod scatter;
mod tiling;
mod walk;
mod wide;

pub(crate) use arithmetic::identity_bits;
pub(crate) use elements::fold_scalar;
pub(crate) use entry::{Callees, WorkArea, lower_entry};
pub(crate) use kernel::lower_kernel;
pub(crate) use movement::{Reader, rearrange, window_sizes};
pub(crate) use tiling::Tiling;

use crate::graph::Callback;
use crate::loops::Function;

pub(crate) fn lower_callback(callback: &Callback, folds_constants: bool) -> Function {
    match callback {
        Callback::Combiner(function) => combiner::lower_combiner(function, folds_constants),
        Callback::Comparator(function) => comparator::lower_comparator(function, folds_constants),
    }
}
