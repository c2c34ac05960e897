//! The state of translating one function: where each value is held, and where new instructions go.
//!
//! An instruction goes to the outermost scope in which its operands exist, but not above the last fence. That is all
//! the loop-invariant code motion there is, and Cranelift's own optimiser stays off.

use crate::loops::{KernelId, Type, Value, Values};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::{EntityRef, SecondaryMap};
use cranelift_frontend::FunctionBuilder;
use hlojit_runtime::{AbiType, Symbol};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A Cranelift value, usable while the scope that defines it is open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register {
    pub value: ir::Value,
    pub depth: usize,
    scope: u32,
}

/// The size of a vector's lanes. Booleans are masks, which come in both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Width {
    Narrow,
    Wide,
}

impl Width {
    pub fn of(ty: Type) -> Self {
        if ty.bits() == 64 { Self::Wide } else { Self::Narrow }
    }

    pub fn lanes(self) -> usize {
        16 / self.bytes()
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Narrow => 4,
            Self::Wide => 8,
        }
    }

    pub fn vector_type(self, ty: Type) -> ir::Type {
        match (ty.is_float(), self) {
            (false, Self::Narrow) => types::I32X4,
            (false, Self::Wide) => types::I64X2,
            (true, Self::Narrow) => types::F32X4,
            (true, Self::Wide) => types::F64X2,
        }
    }
}

/// A lane of a vector register.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub register: Register,
    pub lane: u8,
    pub width: Width,
}

struct Scope {
    id: u32,
    /// The depth of the last fence.
    floor: usize,
    /// The branch that leads into the next scope.
    exit: Option<ir::Inst>,
}

/// The lanes of one register.
pub(super) type Chunk = SmallVec<[Value; 4]>;

pub(super) struct Emitter<'a> {
    pub builder: FunctionBuilder<'a>,
    pub values: &'a Values,
    pub call_convention: CallConv,
    scopes: Vec<Scope>,
    scopes_opened: u32,
    scalars: SecondaryMap<Value, Option<Register>>,
    slots: SecondaryMap<Value, Option<Slot>>,
    /// Vectors that were loaded or assembled from other registers.
    pub assembled: FxHashMap<(Chunk, Width), Register>,
    /// Constant vectors since the last fence. Loading one again is cheaper than keeping it alive.
    pub constants: FxHashMap<(ir::Type, u128), Register>,
    signatures: FxHashMap<Symbol, ir::SigRef>,
    kernels: FxHashMap<KernelId, ir::FuncRef>,
    /// The blocks that return a failure status. Were there one, the register allocator would take quadratic time.
    pub failures: Vec<ir::Block>,
}

