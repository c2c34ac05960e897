//! The inner loops that `hlojit-linalg` borrows, as safe functions on its matrices.

use std::marker::PhantomData;

use hlojit_linalg::{Kernels, Machine, MatMut, MatRef};

use super::{columns, product, substitution};
use crate::precision::Precision;
use crate::simd::{Vector, WithVector, with_vector};
use crate::target::{InstructionSet, Target};

pub(super) fn machine(target: Target) -> Machine {
    Machine {
        single: with_vector(target, Precision::F32, Choose(PhantomData)),
        double: with_vector(target, Precision::F64, Choose(PhantomData)),
        may_use_wide_vectors: target.instruction_set() != InstructionSet::Baseline,
    }
}

/// `T` must be the element of the vector. The kernels rely on that when they cast pointers.
struct Choose<T>(PhantomData<T>);

impl<T: Copy> WithVector for Choose<T> {
    type Output = Kernels<T>;

    fn apply<V: Vector>(self) -> Kernels<T> {
        assert_eq!(size_of::<T>(), size_of::<V::Element>());
        Kernels {
            product: |c, a, b, subtract| product::multiply::<V>(View::of_mut(c), View::of(a), View::of(b), subtract),
            copy: |target, source| product::copy::<V>(View::of_mut(target), View::of(source)),
            substitute: |a, b, how| substitution::substitute::<V>(View::of(a), View::of_mut(b), how),
            transposed_times: |y, a, x| columns::transposed_times::<V>(cast_mut(y), View::of(a), cast(x)),
            subtract_times: |y, a, x| columns::subtract_times::<V>(cast_mut(y), View::of(a), cast(x)),
            add_symmetric_times: |y, a, x| columns::add_symmetric_times::<V>(cast_mut(y), View::of(a), cast(x)),
            reflect: |c, tail, tau| columns::reflect::<V>(View::of_mut(c), cast(tail), cast(&[tau])[0]),
        }
    }
}

fn cast<T, E>(values: &[T]) -> &[E] {
    // SAFETY: `Choose` calls this with two names for one type.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
}

fn cast_mut<T, E>(values: &mut [T]) -> &mut [E] {
    // SAFETY: As for `cast`.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) }
}

/// A matrix that is borrowed for one call of a kernel, which writes only the one that was borrowed for that.
#[derive(Clone, Copy)]
pub(super) struct View<E> {
    start: *mut E,
    pub rows: usize,
    pub columns: usize,
    /// In elements, from one row to the next and from one column to the next.
    pub strides: [usize; 2],
}

impl<E> View<E> {
    fn of<T>(a: MatRef<'_, T>) -> Self {
        assert!(a.row_stride() >= 0 && a.col_stride() >= 0);
        let strides = [a.row_stride() as usize, a.col_stride() as usize];
        Self { start: a.as_ptr().cast_mut().cast(), rows: a.nrows(), columns: a.ncols(), strides }
    }

    fn of_mut<T>(a: MatMut<'_, T>) -> Self {
        Self { start: a.as_ptr_mut().cast(), ..Self::of(a.as_ref()) }
    }

    /// A row-major matrix of the same size.
    ///
    /// # Safety
    ///
    /// `start` must have room for it while it is in use.
    pub unsafe fn moved_to(self, start: *mut E, stride: usize) -> Self {
        Self { start, strides: [stride, 1], ..self }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> *mut E {
        self.start.wrapping_add(row * self.strides[0] + column * self.strides[1])
    }

    /// At most so many rows and columns from a corner within the matrix.
    #[inline(always)]
    pub fn part(self, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        let (rows, columns) = (rows.min(self.rows - row), columns.min(self.columns - column));
        Self { start: self.at(row, column), rows, columns, ..self }
    }

    pub fn is_row_major(&self) -> bool {
        self.strides[1] == 1 || self.columns <= 1
    }

    pub fn is_column_major(&self) -> bool {
        self.strides[0] == 1 || self.rows <= 1
    }
}
