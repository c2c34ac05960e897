//! Brings values that `require` has made available into the wanted kind of register.

use super::emitter::{Chunk, Emitter, Register, Role, Slot, Width, scalar_type};
use super::vector::{constant_vector, reinterpret, shuffle};
use crate::loops::{Expr, Type, Value};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{InstBuilder, types};
use smallvec::SmallVec;

impl Emitter<'_> {
    /// The value in a register of its own; a boolean is 0 or 1.
    pub fn scalar(&mut self, value: Value) -> Register {
        if let Some(register) = self.scalar_of(value) {
            return register;
        }
        let ty = self.values.ty(value);
        let register = match (self.values.expr(value), self.slot_of(value)) {
            // Each use gets its own constant, which Cranelift then folds into the instruction.
            (&Expr::Constant(bits), _) => {
                return self.emit(0, |cursor| match ty {
                    Type::F32 => cursor.ins().f32const(Ieee32::with_bits(bits as u32)),
                    Type::F64 => cursor.ins().f64const(Ieee64::with_bits(bits)),
                    _ => cursor.ins().iconst(scalar_type(ty), bits as i64),
                });
            }
            (&Expr::KernelAddress(kernel), _) => {
                let function = self.function_reference(kernel, Role::Kernel);
                return self.emit(0, |cursor| cursor.ins().func_addr(types::I64, function));
            }
            (&Expr::Load { address, cell, .. }, _) => self.load_scalar(address, cell),
            (_, Some(slot)) => self.emit(slot.register.depth, |cursor| {
                let lane = cursor.ins().extractlane(slot.register.value, slot.lane);
                if ty != Type::Bool {
                    return lane;
                }
                let byte = cursor.ins().ireduce(types::I8, lane);
                cursor.ins().band_imm_u(byte, 1)
            }),
            // A base plus a constant is left for its user to compute, as a scalar or as part of a ramp.
            (&Expr::Apply(primitive, _), None) => {
                self.emit_scalar(value, primitive);
                return self.scalar(value);
            }
            (Expr::Lane(..), None) => unreachable!("{value} is used outside its scope"),
        };
        self.hold_scalar(value, register);
        register
    }

    /// The lanes in the low part of a vector, whose other lanes are unspecified; a boolean is a mask.
    pub fn vector(&mut self, lanes: &[Value], width: Width) -> Register {
        let slots: Option<SmallVec<[Slot; 4]>> = lanes.iter().map(|&lane| self.slot_of(lane)).collect();
        if let Some(slots) = &slots {
            let is_in_place = |(at, slot): (usize, &Slot)| {
                slot.register == slots[0].register && slot.width == width && usize::from(slot.lane) == at
            };
            if slots.iter().enumerate().all(is_in_place) {
                return slots[0].register;
            }
        }
        let ty = self.values.ty(lanes[0]);
        let constants: Option<SmallVec<[u64; 4]>> = lanes.iter().map(|&lane| self.values.bits_of(lane)).collect();
        if let Some(constants) = constants {
            return self.constant(&constants, ty, width);
        }
        let key = (Chunk::from_slice(lanes), width);
        if let Some(&known) = self.assembled.get(&key).filter(|register| self.is_usable(register)) {
            return known;
        }
        let register = slots
            .and_then(|slots| self.shuffled(&slots, ty, width))
            .or_else(|| self.load_vector(lanes, width))
            .or_else(|| self.ramp(lanes, width))
            .unwrap_or_else(|| self.inserted(lanes, ty, width));
        self.assembled.insert(key, register);
        register
    }

    pub fn constant(&mut self, lanes: &[u64], ty: Type, width: Width) -> Register {
        let lane_bits = 8 * width.bytes();
        let bits = (0..width.lanes()).fold(0, |bits, at| {
            // Repeating the last lane keeps unused lanes as harmless as the used ones.
            let lane = lanes[at.min(lanes.len() - 1)];
            let lane = if ty == Type::Bool { lane * (u64::MAX >> (64 - lane_bits)) } else { lane };
            bits | u128::from(lane) << (at * lane_bits)
        });
        let key = (width.vector_type(ty), bits);
        if let Some(&known) = self.constants.get(&key).filter(|register| self.is_usable(register)) {
            return known;
        }
        let register = self.emit(0, |cursor| constant_vector(cursor, key.0, bits));
        self.constants.insert(key, register);
        register
    }

    /// One shuffle, if the lanes lie in at most two registers.
    fn shuffled(&mut self, slots: &[Slot], ty: Type, width: Width) -> Option<Register> {
        let first = slots[0].register;
        let second = slots.iter().map(|slot| slot.register).find(|&register| register != first).unwrap_or(first);
        if slots.iter().any(|slot| slot.register != first && slot.register != second) {
            return None;
        }
        // Every byte of a mask's lane is the same, so picking bytes also changes its width.
        let bytes = std::array::from_fn(|byte| {
            let slot = slots[(byte / width.bytes()).min(slots.len() - 1)];
            let source = if slot.register == first { 0 } else { 16 };
            (source + usize::from(slot.lane) * slot.width.bytes() + byte % width.bytes() % slot.width.bytes()) as u8
        });
        Some(self.emit_from(&[first, second], |cursor, sources| {
            let picked = shuffle(cursor, sources[0], sources[1], bytes);
            reinterpret(cursor, picked, width.vector_type(ty))
        }))
    }

    fn ramp(&mut self, lanes: &[Value], width: Width) -> Option<Register> {
        let base = self.common_base(lanes)?;
        let offsets: SmallVec<[u64; 4]> = lanes.iter().map(|&lane| self.base_and_offset(lane).1).collect();
        let repeated = self.vector(&Chunk::from_elem(base, width.lanes()), width);
        let offsets = self.constant(&offsets, self.values.ty(base), width);
        Some(self.emit_from(&[repeated, offsets], |cursor, parts| cursor.ins().iadd(parts[0], parts[1])))
    }

    /// Builds the vector from scalars.
    fn inserted(&mut self, lanes: &[Value], ty: Type, width: Width) -> Register {
        let is_splat = lanes.len() > 1 && lanes.iter().all(|&lane| lane == lanes[0]);
        let distinct = if is_splat { &lanes[..1] } else { lanes };
        let scalars: SmallVec<[Register; 4]> = distinct.iter().map(|&lane| self.scalar(lane)).collect();
        let vector_type = width.vector_type(ty);
        self.emit_from(&scalars, |cursor, scalars| {
            let mut scalars: SmallVec<[_; 4]> = SmallVec::from_slice(scalars);
            if ty == Type::Bool {
                for scalar in &mut scalars {
                    let extended = cursor.ins().uextend(vector_type.lane_type(), *scalar);
                    *scalar = cursor.ins().ineg(extended);
                }
            }
            if is_splat {
                return cursor.ins().splat(vector_type, scalars[0]);
            }
            let first = cursor.ins().scalar_to_vector(vector_type, scalars[0]);
            (1..).zip(&scalars[1..]).fold(first, |vector, (at, &lane)| cursor.ins().insertlane(vector, lane, at))
        })
    }
}
