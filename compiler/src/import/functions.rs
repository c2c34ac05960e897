//! Computations that are applied to single elements: combiners, comparators and the bodies of `map`.

use super::{Imported, Importer, Tree};
use crate::graph::{Combiner, NodeId, ScalarFunction};
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{ArrayShape, ComputationId, Diagnostic, ElementType, Op};
use std::sync::Arc;

impl Importer<'_> {
    /// A computation on scalars, as a function that is compiled wherever it is applied.
    pub(super) fn function(&mut self, id: ComputationId) -> Imported<Arc<ScalarFunction>> {
        if let Some(known) = self.functions.get(&id) {
            return Ok(known.clone());
        }
        let nested = self.builder.nested();
        let outer = std::mem::replace(&mut self.builder, nested);
        let results = self.with_parameters(id);
        let function = std::mem::replace(&mut self.builder, outer).finish_function(results?).map_err(|name| {
            let computation = &self.module[id];
            let message =
                format!("`{}` is applied to single elements, where {name} is not supported", computation.name);
            Diagnostic::unsupported(computation.position, message)
        })?;
        self.functions.insert(id, function.clone());
        Ok(function)
    }

    /// Imports a computation whose flattened parameters are the graph's, and returns its flattened results.
    fn with_parameters(&mut self, id: ComputationId) -> Imported<Vec<NodeId>> {
        let computation = &self.module[id];
        let mut arguments = Vec::new();
        for &parameter in &computation.parameters {
            self.builder.origin = (id, parameter);
            arguments.push(Tree::build(&computation[parameter].shape, &mut |shape| {
                self.builder.parameter(shape.element, &shape.dims)
            }));
        }
        Ok(self.inline(id, &arguments)?.leaves())
    }

    pub(super) fn combiner(&mut self, id: ComputationId) -> Imported<Combiner> {
        use BinaryOp::*;
        let computation = &self.module[id];
        let root = &computation[computation.root];
        let takes_both =
            computation.parameters.len() == 2 && computation.parameters.iter().all(|p| root.operands.contains(p));
        let element = root.shape.as_array().map(|shape| shape.element);
        let is_complex = element.is_some_and(|element| element.is_complex());
        Ok(match root.op {
            // Only a sum treats the parts of complex numbers separately.
            Op::Binary(op) if is_complex && op != Add => Combiner::Custom(self.function(id)?),
            // A long product would underflow any working type to zero, which this type lacks.
            Op::Binary(Multiply) if element == Some(ElementType::F8E8M0Fnu) => Combiner::Custom(self.function(id)?),
            Op::Binary(op @ (Add | Multiply | Minimum | Maximum | And | Or | Xor)) if takes_both => {
                Combiner::Simple(op)
            }
            _ => Combiner::Custom(self.function(id)?),
        })
    }

    /// The comparator of a sort, as a function of two elements of each part in turn.
    pub(super) fn comparator(&mut self, id: ComputationId) -> Imported<Arc<ScalarFunction>> {
        let (function, computation) = (self.function(id)?, &self.module[id]);
        let (mut builder, mut arguments) = (self.builder.nested(), Vec::new());
        for &parameter in computation.parameters.iter().step_by(2) {
            let element = computation[parameter].shape.leaves()[0].element;
            let mut pair = || builder.scalar_parameters([element.part(); 2]);
            if element.is_complex() {
                let (re, im) = (pair(), pair());
                arguments.extend([re[0], im[0], re[1], im[1]]);
            } else {
                arguments.extend(pair());
            }
        }
        let results = builder.call(&function, &arguments);
        Ok(builder.finish_function(results).expect("a copy of a scalar function is one"))
    }

    /// A collective's combiner for each array. It was written for the first, and a generic one serves other types too.
    pub(super) fn combiners(
        &mut self,
        id: ComputationId,
        arrays: &[&ArrayShape],
    ) -> Imported<Vec<Arc<ScalarFunction>>> {
        let written = self.function(id)?;
        let generic = self.module[id].generic_combiner();
        let combiner = |array: &&ArrayShape| match generic {
            Some(op) if array.element != arrays[0].element => self.binary_function(op, array.element),
            _ => written.clone(),
        };
        Ok(arrays.iter().map(combiner).collect())
    }

    fn binary_function(&self, op: BinaryOp, element: ElementType) -> Arc<ScalarFunction> {
        let mut builder = self.builder.nested();
        let parameters = builder.scalar_parameters([element; 2]);
        let result = builder.binary(op, parameters[0], parameters[1]);
        builder.finish_function(vec![result]).expect("one operation on scalars is a scalar function")
    }
}
