//! Steps whose coordinates are computed at run time, and are often out of range.

use super::{Generator, Value, list};
use hlojit::ElementType::{self, *};

/// How a gather or a scatter pairs an operand with indices and windows.
struct Indexing {
    indices: Value,
    index_vector_axis: usize,
    /// Operand axes: those that an index moves along, those that windows lack, and those that pair with index axes.
    indexed: Vec<usize>,
    collapsed: Vec<usize>,
    operand_batch: Vec<usize>,
    index_batch: Vec<usize>,
    window: Vec<usize>,
    /// The sizes of all the windows together, and which of their axes run within a window.
    dims: Vec<usize>,
    window_axes: Vec<usize>,
}

impl Generator {
    pub(super) fn index_type(&mut self) -> ElementType {
        self.pick(&[S32, S32, S32, S32, S64, U32, U64, S8, U8, S16, U16])
    }

    /// Indices into an axis of about `size` elements.
    pub(super) fn indices(&mut self, element: ElementType, dims: &[usize], size: usize) -> Value {
        let wild = self.operand(element, dims);
        if self.one_in(3) {
            return wild;
        }
        let [factor, modulus] = [7, size as i64 + 2].map(|number| self.filled(&wild, number));
        let spread = self.apply("multiply", &wild, &factor);
        self.apply("remainder", &spread, &modulus)
    }

    fn starts(&mut self, x: &Value) -> String {
        let element = self.index_type();
        list(x.dims.iter().map(|&size| self.indices(element, &[], size)))
    }

    pub(super) fn dynamic_slice(&mut self, x: Value) -> Value {
        if x.rank() == 0 {
            return self.movement(x);
        }
        let dims: Vec<_> = x.dims.iter().map(|&size| self.part_of(size)).collect();
        let starts = self.starts(&x);
        self.emit_moved(&x, &dims, format!("dynamic-slice({x}, {starts}), dynamic_slice_sizes={{{}}}", list(&dims)))
    }

    pub(super) fn dynamic_update(&mut self, x: Value) -> Value {
        if x.rank() == 0 {
            return self.binary(x);
        }
        let mut update = self.dynamic_slice(x.clone());
        if !self.one_in(4) {
            update = self.operand(x.element, &update.dims);
        }
        let starts = self.starts(&x);
        self.emit_like(&x, format!("dynamic-update-slice({x}, {update}, {starts})"))
    }

    /// `x` must not be empty.
    fn indexing(&mut self, x: &Value) -> Indexing {
        let (mut indexed, mut collapsed, mut operand_batch, mut window) = (vec![], vec![], vec![], vec![]);
        let mut window_dims = Vec::new();
        for (axis, &size) in x.dims.iter().enumerate() {
            let role = self.rng.u8(..7);
            window.push(if role < 3 { 1 } else { self.part_of(size) });
            match role {
                0 => operand_batch.push(axis),
                1 | 2 => collapsed.push(axis),
                _ => window_dims.push(window[axis]),
            }
            if role > 0 && !self.one_in(3) {
                indexed.push(axis);
            }
        }
        self.rng.shuffle(&mut indexed);

        let paired: Vec<_> = operand_batch.iter().map(|&axis| x.dims[axis]).collect();
        let mut batch = self.dims_beside(window.iter().chain(&paired).map(|&size| size.max(1)).product(), 2);
        let places = self.subset(batch.len() + paired.len(), paired.len());
        places.iter().zip(paired).for_each(|(&place, size)| batch.insert(place, size));
        let (mut index_dims, index_vector_axis) = (batch.clone(), self.rng.usize(..=batch.len()));
        if indexed.len() != 1 || index_vector_axis < batch.len() || self.one_in(2) {
            index_dims.insert(index_vector_axis, indexed.len());
        }
        let index_batch = places.iter().map(|&place| place + usize::from(place >= index_vector_axis)).collect();
        let element = self.index_type();
        let indices = self.indices(element, &index_dims, indexed.first().map_or(1, |&axis| x.dims[axis]));

        let rank = batch.len() + window_dims.len();
        let window_axes =
            if self.one_in(2) { (batch.len()..rank).collect() } else { self.subset(rank, window_dims.len()) };
        let mut dims = batch;
        window_axes.iter().zip(window_dims).for_each(|(&axis, size)| dims.insert(axis, size));
        Indexing {
            indices,
            index_vector_axis,
            indexed,
            collapsed,
            operand_batch,
            index_batch,
            window,
            dims,
            window_axes,
        }
    }

    pub(super) fn gather(&mut self, x: Value) -> Value {
        if x.count() == 0 {
            return self.fresh_array();
        }
        let plan = self.indexing(&x);
        let attributes = plan.attributes([
            "offset_dims",
            "collapsed_slice_dims",
            "start_index_map",
            "operand_batching_dims",
            "start_indices_batching_dims",
        ]);
        let operation = format!("gather({x}, {}), {attributes}, slice_sizes={{{}}}", plan.indices, list(&plan.window));
        self.emit_moved(&x, &plan.dims, operation)
    }

    pub(super) fn scatter(&mut self, x: Value) -> Value {
        if x.count() == 0 {
            return self.fresh_array();
        }
        let plan = self.indexing(&x);
        let mut operands = vec![x];
        if self.one_in(4) {
            let element = self.any_type();
            operands.push(self.operand(element, &operands[0].dims.clone()));
        }
        let updates: Vec<_> = operands.iter().map(|operand| self.operand(operand.element, &plan.dims)).collect();
        let types: Vec<_> = operands.iter().chain(&updates).map(|value| value.element).collect();
        // Updates that collide are applied in the order of their indices only if each window is contiguous.
        let is_ordered = plan.window_axes.first().is_none_or(|first| first + plan.window_axes.len() == plan.dims.len());
        if !is_ordered && types.iter().any(|element| element.is_complex()) {
            return self.offer(updates);
        }
        let combiner = self.scalar_function(&types, |this, parameters| {
            let (old, new) = parameters.split_at(parameters.len() / 2);
            let combine = |(old, new): (&Value, &Value)| match is_ordered {
                true if this.one_in(3) => new.clone(),
                true => this.combine(old, new),
                false => this.apply(if old.element.is_integer() { "add" } else { "maximum" }, old, new),
            };
            old.iter().zip(new).map(combine).collect()
        });
        let attributes = plan.attributes([
            "update_window_dims",
            "inserted_window_dims",
            "scatter_dims_to_operand_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
        ]);
        let arguments = format!("{}, {}, {}", list(&operands), plan.indices, list(&updates));
        let results = self.emit_variadic(&operands, format!("scatter({arguments}), {attributes}, to_apply={combiner}"));
        self.offer(results)
    }
}

impl Indexing {
    fn attributes(&self, names: [&str; 5]) -> String {
        let lists = [&self.window_axes, &self.collapsed, &self.indexed, &self.operand_batch, &self.index_batch];
        let attributes = names.iter().zip(lists).map(|(name, axes)| format!("{name}={{{}}}", list(axes)));
        format!("{}, index_vector_dim={}", list(attributes), self.index_vector_axis)
    }
}
