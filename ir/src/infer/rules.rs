//! Rules about element types and axes that many ops share.

use super::Result;
use crate::print::join;
use crate::{ArrayShape, Dims, ElementKind, ElementType};

/// A family of element types that an op accepts.
#[derive(Clone, Copy)]
pub(crate) enum Types {
    Any,
    Numbers,
    SignedNumbers,
    RealNumbers,
    Ordered,
    Integers,
    Logical,
    Floats,
    Inexact,
    Complex,
}

impl Types {
    pub(super) fn check(self, array: &ArrayShape) -> Result<()> {
        let element = array.element;
        let pred = element == ElementType::Pred;
        let (accepted, family) = match self {
            Self::Any => return Ok(()),
            Self::Numbers => (!pred, "numbers"),
            Self::SignedNumbers => (!pred && element.kind() != ElementKind::Unsigned, "signed numbers"),
            Self::RealNumbers => (element.is_integer() || element.is_float(), "integers or floats"),
            Self::Ordered => (!element.is_complex(), "integers, floats or pred"),
            Self::Integers => (element.is_integer(), "integers"),
            Self::Logical => (element.is_integer() || pred, "integers or pred"),
            Self::Floats => (element.is_float(), "floats"),
            Self::Inexact => (element.is_float() || element.is_complex(), "floats or complex numbers"),
            Self::Complex => (element.is_complex(), "complex numbers"),
        };
        require!(accepted, "needs {family}, not {array}");
        Ok(())
    }
}

/// The complex type whose parts are the elements of `array`.
pub(super) fn complex_type(array: &ArrayShape) -> Result<ElementType> {
    require!(matches!(array.element, ElementType::F32 | ElementType::F64), "needs f32 or f64, not {array}");
    Ok(if array.element == ElementType::F32 { ElementType::C64 } else { ElementType::C128 })
}

pub(super) fn same_shape(a: &ArrayShape, b: &ArrayShape) -> Result<()> {
    require!(a.matches(b), "the shapes {a} and {b} differ");
    Ok(())
}

pub(super) fn same_type(a: &ArrayShape, b: &ArrayShape) -> Result<()> {
    require!(a.element == b.element, "the element types of {a} and {b} differ");
    Ok(())
}

/// The axis sizes of one or more `arrays`, which must agree.
pub(super) fn common_dims<'a>(arrays: &[&'a ArrayShape]) -> Result<&'a [usize]> {
    let first = arrays[0];
    for other in &arrays[1..] {
        require!(other.dims == first.dims, "the dimensions of {first} and {other} differ");
    }
    Ok(&first.dims)
}

pub(super) fn expect_shape(role: &str, array: &ArrayShape, element: ElementType, dims: &[usize]) -> Result<()> {
    require!(
        array.element == element && *array.dims == *dims,
        "{role} must be {}, not {array}",
        ArrayShape::new(element, dims)
    );
    Ok(())
}

/// Checks that a list has an entry for each axis of `array`.
pub(super) fn one_per_axis(role: &str, count: usize, array: &ArrayShape) -> Result<()> {
    require!(count == array.rank(), "{role} must number {}, one per axis of {array}, not {count}", array.rank());
    Ok(())
}

pub(super) fn axis_size(role: &str, axis: usize, array: &ArrayShape) -> Result<usize> {
    require!(axis < array.rank(), "{role} names axis {axis}, but {array} has rank {}", array.rank());
    Ok(array.dims[axis])
}

/// A set of axes of one array.
#[derive(Clone, Copy, Default)]
pub(super) struct AxisSet(u64);

impl AxisSet {
    /// Adds `axes`, which must be axes of `array` and new to the set.
    pub fn with(mut self, role: &str, axes: &[usize], array: &ArrayShape) -> Result<Self> {
        for &axis in axes {
            axis_size(role, axis, array)?;
            require!(!self.contains(axis), "axis {axis} of {array} is used again in {role}={{{}}}", join(axes, ","));
            self.0 |= 1 << axis;
        }
        Ok(self)
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    /// The entries of `dims` for the axes outside the set.
    pub fn others(self, dims: &[usize]) -> Dims {
        dims.iter().enumerate().filter(|&(axis, _)| !self.contains(axis)).map(|(_, &size)| size).collect()
    }
}

pub(super) fn distinct_axes(role: &str, axes: &[usize], array: &ArrayShape) -> Result<AxisSet> {
    AxisSet::default().with(role, axes, array)
}

/// The sizes of `axes`, which `array` is known to have.
pub(super) fn sizes_of(axes: &[usize], array: &ArrayShape) -> Dims {
    axes.iter().map(|&axis| array.dims[axis]).collect()
}

/// Checks that two lists of axes, which their arrays are known to have, pair axes of equal sizes.
pub(super) fn paired_axes(role: &str, a: (&[usize], &ArrayShape), b: (&[usize], &ArrayShape)) -> Result<()> {
    require!(
        sizes_of(a.0, a.1) == sizes_of(b.0, b.1),
        "the {role} dimensions {{{}}} of {} and {{{}}} of {} differ in size",
        join(a.0, ","),
        a.1,
        join(b.0, ","),
        b.1
    );
    Ok(())
}
