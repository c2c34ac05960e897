//! Loads of vectors whose lanes lie at run-time indices.

use super::Vectorizer;
use crate::loops::{Address, Cell, Expr, Lanes, Primitive, Signedness, Type, Value};
use crate::vector::{Op, Register, RegisterType};
use smallvec::{SmallVec, smallvec};

/// Fewer lanes are loaded sooner one by one.
const MIN_LANES: usize = 8;

/// A part of an address: a value times a number of bytes.
type Term = (Value, i64);

/// Loads whose addresses differ only in indices that are known to fit 32 bits together.
pub(super) struct Gather {
    /// The terms of the address that all lanes share.
    base: SmallVec<[Term; 4]>,
    /// For each other term: the index of every lane, and the elements that one step of it passes.
    indices: SmallVec<[(Lanes, u64); 2]>,
    offset: i64,
    /// For each lane, the elements that its own displacement adds.
    places: SmallVec<[u64; 8]>,
}

impl Gather {
    /// The lists of values that it is computed from.
    pub fn inputs(self) -> impl Iterator<Item = Lanes> {
        let base = self.base.into_iter().map(|(value, _)| smallvec![value]);
        base.chain(self.indices.into_iter().map(|(lanes, _)| lanes))
    }
}

impl Vectorizer<'_> {
    pub(super) fn gather_of(&self, lanes: &[Value]) -> Option<Gather> {
        let element = self.values.ty(lanes[0]);
        if !self.capabilities.is_wide() || lanes.len() < MIN_LANES || element.bytes() < Type::I32.bytes() {
            return None;
        }
        let address = |&lane: &Value| match self.values.expr(lane) {
            Expr::Load { address, cell: Cell::Whole(_), .. } => Some(address),
            _ => None,
        };
        let addresses: SmallVec<[Address; 16]> = lanes.iter().map(address).collect::<Option<_>>()?;
        // Neighbours that share a pointer are a run in memory, which is better loaded as one.
        if addresses.windows(2).any(|pair| pair[0].pointer == pair[1].pointer) {
            return None;
        }
        let size = element.bytes() as i64;
        let in_elements = |bytes: i64| u64::try_from(bytes / size).ok().filter(|_| bytes % size == 0);
        let offset = addresses.iter().map(|address| address.displacement).min()?;
        let places: SmallVec<_> =
            addresses.iter().map(|at| in_elements(at.displacement - offset)).collect::<Option<_>>()?;
        let mut gather = Gather { base: SmallVec::new(), indices: SmallVec::new(), offset, places };
        let mut furthest = *gather.places.iter().max()?;

        let terms: Vec<_> = addresses.iter().map(|address| self.terms(address.pointer)).collect();
        terms.iter().all(|own| own.len() == terms[0].len()).then_some(())?;
        for (at, &(first, bytes)) in terms[0].iter().enumerate() {
            if terms.iter().all(|own| own[at] == (first, bytes)) {
                gather.base.push((first, bytes));
                continue;
            }
            let index = |own: &SmallVec<[Term; 4]>| self.bounded_index(own[at].0).filter(|_| own[at].1 == bytes);
            let (indices, bounds): (Lanes, Vec<u64>) = terms.iter().map(index).collect::<Option<_>>()?;
            indices.iter().all(|&index| self.values.ty(index) == self.values.ty(indices[0])).then_some(())?;
            let step = in_elements(bytes)?;
            furthest = furthest.checked_add(bounds.into_iter().max()?.checked_mul(step)?)?;
            gather.indices.push((indices, step));
        }
        (i32::try_from(furthest).is_ok() && i32::try_from(offset).is_ok() && !gather.base.is_empty()).then_some(gather)
    }

    fn terms(&self, pointer: Value) -> SmallVec<[Term; 4]> {
        let mut terms = SmallVec::new();
        let mut rest = pointer;
        while let Expr::Apply(Primitive::Add, sum) = self.values.expr(rest) {
            terms.push(self.term(sum[1]));
            rest = sum[0];
        }
        terms.push(self.term(rest));
        terms
    }

    fn term(&self, value: Value) -> Term {
        let Expr::Apply(primitive, operands) = self.values.expr(value) else { return (value, 1) };
        match (primitive, operands.get(1).and_then(|&constant| self.values.bits_of(constant))) {
            (Primitive::ShiftLeft, Some(count @ ..63)) => (operands[0], 1 << count),
            (Primitive::Multiply, Some(factor)) => (operands[0], factor as i64),
            _ => (value, 1),
        }
    }

    /// For an index that was clamped: the index before any widening, and its greatest value.
    fn bounded_index(&self, index: Value) -> Option<(Value, u64)> {
        match self.values.expr(index) {
            Expr::Apply(Primitive::Convert(Signedness::Unsigned), narrow) if self.values.ty(narrow[0]) == Type::I32 => {
                self.bounded_index(narrow[0])
            }
            Expr::Apply(Primitive::Minimum(signedness), operands) => {
                let is_raised = matches!(self.values.expr(operands[0]),
                    Expr::Apply(Primitive::Maximum(Signedness::Signed), raised) if self.values.bits_of(raised[1]) == Some(0));
                let bound = self.values.bits_of(operands[1])?;
                (is_raised || signedness == Signedness::Unsigned).then_some((index, bound))
            }
            _ => None,
        }
    }

    pub(super) fn gather(&mut self, lanes: &[Value], ty: RegisterType) -> Option<Register> {
        let gather = self.gather_of(lanes)?;
        let inputs = gather.base.iter().map(|&(value, _)| value);
        inputs.for_each(|value| self.require(&[value]));
        gather.indices.iter().for_each(|(lanes, _)| self.require(lanes));

        let words = self.capabilities.vector(Type::I32).holding(ty.lanes());
        let mut base = None;
        for &(value, bytes) in gather.base.iter().rev() {
            let value = self.scalar(value);
            base = Some(self.add_multiple(base, value, bytes as u64));
        }
        let mut sum = gather.places.iter().any(|&place| place > 0).then(|| self.constant(&gather.places, words));
        for (indices, step) in &gather.indices {
            let indices = match self.values.ty(indices[0]) {
                Type::I32 => self.vector(indices, words),
                _ => self.converted(indices, Signedness::Unsigned, words),
            };
            sum = Some(self.add_multiple(sum, indices, *step));
        }
        Some(self.code.compute(Op::Gather { operands: [base?, sum?], offset: gather.offset, count: lanes.len() }, ty))
    }

    fn add_multiple(&mut self, sum: Option<Register>, term: Register, factor: u64) -> Register {
        let multiple = match factor {
            1 => term,
            _ if factor.is_power_of_two() => self.code.apply_with(Primitive::ShiftLeft, term, factor.ilog2().into()),
            _ => self.code.apply_with(Primitive::Multiply, term, factor),
        };
        sum.map_or(multiple, |sum| self.code.apply(Primitive::Add, &[sum, multiple]))
    }
}
