//! Builds a function instruction by instruction.
//!
//! An op goes to the outermost block in which its operands exist, but not above the last fence. Only loads of memory
//! that never changes, and the ops that arrange lanes, pass fences to leave a loop. That is all the loop-invariant code
//! motion there is.

use super::{Definition, Function, Instruction, Op, Register, RegisterType, Registers};
use crate::loops::{Primitive, Signedness, Type};
use cranelift_entity::PrimaryMap;
use hlojit_ir::op::Direction;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// The ops of a function that may pass fences. Each is alive through a whole loop, and the time to allocate registers
/// grows faster than their number.
const MAX_HOISTED: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
struct BlockId {
    depth: u32,
    /// Tells apart the blocks of one depth.
    serial: u32,
}

struct OpenBlock {
    id: BlockId,
    fence_depth: u32,
    /// That of the innermost arm of a switch, whose work stays in it.
    arm_depth: u32,
    body: Vec<Instruction>,
}

pub(crate) struct Builder {
    registers: PrimaryMap<Register, Definition>,
    homes: PrimaryMap<Register, BlockId>,
    blocks: Vec<OpenBlock>,
    blocks_opened: u32,
    /// Forgotten at each fence: computing one again is cheaper than keeping it alive.
    shared: FxHashMap<(Op, RegisterType), Register>,
    hoisted: FxHashMap<(Op, RegisterType), Register>,
    hoisted_count: usize,
}

impl Builder {
    pub fn with_capacity(registers: usize) -> Self {
        Self {
            registers: PrimaryMap::with_capacity(registers),
            homes: PrimaryMap::with_capacity(registers),
            blocks: vec![OpenBlock {
                id: BlockId { depth: 0, serial: 0 },
                fence_depth: 0,
                arm_depth: 0,
                body: Vec::new(),
            }],
            blocks_opened: 0,
            shared: FxHashMap::default(),
            hoisted: FxHashMap::default(),
            hoisted_count: 0,
        }
    }

    pub fn finish(mut self, parameters: Vec<Register>) -> Function {
        let function = Function { body: self.close_block(), registers: self.registers, parameters };
        debug_assert_eq!(function.verify(), Ok(()), "in\n{function}");
        function
    }

    pub fn ty(&self, register: Register) -> RegisterType {
        self.registers[register].ty
    }

    pub fn uniform_bits(&self, register: Register) -> Option<u64> {
        self.registers[register].uniform_bits()
    }

    /// Whether the block that defines the register is still open.
    pub fn is_usable(&self, register: Register) -> bool {
        let home = self.homes[register];
        self.blocks.get(home.depth as usize).is_some_and(|block| block.id == home)
    }

    fn innermost(&mut self) -> &mut OpenBlock {
        self.blocks.last_mut().expect("the function's body is open")
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.innermost().body.push(instruction);
    }

    pub fn fence(&mut self) {
        let block = self.innermost();
        block.fence_depth = block.id.depth;
        block.body.push(Instruction::Fence);
        self.shared.clear();
    }

    pub fn open_block(&mut self) {
        self.blocks_opened += 1;
        let id = BlockId { depth: self.blocks.len() as u32, serial: self.blocks_opened };
        let OpenBlock { fence_depth, arm_depth, .. } = *self.innermost();
        self.blocks.push(OpenBlock { id, fence_depth, arm_depth, body: Vec::new() });
    }

    pub fn open_arm(&mut self) {
        self.open_block();
        let arm = self.innermost();
        arm.arm_depth = arm.id.depth;
        arm.fence_depth = arm.id.depth;
    }

    pub fn close_block(&mut self) -> Vec<Instruction> {
        let block = self.blocks.pop().expect("a block is open");
        if self.blocks.len() == 1 {
            self.hoisted.clear();
        }
        block.body
    }

    /// A register of the innermost block, for a parameter or an instruction to set.
    pub fn bound(&mut self, ty: RegisterType) -> Register {
        let home = self.innermost().id;
        self.homes.push(home);
        self.registers.push(Definition { op: Op::Bound, ty })
    }

    pub fn compute(&mut self, op: Op, ty: RegisterType) -> Register {
        match op {
            Op::Shuffle(..) | Op::Splat(_) | Op::First(_) | Op::Insert(..) | Op::Reinterpret(_) => self.hoist(op, ty),
            _ => self.compute_after_fence(op, ty),
        }
    }

