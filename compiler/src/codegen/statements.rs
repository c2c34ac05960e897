//! Translates statements to Cranelift's blocks and branches.

use super::emitter::{Emitter, Role, Width, scalar_type};
use crate::loops::{Arm, Callee, Carry, Function, Lanes, Statement, Value, Var};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_frontend::FunctionBuilder;

/// Fills in the function that `builder` holds, which returns a status if its signature has a result.
pub(super) fn translate<'a>(function: &'a Function, builder: FunctionBuilder<'a>) -> FunctionBuilder<'a> {
    let mut emitter = Emitter::new(builder, &function.values);
    let entry = emitter.block_for(&function.parameters);
    emitter.enter(entry, &function.parameters);
    emitter.statements(&function.body);
    emitter.return_status(0);
    for failure in std::mem::take(&mut emitter.failures) {
        emitter.builder.switch_to_block(failure);
        emitter.return_status(1);
    }
    emitter.builder.seal_all_blocks();
    emitter.builder
}

impl Emitter<'_> {
    fn return_status(&mut self, status: i64) {
        let has_status = !self.builder.func.signature.returns.is_empty();
        let status = has_status.then(|| self.builder.ins().iconst(types::I32, status));
        self.builder.ins().return_(status.as_slice());
    }

    fn statements(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Fence => self.fence(),
                Statement::Let { var, lanes } => self.bind(*var, lanes),
                Statement::Store { cell, addresses, lanes } => self.store(*cell, addresses, lanes),
                Statement::Loop { carries, enter, body, repeat } => self.repeat(carries, *enter, body, *repeat),
                Statement::Switch { selector, arms, results } => self.switch(*selector, arms, results),
                Statement::Call { callee, arguments, result } => self.call(*callee, arguments, *result),
                Statement::FailIf(condition) => self.fail_if(*condition),
            }
        }
    }

    fn computed(&mut self, value: Value) -> ir::Value {
        self.require(&[value]);
        self.scalar(value).value
    }

    fn bind(&mut self, var: Var, lanes: &[Value]) {
        self.require(lanes);
        let names: Lanes = self.values.lanes(var).collect();
        let is_scalar = |&lane: &Value| self.scalar_of(lane).is_some() && self.slot_of(lane).is_none();
        if (lanes.len() == 1 && self.slot_of(lanes[0]).is_none()) || lanes.iter().all(is_scalar) {
            for (&name, &lane) in names.iter().zip(lanes) {
                let register = self.scalar(lane);
                self.hold_scalar(name, register);
            }
            return;
        }
        let width = self.natural_width(lanes);
        for (names, lanes) in names.chunks(width.lanes()).zip(lanes.chunks(width.lanes())) {
            let register = self.vector(lanes, width);
            self.hold_vector(names, register, width);
        }
    }

    /// A block with parameters for the variables: a scalar for one lane, and otherwise vectors.
    fn block_for(&mut self, vars: &[Var]) -> ir::Block {
        let block = self.builder.create_block();
        for &var in vars {
            let (ty, count) = (self.values.ty(self.values.first_lane(var)), self.values.lanes(var).len());
            let parameter = if count == 1 { scalar_type(ty) } else { Width::of(ty).vector_type(ty) };
            for _ in 0..count.div_ceil(ty.lanes_per_register()) {
                self.builder.append_block_param(block, parameter);
            }
        }
        block
    }

    fn enter(&mut self, block: ir::Block, vars: &[Var]) {
        self.builder.switch_to_block(block);
        let mut parameters = self.builder.block_params(block).to_vec().into_iter();
        for &var in vars {
            let lanes: Lanes = self.values.lanes(var).collect();
            let width = Width::of(self.values.ty(lanes[0]));
            for (chunk, parameter) in lanes.chunks(width.lanes()).zip(&mut parameters) {
                match lanes.len() {
                    1 => self.hold_scalar(chunk[0], self.here(parameter)),
                    _ => self.hold_vector(chunk, self.here(parameter), width),
                }
            }
        }
    }

    fn arguments<'l>(&mut self, lists: impl Iterator<Item = &'l Lanes>) -> Vec<BlockArg> {
        let mut arguments = Vec::new();
        for lanes in lists {
            self.require(lanes);
            let width = Width::of(self.values.ty(lanes[0]));
            for chunk in lanes.chunks(width.lanes()) {
                let register = if lanes.len() == 1 { self.scalar(chunk[0]) } else { self.vector(chunk, width) };
                arguments.push(register.value.into());
            }
        }
        arguments
    }

    fn repeat(&mut self, carries: &[Carry], enter: Value, body: &[Statement], repeat: Value) {
        let (current, last): (Vec<_>, Vec<_>) = carries.iter().map(|carry| (carry.current, carry.last)).unzip();
        let (head, after) = (self.block_for(&current), self.block_for(&last));
        let initial = self.arguments(carries.iter().map(|carry| &carry.initial));
        let exit = if self.values.bits_of(enter) == Some(1) {
            self.builder.ins().jump(head, &initial)
        } else {
            let enter = self.computed(enter);
            self.builder.ins().brif(enter, head, &initial, after, &initial)
        };
        self.open_scope(exit);
        self.enter(head, &current);
        self.statements(body);
        let next = self.arguments(carries.iter().map(|carry| &carry.next));
        let repeat = self.computed(repeat);
        self.builder.ins().brif(repeat, head, &next, after, &next);
        self.close_scope();
        self.enter(after, &last);
    }

    fn switch(&mut self, selector: Value, arms: &[Arm], results: &[Var]) {
        let after = self.block_for(results);
        let blocks: Vec<_> = arms.iter().map(|_| self.builder.create_block()).collect();
        let selector = self.computed(selector);
        let exit = if let [first, second] = blocks[..] {
            self.builder.ins().brif(selector, second, &[], first, &[])
        } else {
            let mut targets: Vec<_> =
                blocks.iter().map(|&block| self.builder.func.dfg.block_call(block, &[])).collect();
            let default = targets.pop().expect("a switch has an arm");
            let table = self.builder.create_jump_table(ir::JumpTableData::new(default, &targets));
            self.builder.ins().br_table(selector, table)
        };
        for (arm, block) in arms.iter().zip(blocks) {
            self.open_scope(exit);
            self.builder.switch_to_block(block);
            self.fence();
            self.statements(&arm.body);
            let yielded = self.arguments(arm.results.iter());
            self.builder.ins().jump(after, &yielded);
            self.close_scope();
        }
        self.enter(after, results);
    }

    fn call(&mut self, callee: Callee, arguments: &[Value], result: Option<Var>) {
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.computed(argument)).collect();
        let call = match callee {
            Callee::Runtime(symbol) => self.runtime_call(symbol)(&mut self.builder.cursor(), &arguments),
            Callee::Kernel(id) | Callee::Outlined(id) => {
                let role = if let Callee::Kernel(_) = callee { Role::Kernel } else { Role::Entry };
                let function = self.function_reference(id, role);
                self.builder.ins().call(function, &arguments)
            }
        };
        if let Some(var) = result {
            let register = self.here(self.builder.inst_results(call)[0]);
            self.hold_scalar(self.values.first_lane(var), register);
        }
    }

    fn fail_if(&mut self, condition: Value) {
        let condition = self.computed(condition);
        let failure = self.builder.create_block();
        self.failures.push(failure);
        self.builder.set_cold_block(failure);
        let onward = self.builder.create_block();
        self.builder.ins().brif(condition, failure, &[], onward, &[]);
        self.builder.switch_to_block(onward);
    }
}