pub(super) fn scalar_type(ty: Type) -> ir::Type {
    match ty {
        Type::Bool => types::I8,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// `extern "C" fn(device, buffers, arena) -> i32`
    Entry,
    /// A `KernelFn`.
    Kernel,
}

impl Role {
    pub(super) fn signature(self, call_conv: CallConv) -> ir::Signature {
        let [word, status] = [types::I64, types::I32].map(ir::AbiParam::new);
        match self {
            Self::Entry => ir::Signature { params: vec![word; 3], returns: vec![status], call_conv },
            Self::Kernel => ir::Signature { params: vec![word; 4], returns: Vec::new(), call_conv },
        }
    }
}

impl<'a> Emitter<'a> {
    pub fn new(builder: FunctionBuilder<'a>, values: &'a Values) -> Self {
        Self {
            call_convention: builder.func.signature.call_conv,
            builder,
            values,
            scopes: vec![Scope { id: 0, floor: 0, exit: None }],
            scopes_opened: 0,
            scalars: SecondaryMap::with_capacity(values.len()),
            slots: SecondaryMap::with_capacity(values.len()),
            assembled: FxHashMap::default(),
            constants: FxHashMap::default(),
            signatures: FxHashMap::default(),
            kernels: FxHashMap::default(),
            failures: Vec::new(),
        }
    }

    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    pub fn fence(&mut self) {
        let depth = self.depth();
        self.scopes[depth].floor = depth;
        self.constants.clear();
    }

    /// Opens a scope that `exit` leads into; code hoisted out of it goes before that instruction.
    pub fn open_scope(&mut self, exit: ir::Inst) {
        let depth = self.depth();
        self.scopes[depth].exit = Some(exit);
        self.scopes_opened += 1;
        self.scopes.push(Scope { id: self.scopes_opened, floor: self.scopes[depth].floor, exit: None });
    }

    pub fn close_scope(&mut self) {
        self.scopes.pop();
        let depth = self.depth();
        self.scopes[depth].exit = None;
    }

    /// Emits instructions as far out as `operand_depth` and the last fence allow.
    pub fn emit(&mut self, operand_depth: usize, build: impl FnOnce(&mut FuncCursor<'_>) -> ir::Value) -> Register {
        self.emit_several(operand_depth, |cursor| [build(cursor)])[0]
    }

    pub fn emit_several<const N: usize>(
        &mut self,
        operand_depth: usize,
        build: impl FnOnce(&mut FuncCursor<'_>) -> [ir::Value; N],
    ) -> [Register; N] {
        let depth = operand_depth.max(self.scopes[self.depth()].floor);
        let values = match self.scopes[depth].exit {
            Some(exit) => build(&mut FuncCursor::new(self.builder.func).at_inst(exit)),
            None => build(&mut self.builder.cursor()),
        };
        values.map(|value| Register { value, depth, scope: self.scopes[depth].id })
    }

    /// A value that the current scope defines.
    pub fn here(&self, value: ir::Value) -> Register {
        Register { value, depth: self.depth(), scope: self.scopes[self.depth()].id }
    }

    pub fn is_usable(&self, register: &Register) -> bool {
        self.scopes.get(register.depth).is_some_and(|scope| scope.id == register.scope)
    }

    pub fn scalar_of(&self, value: Value) -> Option<Register> {
        self.scalars[value].filter(|register| self.is_usable(register))
    }

    pub fn slot_of(&self, value: Value) -> Option<Slot> {
        self.slots[value].filter(|slot| self.is_usable(&slot.register))
    }

    pub fn hold_scalar(&mut self, value: Value, register: Register) {
        self.scalars[value] = Some(register);
    }

    pub fn hold_vector(&mut self, lanes: &[Value], register: Register, width: Width) {
        for (lane, &value) in lanes.iter().enumerate() {
            self.slots[value] = Some(Slot { register, lane: lane as u8, width });
        }
    }

    /// Calls by absolute address, since the runtime may lie further away than a relative call reaches.
    pub fn runtime_call(
        &mut self,
        symbol: Symbol,
    ) -> impl FnOnce(&mut FuncCursor<'_>, &[ir::Value]) -> ir::Inst + use<> {
        let signature = *self.signatures.entry(symbol).or_insert_with(|| {
            let parameter = |ty: &AbiType| {
                ir::AbiParam::new(match ty {
                    AbiType::Word => types::I64,
                    AbiType::I32 => types::I32,
                    AbiType::F32 => types::F32,
                    AbiType::F64 => types::F64,
                })
            };
            let declared = symbol.signature();
            self.builder.import_signature(ir::Signature {
                params: declared.parameters.iter().map(parameter).collect(),
                returns: declared.result.iter().map(parameter).collect(),
                call_conv: self.call_convention,
            })
        });
        move |cursor, arguments| {
            let address = cursor.ins().iconst(types::I64, symbol.address() as i64);
            cursor.ins().call_indirect(signature, address, arguments)
        }
    }

    /// Kernels are declared to the JIT module in order, so a kernel's number is its function's.
    pub fn function_reference(&mut self, kernel: KernelId, role: Role) -> ir::FuncRef {
        *self.kernels.entry(kernel).or_insert_with(|| {
            let name = ir::UserExternalName::new(0, kernel.index() as u32);
            let name = ir::ExternalName::user(self.builder.func.declare_imported_user_function(name));
            let signature = self.builder.import_signature(role.signature(self.call_convention));
            self.builder.import_function(ir::ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }
}
