//! The custom calls by which JAX reaches LAPACK, as calls to the runtime.

use super::complex::packed_type;
use super::{Imported, Importer, Tree};
use hlojit_ir::op::CustomCall;
use hlojit_ir::{ArrayShape, Dims, ElementType, Instruction, Lapack};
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
        let shapes = instruction.operands.iter().flat_map(|&operand| self.computation()[operand].shape.leaves());
        let shapes: Vec<_> = shapes.cloned().collect();
        Some(lapack.map(|lapack| {
            let results = self.lapack_results(lapack, operands, &shapes, &instruction.shape.leaves());
            Tree::of_arrays(&instruction.shape, results)
        }))
    }

    fn lapack_results(
        &mut self,
        lapack: Lapack,
        operands: &[Tree],
        operand_shapes: &[ArrayShape],
        shapes: &[&ArrayShape],
    ) -> Vec<Tree> {
        let matrices = &operand_shapes[lapack.main_operand()];
        let rows = matrices.rank() - 2;
        let eigenvalues = || {
            let is_single = matches!(matrices.element, ElementType::F32 | ElementType::C64);
            ArrayShape::new(if is_single { ElementType::C64 } else { ElementType::C128 }, &matrices.dims[..=rows])
        };
        // A real matrix has an array for each part of its eigenvalues.
        let split_eigenvalues = |mut results: Vec<Tree>, place: usize| {
            if !matrices.element.is_complex() {
                let parts = results[place].leaves();
                results.splice(place..=place, parts.into_iter().map(Tree::Array));
            }
            results
        };
        let mut call = |op, shapes: &[&ArrayShape], unwanted: &[(usize, bool)]| {
            self.lapack_call(op, matrices, operands, shapes, |index| !unwanted.contains(&(index, true)))
        };
        match lapack {
            Lapack::Cholesky { lower } => call(Op::Cholesky { lower }, shapes, &[]),
            Lapack::Lu => call(Op::Lu, shapes, &[]),
            Lapack::TriangularSolve(options) => vec![self.triangular_solve(operands, options, shapes[0])],
            Lapack::Qr => call(Op::Qr, shapes, &[]),
            Lapack::PivotedQr => call(Op::PivotedQr, shapes, &[]),
            Lapack::HouseholderProduct => {
                call(Op::HouseholderProduct { reflectors: operand_shapes[1].dims[rows] }, shapes, &[])
            }
            Lapack::HouseholderMultiply { left, adjoint } => {
                let reflectors = operand_shapes[1].dims[rows];
                let columns = operand_shapes[0].dims[rows + 1];
                call(Op::HouseholderMultiply { reflectors, columns, left, adjoint }, shapes, &[])
            }
            Lapack::Hessenberg { start, end } => call(Op::Hessenberg { start, end }, shapes, &[]),
            Lapack::Tridiagonalise { lower } => call(Op::Tridiagonalise { lower }, shapes, &[]),
            Lapack::Schur { vectors } => {
                let info = shapes[shapes.len() - 1];
                let shapes = [shapes[0], shapes[1], &eigenvalues(), info];
                let mut results = call(Op::Schur { vectors }, &shapes, &[(1, !vectors)]);
                let selected = self.builder.filled(info.element, &info.dims, 0.0);
                results.insert(3, Tree::Array(selected));
                split_eigenvalues(results, 2)
            }
            Lapack::Svd { vectors } => {
                let (left, right) = if vectors { (shapes[2].dims[rows + 1], shapes[3].dims[rows]) } else { (0, 0) };
                let mut results = call(Op::Svd { left, right }, &shapes[1..], &[(1, !vectors), (2, !vectors)]);
                // LAPACK may leave anything in the matrix.
                results.insert(0, operands[0].clone());
                results
            }
            Lapack::Eigh { lower, vectors } => call(Op::Eigh { lower, vectors }, shapes, &[(0, !vectors)]),
            Lapack::Eig { left, right } => {
                let rest = &shapes[shapes.len() - 3..];
                let shapes = [&eigenvalues(), rest[0], rest[1], rest[2]];
                split_eigenvalues(call(Op::Eig { left, right }, &shapes, &[(1, !left), (2, !right)]), 0)
            }
            Lapack::TridiagonalSolve => call(Op::TridiagonalSolve, shapes, &[]),
            Lapack::PerturbedTridiagonalSolve => call(Op::PerturbedTridiagonalSolve, shapes, &[]),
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
