//! The graph of scalar values. Equal expressions are one value, and constants fold as they are built.

use super::{Cell, KernelId, Machine, Primitive, Signedness, Type, fold};
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, entity_impl};
use hlojit_ir::op::Direction;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(u32);
entity_impl!(Value, "v");

/// Lanes that a statement defines. Variables of inner loops have higher numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Var(u32);
entity_impl!(Var, "x");

/// A pointer and a constant number of bytes, apart so that neighbouring addresses are easy to recognise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub pointer: Value,
    pub displacement: i64,
}

impl Address {
    pub fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement.wrapping_add(bytes as i64), ..self }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    /// The bits of a constant, zero-extended.
    Constant(u64),
    Lane(Var, u32),
    /// `epoch` counts fences, so that a load is never shared with one that saw older memory.
    Load {
        address: Address,
        cell: Cell,
        epoch: u32,
    },
    Apply(Primitive, SmallVec<[Value; 4]>),
    KernelAddress(KernelId),
}

pub(crate) struct Values {
    /// Constants fold to the bits that its code would give.
    pub machine: Machine,
    exprs: IndexSet<(Expr, Type), FxBuildHasher>,
    /// For each value, the latest variable that it depends on.
    latest: Vec<Option<Var>>,
    /// The first lane of each variable and the number of lanes, which are consecutive values.
    vars: PrimaryMap<Var, (Value, usize)>,
}

impl Values {
    pub fn new(machine: Machine) -> Self {
        Self { machine, exprs: IndexSet::default(), latest: Vec::new(), vars: PrimaryMap::new() }
    }

    pub fn len(&self) -> usize {
        self.exprs.len()
    }

    pub fn expr(&self, value: Value) -> &Expr {
        &self.exprs[value.index()].0
    }

    pub fn ty(&self, value: Value) -> Type {
        self.exprs[value.index()].1
    }

    pub fn bits_of(&self, value: Value) -> Option<u64> {
        match self.expr(value) {
            Expr::Constant(bits) => Some(*bits),
            _ => None,
        }
    }

    /// The values that computing this one needs.
    pub fn operands(&self, value: Value) -> &[Value] {
        match self.expr(value) {
            Expr::Apply(_, operands) => operands,
            Expr::Load { address, .. } => std::slice::from_ref(&address.pointer),
            Expr::Constant(_) | Expr::Lane(..) | Expr::KernelAddress(_) => &[],
        }
    }

    /// The loads and operations that the values take, not counting addresses.
    pub fn operations(&self, roots: &[Value]) -> Vec<Value> {
        let (mut seen, mut pending, mut found) = (EntitySet::new(), roots.to_vec(), Vec::new());
        while let Some(value) = pending.pop() {
            match self.expr(value) {
                Expr::Apply(_, operands) if seen.insert(value) => pending.extend(operands),
                Expr::Load { .. } if seen.insert(value) => {}
                _ => continue,
            }
            found.push(value);
        }
        found
    }

    /// The most operations in a row, each waiting for the one before, that the values take.
    pub fn longest_chain(&self, roots: &[Value]) -> usize {
        let mut chains = Vec::with_capacity(self.len());
        for (expr, _) in &self.exprs {
            chains.push(match expr {
                Expr::Apply(_, operands) => {
                    operands.iter().map(|operand| chains[operand.index()]).fold(0, usize::max) + 1
                }
                _ => 0,
            });
        }
        roots.iter().map(|root| chains[root.index()]).max().unwrap_or(0)
    }

    /// Orders values by how deep in the loops they vary.
    pub fn latest_var(&self, value: Value) -> Option<Var> {
        self.latest[value.index()]
    }

    pub fn intern(&mut self, expr: Expr, ty: Type) -> Value {
        let (index, is_new) = self.exprs.insert_full((expr, ty));
        let value = Value::new(index);
        if is_new {
            let latest = match self.expr(value) {
                Expr::Lane(var, _) => Some(*var),
                _ => self.operands(value).iter().filter_map(|&operand| self.latest_var(operand)).max(),
            };
            self.latest.push(latest);
        }
        value
    }

    pub fn new_var(&mut self, ty: Type, lanes: usize) -> Var {
        let var = self.vars.push((Value::new(self.len()), lanes));
        for lane in 0..lanes {
            self.intern(Expr::Lane(var, lane as u32), ty);
        }
        var
    }

    pub fn lanes(&self, var: Var) -> impl ExactSizeIterator<Item = Value> + use<> {
        let (first, count) = self.vars[var];
        (first.index()..first.index() + count).map(Value::new)
    }

    pub fn first_lane(&self, var: Var) -> Value {
        self.vars[var].0
    }

