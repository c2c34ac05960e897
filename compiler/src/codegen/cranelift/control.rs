//! Translates instructions to Cranelift's blocks, branches and calls.

use super::signature::{machine_type, runtime_signature};
use crate::codegen::Role;
use crate::loops::{Callee, KernelId};
use crate::vector::{Arm, Function, Instruction, Loop, Register};
use cranelift_codegen::ir::{self, BlockArg, InstBuilder, types};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use cranelift_frontend::FunctionBuilder;
use hlojit_runtime::{Symbol, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) struct Selector<'a> {
    pub builder: FunctionBuilder<'a>,
    pub function: &'a Function,
    pub target: Target,
    values: SecondaryMap<Register, PackedOption<ir::Value>>,
    signatures: FxHashMap<Symbol, ir::SigRef>,
    kernels: FxHashMap<KernelId, ir::FuncRef>,
    /// The blocks that return a failure status. Were there one, the register allocator would take quadratic time.
    failures: Vec<ir::Block>,
}

/// Fills in the function that `builder` holds, which returns a status if its signature has a result.
pub(super) fn translate<'a>(
    function: &'a Function,
    target: Target,
    builder: FunctionBuilder<'a>,
) -> FunctionBuilder<'a> {
    let mut selector = Selector {
        builder,
        function,
        target,
        values: SecondaryMap::with_capacity(function.registers.len()),
        signatures: FxHashMap::default(),
        kernels: FxHashMap::default(),
        failures: Vec::new(),
    };
    let entry = selector.block_for(&function.parameters);
    selector.fill(entry, &function.body);
    selector.return_status(0);
    for failure in std::mem::take(&mut selector.failures) {
        selector.builder.switch_to_block(failure);
        selector.return_status(1);
    }
    selector.builder.seal_all_blocks();
    selector.builder
}

impl Selector<'_> {
    pub fn value(&self, register: Register) -> ir::Value {
        self.values[register].expect("a register is defined before it is used")
    }

    pub fn values(&self, registers: &[Register]) -> SmallVec<[ir::Value; 4]> {
        registers.iter().map(|&register| self.value(register)).collect()
    }

    fn arguments(&self, registers: &[Register]) -> Vec<BlockArg> {
        registers.iter().map(|&register| self.value(register).into()).collect()
    }

    fn return_status(&mut self, status: i64) {
        let has_status = !self.builder.func.signature.returns.is_empty();
        let status = has_status.then(|| self.builder.ins().iconst(types::I32, status));
        self.builder.ins().return_(status.as_slice());
    }

    fn block_for(&mut self, parameters: &[Register]) -> ir::Block {
        let block = self.builder.create_block();
        for &register in parameters {
            let ty = machine_type(self.function.ty(register));
            self.values[register] = self.builder.append_block_param(block, ty).into();
        }
        block
    }

    fn fill(&mut self, block: ir::Block, body: &[Instruction]) {
        self.builder.switch_to_block(block);
        for instruction in body {
            match instruction {
                Instruction::Fence => {}
                &Instruction::Compute(register) => self.values[register] = self.compute(register).into(),
                &Instruction::Store(access, value) => self.store(access, value),
                Instruction::Loop(repeated) => self.repeat(repeated),
                Instruction::Switch { selector, arms, results } => self.switch(*selector, arms, results),
                Instruction::Call { callee, arguments, result } => {
                    let call = self.call(*callee, arguments);
                    if let Some(register) = *result {
                        self.values[register] = self.builder.inst_results(call)[0].into();
                    }
                }
                Instruction::FailIf(condition) => self.fail_if(*condition),
            }
        }
    }

    fn repeat(&mut self, repeated: &Loop) {
        let (head, after) = (self.block_for(&repeated.current), self.block_for(&repeated.last));
        let initial = self.arguments(&repeated.initial);
        match repeated.enter.map(|enter| self.value(enter)) {
            Some(enter) => self.builder.ins().brif(enter, head, &initial, after, &initial),
            None => self.builder.ins().jump(head, &initial),
        };
        self.fill(head, &repeated.body);
        let (repeat, next) = (self.value(repeated.repeat), self.arguments(&repeated.next));
        self.builder.ins().brif(repeat, head, &next, after, &next);
        self.builder.switch_to_block(after);
    }

    fn switch(&mut self, selector: Register, arms: &[Arm], results: &[Register]) {
        let selector = self.value(selector);
        let after = self.block_for(results);
        let blocks: Vec<_> = arms.iter().map(|_| self.builder.create_block()).collect();
        if let [first, second] = blocks[..] {
            self.builder.ins().brif(selector, second, &[], first, &[]);
        } else {
            let mut targets: Vec<_> =
                blocks.iter().map(|&block| self.builder.func.dfg.block_call(block, &[])).collect();
            let default = targets.pop().expect("a switch has an arm");
            let table = self.builder.create_jump_table(ir::JumpTableData::new(default, &targets));
            self.builder.ins().br_table(selector, table);
        }
        for (arm, block) in arms.iter().zip(blocks) {
            self.fill(block, &arm.body);
            let yielded = self.arguments(&arm.results);
            self.builder.ins().jump(after, &yielded);
        }
        self.builder.switch_to_block(after);
    }

    fn fail_if(&mut self, condition: Register) {
        let condition = self.value(condition);
        let failure = self.builder.create_block();
        self.failures.push(failure);
        self.builder.set_cold_block(failure);
        let onward = self.builder.create_block();
        self.builder.ins().brif(condition, failure, &[], onward, &[]);
        self.builder.switch_to_block(onward);
    }

    pub fn call(&mut self, callee: Callee, arguments: &[Register]) -> ir::Inst {
        let arguments = self.values(arguments);
        let function = match callee {
            Callee::Runtime(symbol) => return self.call_runtime(symbol, &arguments),
            Callee::Kernel(id) => self.function_reference(id, Role::Kernel),
            Callee::Outlined(id) => self.function_reference(id, Role::Entry),
        };
        self.builder.ins().call(function, &arguments)
    }

    /// Calls by absolute address, since the runtime may lie further away than a relative call reaches.
    fn call_runtime(&mut self, symbol: Symbol, arguments: &[ir::Value]) -> ir::Inst {
        let signature = *self.signatures.entry(symbol).or_insert_with(|| {
            self.builder.import_signature(runtime_signature(symbol, self.builder.func.signature.call_conv))
        });
        let address = self.builder.ins().iconst(types::I64, symbol.address(self.target) as i64);
        self.builder.ins().call_indirect(signature, address, arguments)
    }

    /// Kernels are declared to the JIT module in order, so a kernel's number is its function's.
    pub fn function_reference(&mut self, kernel: KernelId, role: Role) -> ir::FuncRef {
        *self.kernels.entry(kernel).or_insert_with(|| {
            let name = ir::UserExternalName::new(0, kernel.index() as u32);
            let name = ir::ExternalName::user(self.builder.func.declare_imported_user_function(name));
            let signature = self.builder.import_signature(role.signature(self.builder.func.signature.call_conv));
            self.builder.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }
}
