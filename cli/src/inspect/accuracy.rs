//! How closely compiled code promises to agree with the interpreter, for each instruction.

use super::finding::gives_floats;
use hlojit_ir::op::{BinaryOp, UnaryOp};
use hlojit_ir::{Computation, ComputationId, Instruction, Intrinsic, Lapack, Module, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// The same bits, but for those of a NaN.
    Exact,
    /// A mathematical function of real numbers, within a few units in the last place.
    Function,
    /// A sum whose terms may come in any order.
    Sum,
    /// Half of the digits, or as many as the operands determine.
    Conditioned,
    /// As `Conditioned`, for the results that LAPACK defines uniquely.
    Lapack(Lapack),
    /// Half of the digits, for what cannot be evaluated again.
    Rough,
}

/// The accuracy of each instruction of each computation, taken as a whole with whatever it calls.
pub fn accuracies(module: &Module) -> Vec<Vec<Accuracy>> {
    let mut callees = Callees { module, are_inexact: Vec::new(), depend_on_order: Vec::new() };
    let mut all = Vec::new();
    for computation in &module.computations {
        let instructions = || computation.instructions.iter();
        let own = Vec::from_iter(instructions().map(|instruction| callees.accuracy(computation, instruction)));
        let is_inexact = own.iter().any(|&accuracy| accuracy != Accuracy::Exact);
        callees.depend_on_order.push(is_inexact || instructions().any(|instruction| callees.rounds(instruction)));
        callees.are_inexact.push(is_inexact);
        all.push(own);
    }
    all
}

/// What is known about the computations so far.
struct Callees<'a> {
    module: &'a Module,
    are_inexact: Vec<bool>,
    /// Whether rounding makes a fold with it depend on the order of the elements.
    depend_on_order: Vec<bool>,
}

impl Callees<'_> {
    fn accuracy(&self, computation: &Computation, instruction: &Instruction) -> Accuracy {
        use Accuracy::{Conditioned, Exact, Function, Rough, Sum};
        let operands = || instruction.operands.iter().map(|&operand| &computation[operand]);
        let is_complex = || operands().any(|operand| operand.shape.as_array().is_some_and(|a| a.element.is_complex()));
        let if_callee_is_inexact = |op: &Op, accuracy| if any(op, &self.are_inexact) { accuracy } else { Exact };
        match &instruction.op {
            Op::Unary(UnaryOp::Abs | UnaryOp::Sign | UnaryOp::Sqrt) | Op::Binary(BinaryOp::Divide) if is_complex() => {
                Conditioned
            }
            op if is_function(op) && is_complex() => Conditioned,
            op if is_function(op) && gives_floats(instruction) => Function,

            Op::Dot(_) | Op::RaggedDot(_) | Op::ScaledDot(_) | Op::Convolution(_) if gives_floats(instruction) => Sum,
            Op::Dot(_) | Op::RaggedDot(_) | Op::Convolution(_) if operands().any(gives_floats) => Conditioned,
            Op::Reduce { combiner, .. }
            | Op::ReduceWindow { combiner, .. }
            | Op::Scatter { combiner, .. }
            | Op::SelectAndScatter { scatter: combiner, .. }
                if self.depend_on_order[combiner.0 as usize] =>
            {
                if self.is_sum(*combiner) {
                    Sum
                } else {
                    Conditioned
                }
            }
            Op::Fft { .. } | Op::Cholesky { .. } | Op::TriangularSolve(_) | Op::BatchNorm { .. } => Conditioned,
            Op::CustomCall(call) if let Some(Ok(routine)) = Lapack::of(computation, instruction, call) => {
                Accuracy::Lapack(routine)
            }
            Op::CustomCall(call) => match Intrinsic::of(computation, instruction, call) {
                // Their terms cancel for some negative operands.
                Some(Ok(Intrinsic::Lgamma | Intrinsic::Digamma)) => Conditioned,
                Some(Ok(Intrinsic::SparseProduct)) if gives_floats(instruction) => Conditioned,
                _ => if_callee_is_inexact(&instruction.op, Conditioned),
            },
            Op::Rng(_) if gives_floats(instruction) => Rough,

            // The value of an asynchronous collective can be seen only at its end.
            Op::CollectiveStart(_) => Exact,
            Op::CollectiveDone(_) => if_callee_is_inexact(&computation[instruction.operands[0]].op, Rough),
            op if matches!(op, Op::Collective(_) | Op::Scan(_)) || is_control(op) => if_callee_is_inexact(op, Rough),
            op => if_callee_is_inexact(op, Conditioned),
        }
    }

    fn is_sum(&self, combiner: ComputationId) -> bool {
        self.module[combiner].generic_combiner() == Some(BinaryOp::Add)
    }

    fn rounds(&self, instruction: &Instruction) -> bool {
        use BinaryOp::{Add, Divide, Multiply, Subtract};
        matches!(instruction.op, Op::Binary(Add | Subtract | Multiply | Divide) | Op::Fma) && gives_floats(instruction)
            || any(&instruction.op, &self.depend_on_order)
    }
}

/// Whether the op runs its computations on whole values, where an observer follows it.
pub fn is_control(op: &Op) -> bool {
    matches!(op, Op::Call(_) | Op::Fusion(_) | Op::While { .. } | Op::Conditional { .. } | Op::AsyncStart(_))
}

/// Whether a computation that `op` calls has its flag set.
pub fn any(op: &Op, flags: &[bool]) -> bool {
    op.computations().any(|callee| flags[callee.0 as usize])
}

/// Whether the op is approximated, and not correctly rounded.
fn is_function(op: &Op) -> bool {
    match op {
        Op::Unary(op) => op.is_approximate(),
        op => matches!(op, Op::Binary(BinaryOp::Atan2 | BinaryOp::Power)),
    }
}
