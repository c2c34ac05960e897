//! Integers and truth values in general registers. Each table has the instruction for 32 bits and that for 64.

use super::super::allocate::{RAX, RDX};
use super::super::code::{Action, Condition, GENERAL, Memory, Operand, Reg};
use super::super::opcodes::{UCOMISD, UCOMISS};
use super::Selector;
use crate::loops::Signedness::{self, Signed, Unsigned};
use crate::loops::{Primitive, Type};
use crate::vector::{Op, Register, RegisterType};
use hlojit_ir::op::Direction;
use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::PReg;

type Sizes = [Code; 2];

fn for_size(codes: Sizes, bytes: usize) -> Code {
    codes[usize::from(bytes == Type::I64.bytes())]
}

impl Selector<'_> {
    /// The constant, if an instruction on its type can hold it.
    fn small_constant(&self, register: Register) -> Option<i32> {
        let bits = self.function.uniform_bits(register)?;
        if self.ty(register).element == Type::I64 { i32::try_from(bits as i64).ok() } else { Some(bits as i32) }
    }

    fn immediate(&self, register: Register) -> Option<Operand> {
        let kind = if self.ty(register).element == Type::I64 { OpKind::Immediate32to64 } else { OpKind::Immediate32 };
        Some(Operand::Immediate(kind, self.small_constant(register)?.into()))
    }

    /// The instruction and its last operand, which is a constant if it can be.
    fn with_last(&mut self, last: Register, general: Sizes, with_constant: Sizes) -> (Code, Operand) {
        let bytes = self.size(self.ty(last));
        match self.immediate(last) {
            Some(immediate) => (for_size(with_constant, bytes), immediate),
            None => (for_size(general, bytes), self.source(last, bytes)),
        }
    }

    fn in_place(&mut self, a: Register, b: Register, general: Sizes, with_constant: Sizes) -> Reg {
        let first = self.register(a);
        let (code, last) = self.with_last(b, general, with_constant);
        self.code.update(code, first, &[last])
    }

    pub(super) fn apply_to_scalars(&mut self, primitive: Primitive, operands: &[Register], ty: RegisterType) -> Reg {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        let bytes = self.size(ty);
        let mut unary = |codes: Sizes| {
            let operand = self.register(a);
            self.code.update(for_size(codes, bytes), operand, &[])
        };
        match primitive {
            Primitive::Negate => unary([Neg_rm32, Neg_rm64]),
            Primitive::Not => unary([Not_rm32, Not_rm64]),
            Primitive::Add => self.add(a, b, bytes),
            Primitive::Subtract => self.in_place(a, b, [Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm32, Sub_rm64_imm32]),
            Primitive::And => self.in_place(a, b, [And_r32_rm32, And_r64_rm64], [And_rm32_imm32, And_rm64_imm32]),
            Primitive::Or if let Some(rotated) = self.rotate_scalar(a, b, bytes) => rotated,
            Primitive::Or => self.in_place(a, b, [Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm32, Or_rm64_imm32]),
            Primitive::Xor => self.in_place(a, b, [Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm32, Xor_rm64_imm32]),
            Primitive::Multiply => self.multiply(a, b, bytes),
            Primitive::MultiplyHigh(Signed) => self.in_rax_and_rdx([Imul_rm32, Imul_rm64], a, None, b, RDX),
            Primitive::MultiplyHigh(Unsigned) => self.in_rax_and_rdx([Mul_rm32, Mul_rm64], a, None, b, RDX),
            Primitive::Divide(signedness) => self.divide(a, b, signedness, RAX),
            Primitive::Remainder(signedness) => self.divide(a, b, signedness, RDX),
            Primitive::ShiftLeft => {
                self.shift(a, b, [Shl_rm32_imm8, Shl_rm64_imm8], [VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64])
            }
            Primitive::ShiftRight(Unsigned) => {
                self.shift(a, b, [Shr_rm32_imm8, Shr_rm64_imm8], [VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64])
            }
            Primitive::ShiftRight(Signed) => {
                self.shift(a, b, [Sar_rm32_imm8, Sar_rm64_imm8], [VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64])
            }
            Primitive::LeadingZeros => self.computed_from([Lzcnt_r32_rm32, Lzcnt_r64_rm64], a, &[]),
            Primitive::PopulationCount => self.computed_from([Popcnt_r32_rm32, Popcnt_r64_rm64], a, &[]),
            Primitive::Compare(direction, signedness) => {
                let condition = self.compare_scalars(direction, signedness, a, b);
                self.code.define(condition.instructions().set, GENERAL, 1, &[])
            }
            Primitive::Select => {
                let [yes, no] = [b, operands[2]].map(|side| self.register(side).sized(Type::I64.bytes()));
                let condition = self.test(a);
                self.code.update(condition.instructions().copy, no, &[Operand::Read(yes)])
            }
            Primitive::Convert(signedness) => self.extend(a, signedness),
            _ => unreachable!("{primitive:?} is not legal on {ty}"),
        }
    }

    fn computed_from(&mut self, codes: Sizes, source: Register, others: &[Operand]) -> Reg {
        let bytes = self.size(self.ty(source));
        let operands = [&[self.source(source, bytes)], others].concat();
        self.code.define(for_size(codes, bytes), GENERAL, bytes, &operands)
    }

    /// As an address, which leaves both operands intact.
    fn add(&mut self, a: Register, b: Register, bytes: usize) -> Reg {
        let sum = match self.small_constant(b) {
            Some(displacement) => Memory { base: Some(self.register(a).id), index: None, displacement },
            None => self.sum(a, b),
        };
        self.code.define(for_size([Lea_r32_m, Lea_r64_m], bytes), GENERAL, bytes, &[Operand::Memory(sum)])
    }

    fn multiply(&mut self, a: Register, b: Register, bytes: usize) -> Reg {
        if let Some(factor) = self.immediate(b) {
            return self.computed_from([Imul_r32_rm32_imm32, Imul_r64_rm64_imm32], a, &[factor]);
        }
        let (first, second) = (self.register(a), self.source(b, bytes));
        self.code.update(for_size([Imul_r32_rm32, Imul_r64_rm64], bytes), first, &[second])
    }

    fn divide(&mut self, a: Register, b: Register, signedness: Signedness, wanted: PReg) -> Reg {
        if signedness == Unsigned {
            let zero = self.number(0);
            return self.in_rax_and_rdx([Div_rm32, Div_rm64], a, Some(zero), b, wanted);
        }
        let dividend = self.register(a);
        let last_bit = Operand::byte(8 * dividend.bytes - 1);
        let sign = self.code.update(for_size([Sar_rm32_imm8, Sar_rm64_imm8], dividend.bytes), dividend, &[last_bit]);
        self.in_rax_and_rdx([Idiv_rm32, Idiv_rm64], a, Some(sign), b, wanted)
    }

    /// An instruction that takes `low` and `high` in `rax` and `rdx`, and leaves a result in each.
    fn in_rax_and_rdx(&mut self, codes: Sizes, low: Register, high: Option<Reg>, other: Register, wanted: PReg) -> Reg {
        let [low, other] = [low, other].map(|operand| self.register(operand));
        let [in_rax, in_rdx] = [(); 2].map(|()| self.code.new_register(GENERAL, low.bytes));
        let operands = [
            Some(Operand::Read(other)),
            Some(Operand::ReadFixed(low.id, RAX)),
            high.map(|high| Operand::ReadFixed(high.id, RDX)),
            Some(Operand::WriteFixed(in_rax.id, RAX)),
            Some(Operand::WriteFixed(in_rdx.id, RDX)),
        ];
        self.code.push(Action::Plain(for_size(codes, low.bytes)), operands.into_iter().flatten());
        if wanted == RAX { in_rax } else { in_rdx }
    }

    fn shift(&mut self, a: Register, count: Register, by_constant: Sizes, by_register: Sizes) -> Reg {
        let bytes = self.size(self.ty(a));
        if let Some(count) = self.function.uniform_bits(count) {
            let operand = self.register(a);
            return self.code.update(
                for_size(by_constant, bytes),
                operand,
                &[Operand::byte(count as usize % (8 * bytes))],
            );
        }
        let count = Operand::Read(self.register(count).sized(bytes));
        self.computed_from(by_register, a, &[count])
    }

    /// If the two are one number shifted both ways, so that together they rotate it: the number, and how far left.
    pub(super) fn rotation(&self, a: Register, b: Register) -> Option<(Register, usize)> {
        let rotation = |left: Register, right: Register| {
            let left = self.applied_here(left, Primitive::ShiftLeft)?;
            let right = self.applied_here(right, Primitive::ShiftRight(Unsigned))?;
            let (up, down) = (self.function.uniform_bits(left[1])?, self.function.uniform_bits(right[1])?);
            let bits = self.ty(a).element.bits();
            let is_rotation = left[0] == right[0] && bits >= 32 && up.checked_add(down) == Some(bits.into());
            (is_rotation && up > 0 && down > 0).then_some((left[0], up as usize))
        };
        rotation(a, b).or_else(|| rotation(b, a))
    }

    fn rotate_scalar(&mut self, a: Register, b: Register, bytes: usize) -> Option<Reg> {
        let (number, left) = self.rotation(a, b)?;
        let codes = [VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8];
        Some(self.computed_from(codes, number, &[Operand::byte(8 * bytes - left)]))
    }

    /// To 64 bits, which serves every larger type.
    fn extend(&mut self, a: Register, signedness: Signedness) -> Reg {
        let from = self.ty(a).bytes();
        let (code, bytes) = match (from, signedness) {
            (1, Signed) => (Movsx_r64_rm8, 8),
            (2, Signed) => (Movsx_r64_rm16, 8),
            (_, Signed) => (Movsxd_r64_rm32, 8),
            // Writing 32 bits clears the rest.
            (1, Unsigned) => (Movzx_r32_rm8, 4),
            (2, Unsigned) => (Movzx_r32_rm16, 4),
            (_, Unsigned) => (Mov_r32_rm32, 4),
        };
        let source = match self.source(a, from) {
            Operand::Read(reg) => Operand::Read(reg.sized(from)),
            memory => memory,
        };
        self.code.define(code, GENERAL, bytes, &[source])
    }

    /// Sets the flags, and returns the condition under which the register is not zero.
    pub(super) fn test(&mut self, register: Register) -> Condition {
        if let Op::Apply(Primitive::Compare(direction, signedness), operands) = self.op(register)
            && self.is_local(register)
        {
            return self.compare_scalars(*direction, *signedness, operands[0], operands[1]);
        }
        let bytes = self.ty(register).bytes();
        let code = if bytes == 1 { Test_rm8_r8 } else { for_size([Test_rm32_r32, Test_rm64_r64], bytes) };
        let operand = Operand::Read(self.register(register).sized(bytes));
        self.code.push(Action::Test(code), [operand, Operand::Again]);
        Condition::NotEqual
    }

    fn compare_scalars(&mut self, direction: Direction, signedness: Signedness, a: Register, b: Register) -> Condition {
        if self.ty(a).element.is_float() {
            return self.order_floats(direction, a, b);
        }
        let first = self.read(a);
        let (code, last) = self.with_last(b, [Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm32_imm32, Cmp_rm64_imm32]);
        self.code.push(Action::Test(code), [first, last]);
        let [signed, unsigned] = match direction {
            Direction::Eq => [Condition::Equal; 2],
            Direction::Ne => [Condition::NotEqual; 2],
            Direction::Lt => [Condition::Less, Condition::Below],
            Direction::Le => [Condition::LessOrEqual, Condition::BelowOrEqual],
            Direction::Gt => [Condition::Greater, Condition::Above],
            Direction::Ge => [Condition::GreaterOrEqual, Condition::AboveOrEqual],
        };
        if signedness == Signed { signed } else { unsigned }
    }

    /// A NaN sets the flags as for "below", so the greater operand goes first.
    fn order_floats(&mut self, direction: Direction, a: Register, b: Register) -> Condition {
        let (greater, less, condition) = match direction {
            Direction::Gt => (a, b, Condition::Above),
            Direction::Ge => (a, b, Condition::AboveOrEqual),
            Direction::Lt => (b, a, Condition::Above),
            Direction::Le => (b, a, Condition::AboveOrEqual),
            Direction::Eq | Direction::Ne => unreachable!("equality of floats is legal only on vectors"),
        };
        let bytes = self.ty(a).bytes();
        let code = self.encoding(if bytes == 4 { UCOMISS } else { UCOMISD }, bytes);
        let operands = [self.read(greater), self.source(less, bytes)];
        self.code.push(Action::Test(code), operands);
        condition
    }
}
