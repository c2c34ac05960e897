//! Blocks, branches and calls.
//!
//! The allocator puts moves on edges, so each edge that leaves a branch leads to a block of its own.

use super::super::allocate::{ARGUMENTS, RAX};
use super::super::code::{Action, Condition, GENERAL, Label, Operand, Reg, VECTOR};
use super::Selector;
use crate::loops::Callee;
use crate::vector::{Arm, Instruction, Loop, Register, RegisterType};
use hlojit_runtime::Symbol;
use iced_x86::{Code, OpKind};
use regalloc2::{PReg, VReg};
use smallvec::SmallVec;

impl Selector<'_> {
    pub(super) fn whole_function(&mut self) {
        let entry = self.code.new_label();
        self.start(entry, &[]);
        let parameters = self.define(&self.function.parameters);
        let fixed = parameters.into_iter().zip(ARGUMENTS).map(|(id, register)| Operand::WriteFixed(id, register));
        self.code.push(Action::Enter, fixed);
        self.instructions(&self.function.body);
        self.code.end_block(Action::Return, &[], Vec::new());
    }

    fn instructions(&mut self, body: &[Instruction]) {
        for instruction in body {
            match instruction {
                Instruction::Fence => {}
                &Instruction::Compute(register) => self.compute(register),
                &Instruction::Store(access, value) => {
                    self.store(access, value);
                    self.now.writes += 1;
                }
                Instruction::Loop(repeated) => self.repeat(repeated),
                Instruction::Switch { selector, arms, results } => self.switch(*selector, arms, results),
                Instruction::Call { callee, arguments, result } => {
                    let value = self.call(*callee, arguments, result.map(|result| self.ty(result)));
                    result.zip(value).into_iter().for_each(|(result, value)| self.bind(result, value.id));
                }
                Instruction::FailIf(condition) => {
                    let fails = self.test(*condition);
                    self.code.push(Action::FailIf(fails), []);
                }
            }
        }
    }

    fn define(&mut self, registers: &[Register]) -> Vec<VReg> {
        let define = |&register: &Register| {
            let ty = self.ty(register);
            let id = self.code.new_register(self.class(ty), self.size(ty)).id;
            self.bind(register, id);
            id
        };
        registers.iter().map(define).collect()
    }

    fn start(&mut self, label: Label, parameters: &[Register]) {
        self.now.block += 1;
        self.loaded_constants.clear();
        let parameters = self.define(parameters);
        self.code.start_block(label, parameters);
    }

    fn jump(&mut self, label: Label, arguments: &[Register]) {
        let arguments = arguments.iter().map(|&argument| self.register(argument).id).collect();
        self.code.end_block(Action::Jump, &[label], arguments);
    }

    /// Starts the block for when the condition holds, and returns the label of that for when it does not.
    fn branch(&mut self, condition: Condition) -> Label {
        let labels = [(); 2].map(|()| self.code.new_label());
        self.code.end_block(Action::Branch(condition), &labels, Vec::new());
        self.start(labels[0], &[]);
        labels[1]
    }

    fn repeat(&mut self, repeated: &Loop) {
        let [head, after] = [(); 2].map(|()| self.code.new_label());
        if let Some(enter) = repeated.enter {
            let enters = self.test(enter);
            let entering = self.branch(enters.negated());
            self.jump(after, &repeated.initial);
            self.start(entering, &[]);
        }
        self.jump(head, &repeated.initial);
        self.start(head, &repeated.current);
        self.instructions(&repeated.body);
        let repeats = self.test(repeated.repeat);
        let leaving = self.branch(repeats);
        self.jump(head, &repeated.next);
        self.start(leaving, &[]);
        self.jump(after, &repeated.next);
        self.start(after, &repeated.last);
    }

    fn switch(&mut self, selector: Register, arms: &[Arm], results: &[Register]) {
        let after = self.code.new_label();
        self.search(selector, arms, 0, after);
        self.start(after, results);
    }

    /// Finds the selector's arm by halving. The first of `arms` has the number `first`.
    fn search(&mut self, selector: Register, arms: &[Arm], first: usize, after: Label) {
        if let [arm] = arms {
            self.instructions(&arm.body);
            return self.jump(after, &arm.results);
        }
        let (lower, upper) = arms.split_at(arms.len() / 2);
        let middle = first + lower.len();
        let is_lower = if middle == 1 {
            self.test(selector).negated()
        } else {
            let operands = [self.read(selector), Operand::Immediate(OpKind::Immediate32, middle as i64)];
            self.code.push(Action::Test(Code::Cmp_rm32_imm32), operands);
            Condition::Below
        };
        let otherwise = self.branch(is_lower);
        self.search(selector, lower, first, after);
        self.start(otherwise, &[]);
        self.search(selector, upper, middle, after);
    }

    pub(super) fn evaluate(&mut self, symbol: Symbol, arguments: &[Register], ty: RegisterType) -> Reg {
        self.call(Callee::Runtime(symbol), arguments, Some(ty)).expect("a result was asked for")
    }

    /// No function has more arguments than fit the registers.
    fn call(&mut self, callee: Callee, arguments: &[Register], result: Option<RegisterType>) -> Option<Reg> {
        let mut integers = ARGUMENTS.into_iter();
        let mut floats = (0..).map(|number| PReg::new(number, VECTOR));
        let pass = |&argument: &Register| {
            let id = self.register(argument).id;
            let register = if id.class() == GENERAL { integers.next() } else { floats.next() };
            Operand::ReadFixed(id, register.expect("the arguments fit the registers"))
        };
        let mut operands: SmallVec<[Operand; 8]> = arguments.iter().map(pass).collect();
        let result = result.map(|ty| self.code.new_register(self.class(ty), self.size(ty)));
        operands.extend(result.map(|Reg { id, .. }| {
            Operand::WriteFixed(id, if id.class() == GENERAL { RAX } else { PReg::new(0, VECTOR) })
        }));
        self.code.push(Action::Call(callee), operands);
        self.now.writes += 1;
        // A call keeps few registers, and loading a constant again beats spilling it.
        self.loaded_constants.clear();
        result
    }
}
