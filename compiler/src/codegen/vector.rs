//! Which primitives have a 128-bit form, and the instructions for those that differ from the scalar ones.

use super::emitter::Width;
use super::scalar;
use crate::loops::{Primitive, Signedness, Signedness::*, Type, has_fma_instruction};
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, types};

/// Whether Cranelift has vector code for the primitive on every target. The others run lane by lane.
pub(super) fn is_legal(primitive: Primitive, from: Type, to: Type) -> bool {
    use Primitive::*;
    match primitive {
        Add | Subtract | Negate | Abs | And | Or | Xor | Not | Minimum(_) | Maximum(_) | Compare(..) | Select => true,
        MultiplyAdd => has_fma_instruction(),
        Sqrt | Floor | Ceil | Truncate | RoundToEven | ShiftLeft | ShiftRight(_) | Bitcast => true,
        Multiply | MultiplyHigh(_) => from != Type::I64,
        Divide(_) => from.is_float(),
        Remainder(_) | LeadingZeros | PopulationCount | Math(_) => false,
        Convert(signedness) => match (from, to) {
            (Type::I32, Type::F32) | (Type::F32, Type::I32) => true,
            (Type::I32, Type::F64) => signedness == Signed,
            _ => from.is_float() == to.is_float(),
        },
    }
}

/// Whether the vector form has the sign bit as a further operand, which Cranelift would build anew at every use.
pub(super) fn takes_sign_bit(primitive: Primitive, ty: Type) -> bool {
    ty.is_float() && matches!(primitive, Primitive::Negate | Primitive::Abs)
}

/// A legal primitive on vectors of one width.
pub(super) struct Operation {
    pub primitive: Primitive,
    /// The type of the first operand.
    pub from: Type,
    pub to: Type,
    pub width: Width,
    /// The bits of each operand that is one constant in every lane.
    pub constants: [Option<u64>; 3],
}

impl Operation {
    /// A narrowing conversion takes its operand in one or two registers.
    pub fn emit(&self, cursor: &mut FuncCursor<'_>, operands: &[ir::Value]) -> ir::Value {
        let (vector_type, has_sign_bit) = (self.width.vector_type(self.to), takes_sign_bit(self.primitive, self.from));
        match self.primitive {
            Primitive::Not => cursor.ins().bnot(operands[0]),
            Primitive::Negate if has_sign_bit => cursor.ins().bxor(operands[0], operands[1]),
            Primitive::Abs if has_sign_bit => cursor.ins().band_not(operands[0], operands[1]),
            Primitive::Bitcast => reinterpret(cursor, operands[0], vector_type),
            Primitive::Select => self.select(cursor, operands[0], operands[1], operands[2]),
            Primitive::MultiplyHigh(signedness) => multiply_high(cursor, operands[0], operands[1], signedness),
            Primitive::Convert(signedness) => self.convert(cursor, operands, signedness),
            Primitive::Minimum(_) | Primitive::Maximum(_) if self.to.is_float() && cfg!(target_arch = "x86_64") => {
                self.float_extreme(cursor, operands[0], operands[1])
            }
            primitive => scalar::emit(cursor, primitive, operands, self.from, self.to),
        }
    }

    /// A general choice takes three instructions, but one with all bits set or none takes one.
    fn select(&self, cursor: &mut FuncCursor<'_>, mask: ir::Value, yes: ir::Value, no: ir::Value) -> ir::Value {
        let mask = reinterpret(cursor, mask, cursor.func.dfg.value_type(yes));
        match self.constants {
            [_, _, Some(0)] => cursor.ins().band(yes, mask),
            [_, Some(0), _] => cursor.ins().band_not(no, mask),
            [_, Some(bits), _] if bits == self.to.mask() => cursor.ins().bor(no, mask),
            _ => cursor.ins().bitselect(mask, yes, no),
        }
    }

