//! Builds one computation of the expanded module: instructions, arithmetic on sizes, and masks.

use super::Expansion;
use super::value::{Bounded, Sizes};
use crate::graph::Origin;
use hlojit_ir::op::{BinaryOp, Comparison, Direction};
use hlojit_ir::{
    Array, ArrayShape, Builder, Computation, ComputationId, Dims, ElementType, Instruction, InstructionId as Id,
    Module, Op, Shape,
};
use std::sync::Arc;

pub(super) struct Emitter<'a> {
    pub source: &'a Module,
    pub expansion: &'a mut Expansion,
    /// The instruction of `source` that is being expanded.
    pub origin: Origin,
    pub builder: Builder,
    origins: Vec<Origin>,
}

impl<'a> Emitter<'a> {
    pub fn new(source: &'a Module, expansion: &'a mut Expansion, origin: Origin) -> Self {
        Self { source, expansion, origin, builder: Builder::default(), origins: Vec::new() }
    }

    /// Adds the computation to the module.
    pub fn finish(self, name: &str, root: Id) -> ComputationId {
        let computation = Computation { name: name.into(), ..self.builder.finish(&self.source[self.origin.0], root) };
        self.expansion.module.computations.push(computation);
        self.expansion.origins.push(self.origins);
        ComputationId(self.expansion.origins.len() as u32 - 1)
    }

    pub fn current(&self) -> &'a Instruction {
        &self.source[self.origin.0][self.origin.1]
    }

    pub fn emit(&mut self, op: Op, operands: &[Id], shape: Shape) -> Id {
        let Instruction { name, position, .. } = self.current();
        self.origins.push(self.origin);
        self.builder.push(Instruction::new(name.clone(), shape, op, operands, *position))
    }

    /// An op whose result has the element type of its first operand.
    pub fn moved(&mut self, op: Op, operands: &[Id], dims: &[usize]) -> Id {
        self.emit(op, operands, Shape::array(self.array_shape(operands[0]).element, dims))
    }

    pub fn shape(&self, id: Id) -> &Shape {
        self.builder.shape(id)
    }

    pub fn array_shape(&self, id: Id) -> &ArrayShape {
        self.shape(id).as_array().expect("the verifier saw an array")
    }

    pub fn dims(&self, id: Id) -> Dims {
        self.array_shape(id).dims.clone()
    }

    pub fn tuple(&mut self, parts: &[Id]) -> Id {
        self.emit(Op::Tuple, parts, self.builder.tuple_shape(parts))
    }

    pub fn element(&mut self, tuple: Id, index: usize) -> Id {
        let Shape::Tuple(parts) = self.shape(tuple) else { unreachable!("the verifier saw a tuple") };
        self.emit(Op::GetTupleElement(index), &[tuple], parts[index].clone())
    }

    /// A scalar of any type, converted from a number that it can hold.
    pub fn number(&mut self, element: ElementType, number: f64) -> Id {
        let array = Array::from_bytes(ElementType::F64, &[], &number.to_ne_bytes()).expect("eight bytes are an f64");
        let constant = self.emit(Op::Constant(Some(vec![Arc::new(array)])), &[], Shape::array(ElementType::F64, &[]));
        self.convert(constant, element)
    }

    pub fn convert(&mut self, x: Id, element: ElementType) -> Id {
        self.emit(Op::Convert, &[x], Shape::array(element, &self.dims(x)))
    }

    pub fn splat(&mut self, scalar: Id, dims: &[usize]) -> Id {
        self.moved(Op::Broadcast { axes: Dims::new() }, &[scalar], dims)
    }

    /// `b` is a scalar, or has the shape of `a`.
    pub fn binary(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        let dims = self.dims(a);
        let b = if self.dims(b) == dims { b } else { self.splat(b, &dims) };
        self.moved(Op::Binary(op), &[a, b], &dims)
    }

    /// Applies each op in turn, with a constant as its second operand.
    pub fn calculate(&mut self, x: Id, steps: &[(BinaryOp, i64)]) -> Id {
        steps.iter().fold(x, |x, &(op, number)| {
            let number = self.number(self.array_shape(x).element, number as f64);
            self.binary(op, x, number)
        })
    }

    /// Like [`Emitter::calculate`] on a size, with room for large values on the way, and clamped from 0 to `bound`.
    pub fn resized(&mut self, size: Id, steps: &[(BinaryOp, i64)], bound: usize) -> Id {
        let wide = self.convert(size, ElementType::S64);
        let size =
            self.calculate(wide, &[steps, &[(BinaryOp::Maximum, 0), (BinaryOp::Minimum, bound as i64)]].concat());
        self.convert(size, ElementType::S32)
    }

    pub fn compare(&mut self, direction: Direction, a: Id, b: Id) -> Id {
        let op = Op::Compare(Comparison { direction, total_order: false });
        self.emit(op, &[a, b], Shape::array(ElementType::Pred, &self.dims(a)))
    }

    pub fn select(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        self.emit(Op::Select, &[condition, yes, no], self.shape(yes).clone())
    }

    /// The size of an axis, whether it is dynamic or not.
    pub fn size(&mut self, array: &Bounded, axis: usize) -> Id {
        array.sizes[axis].unwrap_or_else(|| self.number(ElementType::S32, self.dims(array.data)[axis] as f64))
    }

    /// The size of axes that ought to agree.
    pub fn least(&mut self, sizes: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
        sizes.into_iter().flatten().reduce(|a, b| if a == b { a } else { self.binary(BinaryOp::Minimum, a, b) })
    }

    /// The data of arrays that ought to have the same sizes, apart from any scalars, and those sizes.
    pub fn alike(&mut self, arrays: &[Bounded]) -> (Vec<Id>, Sizes) {
        let rank = arrays.iter().map(|array| array.sizes.len()).max().unwrap_or(0);
        let sizes = (0..rank).map(|axis| self.least(arrays.iter().filter_map(|array| array.sizes.get(axis).copied())));
        (arrays.iter().map(|array| array.data).collect(), sizes.collect())
    }

    /// Whether each element of an array of `dims` lies within `size` along `axis`.
    pub fn is_within(&mut self, dims: &[usize], axis: usize, size: Id) -> Id {
        let place = self.emit(Op::Iota { axis }, &[], Shape::array(ElementType::S32, dims));
        let size = self.splat(size, dims);
        self.compare(Direction::Lt, place, size)
    }

    /// `data` with the scalar `filler` beyond `sizes`.
    pub fn masked(&mut self, data: Id, sizes: &[Option<Id>], filler: Id) -> Id {
        let dims = self.dims(data);
        let filler = self.splat(filler, &dims);
        sizes.iter().enumerate().filter_map(|(axis, size)| Some((axis, (*size)?))).fold(data, |data, (axis, size)| {
            let is_within = self.is_within(&dims, axis, size);
            self.select(is_within, data, filler)
        })
    }

    pub fn zeroed(&mut self, data: Id, sizes: &[Option<Id>]) -> Id {
        let zero = self.number(self.array_shape(data).element, 0.0);
        self.masked(data, sizes, zero)
    }
}