    /// A value about which nothing is known.
    pub fn opaque(&mut self, ty: Type) -> Value {
        let var = self.new_var(ty, 1);
        self.first_lane(var)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Expr::Constant(bits & ty.mask()), ty)
    }

    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        self.constant(ty, number as u64)
    }

    /// A pointer or a count.
    pub fn word(&mut self, number: usize) -> Value {
        self.constant(Type::I64, number as u64)
    }

    pub fn boolean(&mut self, truth: bool) -> Value {
        self.constant(Type::Bool, truth.into())
    }

    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, ty.float_bits(number))
    }

    pub fn unary(&mut self, primitive: Primitive, a: Value) -> Value {
        self.apply(primitive, &[a], self.ty(a))
    }

    pub fn binary(&mut self, primitive: Primitive, a: Value, b: Value) -> Value {
        self.apply(primitive, &[a, b], self.ty(a))
    }

    /// A binary operation whose second operand is an integer constant.
    pub fn binary_with(&mut self, primitive: Primitive, a: Value, b: i64) -> Value {
        let b = self.integer(self.ty(a), b);
        self.binary(primitive, a, b)
    }

    pub fn compare(&mut self, direction: Direction, signedness: Signedness, a: Value, b: Value) -> Value {
        self.apply(Primitive::Compare(direction, signedness), &[a, b], Type::Bool)
    }

    /// A signed comparison with an integer constant.
    pub fn compare_with(&mut self, direction: Direction, a: Value, b: i64) -> Value {
        let b = self.integer(self.ty(a), b);
        self.compare(direction, Signedness::Signed, a, b)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.apply(Primitive::Select, &[condition, yes, no], self.ty(yes))
    }

    pub fn convert(&mut self, a: Value, signedness: Signedness, ty: Type) -> Value {
        if self.ty(a) == ty {
            return a;
        }
        self.extending_load(a, signedness, ty).unwrap_or_else(|| self.apply(Primitive::Convert(signedness), &[a], ty))
    }

    /// A load that gives a small integer at the size that it is being converted to.
    fn extending_load(&mut self, a: Value, signedness: Signedness, ty: Type) -> Option<Value> {
        let &Expr::Load { address, cell, epoch } = self.expr(a) else { return None };
        let cell = match cell {
            _ if !matches!(ty, Type::I16 | Type::I32) || ty.bits() < self.ty(a).bits() => return None,
            Cell::Whole(Type::I8) => Cell::Byte(signedness),
            Cell::Whole(Type::I16) => Cell::Half(signedness),
            Cell::Byte(own) if own == Signedness::Unsigned || own == signedness => cell,
            _ => return None,
        };
        Some(self.intern(Expr::Load { address, cell, epoch }, ty))
    }

    /// The `I16` that the value is an extension of.
    pub fn extended_half(&self, value: Value) -> Option<Value> {
        let Expr::Apply(Primitive::Convert(_), operands) = self.expr(value) else { return None };
        (self.ty(operands[0]) == Type::I16 && self.ty(value) == Type::I32).then_some(operands[0])
    }

    /// The low half of an `I32`, from where it was before it was extended.
    pub fn low_half(&mut self, value: Value) -> Value {
        match *self.expr(value) {
            Expr::Load { address, cell: Cell::Half(_), epoch } => {
                self.intern(Expr::Load { address, cell: Cell::Whole(Type::I16), epoch }, Type::I16)
            }
            _ => self.extended_half(value).unwrap_or_else(|| self.convert(value, Signedness::Unsigned, Type::I16)),
        }
    }

    pub fn bitcast(&mut self, a: Value, ty: Type) -> Value {
        if self.ty(a) == ty { a } else { self.apply(Primitive::Bitcast, &[a], ty) }
    }

    pub fn apply(&mut self, primitive: Primitive, operands: &[Value], ty: Type) -> Value {
        let constants: Option<SmallVec<[u64; 3]>> = operands.iter().map(|&operand| self.bits_of(operand)).collect();
        if let Some(constants) = constants {
            let bits = fold::evaluate(primitive, &constants, self.ty(operands[0]), ty, self.machine.target);
            return self.constant(ty, bits);
        }
        self.simplified(primitive, operands, ty)
            .unwrap_or_else(|| self.intern(Expr::Apply(primitive, SmallVec::from_slice(operands)), ty))
    }

    /// An existing value with the same bits, if an identity gives one.
    fn simplified(&self, primitive: Primitive, operands: &[Value], ty: Type) -> Option<Value> {
        use Primitive::*;
        let is = |value: Value, bits: u64| self.bits_of(value) == Some(bits);
        match (primitive, operands) {
            (Select, &[_, yes, no]) if yes == no => Some(yes),
            (Select, &[condition, yes, no]) => self.bits_of(condition).map(|truth| if truth == 1 { yes } else { no }),
            (Bitcast, &[a]) => match self.expr(a) {
                Expr::Apply(Bitcast, inner) => Some(inner[0]),
                _ => None,
            },
            _ if ty.is_float() => None,
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight(_), &[a, b]) if is(b, 0) => Some(a),
            (Add | Or | Xor, &[a, b]) if is(a, 0) => Some(b),
            (Multiply | Divide(_), &[a, b]) if is(b, 1) => Some(a),
            (And, &[a, b]) if is(b, ty.mask()) || is(a, 0) => Some(a),
            (And, &[a, b]) if is(a, ty.mask()) || is(b, 0) => Some(b),
            _ => None,
        }
    }
}
