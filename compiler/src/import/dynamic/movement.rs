//! Operations that set dynamic sizes, or move elements to places that depend on them.

use super::Imported;
use super::emit::Emitter;
use super::value::{Bounded, Sizes, Value};
use crate::simplify::flat_indexing;
use hlojit_ir::op::BinaryOp::{Add, Divide, Maximum, Minimum, Multiply, Remainder, Subtract};
use hlojit_ir::op::{Direction, Padding, SliceRange};
use hlojit_ir::{Dims, ElementType, InstructionId as Id, Op, Shape};

impl Emitter<'_> {
    pub fn set_size(&mut self, operands: &[Value], axis: usize) -> Bounded {
        let Bounded { data, mut sizes } = self.bounded(&operands[0]);
        // The axis may grow.
        let data = self.zeroed(data, &sizes);
        sizes[axis] = self.stated_size(&operands[1], self.dims(data)[axis]);
        Bounded { data, sizes }
    }

    /// A size that the program gives. A constant at the bound is how a program makes an axis static.
    fn stated_size(&mut self, size: &Value, bound: usize) -> Option<Id> {
        let size = self.bounded(size).data;
        let is_bound = matches!(&self.builder[size].op,
            Op::Constant(Some(arrays)) if arrays[0].bytes() == (bound as i32).to_ne_bytes());
        (!is_bound).then(|| self.resized(size, &[], bound))
    }

    pub fn dynamic_reshape(&mut self, operands: &[Value]) -> Imported<Bounded> {
        let dims = &self.current().shape.leaves()[0].dims;
        let sizes = operands[1..].iter().zip(dims).map(|(size, &bound)| self.stated_size(size, bound)).collect();
        self.reshaped(&self.bounded(&operands[0]), sizes)
    }

    /// The one dynamic axis of the result takes the elements that the others leave.
    pub fn reshape(&mut self, x: &Bounded) -> Imported<Bounded> {
        let shape = self.current().shape.leaves()[0];
        if shape.dynamic_axes.count_ones() != 1 {
            return Err(self.refusal());
        }
        let axis = shape.dynamic_axes.trailing_zeros() as usize;
        let others = shape.element_count() / shape.dims[axis].max(1);
        let (count, mut sizes) = (self.count(x), vec![None; shape.rank()]);
        sizes[axis] = Some(self.resized(count, &[(Divide, others.max(1) as i64)], shape.dims[axis]));
        self.reshaped(x, sizes)
    }

    fn count(&mut self, x: &Bounded) -> Id {
        let one = self.number(ElementType::S32, 1.0);
        (0..x.sizes.len()).fold(one, |count, axis| {
            let size = self.size(x, axis);
            self.binary(Multiply, count, size)
        })
    }

    /// Each element of the result has a number in row-major order, and gathers the element of `x` with that number.
    fn reshaped(&mut self, x: &Bounded, sizes: Sizes) -> Imported<Bounded> {
        let shape = self.current().shape.leaves()[0];
        let from = self.dims(x.data);
        let (dims, total) = (&shape.dims, shape.element_count());
        if i32::try_from(total).is_err() {
            return Err(self.refusal());
        }
        let result = Bounded { data: self.moved(Op::Reshape, &[x.data], dims), sizes };
        if total == 0 {
            return Ok(result);
        }
        let zero = self.number(ElementType::S32, 0.0);
        let zeros = self.splat(zero, dims);
        let number = (0..dims.len()).fold(zeros, |number, axis| {
            let place = self.emit(Op::Iota { axis }, &[], Shape::array(ElementType::S32, dims));
            let size = self.size(&result, axis);
            let scaled = self.binary(Multiply, number, size);
            self.binary(Add, scaled, place)
        });
        let mut offset = zeros;
        let mut rest = number;
        let mut stride = 1;
        for axis in (0..from.len()).rev() {
            let size = self.size(x, axis);
            let place = self.binary(Remainder, rest, size);
            let distance = self.calculate(place, &[(Multiply, stride)]);
            offset = self.binary(Add, offset, distance);
            rest = self.binary(Divide, rest, size);
            stride *= from[axis] as i64;
        }
        let flat = self.moved(Op::Reshape, &[x.data], &[total]);
        let gather = Op::Gather { axes: Box::new(flat_indexing(dims.len())), slice_sizes: Dims::from_slice(&[1]) };
        let gathered = self.moved(gather, &[flat, offset], dims);
        let [count, filler] = [self.count(x), self.number(shape.element, 0.0)].map(|scalar| self.splat(scalar, dims));
        let exists = self.compare(Direction::Lt, number, count);
        Ok(Bounded { data: self.select(exists, gathered, filler), ..result })
    }

    /// An axis stays dynamic if the result says so or the slice takes all of it. Otherwise it reads zeros at the end.
    pub fn slice(&mut self, x: &Bounded, ranges: &[SliceRange]) -> (Vec<Id>, Sizes) {
        let shape = self.current().shape.leaves()[0];
        let from = self.dims(x.data);
        let size = |(axis, range): (usize, &SliceRange)| {
            let size = x.sizes[axis].filter(|_| shape.is_dynamic_axis(axis) || shape.dims[axis] == from[axis])?;
            let [start, limit, stride] = [range.start, range.limit, range.stride].map(|number| number as i64);
            Some(self.resized(size, &[(Minimum, limit), (Add, stride - 1 - start), (Divide, stride)], shape.dims[axis]))
        };
        let sizes = ranges.iter().enumerate().map(size).collect();
        (vec![self.zeroed(x.data, &x.sizes)], sizes)
    }

    pub fn pad(&mut self, x: &Bounded, value: Id, paddings: &[Padding]) -> Imported<(Vec<Id>, Sizes)> {
        if paddings.iter().any(|padding| padding.low < 0 || padding.high < 0) {
            return Err(self.refusal());
        }
        let dims = &self.current().shape.leaves()[0].dims;
        let size = |(axis, padding): (usize, &Padding)| {
            let gap = padding.interior as i64;
            let edges = padding.low + padding.high;
            let steps = [(Multiply, gap + 1), (Subtract, gap), (Maximum, 0), (Add, edges)];
            Some(self.resized(x.sizes[axis]?, &steps, dims[axis]))
        };
        let sizes = paddings.iter().enumerate().map(size).collect();
        Ok((vec![self.masked(x.data, &x.sizes, value), value], sizes))
    }

    /// Reversing at the bound leaves the elements at the end of the axis, from where they are moved to its start.
    pub fn reverse(&mut self, x: &Bounded, axes: &[usize]) -> Bounded {
        let dims = self.dims(x.data);
        let mut data = self.moved(Op::Reverse { axes: axes.into() }, &[x.data], &dims);
        for (axis, size) in axes.iter().filter_map(|&axis| Some((axis, x.sizes[axis]?))) {
            let mut doubled = dims.clone();
            doubled[axis] *= 2;
            let twice = self.moved(Op::Concatenate { axis }, &[data, data], &doubled);
            let start = self.resized(size, &[(Multiply, -1), (Add, dims[axis] as i64)], dims[axis]);
            let operands = [vec![twice], self.starts(dims.len(), axis, start)].concat();
            data = self.moved(Op::DynamicSlice { sizes: dims.clone() }, &operands, &dims);
        }
        Bounded { data, sizes: x.sizes.clone() }
    }

    /// Each part is written over the padding of the one before it.
    pub fn concatenate(&mut self, parts: &[Bounded], axis: usize) -> Imported<Bounded> {
        let dims = &self.current().shape.leaves()[0].dims;
        let (operands, mut sizes) = self.alike(parts);
        let mut data = self.moved(Op::Concatenate { axis }, &operands, dims);
        if sizes[axis].is_some() {
            if i32::try_from(dims[axis]).is_err() {
                return Err(self.refusal());
            }
            let mut end = self.size(&parts[0], axis);
            for part in &parts[1..] {
                let operands = [vec![data, part.data], self.starts(dims.len(), axis, end)].concat();
                data = self.moved(Op::DynamicUpdateSlice, &operands, dims);
                let size = self.size(part, axis);
                end = self.binary(Add, end, size);
            }
            sizes[axis] = Some(end);
        }
        Ok(Bounded { data, sizes })
    }

    fn starts(&mut self, rank: usize, axis: usize, start: Id) -> Vec<Id> {
        let mut starts = vec![self.number(ElementType::S32, 0.0); rank];
        starts[axis] = start;
        starts
    }
}
