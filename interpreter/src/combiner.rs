//! Calls to a computation from scalars to scalars, such as the body of a reduction or a comparator.

use crate::analysis::Step;
use crate::device::Device;
use crate::elementwise::Function;
use crate::error::Result;
use crate::scalar::Scalar;
use crate::tensor::Tensor;
use crate::value::Value;
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{ArrayShape, Computation, ComputationId, ElementType, Instruction, InstructionId, Op};

pub struct Combiner<'a> {
    device: &'a Device<'a>,
    id: ComputationId,
    /// The body, if it is plain enough to be evaluated without making tensors.
    formula: Option<Formula<'a>>,
    arguments: Vec<Scalar>,
    values: Vec<Scalar>,
    results: Vec<Scalar>,
}

/// A computation of elementwise operations on scalars, and at most a tuple at its end.
struct Formula<'a> {
    terms: Vec<Term<'a>>,
    results: &'a [InstructionId],
}

enum Term<'a> {
    Parameter(usize),
    Constant(Scalar),
    Apply(Function, ElementType, &'a [InstructionId]),
}

impl<'a> Combiner<'a> {
    pub fn new(device: &'a Device<'a>, id: ComputationId) -> Self {
        let formula = Formula::new(&device.module[id], device.steps(id));
        Self { device, id, formula, arguments: Vec::new(), values: Vec::new(), results: Vec::new() }
    }

    /// Whether the body only adds its two parameters, which are real or complex.
    pub fn is_float_sum(&self) -> bool {
        let body = &self.device.module[self.id];
        let is_inexact = |shape: &ArrayShape| shape.element.is_float() || shape.element.is_complex();
        body.generic_combiner() == Some(BinaryOp::Add) && body[body.root].shape.as_array().is_some_and(is_inexact)
    }

    pub fn call(&mut self, arguments: impl IntoIterator<Item = Scalar>) -> Result<&[Scalar]> {
        self.results.clear();
        let Some(formula) = &self.formula else {
            let arguments = arguments.into_iter().map(|argument| Tensor::filled(argument, &[]).map(Value::Array));
            let result = self.device.call(self.id, arguments.collect::<Result<_>>()?)?;
            self.results.extend(Value::flatten([result]).iter().map(|tensor| tensor.get(0)));
            return Ok(&self.results);
        };
        self.arguments.clear();
        self.arguments.extend(arguments);
        self.values.clear();
        for term in &formula.terms {
            self.values.push(match *term {
                Term::Parameter(number) => self.arguments[number],
                Term::Constant(value) => value,
                Term::Apply(function, element, operands) => {
                    function.apply(element, |i| self.values[operands[i].0 as usize])
                }
            });
        }
        self.results.extend(formula.results.iter().map(|id| self.values[id.0 as usize]));
        Ok(&self.results)
    }
}

impl<'a> Formula<'a> {
    fn new(body: &'a Computation, steps: &[Step]) -> Option<Self> {
        let (instructions, results) = match body.instructions.split_last()? {
            (last, rest) if last.op == Op::Tuple && body.root.0 as usize == rest.len() => (rest, &last.operands[..]),
            _ => (&body.instructions[..], std::slice::from_ref(&body.root)),
        };
        let terms = instructions.iter().zip(steps).map(|(instruction, step)| Term::new(instruction, step));
        Some(Self { terms: terms.collect::<Option<_>>()?, results })
    }
}

impl<'a> Term<'a> {
    fn new(instruction: &'a Instruction, step: &Step) -> Option<Self> {
        let element = instruction.shape.as_array().filter(|shape| shape.rank() == 0)?.element;
        Some(match &instruction.op {
            Op::Parameter(number) => Self::Parameter(*number),
            Op::Constant(_) => Self::Constant(step.literal.as_ref()?.tensor().get(0)),
            op => Self::Apply(Function::of(op)?, element, &instruction.operands),
        })
    }
}
