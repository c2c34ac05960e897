//! Computes lists of values, with one vector instruction for the lanes that apply the same primitive.
//!
//! This is the only vectoriser: the lanes are unrolled iterations of a loop or the elements of a small array, and a
//! scalar is a list of one. It works from an explicit stack, since value graphs can be deep.

use super::emitter::{Emitter, Register, Width};
use super::{scalar, vector};
use crate::loops::{Expr, Lanes, Primitive, Type, Value};
use cranelift_codegen::ir;
use smallvec::{SmallVec, smallvec};

/// Values that apply one primitive to operands of one type.
struct Group {
    primitive: Primitive,
    lanes: Lanes,
    /// For each operand position, the operand of every lane.
    operands: SmallVec<[Lanes; 3]>,
}

enum Task {
    Require(Lanes),
    Emit(Group),
    /// A scalar choice between floats, made with a mask because a branch would often be mispredicted.
    EmitMaskedChoice(Value),
}

impl Emitter<'_> {
    /// Emits whatever `scalar` and `vector` need in order to produce these values.
    pub fn require(&mut self, lanes: &[Value]) {
        let mut tasks = Vec::new();
        self.plan(lanes, &mut tasks);
        while let Some(task) = tasks.pop() {
            match task {
                Task::Require(lanes) => self.plan(&lanes, &mut tasks),
                Task::Emit(group) if self.has_vector_form(&group) => self.emit_vectors(&group),
                Task::Emit(group) => group.lanes.iter().for_each(|&lane| self.emit_scalar(lane, group.primitive)),
                Task::EmitMaskedChoice(value) => self.emit_masked_choice(value),
            }
        }
    }

    fn is_pending(&self, value: Value) -> bool {
        matches!(self.values.expr(value), Expr::Apply(..))
            && self.scalar_of(value).is_none()
            && self.slot_of(value).is_none()
    }

    fn plan(&self, lanes: &[Value], tasks: &mut Vec<Task>) {
        let mut groups: SmallVec<[Group; 1]> = SmallVec::new();
        let mut pointers = Lanes::new();
        for (at, &lane) in lanes.iter().enumerate() {
            match self.values.expr(lane) {
                _ if lanes[..at].contains(&lane) => {}
                Expr::Apply(primitive, operands) => {
                    let kind = self.values.ty(operands[0]);
                    let is_same = |g: &Group| g.primitive == *primitive && self.values.ty(g.operands[0][0]) == kind;
                    let found = groups.iter().position(is_same).unwrap_or_else(|| {
                        let operands = smallvec![Lanes::new(); operands.len()];
                        groups.push(Group { primitive: *primitive, lanes: Lanes::new(), operands });
                        groups.len() - 1
                    });
                    groups[found].lanes.push(lane);
                    groups[found].operands.iter_mut().zip(operands).for_each(|(list, &operand)| list.push(operand));
                }
                Expr::Load { address, .. } if !pointers.contains(&address.pointer) => pointers.push(address.pointer),
                _ => {}
            }
        }
        if let Some(base) = self.common_base(lanes) {
            return tasks.push(Task::Require(smallvec![base]));
        }
        pointers.retain(|pointer| self.is_pending(*pointer));
        self.plan_addresses(&pointers, tasks);
        for group in groups.into_iter().filter(|group| group.lanes.iter().any(|&lane| self.is_pending(lane))) {
            if let [lane] = group.lanes[..]
                && let Some((_, inputs)) = self.masked_choice(lane)
            {
                tasks.push(Task::EmitMaskedChoice(lane));
                tasks.extend(inputs.map(|input| Task::Require(smallvec![input])));
                continue;
            }
            let operands = group.operands.clone();
            tasks.push(Task::Emit(group));
            tasks.extend(operands.into_iter().rev().map(Task::Require));
        }
    }

    /// Addresses are wanted in general registers, so each is computed alone, but the indices of a gather together.
    fn plan_addresses(&self, pointers: &[Value], tasks: &mut Vec<Task>) {
        tasks.extend(pointers.iter().map(|&pointer| Task::Require(smallvec![pointer])));
        if pointers.len() < Width::Narrow.lanes() {
            return;
        }
        let indices: Vec<_> = pointers.iter().map(|&pointer| self.narrow_indices(pointer)).collect();
        if indices.iter().all(|own| own.len() == indices[0].len()) {
            tasks.extend((0..indices[0].len()).map(|at| Task::Require(indices.iter().map(|own| own[at]).collect())));
        }
    }

    /// The 32-bit integers that a pending address is a sum of multiples of.
    fn narrow_indices(&self, pointer: Value) -> Lanes {
        let (mut terms, mut indices): (Lanes, _) = (smallvec![pointer], Lanes::new());
        while let Some(term) = terms.pop() {
            match self.values.expr(term) {
                _ if !self.is_pending(term) => {}
                Expr::Apply(Primitive::Add | Primitive::ShiftLeft | Primitive::Multiply, parts) => {
                    terms.extend_from_slice(parts)
                }
                Expr::Apply(Primitive::Convert(_), index) => indices.push(index[0]),
                _ => {}
            }
        }
        indices
    }

    /// The integer from which distinct lanes differ only by constants, as consecutive indices do.
    pub fn common_base(&self, lanes: &[Value]) -> Option<Value> {
        let base = self.base_and_offset(lanes[0]).0;
        let is_ramp = matches!(self.values.ty(base), Type::I32 | Type::I64)
            && lanes.iter().any(|&lane| lane != lanes[0])
            && lanes.iter().all(|&lane| self.base_and_offset(lane).0 == base);
        is_ramp.then_some(base)
    }

    pub fn base_and_offset(&self, value: Value) -> (Value, u64) {
        match self.values.expr(value) {
            Expr::Apply(Primitive::Add, operands) if !self.values.ty(value).is_float() => {
                self.values.bits_of(operands[1]).map_or((value, 0), |offset| (operands[0], offset))
            }
            _ => (value, 0),
        }
    }

    fn has_vector_form(&self, group: &Group) -> bool {
        let is_shift = matches!(group.primitive, Primitive::ShiftLeft | Primitive::ShiftRight(_));
        let has_one_count = || group.operands[1].iter().all(|&count| count == group.operands[1][0]);
        group.lanes.len() > 1
            && vector::is_legal(group.primitive, self.values.ty(group.operands[0][0]), self.values.ty(group.lanes[0]))
            && (!is_shift || has_one_count())
    }

    /// The width in which the lanes are cheapest to have.
    pub fn natural_width(&self, lanes: &[Value]) -> Width {
        match self.values.ty(lanes[0]) {
            Type::Bool => lanes.iter().find_map(|&lane| self.slot_of(lane)).map_or(Width::Narrow, |slot| slot.width),
            ty => Width::of(ty),
        }
    }

    fn emit_vectors(&mut self, group: &Group) {
        let (from, to) = (self.values.ty(group.operands[0][0]), self.values.ty(group.lanes[0]));
        let width = match (to, group.primitive) {
            (Type::Bool, _) => self.natural_width(&group.operands[0]),
            _ => Width::of(to),
        };
        group.operands.iter().for_each(|lanes| self.load_register_pairs(lanes));
        for start in (0..group.lanes.len()).step_by(width.lanes()) {
            let range = start..group.lanes.len().min(start + width.lanes());
            let mut operands: SmallVec<[Register; 3]> = SmallVec::new();
            for (position, lanes) in group.operands.iter().enumerate() {
                let lanes = &lanes[range.clone()];
                match group.primitive {
                    Primitive::ShiftLeft | Primitive::ShiftRight(_) if position == 1 => {
                        operands.push(self.scalar(lanes[0]));
                    }
                    Primitive::Convert(_) => {
                        let width = Width::of(from);
                        operands.extend(lanes.chunks(width.lanes()).map(|half| self.vector(half, width)));
                    }
                    _ => operands.push(self.vector(lanes, width)),
                }
            }
            if vector::takes_sign_bit(group.primitive, from) {
                operands.push(self.constant(&[1 << (from.bits() - 1)], from, width));
            }
            let constants = std::array::from_fn(|at| self.shared_constant(&group.operands.get(at)?[range.clone()]));
            let operation = vector::Operation { primitive: group.primitive, from, to, width, constants };
            let result = self.emit_from(&operands, |cursor, operands| operation.emit(cursor, operands));
            self.hold_vector(&group.lanes[range], result, width);
        }
    }

    fn shared_constant(&self, lanes: &[Value]) -> Option<u64> {
        self.values.bits_of(lanes[0]).filter(|_| lanes.iter().all(|&lane| lane == lanes[0]))
    }

    pub fn emit_from(
        &mut self,
        operands: &[Register],
        build: impl FnOnce(&mut cranelift_codegen::cursor::FuncCursor<'_>, &[ir::Value]) -> ir::Value,
    ) -> Register {
        let depth = operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        let operands: SmallVec<[ir::Value; 4]> = operands.iter().map(|operand| operand.value).collect();
        self.emit(depth, |cursor| build(cursor, &operands))
    }

    pub fn emit_scalar(&mut self, value: Value, primitive: Primitive) {
        if self.scalar_of(value).is_some() {
            return;
        }
        let inputs = self.values.operands(value);
        let (from, to) = (self.values.ty(inputs[0]), self.values.ty(value));
        let operands: SmallVec<[Register; 3]> = inputs.iter().map(|&input| self.scalar(input)).collect();
        let result = if let Some(symbol) = scalar::runtime_function(primitive, to) {
            let call = self.runtime_call(symbol);
            self.emit_from(&operands, |cursor, operands| {
                let call = call(cursor, operands);
                cursor.func.dfg.first_result(call)
            })
        } else {
            self.emit_from(&operands, |cursor, operands| scalar::emit(cursor, primitive, operands, from, to))
        };
        self.hold_scalar(value, result);
    }

    /// For a choice between floats by a comparison of such floats: the comparison, its operands and the alternatives.
    fn masked_choice(&self, value: Value) -> Option<(Primitive, [Value; 4])> {
        let Expr::Apply(Primitive::Select, choice) = self.values.expr(value) else { return None };
        let Expr::Apply(comparison @ Primitive::Compare(..), sides) = self.values.expr(choice[0]) else { return None };
        let ty = self.values.ty(value);
        (ty.is_float() && self.values.ty(sides[0]) == ty)
            .then(|| (*comparison, [sides[0], sides[1], choice[1], choice[2]]))
    }

    fn emit_masked_choice(&mut self, value: Value) {
        let (comparison, inputs) = self.masked_choice(value).expect("planned as a masked choice");
        let ty = self.values.ty(value);
        let width = Width::of(ty);
        let operands = inputs.map(|input| self.vector(&[input], width));
        let operation = |primitive, from, to| vector::Operation { primitive, from, to, width, constants: [None; 3] };
        let result = self.emit_from(&operands, |cursor, operands| {
            let mask = operation(comparison, ty, Type::Bool).emit(cursor, &operands[..2]);
            operation(Primitive::Select, Type::Bool, ty).emit(cursor, &[mask, operands[2], operands[3]])
        });
        self.hold_vector(&[value], result, width);
    }
}
