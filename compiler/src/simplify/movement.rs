//! Nodes that only rearrange elements.

use super::GraphBuilder;
use crate::graph::{AxisStep, NodeId, Op, OverlayAxis, View};
use hlojit_ir::op::{Padding, SliceRange};
use hlojit_ir::{Dims, ElementType};

impl GraphBuilder {
    pub fn view(&mut self, mut x: NodeId, view: View, dims: &[usize]) -> NodeId {
        if dims.contains(&0) {
            return self.empty(self[x].element, dims);
        }
        let mut view = view.normalized(dims);
        loop {
            let node = &self[x];
            match &node.op {
                Op::View(inner) => (x, view) = (node.inputs[0], inner.then(&view)),
                Op::Concatenate { axis, starts } => {
                    let (low, high) = view.reach(*axis, dims);
                    let part = starts.partition_point(|&start| start as i64 <= low) - 1;
                    if starts.get(part + 1).is_some_and(|&next| high >= next as i64) {
                        break;
                    }
                    view.starts[*axis] -= starts[part] as i64;
                    x = node.inputs[part];
                }
                _ => break,
            }
        }
        if self[x].dims[..] == *dims && view.keeps_order(dims, dims) {
            return x;
        }
        self.add(Op::View(view), &[x], self[x].element, dims)
    }

    /// Repeats a scalar; any other array must already have the sizes.
    pub fn splat(&mut self, x: NodeId, dims: &[usize]) -> NodeId {
        if self[x].dims[..] == *dims { x } else { self.broadcast(x, &[], dims) }
    }

    /// Axis `i` of `x` becomes axis `axes[i]`.
    pub fn broadcast(&mut self, x: NodeId, axes: &[usize], dims: &[usize]) -> NodeId {
        let mut view = View::new(axes.len(), dims.iter().map(|_| AxisStep::STAY));
        for (from, &to) in axes.iter().enumerate().filter(|(from, _)| self[x].dims[*from] > 1) {
            view.steps[to] = AxisStep::along(from);
        }
        self.view(x, view, dims)
    }

    /// Repeats an array along its axes of size one.
    pub(super) fn stretch(&mut self, x: NodeId, dims: &[usize]) -> NodeId {
        self.broadcast(x, &Dims::from_iter(0..dims.len()), dims)
    }

    /// Shortens to one element each of `axes` that the array only repeats along.
    pub(super) fn without_repetitions(&mut self, x: NodeId, axes: impl IntoIterator<Item = usize>) -> NodeId {
        let ((source, view), mut dims) = (self.as_view(x), self.dims(x));
        axes.into_iter().filter(|&axis| view.steps[axis] == AxisStep::STAY).for_each(|axis| dims[axis] = 1);
        self.view(source, view, &dims)
    }

    pub fn transpose(&mut self, x: NodeId, permutation: &[usize]) -> NodeId {
        let dims: Dims = permutation.iter().map(|&axis| self[x].dims[axis]).collect();
        self.view(x, View::new(dims.len(), permutation.iter().copied().map(AxisStep::along)), &dims)
    }

    pub fn reverse(&mut self, x: NodeId, axes: &[usize]) -> NodeId {
        let dims = self.dims(x);
        let mut view = View::identity(dims.len());
        for &axis in axes {
            (view.starts[axis], view.steps[axis].by) = (dims[axis] as i64 - 1, -1);
        }
        self.view(x, view, &dims)
    }

    /// Along each of `axes`, the element at its shift becomes the first.
    pub fn rotate(&mut self, x: NodeId, axes: &[usize], shifts: &[i64]) -> NodeId {
        axes.iter().zip(shifts).fold(x, |x, (&axis, shift)| {
            let size = self[x].dims[axis];
            let first = shift.checked_rem_euclid(size as i64).unwrap_or(0) as usize;
            let parts = [self.slice_axis(x, axis, first, size - first), self.slice_axis(x, axis, 0, first)];
            self.concatenate(&parts, axis)
        })
    }

    pub fn slice(&mut self, x: NodeId, ranges: &[SliceRange]) -> NodeId {
        let view = View {
            starts: ranges.iter().map(|range| range.start as i64).collect(),
            steps: ranges.iter().enumerate().map(|(axis, range)| AxisStep { axis, by: range.stride as i64 }).collect(),
        };
        let dims: Dims = ranges.iter().map(|range| (range.limit - range.start).div_ceil(range.stride)).collect();
        self.view(x, view, &dims)
    }

