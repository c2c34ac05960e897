//! The custom calls by which JAX reaches LAPACK, as calls to the runtime.

use super::complex::packed_type;
use super::{Imported, Importer, Tree};
use hlojit_ir::op::CustomCall;
use hlojit_ir::{ArrayShape, Dims, Instruction, Lapack};
use hlojit_linalg::Op;

impl Importer<'_> {
    /// The value of the call, if its target is a LAPACK routine.
    pub(super) fn lapack(
        &mut self,
        instruction: &Instruction,
        call: &CustomCall,
        operands: &[Tree],
    ) -> Option<Imported<Tree>> {
        let lapack = Lapack::of(self.computation(), instruction, call)?;
        Some(lapack.map(|lapack| {
            Tree::of_arrays(&instruction.shape, self.lapack_results(lapack, operands, &instruction.shape.leaves()))
        }))
    }

    fn lapack_results(&mut self, lapack: Lapack, operands: &[Tree], shapes: &[&ArrayShape]) -> Vec<Tree> {
        let first = shapes[0];
        let mut call = |op, matrices: &ArrayShape, shapes: &[&ArrayShape], unwanted: &[(usize, bool)]| {
            let is_wanted = |index| !unwanted.contains(&(index, true));
            self.lapack_call(op, matrices, operands, shapes, is_wanted)
        };
        match lapack {
            Lapack::Cholesky { lower } => call(Op::Cholesky { lower }, first, shapes, &[]),
            Lapack::Lu => call(Op::Lu, first, shapes, &[]),
            Lapack::TriangularSolve(options) => vec![self.triangular_solve(operands, options, first)],
            Lapack::Qr => call(Op::Qr, first, shapes, &[]),
            Lapack::HouseholderProduct => {
                let reflectors = self.builder[operands[1].leaves()[0]].dims[first.rank() - 2];
                self.lapack_call(Op::HouseholderProduct { reflectors }, first, operands, shapes, |_| true)
            }
            Lapack::Svd { vectors } => {
                let rows = first.rank() - 2;
                let (left, right) = if vectors { (shapes[2].dims[rows + 1], shapes[3].dims[rows]) } else { (0, 0) };
                let mut results = call(Op::Svd { left, right }, first, &shapes[1..], &[(1, !vectors), (2, !vectors)]);
                // LAPACK may leave anything in the matrix.
                results.insert(0, operands[0].clone());
                results
            }
            Lapack::Eigh { lower, vectors } => call(Op::Eigh { lower, vectors }, first, shapes, &[(0, !vectors)]),
            Lapack::Eig { left, right } => {
                let rest = &shapes[shapes.len() - 3..];
                let matrices = ArrayShape::new(first.element, &rest[0].dims);
                let values = ArrayShape::new(rest[0].element, &first.dims);
                let shapes = [&values, rest[0], rest[1], rest[2]];
                let mut results = call(Op::Eig { left, right }, &matrices, &shapes, &[(1, !left), (2, !right)]);
                if !first.element.is_complex() {
                    let parts = results[0].leaves();
                    results.splice(..1, parts.into_iter().map(Tree::Array));
                }
                results
            }
            Lapack::TridiagonalSolve => call(Op::TridiagonalSolve, shapes[3], shapes, &[]),
        }
    }

    /// The results that are not wanted are zero.
    fn lapack_call(
        &mut self,
        op: Op,
        matrices: &ArrayShape,
        operands: &[Tree],
        shapes: &[&ArrayShape],
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<Tree> {
        let inputs: Vec<_> = operands.iter().map(|operand| self.packed(operand)).collect();
        let output = |(index, shape): (usize, &&ArrayShape)| {
            let (element, dims) = packed_type(shape);
            (element, if is_wanted(index) { dims } else { Dims::from_slice(&[0]) })
        };
        let outputs: Vec<_> = shapes.iter().enumerate().map(output).collect();
        let nodes = self.linalg(op, matrices, &inputs, &outputs);
        let result = |(index, shape): (usize, &&ArrayShape)| {
            let (element, dims) = packed_type(shape);
            let memory = if is_wanted(index) { nodes[index] } else { self.builder.filled(element, &dims, 0.0) };
            self.unpacked(memory, shape)
        };
        shapes.iter().enumerate().map(result).collect()
    }
}
