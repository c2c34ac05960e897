//! Turns the addresses of a batch into the slices of one problem, so that the algorithms are safe code.

use faer::dyn_stack::MemStack;
use num_complex::Complex;

use super::number::Number;
use super::{LinalgOp, LinalgShape, cholesky, eig, lu, qr, spectral, triangular, tridiagonal};
use crate::shared::Shared;

/// One problem of a batch, and the scratch memory of the worker that has it.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    buffers: &'a [Shared<u8>],
    index: usize,
    scratch: Shared<u8>,
    scratch_bytes: usize,
}

impl<'a> Item<'a> {
    pub fn first(buffers: &'a [*mut u8], scratch: *mut u8, scratch_bytes: usize) -> Self {
        Self { buffers: Shared::each(buffers), index: 0, scratch: Shared::new(scratch), scratch_bytes }
    }

    pub fn at(&self, index: usize, worker: usize) -> Self {
        Self { index, scratch: self.scratch.skip(worker * self.scratch_bytes), ..*self }
    }

    /// The buffer must hold `length` elements for each problem.
    unsafe fn input<T>(&self, buffer: usize, length: usize) -> &'a [T] {
        if length == 0 {
            return &[];
        }
        // SAFETY: The caller's promise.
        unsafe { self.buffers[buffer].cast().slice(self.index * length..(self.index + 1) * length) }
    }

    /// As for `input`, and nothing else may refer to this problem's part.
    unsafe fn output<T>(&self, buffer: usize, length: usize) -> &'a mut [T] {
        if length == 0 {
            return &mut [];
        }
        // SAFETY: The caller's promise.
        unsafe { self.buffers[buffer].cast().slice_mut(self.index * length..(self.index + 1) * length) }
    }

    /// An output that starts as a copy of an input.
    unsafe fn copy<T: Copy>(&self, from: usize, to: usize, length: usize) -> &'a mut [T] {
        // SAFETY: The caller's promise for both buffers.
        let (input, output) = unsafe { (self.input(from, length), self.output(to, length)) };
        output.copy_from_slice(input);
        output
    }

    /// There must be scratch memory, to which nothing else refers.
    unsafe fn scratch<T>(&self) -> &'a mut [T] {
        // SAFETY: The caller's promise. Scratch memory is aligned to a cache line.
        unsafe { self.scratch.cast().slice_mut(0..self.scratch_bytes / size_of::<T>()) }
    }
}

/// # Safety
///
/// The buffers must be those that `shape` lists, and no other thread may have this problem or this scratch memory.
pub(super) unsafe fn solve<T: Number>(shape: &LinalgShape, item: Item<'_>) {
    let LinalgShape { op, m, n, .. } = *shape;
    let (size, k) = (m * n, m.min(n));
    let size_if = |wanted: bool| if wanted { size } else { 0 };
    // SAFETY: Each arm takes each buffer once, with the type and length that `LinalgOp` documents.
    unsafe {
        let report = |buffer: usize, info: usize| item.output(buffer, 1)[0] = info as i32;
        let stack = || MemStack::new(item.scratch());
        match op {
            LinalgOp::Cholesky { lower } => {
                report(2, cholesky::factor::<T>(item.input(0, size), item.output(1, size), n, lower));
            }
            LinalgOp::Lu => report(3, lu::factor::<T>(item.copy(0, 1, size), [m, n], item.output(2, k))),
            LinalgOp::TriangularSolve(triangle) => {
                triangular::solve::<T>(item.input(0, m * m), triangle, item.copy(1, 2, size), [m, n]);
            }
            LinalgOp::Qr => {
                qr::factor::<T>(item.input(0, size), [m, n], item.output(1, size), item.output(2, k), item.scratch());
            }
            LinalgOp::HouseholderProduct { reflectors } => {
                let (factors, tau) = (item.input(0, size), item.input(1, reflectors));
                qr::product::<T>(factors, [m, n], tau, item.output(2, size), item.scratch());
            }
            LinalgOp::Svd { left, right } => {
                let (s, vectors) = (item.output(1, k), [item.output(2, m * left), item.output(3, right * n)]);
                report(4, spectral::svd::<T>(item.input(0, size), [m, n], s, vectors, stack()));
            }
            LinalgOp::Eigh { lower, vectors } => {
                let (vectors, values) = (item.output(1, size_if(vectors)), item.output(2, n));
                report(3, spectral::eigh::<T>(item.input(0, size), lower, values, vectors, stack()));
            }
            LinalgOp::Eig { left, right } => {
                let values = item.output::<Complex<T::Part>>(1, n);
                let vectors = [item.output(2, size_if(left)), item.output(3, size_if(right))];
                report(4, eig::decompose::<T>(item.input(0, size), values, vectors, stack()));
            }
            LinalgOp::TridiagonalSolve => {
                let bands = [0, 1, 2].map(|band| item.copy(band, band + 4, m));
                report(8, tridiagonal::solve::<T>(bands, item.copy(3, 7, size), n));
            }
        }
    }
}
