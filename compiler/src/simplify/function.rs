//! Scalar functions: building them, and applying them as nodes.

use super::GraphBuilder;
use crate::graph::{Inputs, Node, NodeId, Op, ScalarFunction};
use cranelift_entity::PrimaryMap;
use hlojit_ir::ElementType;
use std::sync::Arc;

impl ScalarFunction {
    /// Whether the function is made of elementwise nodes alone, so that it applies to whole arrays.
    pub fn is_pointwise(&self) -> bool {
        self.nodes.iter().all(|(_, node)| {
            node.dims.is_empty()
                && matches!(node.op, Op::Parameter(_) | Op::Constant(_) | Op::Elementwise(_) | Op::Math(..))
        })
    }
}

impl GraphBuilder {
    /// A builder for a scalar function used by the current instruction.
    pub fn nested(&self) -> Self {
        Self { is_function: true, ..Self::new(self.passes, self.target, self.origin) }
    }

    pub fn scalar_parameters(&mut self, types: impl IntoIterator<Item = ElementType>) -> Vec<NodeId> {
        types.into_iter().map(|element| self.parameter(element, &[])).collect()
    }

    /// Fails with the name of a node that has no scalar form.
    pub fn finish_function(self, results: Vec<NodeId>) -> Result<Arc<ScalarFunction>, &'static str> {
        let head = self.nodes().iter().find(|(_, node)| node.op.is_head()).map(|(_, node)| node.op.name());
        head.map_or_else(|| Ok(self.into_function(results)), Err)
    }

    /// For a builder that has no heads.
    pub(super) fn into_function(self, results: Vec<NodeId>) -> Arc<ScalarFunction> {
        Arc::new(ScalarFunction { nodes: self.graph.nodes, results })
    }

    /// Applies any function to scalars.
    pub fn call(&mut self, function: &ScalarFunction, arguments: &[NodeId]) -> Vec<NodeId> {
        self.copy_function(function, arguments, Self::copy)
    }

    /// Applies a pointwise function to arrays of equal sizes.
    pub fn apply_pointwise(&mut self, function: &ScalarFunction, arguments: &[NodeId]) -> Vec<NodeId> {
        let dims = self.dims(arguments[0]);
        self.copy_function(function, arguments, |builder, node, inputs| match &node.op {
            Op::Constant(array) => {
                let scalar = builder.constant(array);
                builder.splat(scalar, &dims)
            }
            op => builder.pointwise(op.clone(), inputs, node.element),
        })
    }

    fn copy_function(
        &mut self,
        function: &ScalarFunction,
        arguments: &[NodeId],
        copy: impl Fn(&mut Self, &Node, &[NodeId]) -> NodeId,
    ) -> Vec<NodeId> {
        let mut copies = PrimaryMap::<NodeId, NodeId>::new();
        for (_, node) in function.nodes.iter() {
            let inputs: Inputs = node.inputs.iter().map(|&input| copies[input]).collect();
            copies.push(if let Op::Parameter(number) = node.op {
                arguments[number]
            } else {
                copy(self, node, &inputs)
            });
        }
        function.results.iter().map(|&result| copies[result]).collect()
    }
}
