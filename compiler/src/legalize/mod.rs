//! Expands the ops of the vector IR that a target has no good instruction for, so that a selector is only a table.
//!
//! What is left for every back end:
//! - loads and stores of a scalar or a full register, with offsets of 32 bits;
//! - shuffles of bytes between vectors of one size, and no mask that is moved to or from scalars or memory;
//! - `Narrow` of one register, to floats;
//! - no mathematical function, and none of the primitives that `primitives` expands.
//!
//! Cranelift also takes loads that double the size of their cells, and `Widen` by one step. Wide code takes `Widen` of
//! the first lanes, and on AVX-512 partial accesses and the shifting and joining of masks. It takes only what `scalars`,
//! `integers` and `convert` leave.

mod convert;
mod integers;
mod lanes;
mod memory;
mod primitives;
mod resize;
mod scalars;
mod verify;

use crate::loops::{Primitive, Signedness, Type};
use crate::vector::{
    Access, Arm, Builder, Capabilities, Function, Instruction, Loop, Op, Register, RegisterType, Registers,
};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use hlojit_ir::op::Direction;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

pub(crate) fn legalize(function: &Function, capabilities: Capabilities) -> Function {
    let count = function.registers.len();
    let mut legalizer = Legalizer {
        source: function,
        capabilities,
        code: Builder::with_capacity(2 * count),
        renamed: SecondaryMap::with_capacity(count),
        parts: FxHashMap::default(),
    };
    let parameters = legalizer.define(&function.parameters);
    function.body.iter().for_each(|instruction| legalizer.instruction(instruction));
    let legal = legalizer.code.finish(parameters.into_vec());
    debug_assert_eq!(verify::verify(&legal, capabilities), Ok(()), "in\n{legal}");
    legal
}

struct Legalizer<'a> {
    source: &'a Function,
    capabilities: Capabilities,
    code: Builder,
    renamed: SecondaryMap<Register, PackedOption<Register>>,
    /// For a vector and the start and length of some of its bytes, the vector that starts with those.
    parts: FxHashMap<(Register, usize, usize), Register>,
}

impl Legalizer<'_> {
    fn one(&self, register: Register) -> Register {
        self.renamed[register].expect("a register is defined before it is used")
    }

    fn all(&self, registers: &[Register]) -> Registers {
        registers.iter().map(|&register| self.one(register)).collect()
    }

    fn define(&mut self, registers: &[Register]) -> Registers {
        for &register in registers {
            self.renamed[register] = self.code.bound(self.source.ty(register)).into();
        }
        self.all(registers)
    }

    /// Fills and closes the block that has just been opened.
    fn block(&mut self, parameters: &[Register], body: &[Instruction]) -> (Registers, Vec<Instruction>) {
        let parameters = self.define(parameters);
        body.iter().for_each(|instruction| self.instruction(instruction));
        (parameters, self.code.close_block())
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let legal = match instruction {
            Instruction::Fence => return self.code.fence(),
            &Instruction::Compute(register) => {
                self.renamed[register] = self.compute(register).into();
                return;
            }
            &Instruction::Store(access, value) => {
                return self.store(Access { pointer: self.one(access.pointer), ..access }, self.one(value));
            }
            Instruction::Loop(repeated) => {
                self.code.open_block();
                let (current, body) = self.block(&repeated.current, &repeated.body);
                Instruction::Loop(Box::new(Loop {
                    enter: repeated.enter.map(|enter| self.one(enter)),
                    initial: self.all(&repeated.initial),
                    current,
                    body,
                    next: self.all(&repeated.next),
                    repeat: self.one(repeated.repeat),
                    last: self.define(&repeated.last),
                }))
            }
            Instruction::Switch { selector, arms, results } => {
                let arm = |arm: &Arm| {
                    self.code.open_arm();
                    Arm { body: self.block(&[], &arm.body).1, results: self.all(&arm.results) }
                };
                let arms = arms.iter().map(arm).collect();
                Instruction::Switch { selector: self.one(*selector), arms, results: self.define(results) }
            }
            Instruction::Call { callee, arguments, result } => Instruction::Call {
                callee: *callee,
                arguments: self.all(arguments),
                result: self.define(result.as_slice()).pop(),
            },
            Instruction::FailIf(condition) => Instruction::FailIf(self.one(*condition)),
        };
        self.code.push(legal);
    }

    fn compute(&mut self, register: Register) -> Register {
        let (mut op, ty) = (self.source.registers[register].op.clone(), self.source.ty(register));
        op.operands_mut().iter_mut().for_each(|operand| *operand = self.one(*operand));
        self.legal(op, ty)
    }

    /// Computes a primitive whose result has the type of its first operand.
    fn expand(&mut self, primitive: Primitive, operands: &[Register]) -> Register {
        self.apply(primitive, Registers::from_slice(operands), self.code.ty(operands[0]))
    }

    /// The same, with a constant as the second operand.
    fn expand_with(&mut self, primitive: Primitive, a: Register, bits: u64) -> Register {
        let ty = if primitive.is_shift() { RegisterType::scalar(Type::I32) } else { self.code.ty(a) };
        let b = self.code.constant(ty, bits);
        self.expand(primitive, &[a, b])
    }

    fn choose(&mut self, condition: Register, yes: Register, no: Register) -> Register {
        self.apply(Primitive::Select, smallvec![condition, yes, no], self.code.ty(yes))
    }

    fn compare(&mut self, direction: Direction, signedness: Signedness, a: Register, b: Register) -> Register {
        self.apply(Primitive::Compare(direction, signedness), smallvec![a, b], self.code.ty(a).condition())
    }

    /// Computes an op on registers of the new function.
    fn legal(&mut self, op: Op, ty: RegisterType) -> Register {
        match op {
            Op::Constant(_) if ty.is_vector() => self.code.compute_once(op, ty),
            Op::Load(access) => self.load(access, ty),
            Op::Apply(primitive, operands) => self.apply(primitive, operands, ty),
            Op::Splat(_) | Op::First(_) | Op::Insert(..) if ty.is_mask() => self.mask_from_scalar(op, ty),
            Op::First(scalar) => self.first(scalar, ty),
            Op::Extract(source, lane) if self.code.ty(source).is_mask() => self.scalar_from_mask(source, lane),
            Op::Extract(source, lane) => self.extract(source, ty.element, lane.into()),
            Op::Shuffle(sources, picks) => self.shuffle(sources, &picks, ty),
            Op::Widen { source, first, signedness } => self.widen(source, first.into(), signedness, ty),
            Op::Narrow(sources) => self.narrow(sources, ty),
            Op::Reinterpret(source) => self.code.reinterpret(source, ty),
            op => self.code.compute(op, ty),
        }
    }
}
