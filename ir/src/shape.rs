//! The shapes of arrays, tuples and tokens.

use crate::ElementType;
use smallvec::SmallVec;

/// A list with one number per axis: sizes, strides or axis numbers.
pub type Dims = SmallVec<[usize; 4]>;

/// How HLO text says that an array lies in memory. Only `bitcast` gives it meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Layout {
    /// The axes, from the fastest varying to the slowest.
    pub minor_to_major: Dims,
    /// What follows the colon, such as tiles and a memory space, as written.
    pub details: Option<Box<str>>,
}

impl Layout {
    /// A layout with the given order of axes and, optionally, the text after the colon.
    pub fn new(minor_to_major: Dims, details: Option<Box<str>>) -> Self {
        Self { minor_to_major, details }
    }
}

/// The element type and axis sizes of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ArrayShape {
    /// The type of every element.
    #[doc(hidden)]
    pub element: ElementType,
    /// The size of each axis, or its bound if the axis is dynamic.
    #[doc(hidden)]
    pub dims: Dims,
    /// Bit `i` is set if axis `i` has a size known only at run time (`<=n`).
    #[doc(hidden)]
    pub dynamic_axes: u64,
    /// The layout, if the text states one.
    #[doc(hidden)]
    pub layout: Option<Layout>,
}

impl ArrayShape {
    /// A static shape without a layout.
    pub fn new(element: ElementType, dims: &[usize]) -> Self {
        Self { element, dims: Dims::from_slice(dims), dynamic_axes: 0, layout: None }
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The size of each axis.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// Whether the size of `axis` is known only at run time.
    #[doc(hidden)]
    pub fn is_dynamic_axis(&self, axis: usize) -> bool {
        axis < u64::BITS as usize && self.dynamic_axes >> axis & 1 == 1
    }

    /// The number of elements, or `usize::MAX` if that overflows.
    pub fn element_count(&self) -> usize {
        self.dims.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// The bytes that the elements take, or `usize::MAX` if that overflows.
    pub fn byte_size(&self) -> usize {
        self.element_count().saturating_mul(self.element.size())
    }

    /// Whether the element types and axis sizes agree.
    #[doc(hidden)]
    pub fn matches(&self, other: &Self) -> bool {
        self.element == other.element && self.dims == other.dims
    }
}

/// The shape of an instruction's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// An array.
    Array(ArrayShape),
    /// A fixed sequence of values.
    Tuple(Vec<Shape>),
    /// A value without data, which orders side effects.
    Token,
}

impl Shape {
    /// The shape of a static array without a layout.
    pub fn array(element: ElementType, dims: &[usize]) -> Self {
        Self::Array(ArrayShape::new(element, dims))
    }

    /// This shape, if it is an array's.
    pub fn as_array(&self) -> Option<&ArrayShape> {
        match self {
            Self::Array(array) => Some(array),
            Self::Tuple(_) | Self::Token => None,
        }
    }

    /// The arrays in this shape, depth first, without tokens.
    pub fn leaves(&self) -> Vec<&ArrayShape> {
        match self {
            Self::Array(array) => vec![array],
            Self::Tuple(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Token => Vec::new(),
        }
    }

    /// The same structure, with a new first axis of this size on every array.
    pub fn stacked(&self, size: usize) -> Self {
        match self {
            Self::Array(array) => Self::array(array.element, &[&[size], &array.dims[..]].concat()),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(|part| part.stacked(size)).collect()),
            Self::Token => Self::Token,
        }
    }

    /// Whether the structure, element types and axis sizes agree.
    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a), Self::Array(b)) => a.matches(b),
            (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b)),
            (Self::Token, Self::Token) => true,
            _ => false,
        }
    }
}
