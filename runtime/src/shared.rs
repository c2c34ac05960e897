//! Addresses that the tasks of one step share.

use std::ops::Range;
use std::slice;

/// The start of an array that tasks read, or divide among themselves. That of an empty array may be any address.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Shared<T>(*mut T);

// SAFETY: Sharing an address is harmless. Each access says why the tasks do not race.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub(crate) fn new(start: *const T) -> Self {
        Self(start.cast_mut())
    }

    /// Shares each address of a table.
    pub(crate) fn each(table: &[*mut T]) -> &[Self] {
        // SAFETY: `Self` is a transparent wrapper of the pointer.
        unsafe { slice::from_raw_parts(table.as_ptr().cast(), table.len()) }
    }

    pub(crate) fn cast<U>(self) -> Shared<U> {
        Shared(self.0.cast())
    }

    /// The array without its first `count` elements.
    pub(crate) fn skip(self, count: usize) -> Self {
        Self(self.at(count))
    }

    /// The address of an element.
    pub(crate) fn at(self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }

    /// # Safety
    ///
    /// The range is empty or within the array, and nothing writes it while the slice lives.
    pub(crate) unsafe fn slice<'a>(self, range: Range<usize>) -> &'a [T] {
        if range.is_empty() {
            return &[];
        }
        // SAFETY: The caller's promise.
        unsafe { slice::from_raw_parts(self.0.add(range.start), range.len()) }
    }

    /// # Safety
    ///
    /// The range is empty or within the array, and nothing else uses it while the slice lives.
    pub(crate) unsafe fn slice_mut<'a>(self, range: Range<usize>) -> &'a mut [T] {
        if range.is_empty() {
            return &mut [];
        }
        // SAFETY: The caller's promise.
        unsafe { slice::from_raw_parts_mut(self.0.add(range.start), range.len()) }
    }
}