    /// `length` elements from `start` along one axis.
    pub fn slice_axis(&mut self, x: NodeId, axis: usize, start: usize, length: usize) -> NodeId {
        let mut dims = self.dims(x);
        let mut view = View::identity(dims.len());
        (view.starts[axis], dims[axis]) = (start as i64, length);
        self.view(x, view, &dims)
    }

    /// The elements at one place along an axis, without that axis.
    pub fn pick(&mut self, x: NodeId, axis: usize, place: usize) -> NodeId {
        let sliced = self.slice_axis(x, axis, place, 1);
        let mut dims = self.dims(x);
        dims.remove(axis);
        self.reshape(sliced, &dims)
    }

    pub fn reshape(&mut self, x: NodeId, dims: &[usize]) -> NodeId {
        if dims.contains(&0) {
            return self.empty(self[x].element, dims);
        }
        let x = self.nodes().backing(x);
        let (operand, view) = self.as_view(x);
        match view.reshaped(&self[x].dims, dims) {
            Some(view) => self.view(operand, view, dims),
            None => self.add(Op::Reshape, &[x], self[x].element, dims),
        }
    }

    /// Any node as a view of a node that is not one.
    pub(super) fn as_view(&self, x: NodeId) -> (NodeId, View) {
        match &self[x].op {
            Op::View(view) => (self[x].inputs[0], view.clone()),
            _ => (x, View::identity(self[x].dims.len())),
        }
    }

    pub fn iota(&mut self, element: ElementType, dims: &[usize], axis: usize) -> NodeId {
        let counter = if element.bits() == 64 && element.is_integer() || dims[axis] > i32::MAX as usize {
            ElementType::S64
        } else {
            ElementType::S32
        };
        let line = self.add(Op::Iota, &[], counter, &[dims[axis]]);
        let line = self.convert(line, element);
        self.broadcast(line, &[axis], dims)
    }

    pub fn concatenate(&mut self, parts: &[NodeId], axis: usize) -> NodeId {
        let (element, mut dims) = self.output_type(parts[0]);
        let parts: Vec<_> = parts.iter().copied().filter(|&part| self[part].dims[axis] > 0).collect();
        let mut starts = Vec::new();
        dims[axis] = 0;
        for &part in &parts {
            starts.push(dims[axis]);
            dims[axis] += self[part].dims[axis];
        }
        match parts[..] {
            [only] => only,
            _ => self.add(Op::Concatenate { axis, starts }, &parts, element, &dims),
        }
    }

    pub fn pad(&mut self, x: NodeId, value: NodeId, padding: &[Padding]) -> NodeId {
        let padded = |(&size, edge): (&usize, &Padding)| {
            (edge.low + edge.high + (size + size.saturating_sub(1) * edge.interior) as i64) as usize
        };
        let dims: Dims = self[x].dims.iter().zip(padding).map(padded).collect();
        let background = self.splat(value, &dims);
        let places = padding.iter().map(|edge| OverlayAxis { start: edge.low, stride: edge.interior + 1 }).collect();
        self.overlay(background, x, places)
    }

    /// Lays `x` over `background`, after cropping what would fall outside.
    pub fn overlay(&mut self, background: NodeId, x: NodeId, mut places: Vec<OverlayAxis>) -> NodeId {
        let (element, dims) = self.output_type(background);
        let mut kept = Vec::new();
        for ((place, &size), &room) in places.iter_mut().zip(&self[x].dims).zip(&dims) {
            let stride = place.stride as i64;
            let before = |limit: i64| ((limit - place.start + stride - 1).div_euclid(stride)).clamp(0, size as i64);
            let (start, limit) = (before(0), before(room as i64));
            if start == limit {
                return background;
            }
            *place = OverlayAxis {
                start: place.start + start * stride,
                stride: if limit - start == 1 { 1 } else { place.stride },
            };
            kept.push(SliceRange { start: start as usize, limit: limit as usize, stride: 1 });
        }
        let x = self.slice(x, &kept);
        if self[x].dims == dims { x } else { self.add(Op::Overlay(places), &[background, x], element, &dims) }
    }
}
