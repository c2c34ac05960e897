//! One device's walk through computations: control flow, tuples and tokens.

use crate::Options;
use crate::dynamic::zero_padded;
use crate::error::{Cause, Result};
use crate::host::Host;
use crate::ops::sort::top_k;
use crate::plan::{Plan, Step};
use crate::rendezvous::Rendezvous;
use crate::tensor::Tensor;
use crate::value::Value;
use hlojit_ir::op::AsyncCollective;
use hlojit_ir::{Array, Computation, ComputationId, ElementType, Instruction, Intrinsic, Module, Op};
use std::mem::take;

pub struct Device<'a> {
    pub module: &'a Module,
    plans: &'a [Plan],
    pub options: &'a Options,
    pub rendezvous: &'a Rendezvous,
    pub id: usize,
    pub host: Host<'a>,
}

impl<'a> Device<'a> {
    pub fn new(
        module: &'a Module,
        plans: &'a [Plan],
        options: &'a Options,
        rendezvous: &'a Rendezvous,
        id: usize,
    ) -> Self {
        Self { module, plans, options, rendezvous, id, host: Host::new(options, id) }
    }

    /// Runs the entry computation.
    pub fn run(self, parameters: Vec<Value>) -> Result<Vec<Array>> {
        let mut attendance = self.rendezvous.attend();
        let result = self.call(self.module.entry, parameters)?;
        let arrays =
            Value::flatten([result]).iter().map(|tensor| zero_padded(tensor)?.to_array()).collect::<Result<_>>()?;
        attendance.succeeded = true;
        Ok(arrays)
    }

    pub fn steps(&self, id: ComputationId) -> &'a [Step] {
        &self.plans[id.0 as usize].0
    }

    pub fn call(&self, id: ComputationId, mut arguments: Vec<Value>) -> Result<Value> {
        self.rendezvous.check_cancelled()?;
        let computation = &self.module[id];
        let mut values: Vec<Value> = Vec::with_capacity(computation.instructions.len());
        for (instruction, step) in computation.instructions.iter().zip(self.steps(id)) {
            let operands = instruction.operands.iter().zip(&step.last_reads).map(|(operand, &is_last)| {
                let mut value = &mut values[operand.0 as usize];
                if let Op::GetTupleElement(index) = instruction.op {
                    value = value.part(index);
                }
                if is_last { take(value) } else { value.clone() }
            });
            let value = match instruction.op {
                Op::Parameter(number) => Ok(take(&mut arguments[number])),
                Op::Constant(_) => step.literal.clone().ok_or_else(|| Cause::ElidedConstant.into()),
                _ => self.execute(computation, instruction, operands.collect()),
            };
            let value = value.map_err(|error| error.at(instruction))?;
            values.push(if step.is_read { value } else { Value::default() });
        }
        Ok(values.swap_remove(computation.root.0 as usize))
    }

    fn execute(&self, computation: &Computation, instruction: &Instruction, mut operands: Vec<Value>) -> Result<Value> {
        let assemble = |tensors: Vec<Tensor>| Value::assemble(&instruction.shape, &mut tensors.into_iter());
        match &instruction.op {
            Op::Tuple => Ok(Value::Tuple(operands)),
            // `call` has already picked the element of the tuple.
            Op::GetTupleElement(_) => Ok(take(&mut operands[0])),
            Op::AddDependency
            | Op::AsyncUpdate
            | Op::CollectiveDone(AsyncCollective::AllReduce)
            | Op::Copy
            | Op::Domain
            | Op::OptimizationBarrier => Ok(take(&mut operands[0])),
            Op::AfterAll => Ok(Value::Token),
            Op::Transfer { kind, .. } => {
                assemble(self.transfer(computation, instruction, *kind, Value::flatten(operands))?)
            }
            Op::Infeed => assemble(self.host.receive(&instruction.shape)?),
            Op::Outfeed => self.host.send(&Value::flatten(operands)).map(|()| Value::Token),
            Op::CustomCall(call) if let Some(intrinsic) = Intrinsic::of(computation, instruction, call) => {
                match intrinsic? {
                    Intrinsic::Identity => Ok(take(&mut operands[0])),
                    Intrinsic::Nothing => Ok(Value::Tuple(Vec::new())),
                    Intrinsic::TopK { k } => assemble(top_k(operands[0].tensor(), k, true)?),
                }
            }

            Op::Call(callee) | Op::Fusion(callee) => self.call(*callee, operands),
            Op::ShardMap(module) => assemble(self.shard_map(module, &instruction.shape, &Value::flatten(operands))?),
            Op::While { condition, body } => {
                while self.call(*condition, operands.clone())?.tensor().get(0).is_true() {
                    operands = vec![self.call(*body, operands)?];
                }
                Ok(take(&mut operands[0]))
            }
            Op::Conditional { branches } => {
                let selector = operands[0].tensor().get(0);
                let last = branches.len() - 1;
                let branch = match selector.element {
                    ElementType::Pred => usize::from(!selector.is_true()),
                    _ => usize::try_from(selector.integer()).map_or(last, |branch| branch.min(last)),
                };
                let argument = operands.swap_remove(branch + 1);
                drop(operands);
                self.call(branches[branch], vec![argument])
            }

            Op::CopyStart => assemble(Value::flatten([operands[0].clone(), operands[0].clone()])),
            Op::CopyDone => Ok(take(operands[0].part(0))),
            Op::AsyncStart(callee) => {
                operands.push(self.call(*callee, operands.clone())?);
                assemble(Value::flatten(operands))
            }
            Op::AsyncDone | Op::CollectiveDone(AsyncCollective::AllGather | AsyncCollective::Permute) => {
                Ok(take(operands[0].part(1)))
            }
            _ => assemble(self.evaluate_bounded(computation, instruction, Value::flatten(operands))?),
        }
    }
}
