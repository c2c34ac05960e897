//! Broadcast, transpose, slice, reverse and sliding windows, as one affine map that composes.

use smallvec::SmallVec;

/// How the operand's coordinates move when one coordinate of the result grows by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AxisStep {
    pub axis: usize,
    pub by: i64,
}

impl AxisStep {
    /// The step of a broadcast axis, and of any axis of size one.
    pub const STAY: Self = Self { axis: 0, by: 0 };

    pub fn along(axis: usize) -> Self {
        Self { axis, by: 1 }
    }

    fn times(self, factor: i64) -> Self {
        if self.by == 0 || factor == 0 { Self::STAY } else { Self { by: self.by * factor, ..self } }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    /// The operand's coordinates at the first element of the result.
    pub starts: SmallVec<[i64; 4]>,
    /// One for each axis of the result.
    pub steps: SmallVec<[AxisStep; 4]>,
}

impl View {
    /// A view that starts at the first element of an operand with `rank` axes.
    pub fn new(rank: usize, steps: impl IntoIterator<Item = AxisStep>) -> Self {
        Self { starts: SmallVec::from_elem(0, rank), steps: steps.into_iter().collect() }
    }

    pub fn identity(rank: usize) -> Self {
        Self::new(rank, (0..rank).map(AxisStep::along))
    }

    /// The one spelling of this view, for a result of the given sizes.
    pub fn normalized(mut self, dims: &[usize]) -> Self {
        for (step, &size) in self.steps.iter_mut().zip(dims) {
            *step = step.times((size > 1).into());
        }
        self
    }

    /// The view that `outer` gives of this one's result.
    pub fn then(&self, outer: &Self) -> Self {
        let mut starts = self.starts.clone();
        for (step, start) in self.steps.iter().zip(&outer.starts).filter(|(step, _)| step.by != 0) {
            starts[step.axis] += step.by * start;
        }
        let follow = |step: &AxisStep| if step.by == 0 { AxisStep::STAY } else { self.steps[step.axis].times(step.by) };
        Self { starts, steps: outer.steps.iter().map(follow).collect() }
    }

    /// The least and greatest coordinates that the view reads along an axis of the operand.
    pub fn reach(&self, axis: usize, dims: &[usize]) -> (i64, i64) {
        let moves = self.steps.iter().zip(dims).filter(|(step, _)| step.axis == axis);
        let moves = moves.map(|(step, &size)| step.by * (size as i64 - 1));
        moves.fold((self.starts[axis], self.starts[axis]), |(low, high), by| (low + by.min(0), high + by.max(0)))
    }

    /// The place of the first element in the operand's memory, and the stride of each axis, in elements.
    pub fn strides(&self, operand: &[usize]) -> (i64, SmallVec<[i64; 4]>) {
        let stride = |axis: usize| operand.iter().skip(axis + 1).product::<usize>() as i64;
        let offset = self.starts.iter().enumerate().map(|(axis, start)| start * stride(axis)).sum();
        (offset, self.steps.iter().map(|step| step.by * stride(step.axis)).collect())
    }

    /// Whether the result has all the operand's elements in the same order.
    pub fn keeps_order(&self, operand: &[usize], dims: &[usize]) -> bool {
        if operand.iter().product::<usize>() != dims.iter().product() {
            return false;
        }
        let (offset, strides) = self.strides(operand);
        let is_dense = |axis: usize| strides[axis] == dims[axis + 1..].iter().product::<usize>() as i64;
        offset == 0 && (0..dims.len()).all(|axis| dims[axis] == 1 || is_dense(axis))
    }

    /// The same elements under other sizes, unless that joins axes which do not continue each other.
    pub fn reshaped(&self, from: &[usize], to: &[usize]) -> Option<Self> {
        let mut sources = from.iter().copied().zip(self.steps.iter().copied()).filter(|(size, _)| *size > 1).rev();
        let mut steps = SmallVec::from_elem(AxisStep::STAY, to.len());
        // What remains of the source axes taken so far.
        let (mut remaining, mut step) = (1, AxisStep::STAY);
        for (axis, &size) in to.iter().enumerate().rev().filter(|(_, size)| **size > 1) {
            while remaining % size != 0 {
                let (next_size, next_step) = sources.next()?;
                if remaining == 1 {
                    step = next_step;
                } else if next_step != step.times(remaining as i64) {
                    return None;
                }
                remaining *= next_size;
            }
            steps[axis] = step;
            (remaining, step) = (remaining / size, step.times(size as i64));
        }
        Some(Self { starts: self.starts.clone(), steps })
    }
}
