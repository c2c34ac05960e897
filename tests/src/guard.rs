//! Arrays beside a page that cannot be touched, so that code which reads or writes past them crashes at once.
#![allow(unsafe_code)]

use hlojit::{Array, ArrayMut, ArrayRef, ArrayShape};
use region::{Allocation, Protection};
use std::slice;

/// Which end of an array touches a guard page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GuardPage {
    /// The array starts right after one.
    Before,
    /// The array ends at one, and so its start may be aligned to no more than an element.
    #[default]
    After,
}

/// A copy of an array, in pages of its own between two guard pages.
pub(crate) struct GuardedArray {
    shape: ArrayShape,
    pages: Allocation,
    /// Where the elements start within `pages`, and their size, in bytes.
    offset: usize,
    length: usize,
}

impl GuardedArray {
    pub fn new(array: &Array, guard: GuardPage) -> Self {
        let page = region::page::size();
        let length = array.bytes().len();
        let usable = length.max(1).next_multiple_of(page);
        let pages = region::alloc(usable + 2 * page, Protection::NONE).expect("cannot map pages for an array");
        // SAFETY: these are the inner pages of a new mapping, to which nothing refers yet.
        unsafe { region::protect(pages.as_ptr::<u8>().add(page), usable, Protection::READ_WRITE) }
            .expect("cannot make the pages of an array writable");
        let offset = match guard {
            GuardPage::Before => page,
            GuardPage::After => page + usable - length,
        };
        let mut guarded = Self { shape: array.shape().clone(), pages, offset, length };
        guarded.parts_mut().1.copy_from_slice(array.bytes());
        guarded
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the range lies in the inner pages, which are readable, start as zeros and live as long as `self`.
        unsafe { slice::from_raw_parts(self.pages.as_ptr::<u8>().add(self.offset), self.length) }
    }

    pub fn view(&self) -> ArrayRef<'_> {
        ArrayRef::from_bytes(self.shape.element, &self.shape.dims, self.bytes()).expect("this is a copy of an array")
    }

    fn parts_mut(&mut self) -> (&ArrayShape, &mut [u8]) {
        // SAFETY: as in `bytes`. The pages are writable too, and `self` is borrowed exclusively.
        let bytes = unsafe { slice::from_raw_parts_mut(self.pages.as_mut_ptr::<u8>().add(self.offset), self.length) };
        (&self.shape, bytes)
    }

    pub fn view_mut(&mut self) -> ArrayMut<'_> {
        let (shape, bytes) = self.parts_mut();
        ArrayMut::from_bytes(shape.element, &shape.dims, bytes).expect("the bytes fit the shape")
    }

    /// Takes the bytes as they are, so that a comparison reports an element that was never written.
    pub fn to_array(&self) -> Array {
        let mut array = Array::zeros(&self.shape);
        array.bytes_mut().copy_from_slice(self.bytes());
        array
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal;

    #[test]
    fn the_next_byte_is_out_of_reach() {
        let array = literal("s16[3] {1, 2, 3}");
        for (guard, outside) in [(GuardPage::Before, -1), (GuardPage::After, 6)] {
            let guarded = GuardedArray::new(&array, guard);
            assert_eq!(guarded.view(), array.view());
            let neighbour = guarded.bytes().as_ptr().wrapping_offset(outside);
            assert_eq!(region::query(neighbour).unwrap().protection(), Protection::NONE);
        }
    }
}
