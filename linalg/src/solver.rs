//! The way in: picks the algorithm and the element type for a problem.

use faer::dyn_stack::MemStack;
use num_complex::{Complex32, Complex64};

use crate::buffers::Buffers;
use crate::number::Number;
use crate::{Element, Op, Problem, cholesky, eig, lu, qr, spectral, triangular, tridiagonal};

/// Solves one [`Problem`] for any number of matrices.
#[derive(Debug)]
pub struct Solver {
    problem: Problem,
    solve: fn(&Problem, Buffers<'_, '_>, &mut [u8]),
    input_bytes: Vec<usize>,
    output_bytes: Vec<usize>,
    scratch_bytes: usize,
}

impl Solver {
    /// Plans the work.
    pub fn new(problem: Problem) -> Self {
        match problem.element {
            Element::F32 => Self::of::<f32>(problem),
            Element::F64 => Self::of::<f64>(problem),
            Element::C64 => Self::of::<Complex32>(problem),
            Element::C128 => Self::of::<Complex64>(problem),
        }
    }

    fn of<T: Number>(problem: Problem) -> Self {
        let [input_bytes, output_bytes] = problem.buffer_bytes();
        Self { problem, solve: solve::<T>, input_bytes, output_bytes, scratch_bytes: scratch_bytes::<T>(&problem) }
    }

    /// The bytes that one matrix takes in each input.
    pub fn input_bytes(&self) -> &[usize] {
        &self.input_bytes
    }

    /// The bytes that one matrix takes in each output.
    pub fn output_bytes(&self) -> &[usize] {
        &self.output_bytes
    }

    /// The scratch memory that [`Self::solve`] needs, whatever the number of matrices.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Solves the problem for `count` matrices, which follow each other in every buffer.
    ///
    /// # Panics
    ///
    /// If a buffer is missing, too short, or not aligned for its elements.
    pub fn solve(&self, count: usize, inputs: &[&[u8]], outputs: &mut [&mut [u8]], scratch: &mut [u8]) {
        for index in 0..count {
            let inputs = inputs.iter().zip(&self.input_bytes);
            let outputs = outputs.iter_mut().zip(&self.output_bytes);
            (self.solve)(&self.problem, Buffers { index, inputs, outputs }, scratch);
        }
    }
}

fn scratch_bytes<T: Number>(&Problem { op, m, n, .. }: &Problem) -> usize {
    match op {
        Op::Cholesky { .. } | Op::Lu | Op::TriangularSolve(_) | Op::TridiagonalSolve => 0,
        Op::Qr | Op::HouseholderProduct { .. } => qr::scratch(m, n) * size_of::<T>(),
        Op::Svd { left, right } => spectral::svd_scratch::<T::Wide>([m, n], [left, right]),
        Op::Eigh { vectors, .. } => spectral::eigh_scratch::<T::Wide>(n, vectors),
        Op::Eig { left, right } => eig::scratch::<T::Wide>(n, [left, right]),
    }
}

fn solve<T: Number>(&Problem { op, m, n, .. }: &Problem, mut io: Buffers<'_, '_>, scratch: &mut [u8]) {
    let info = match op {
        Op::Cholesky { lower } => cholesky::factor::<T>(io.input(), io.output(), n, lower),
        Op::Lu => lu::factor::<T>(io.copy(), [m, n], io.output()),
        Op::TriangularSolve(triangle) => return triangular::solve::<T>(io.input(), triangle, io.copy(), [m, n]),
        Op::Qr => {
            return qr::factor::<T>(io.input(), [m, n], io.output(), io.output(), bytemuck::cast_slice_mut(scratch));
        }
        Op::HouseholderProduct { .. } => {
            return qr::product::<T>(io.input(), [m, n], io.input(), io.output(), bytemuck::cast_slice_mut(scratch));
        }
        Op::Svd { .. } => {
            spectral::svd::<T>(io.input(), [m, n], io.output(), [io.output(), io.output()], stack(scratch))
        }
        Op::Eigh { lower, .. } => {
            let vectors = io.output();
            spectral::eigh::<T>(io.input(), lower, io.output(), vectors, stack(scratch))
        }
        Op::Eig { .. } => eig::decompose::<T>(io.input(), io.output(), [io.output(), io.output()], stack(scratch)),
        Op::TridiagonalSolve => tridiagonal::solve::<T>([io.copy(), io.copy(), io.copy()], io.copy(), n),
    };
    io.report(info as i32);
}

fn stack(scratch: &mut [u8]) -> &mut MemStack {
    // SAFETY: `faer` keeps only numbers there, so the bytes stay initialised.
    MemStack::new(unsafe { std::slice::from_raw_parts_mut(scratch.as_mut_ptr().cast(), scratch.len()) })
}