    /// Computes an op that sees no change to memory, before the loops that do not change its operands.
    pub fn hoist(&mut self, op: Op, ty: RegisterType) -> Register {
        let OpenBlock { fence_depth, arm_depth, .. } = *self.innermost();
        let depth = self.depth_of(&op, arm_depth);
        if depth >= fence_depth {
            return self.place(op, ty, depth);
        }
        let key = (op, ty);
        if let Some(&known) = self.hoisted.get(&key).filter(|&&known| self.is_usable(known)) {
            return known;
        }
        if self.hoisted_count == MAX_HOISTED {
            return self.compute_after_fence(key.0, ty);
        }
        self.hoisted_count += 1;
        let register = self.place(key.0.clone(), ty, depth);
        self.hoisted.insert(key, register);
        register
    }

    fn compute_after_fence(&mut self, op: Op, ty: RegisterType) -> Register {
        let fence_depth = self.innermost().fence_depth;
        let depth = self.depth_of(&op, fence_depth);
        self.place(op, ty, depth)
    }

    fn depth_of(&self, op: &Op, least: u32) -> u32 {
        op.operands().iter().map(|&operand| self.homes[operand].depth).fold(least, u32::max)
    }

    fn place(&mut self, op: Op, ty: RegisterType, depth: u32) -> Register {
        let block = &mut self.blocks[depth as usize];
        self.homes.push(block.id);
        let register = self.registers.push(Definition { op, ty });
        block.body.push(Instruction::Compute(register));
        register
    }

    /// Computes the op unless this has done so since the last fence.
    pub fn compute_once(&mut self, op: Op, ty: RegisterType) -> Register {
        let key = (op, ty);
        if let Some(&known) = self.shared.get(&key).filter(|&&known| self.is_usable(known)) {
            return known;
        }
        let register = self.compute(key.0.clone(), ty);
        self.shared.insert(key, register);
        register
    }

    /// The same bits in every lane. Each use of a scalar gets its own, which can then become part of the instruction.
    pub fn constant(&mut self, ty: RegisterType, bits: u64) -> Register {
        let op = Op::Constant(smallvec![bits]);
        if ty.is_vector() { self.compute_once(op, ty) } else { self.compute(op, ty) }
    }

    /// A primitive whose result has the type of its first operand.
    pub fn apply(&mut self, primitive: Primitive, operands: &[Register]) -> Register {
        self.compute(Op::Apply(primitive, Registers::from_slice(operands)), self.ty(operands[0]))
    }

    /// A binary primitive whose second operand is a constant.
    pub fn apply_with(&mut self, primitive: Primitive, a: Register, bits: u64) -> Register {
        let ty = if primitive.is_shift() { RegisterType::scalar(Type::I32) } else { self.ty(a) };
        let b = self.constant(ty, bits);
        self.apply(primitive, &[a, b])
    }

    pub fn compare(&mut self, direction: Direction, signedness: Signedness, a: Register, b: Register) -> Register {
        self.compute(Op::Apply(Primitive::Compare(direction, signedness), smallvec![a, b]), self.ty(a).condition())
    }

    pub fn select(&mut self, condition: Register, yes: Register, no: Register) -> Register {
        self.compute(Op::Apply(Primitive::Select, smallvec![condition, yes, no]), self.ty(yes))
    }

    /// The float `x` where it is strictly the more extreme.
    pub fn beyond_or(&mut self, is_minimum: bool, x: Register, otherwise: Register) -> Register {
        let (less, greater) = if is_minimum { (x, otherwise) } else { (otherwise, x) };
        let is_beyond = self.compare(Direction::Lt, Signedness::Signed, less, greater);
        self.select(is_beyond, x, otherwise)
    }

    /// The low half of the result from one vector, and the high half from another.
    pub fn join(&mut self, halves: [Register; 2], ty: RegisterType) -> Register {
        let (half, second) = (ty.lanes() / 2, self.ty(halves[0]).lanes());
        let from_second = half.min(self.ty(halves[1]).lanes());
        let picks = (0..half).chain(second..second + from_second).map(|lane| lane as u8).collect();
        self.compute(Op::Shuffle(halves, picks), ty)
    }

    pub fn reinterpret(&mut self, register: Register, ty: RegisterType) -> Register {
        match self.registers[register].op {
            _ if self.ty(register) == ty => register,
            Op::Reinterpret(original) => self.reinterpret(original, ty),
            _ => self.compute(Op::Reinterpret(register), ty),
        }
    }
}
