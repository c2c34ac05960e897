//! Products of sparse and dense matrices, which the runtime computes.

use super::complex::packed_type;
use super::{Importer, Tree};
use crate::graph::{LibraryCall, precision};
use hlojit_ir::{ElementType, Instruction};
use hlojit_runtime::{SparseElement, SparseProduct};

impl Importer<'_> {
    /// For an instruction that fits [`hlojit_ir::Intrinsic::SparseProduct`].
    pub(super) fn sparse_product(&mut self, instruction: &Instruction, operands: &[Tree]) -> Tree {
        let inputs: Vec<_> = operands.iter().map(|operand| self.packed(operand)).collect();
        let columns = &self.builder[inputs[2]];
        let dense = &self.builder[inputs[3]];
        let shape = instruction.shape.leaves()[0];
        let routine = SparseProduct {
            element: match shape.element {
                ElementType::S32 => SparseElement::I32,
                ElementType::S64 => SparseElement::I64,
                element if element.is_complex() => SparseElement::Complex(precision(element.part())),
                element => SparseElement::Real(precision(element)),
            },
            has_long_indices: columns.element == ElementType::S64,
            entries: columns.count(),
            rows: shape.dims[0],
            depth: dense.dims[0],
            width: shape.dims.get(1).copied().unwrap_or(1),
        };
        if [routine.entries, routine.rows, routine.depth, routine.width].contains(&0) {
            return self.zeros(&instruction.shape);
        }
        let call = LibraryCall::new("sparse-product", routine);
        let output = self.builder.library(call.into(), &inputs, &[packed_type(shape)])[0];
        self.unpacked(output, shape)
    }
}