    /// Cranelift spends eight x86 instructions on `fmin` and `fmax`, but one on a comparison that picks between its
    /// own operands. That one returns its second operand for NaN and for equal zeros, so both orders are combined.
    fn float_extreme(&self, cursor: &mut FuncCursor<'_>, a: ir::Value, b: ir::Value) -> ir::Value {
        let is_minimum = matches!(self.primitive, Primitive::Minimum(_));
        let vector_type = self.width.vector_type(self.to);
        let pick = |cursor: &mut FuncCursor<'_>, x, otherwise| {
            let (less, greater) = if is_minimum { (x, otherwise) } else { (otherwise, x) };
            let mask = cursor.ins().fcmp(FloatCC::LessThan, less, greater);
            let mask = reinterpret(cursor, mask, vector_type);
            cursor.ins().bitselect(mask, x, otherwise)
        };
        let bound = self.constants[1].map(|bits| match self.to {
            Type::F32 => f64::from(f32::from_bits(bits as u32)),
            _ => f64::from_bits(bits),
        });
        match bound {
            Some(bound) if bound.to_bits() == 0 && !is_minimum => {
                let keep = cursor.ins().fcmp(FloatCC::UnorderedOrGreaterThan, a, b);
                let keep = reinterpret(cursor, keep, vector_type);
                cursor.ins().band(a, keep)
            }
            Some(bound) if bound != 0.0 && !bound.is_nan() => pick(cursor, b, a),
            _ => {
                let (one, other) = (pick(cursor, a, b), pick(cursor, b, a));
                if is_minimum {
                    return cursor.ins().bor(one, other);
                }
                let ordered = cursor.ins().band(one, other);
                let nan = cursor.ins().fcmp(FloatCC::Unordered, a, b);
                let nan = reinterpret(cursor, nan, vector_type);
                cursor.ins().bor(ordered, nan)
            }
        }
    }

    fn convert(&self, cursor: &mut FuncCursor<'_>, operands: &[ir::Value], signedness: Signedness) -> ir::Value {
        let (a, vector_type) = (operands[0], self.width.vector_type(self.to));
        match (self.from, self.to, signedness) {
            (Type::I32, Type::F32, Signed) => cursor.ins().fcvt_from_sint(vector_type, a),
            (Type::I32, Type::F32, Unsigned) => cursor.ins().fcvt_from_uint(vector_type, a),
            (Type::F32, Type::I32, Signed) => cursor.ins().fcvt_to_sint_sat(vector_type, a),
            (Type::F32, Type::I32, Unsigned) => cursor.ins().fcvt_to_uint_sat(vector_type, a),
            (Type::F32, Type::F64, _) => cursor.ins().fvpromote_low(a),
            (Type::I32, Type::I64, Signed) => cursor.ins().swiden_low(a),
            (Type::I32, Type::I64, Unsigned) => cursor.ins().uwiden_low(a),
            (Type::I32, Type::F64, Signed) => {
                let wide = cursor.ins().swiden_low(a);
                cursor.ins().fcvt_from_sint(vector_type, wide)
            }
            (Type::I64, Type::I32, _) => {
                let low_halves = std::array::from_fn(|at| (at / 4 * 8 + at % 4) as u8);
                let joined = shuffle(cursor, a, operands[operands.len() - 1], low_halves);
                reinterpret(cursor, joined, vector_type)
            }
            (Type::F64, Type::F32, _) => {
                let low = cursor.ins().fvdemote(a);
                let Some(&second) = operands.get(1) else { return low };
                let high = cursor.ins().fvdemote(second);
                let joined = shuffle(cursor, low, high, std::array::from_fn(|at| (at / 8 * 16 + at % 8) as u8));
                reinterpret(cursor, joined, vector_type)
            }
            (from, to, _) => unreachable!("no vector conversion from {from:?} to {to:?}"),
        }
    }
}

/// Of 32-bit lanes. Cranelift knows a product of widened halves as one multiplication.
fn multiply_high(cursor: &mut FuncCursor<'_>, a: ir::Value, b: ir::Value, signedness: Signedness) -> ir::Value {
    let [low, high] = [false, true].map(|is_high| {
        let [a, b] = [a, b].map(|x| match (signedness, is_high) {
            (Signed, false) => cursor.ins().swiden_low(x),
            (Signed, true) => cursor.ins().swiden_high(x),
            (Unsigned, false) => cursor.ins().uwiden_low(x),
            (Unsigned, true) => cursor.ins().uwiden_high(x),
        });
        cursor.ins().imul(a, b)
    });
    let high_halves = shuffle(cursor, low, high, std::array::from_fn(|at| (at / 4 * 8 + 4 + at % 4) as u8));
    reinterpret(cursor, high_halves, types::I32X4)
}

pub(super) fn reinterpret(cursor: &mut FuncCursor<'_>, vector: ir::Value, ty: ir::Type) -> ir::Value {
    if cursor.func.dfg.value_type(vector) == ty {
        return vector;
    }
    cursor.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), vector)
}

pub(super) fn constant_vector(cursor: &mut FuncCursor<'_>, ty: ir::Type, bits: u128) -> ir::Value {
    let constant = cursor.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
    cursor.ins().vconst(ty, constant)
}

/// Picks bytes by number, 0 to 15 from `a` and 16 to 31 from `b`.
pub(super) fn shuffle(cursor: &mut FuncCursor<'_>, a: ir::Value, b: ir::Value, bytes: [u8; 16]) -> ir::Value {
    let is_one_source = a == b;
    let a = reinterpret(cursor, a, types::I8X16);
    let b = if is_one_source { a } else { reinterpret(cursor, b, types::I8X16) };
    let order = cursor.func.dfg.immediates.push(bytes[..].into());
    cursor.ins().shuffle(a, b, order)
}
