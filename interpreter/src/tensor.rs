//! Row-major arrays whose storage is shared until it is written.

use crate::error::{Cause, Result};
use crate::index::{View, element_count};
use crate::scalar::Scalar;
use hlojit_ir::{Array, ArrayShape, Dims, ElementType};
use std::sync::Arc;

/// An empty vector with room for `count` items, or an error where `Vec` would abort.
pub fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let bytes = count.saturating_mul(size_of::<T>());
    items.try_reserve_exact(count).map_err(|_| Cause::OutOfMemory { bytes })?;
    Ok(items)
}

/// Like `Iterator::collect`, but fails when memory does.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = reserve(items.len())?;
    collected.extend(items);
    Ok(collected)
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub element: ElementType,
    /// The size of each axis, or its bound if the axis is dynamic.
    pub dims: Dims,
    /// How much of each axis holds data, if any axis is dynamic.
    pub dynamic_sizes: Option<Box<Dims>>,
    bytes: Arc<Vec<u8>>,
}

impl Tensor {
    fn new(element: ElementType, dims: &[usize], bytes: Vec<u8>) -> Self {
        Self { element, dims: Dims::from_slice(dims), dynamic_sizes: None, bytes: Arc::new(bytes) }
    }

    pub fn from_array(array: &Array) -> Result<Self> {
        Ok(Self::new(array.shape().element, &array.shape().dims, collect(array.bytes().iter().copied())?))
    }

    pub fn to_array(&self) -> Result<Array> {
        Ok(Array::from_bytes(self.element, &self.dims, &self.bytes).map_err(Cause::Array)?)
    }

    /// A tensor with every bit clear.
    pub fn zeros(element: ElementType, dims: &[usize]) -> Result<Self> {
        let size = element_count(dims).saturating_mul(element.size());
        Ok(Self::new(element, dims, collect(std::iter::repeat_n(0, size))?))
    }

    /// One such tensor for each shape.
    pub fn zeros_for(shapes: &[&ArrayShape]) -> Result<Vec<Self>> {
        shapes.iter().map(|shape| Self::zeros(shape.element, &shape.dims)).collect()
    }

    /// A tensor of the given elements, in row-major order.
    pub fn from_elements(element: ElementType, dims: &[usize], elements: impl Iterator<Item = Scalar>) -> Result<Self> {
        let mut tensor = Self::zeros(element, dims)?;
        let mut writer = tensor.writer()?;
        elements.take(element_count(dims)).enumerate().for_each(|(offset, value)| writer.set(offset, value));
        Ok(tensor)
    }

    pub fn filled(value: Scalar, dims: &[usize]) -> Result<Self> {
        Self::from_elements(value.element, dims, std::iter::repeat(value))
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn count(&self) -> usize {
        element_count(&self.dims)
    }

    pub fn get(&self, offset: usize) -> Scalar {
        load(&self.bytes, self.element, offset)
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Scalar> {
        (0..self.count()).map(|offset| self.get(offset))
    }

    /// Write access, after copying the storage if it is shared.
    pub fn writer(&mut self) -> Result<Writer<'_>> {
        if Arc::strong_count(&self.bytes) > 1 {
            self.bytes = Arc::new(collect(self.bytes.iter().copied())?);
        }
        Ok(Writer { element: self.element, bytes: Arc::make_mut(&mut self.bytes).as_mut_slice() })
    }

    /// The same elements in the same order, under other axes.
    pub fn reshaped(&self, dims: &[usize]) -> Self {
        Self { dims: Dims::from_slice(dims), dynamic_sizes: None, ..self.clone() }
    }

    /// The view of every element.
    pub fn view(&self) -> View {
        View::row_major(&self.dims)
    }

    /// A copy of the elements that `view` selects.
    pub fn read(&self, view: &View) -> Result<Self> {
        Self::from_elements(self.element, &view.dims, view.offsets().map(|offset| self.get(offset)))
    }

    /// Overwrites the elements that `view` selects with those of `source`.
    pub fn write(&mut self, view: &View, source: &Self) -> Result<()> {
        let mut writer = self.writer()?;
        view.offsets().zip(source.elements()).for_each(|(offset, value)| writer.set(offset, value));
        Ok(())
    }
}

/// Exclusive access to the elements of a tensor.
pub struct Writer<'a> {
    element: ElementType,
    bytes: &'a mut [u8],
}

impl Writer<'_> {
    pub fn get(&self, offset: usize) -> Scalar {
        load(self.bytes, self.element, offset)
    }

    pub fn set(&mut self, offset: usize, value: Scalar) {
        debug_assert_eq!(value.element, self.element);
        match self.element.size() {
            1 => self.bytes[offset] = value.bits as u8,
            2 => self.bytes.as_chunks_mut().0[offset] = (value.bits as u16).to_ne_bytes(),
            4 => self.bytes.as_chunks_mut().0[offset] = (value.bits as u32).to_ne_bytes(),
            8 => self.bytes.as_chunks_mut().0[offset] = (value.bits as u64).to_ne_bytes(),
            _ => self.bytes.as_chunks_mut().0[offset] = value.bits.to_ne_bytes(),
        }
    }
}

fn load(bytes: &[u8], element: ElementType, offset: usize) -> Scalar {
    let bits = match element.size() {
        1 => bytes[offset].into(),
        2 => u16::from_ne_bytes(bytes.as_chunks().0[offset]).into(),
        4 => u32::from_ne_bytes(bytes.as_chunks().0[offset]).into(),
        8 => u64::from_ne_bytes(bytes.as_chunks().0[offset]).into(),
        _ => u128::from_ne_bytes(bytes.as_chunks().0[offset]),
    };
    Scalar { element, bits }
}
