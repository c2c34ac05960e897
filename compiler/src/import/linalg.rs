//! `cholesky` and `triangular-solve`, as calls to the runtime.

use super::complex::packed_type;
use super::{Importer, Tree};
use crate::graph::{LibraryCall, NodeId, working_type};
use crate::simplify::OutputType;
use hlojit_ir::op::{Direction, Transposition, TriangularSolve};
use hlojit_ir::{ArrayShape, Dims, ElementType};
use hlojit_linalg::{Element, Op, Problem, Triangle};
use hlojit_runtime::Linalg;

/// The type in which the runtime takes an array.
fn working_memory(shape: &ArrayShape) -> OutputType {
    let (element, dims) = packed_type(shape);
    (working_type(element), dims)
}

impl Importer<'_> {
    /// The other triangle is zero. A matrix that is not positive definite gives NaN everywhere.
    pub(super) fn cholesky(&mut self, a: &Tree, lower: bool, shape: &ArrayShape) -> Tree {
        let (rows, (element, dims)) = (shape.rank() - 2, working_memory(shape));
        let a = self.widened(a);
        let outputs = [(element, dims.clone()), (ElementType::S32, dims[..rows].into())];
        let results = self.linalg(Op::Cholesky { lower }, shape, &[a], &outputs);

        let builder = &mut self.builder;
        let [row, column] = [rows, rows + 1].map(|axis| builder.iota(ElementType::S32, &dims, axis));
        let is_inside = builder.compare(if lower { Direction::Ge } else { Direction::Le }, row, column);
        let [zero, nan] = [0.0, f64::NAN].map(|number| builder.filled(element, &dims, number));
        let triangle = builder.select(is_inside, results[0], zero);
        let info = builder.broadcast(results[1], &(0..rows).collect::<Dims>(), &dims);
        let success = builder.integer_like(info, 0);
        let is_definite = builder.compare(Direction::Eq, info, success);
        let factor = builder.select(is_definite, triangle, nan);
        self.narrowed(factor, shape)
    }

    pub(super) fn triangular_solve(&mut self, operands: &[Tree], options: TriangularSolve, shape: &ArrayShape) -> Tree {
        let TriangularSolve { left_side, lower, unit_diagonal, transpose } = options;
        // `x a = b` is `aᵀ xᵀ = bᵀ`.
        let transposed = (transpose != Transposition::None) == left_side;
        let triangle = Triangle { lower, unit_diagonal, transposed, conjugated: transpose == Transposition::Adjoint };
        let (a, b) = (self.widened(&operands[0]), self.widened(&operands[1]));
        let mut order: Dims = (0..self.builder[b].dims.len()).collect();
        let mut columns = ArrayShape::new(shape.element, &shape.dims);
        if !left_side {
            order.swap(shape.rank() - 2, shape.rank() - 1);
            columns.dims.swap(shape.rank() - 2, shape.rank() - 1);
        }
        let b = self.builder.transpose(b, &order);
        let x = self.linalg(Op::TriangularSolve(triangle), &columns, &[a, b], &[working_memory(&columns)])[0];
        let x = self.builder.transpose(x, &order);
        self.narrowed(x, shape)
    }

    /// Applies `op` to a batch of matrices. If they are empty, every output is zero.
    pub(super) fn linalg(
        &mut self,
        op: Op,
        matrices: &ArrayShape,
        inputs: &[NodeId],
        outputs: &[OutputType],
    ) -> Vec<NodeId> {
        if matrices.dims.contains(&0) {
            return outputs.iter().map(|(element, dims)| self.builder.filled(*element, dims, 0.0)).collect();
        }
        let (batch, &[m, n]) = matrices.dims.split_last_chunk().expect("a matrix has two axes");
        let element = match matrices.element {
            ElementType::C128 => Element::C128,
            ElementType::C64 => Element::C64,
            ElementType::F64 => Element::F64,
            _ => Element::F32,
        };
        let routine = Linalg::new(Problem { op, element, m, n }, batch.iter().product(), self.settings.target);
        self.builder.library(LibraryCall::new("linalg", routine).into(), inputs, outputs)
    }

    fn widened(&mut self, array: &Tree) -> NodeId {
        let memory = self.packed(array);
        self.builder.convert(memory, working_type(self.builder[memory].element))
    }

    fn narrowed(&mut self, memory: NodeId, shape: &ArrayShape) -> Tree {
        let memory = self.builder.convert(memory, packed_type(shape).0);
        self.unpacked(memory, shape)
    }
}
