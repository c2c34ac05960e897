//! The value of an HLO instruction, as graph nodes.

use crate::graph::NodeId;
use hlojit_ir::{ArrayShape, Shape};
use std::rc::Rc;

#[derive(Clone)]
pub(super) enum Tree {
    Array(NodeId),
    /// The real and the imaginary parts of a complex array. The graph has no complex types.
    Complex(NodeId, NodeId),
    Tuple(Rc<[Tree]>),
    Token,
}

impl Tree {
    /// A value of the given shape, whose arrays `leaf` gives depth first. A complex array takes two real ones.
    pub fn build(shape: &Shape, leaf: &mut impl FnMut(&ArrayShape) -> NodeId) -> Self {
        Self::from_arrays(shape, &mut |array| {
            if !array.element.is_complex() {
                return Self::Array(leaf(array));
            }
            let part = ArrayShape::new(array.element.part(), &array.dims);
            Self::Complex(leaf(&part), leaf(&part))
        })
    }

    /// A value of the given shape, whose real or complex arrays `value` gives depth first.
    pub fn from_arrays(shape: &Shape, value: &mut impl FnMut(&ArrayShape) -> Self) -> Self {
        match shape {
            Shape::Array(array) => value(array),
            Shape::Tuple(parts) => Self::Tuple(parts.iter().map(|part| Self::from_arrays(part, value)).collect()),
            Shape::Token => Self::Token,
        }
    }

    /// Like [`Tree::build`], from a list.
    pub fn of_leaves(shape: &Shape, leaves: impl IntoIterator<Item = NodeId>) -> Self {
        let mut leaves = leaves.into_iter();
        Self::build(shape, &mut |_| leaves.next().expect("one node for each leaf"))
    }

    /// Like [`Tree::from_arrays`], from a list.
    pub fn of_arrays(shape: &Shape, arrays: impl IntoIterator<Item = Self>) -> Self {
        let mut arrays = arrays.into_iter();
        Self::from_arrays(shape, &mut |_| arrays.next().expect("one value for each array"))
    }

    pub fn part(&self, index: usize) -> &Self {
        match self {
            Self::Tuple(parts) => &parts[index],
            Self::Array(_) | Self::Complex(..) | Self::Token => unreachable!("the verifier saw a tuple"),
        }
    }

    /// The real or complex arrays, depth first.
    pub fn arrays(&self) -> Vec<&Self> {
        match self {
            Self::Array(_) | Self::Complex(..) => vec![self],
            Self::Tuple(parts) => parts.iter().flat_map(Self::arrays).collect(),
            Self::Token => Vec::new(),
        }
    }

    /// The nodes, depth first, with both parts of each complex array.
    pub fn leaves(&self) -> Vec<NodeId> {
        match self {
            Self::Complex(re, im) => vec![*re, *im],
            Self::Array(node) => vec![*node],
            Self::Tuple(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Token => Vec::new(),
        }
    }

    /// The same structure with each array replaced, depth first.
    pub fn map(&self, replace: &mut impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Array(node) => Self::Array(replace(*node)),
            Self::Complex(re, im) => Self::Complex(replace(*re), replace(*im)),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(|part| part.map(replace)).collect()),
            Self::Token => Self::Token,
        }
    }
}
