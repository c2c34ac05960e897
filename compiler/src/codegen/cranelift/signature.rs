//! Cranelift's forms of types and of the signatures of functions.

use crate::codegen::Role;
use crate::loops::Type;
use crate::vector::RegisterType;
use cranelift_codegen::ir::{self, types};
use cranelift_codegen::isa::CallConv;
use hlojit_runtime::{AbiType, Symbol};

pub(super) fn machine_type(ty: RegisterType) -> ir::Type {
    let lane = match ty.element {
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => ir::Type::int_with_byte_size(ty.lane_bytes() as u16).expect("lanes have the sizes of integers"),
    };
    lane.by(ty.lanes() as u32).expect("the number of lanes is a power of two")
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

pub(super) fn runtime_signature(symbol: Symbol, call_conv: CallConv) -> ir::Signature {
    let parameter = |ty: &AbiType| {
        ir::AbiParam::new(match ty {
            AbiType::Word => types::I64,
            AbiType::I32 => types::I32,
            AbiType::F32 => types::F32,
            AbiType::F64 => types::F64,
        })
    };
    let declared = symbol.signature();
    ir::Signature {
        params: declared.parameters.iter().map(parameter).collect(),
        returns: declared.result.iter().map(parameter).collect(),
        call_conv,
    }
}
