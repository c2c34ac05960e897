//! Checks that only legal ops are left, since a selector takes that on trust.

use crate::loops::{Cell, Primitive, Type};
use crate::vector::{Access, Function, Instruction, Op, RegisterType};

pub(super) fn verify(function: &Function) -> Result<(), String> {
    let is_legal = |op: &Op, ty: RegisterType| {
        let from = op.operands().first().map_or(ty, |&operand| function.ty(operand));
        match *op {
            Op::Load(access) => is_legal_access(access, ty) && (!ty.is_vector() || 2 * access.bytes() >= ty.bytes()),
            Op::Apply(Primitive::Math(_) | Primitive::Bitcast, _) => false,
            Op::Splat(_) | Op::First(_) | Op::Insert(..) | Op::Extract(..) => !ty.is_mask() && !from.is_mask(),
            Op::Shuffle(_, ref picks) => ty.element == Type::I8 && picks.len() == ty.lanes(),
            Op::Widen { first, .. } => {
                2 * ty.lanes() == from.lanes()
                    && ty.element.is_float() == from.element.is_float()
                    && (first == 0 || ty.element.is_integer())
            }
            Op::Narrow(ref sources) => sources.len() == 1 && ty.element.is_float(),
            _ => true,
        }
    };
    match function.registers.iter().find(|(_, definition)| !is_legal(&definition.op, definition.ty)) {
        Some((register, _)) => Err(format!("the op of {register} is not legal")),
        None => verify_stores(function, &function.body),
    }
}

fn verify_stores(function: &Function, body: &[Instruction]) -> Result<(), String> {
    body.iter().try_for_each(|instruction| match *instruction {
        Instruction::Store(access, value) => {
            let ty = function.ty(value);
            let is_legal = is_legal_access(access, ty) && (!ty.is_vector() || access.bytes() == ty.bytes());
            is_legal.then_some(()).ok_or_else(|| format!("the store of {value} is not legal"))
        }
        Instruction::Loop(ref repeated) => verify_stores(function, &repeated.body),
        Instruction::Switch { ref arms, .. } => arms.iter().try_for_each(|arm| verify_stores(function, &arm.body)),
        _ => Ok(()),
    })
}

fn is_legal_access(access: Access, ty: RegisterType) -> bool {
    access.count == ty.lanes() && access.cell != Cell::HighHalf && !ty.is_mask() && i32::try_from(access.offset).is_ok()
}
