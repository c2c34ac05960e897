//! The way in: picks the algorithm and the element type for a problem.

use num_complex::{Complex32, Complex64};

use crate::buffers::Buffers;
use crate::hermitian::{self, Half};
use crate::machine::{MACHINE, Machine, Threads, Workers};
use crate::number::Number;
use crate::scratch::Scratch;
use crate::{
    Element, Failure, Op, Outcome, Problem, cholesky, eig, hessenberg, lu, qr, schur, svd, triangular, tridiagonal,
};

/// The `info` of an iteration that did not converge.
const FAILED: i32 = 1;

/// The `info` by which `gesdd` and `geev` refuse a matrix that is not finite.
const INVALID_MATRIX: i32 = -4;

/// A number of bytes that leaves room to add to it.
const MORE_THAN_ANY_MACHINE: usize = usize::MAX >> 12;

/// Solves one [`Problem`] for any number of matrices.
#[derive(Debug)]
pub struct Solver {
    problem: Problem,
    solve: fn(&Problem, Buffers<'_, '_>, Scratch<'_>),
    input_bytes: Vec<usize>,
    output_bytes: Vec<usize>,
    scratch_bytes: usize,
    machine: Machine,
}

impl Solver {
    /// Plans the work.
    pub fn new(problem: Problem, machine: Machine) -> Self {
        match problem.element {
            Element::F32 => Self::of::<f32>(problem, machine),
            Element::F64 => Self::of::<f64>(problem, machine),
            Element::C64 => Self::of::<Complex32>(problem, machine),
            Element::C128 => Self::of::<Complex64>(problem, machine),
        }
    }

    fn of<T: Number>(problem: Problem, machine: Machine) -> Self {
        let [input_bytes, output_bytes] = problem.buffer_bytes();
        let scratch_bytes = scratch_bytes::<T>(&problem);
        Self { problem, solve: solve::<T>, input_bytes, output_bytes, scratch_bytes, machine }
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
    pub fn solve(
        &self,
        count: usize,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        threads: Option<&dyn Threads>,
    ) {
        MACHINE.set(Some(self.machine));
        for index in 0..count {
            let inputs = inputs.iter().zip(&self.input_bytes);
            let outputs = outputs.iter_mut().zip(&self.output_bytes);
            (self.solve)(
                &self.problem,
                Buffers { index, inputs, outputs },
                Scratch { bytes: scratch, workers: Workers(threads) },
            );
        }
    }
}

fn scratch_bytes<T: Number>(&Problem { op, m, n, .. }: &Problem) -> usize {
    let bytes = match op {
        Op::Cholesky { .. } | Op::TriangularSolve(_) | Op::TridiagonalSolve => 0,
        Op::Lu => lu::factor_bytes::<T>(m, n),
        Op::PerturbedTridiagonalSolve => tridiagonal::perturbed_bytes::<T>(m),
        Op::Qr => qr::factor_bytes::<T>(m, n),
        Op::PivotedQr => qr::pivoted_bytes::<T>(m, n),
        Op::HouseholderProduct { .. } => qr::expand_bytes::<T>(m, n),
        Op::HouseholderMultiply { reflectors, left, .. } => qr::multiply_bytes::<T>([m, n], reflectors, left),
        Op::Hessenberg { .. } => hessenberg::factor_bytes::<T>(n),
        Op::Tridiagonalise { .. } => hermitian::factor_bytes::<T>(n),
        Op::Svd { left, right } => svd::decompose_bytes::<T>([m, n], [left, right]),
        Op::Eigh { vectors, .. } => hermitian::decompose_bytes::<T>(n, vectors),
        Op::Eig { left, right } => eig::decompose_bytes::<T>(n, left || right),
        Op::Schur { vectors } => schur::decompose_bytes::<T>(n, vectors),
    };
    bytes.min(MORE_THAN_ANY_MACHINE as u128) as usize
}

fn solve<T: Number>(&Problem { op, m, n, .. }: &Problem, mut io: Buffers<'_, '_>, scratch: Scratch<'_>) {
    match op {
        Op::Cholesky { lower } => {
            let info = cholesky::factor::<T>(io.input(), io.output(), n, lower, scratch.workers);
            io.report(info as i32);
        }
        Op::Lu => {
            let info = lu::factor::<T>(io.input(), [m, n], io.output(), io.output(), scratch);
            io.report(info as i32);
        }
        Op::TriangularSolve(triangle) => {
            triangular::solve::<T>(io.input(), triangle, io.input(), io.output(), [m, n], scratch.workers)
        }
        Op::TridiagonalSolve => {
            let info = tridiagonal::solve::<T>([io.copy(), io.copy(), io.copy()], io.copy(), n);
            io.report(info as i32);
        }
        Op::PerturbedTridiagonalSolve => {
            tridiagonal::solve_perturbed::<T>([io.input(), io.input(), io.input()], io.copy(), n, scratch);
        }
        Op::Qr => qr::factor::<T>(io.input(), [m, n], io.output(), io.output(), scratch),
        Op::PivotedQr => qr::factor_pivoted::<T>(io.input(), [m, n], io.output(), io.copy(), io.output(), scratch),
        Op::HouseholderProduct { .. } => qr::expand::<T>(io.input(), [m, n], io.input(), io.output(), scratch),
        Op::HouseholderMultiply { left, adjoint, .. } => {
            qr::multiply::<T>([io.input(), io.input(), io.input()], [m, n], left, adjoint, io.output(), scratch);
        }
        Op::Hessenberg { start, end } => {
            hessenberg::factor::<T>(io.input(), start..end, io.output(), io.output(), scratch);
            io.report(0);
        }
        Op::Tridiagonalise { lower } => {
            let half = Half { n, lower };
            hermitian::factor::<T>(io.input(), half, io.output(), [io.output(), io.output()], io.output(), scratch);
            io.report(0);
        }
        Op::Svd { .. } => {
            let values = io.output();
            let [left, right] = [io.output(), io.output()];
            let outcome = svd::decompose::<T>(io.input(), [m, n], values, [left, right], scratch);
            io.report(info(outcome, INVALID_MATRIX, values, [left, right]));
        }
        Op::Eigh { lower, .. } => {
            let vectors = io.output();
            let values = io.output();
            let outcome = hermitian::decompose::<T>(io.input(), Half { n, lower }, values, vectors, scratch);
            io.report(info(outcome, FAILED, values, [vectors]));
        }
        Op::Eig { .. } => {
            let [values, left, right] = [io.output(), io.output(), io.output()];
            let outcome = eig::decompose::<T>(io.input(), values, [left, right], scratch);
            io.report(info(outcome, INVALID_MATRIX, values, [left, right]));
        }
        Op::Schur { .. } => {
            let [form, vectors] = [io.output(), io.output()];
            let values = io.output();
            let outcome = schur::decompose::<T>(io.input(), [form, vectors], values, scratch);
            io.report(info(outcome, FAILED, values, [form, vectors]));
        }
    }
}

/// The `info` of an iteration. If that failed, its results become NaN.
fn info<V: Number, T: Number, const N: usize>(
    outcome: Outcome,
    if_not_finite: i32,
    values: &mut [V],
    matrices: [&mut [T]; N],
) -> i32 {
    let Err(failure) = outcome else { return 0 };
    values.fill(V::not_a_number());
    matrices.into_iter().for_each(|matrix| matrix.fill(T::not_a_number()));
    match failure {
        Failure::NotFinite => if_not_finite,
        Failure::NoConvergence => FAILED,
    }
}
