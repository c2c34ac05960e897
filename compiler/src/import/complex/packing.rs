//! Arrays as they lie in memory, where a complex one is a real one with a trailing axis of size 2.

use crate::graph::NodeId;
use crate::import::{Importer, Tree};
use crate::simplify::OutputType;
use hlojit_ir::{Array, ArrayShape};
use std::sync::Arc;

/// The type and sizes of the node that holds an array in memory.
pub(in crate::import) fn packed_type(shape: &ArrayShape) -> OutputType {
    let pair = shape.element.is_complex().then_some(2);
    (shape.element.part(), shape.dims.iter().copied().chain(pair).collect())
}

impl Importer<'_> {
    /// A real or complex array as one node, of its [`packed_type`].
    pub(in crate::import) fn packed(&mut self, array: &Tree) -> NodeId {
        match *array {
            Tree::Complex(re, im) => self.builder.interleave(re, im),
            _ => array.side(0),
        }
    }

    /// The array of the given shape that `memory` holds, whatever the sizes of `memory`.
    pub(in crate::import) fn unpacked(&mut self, memory: NodeId, shape: &ArrayShape) -> Tree {
        let (_, dims) = packed_type(shape);
        let memory = if self.builder[memory].dims == dims { memory } else { self.builder.reshape(memory, &dims) };
        if !shape.element.is_complex() {
            return Tree::Array(memory);
        }
        let [re, im] = self.builder.deinterleave(memory);
        Tree::Complex(re, im)
    }

    /// The bits of an array, in row-major order, as an array of another shape and the same size.
    pub(in crate::import) fn reinterpreted(&mut self, array: &Tree, shape: &ArrayShape) -> Tree {
        let mut memory = self.packed(array);
        let (element, mut dims) = packed_type(shape);
        let old = self.builder[memory].element;
        if old.bits() < element.bits() {
            dims.push((element.bits() / old.bits()) as usize);
            memory = self.builder.reshape(memory, &dims);
        }
        if old != element {
            memory = self.builder.reinterpret(memory, element);
        }
        self.unpacked(memory, shape)
    }

    pub(super) fn literal(&mut self, array: &Arc<Array>) -> Tree {
        let shape = array.shape();
        let memory = if shape.element.is_complex() {
            let (element, dims) = packed_type(shape);
            Arc::new(Array::from_bytes(element, &dims, array.bytes()).expect("the parts fill the same bytes"))
        } else {
            array.clone()
        };
        let memory = self.builder.constant(&memory);
        self.unpacked(memory, shape)
    }
}
