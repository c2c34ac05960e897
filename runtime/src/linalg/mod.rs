//! Lends workers and inner loops to `hlojit-linalg`, which factors or solves a batch of matrices.
//!
//! The workers share the batch, or else the work on each matrix. The results are the same either way.

mod columns;
mod kernels;
mod lanes;
mod product;
mod substitution;

use std::ops::Range;

use hlojit_linalg::{Problem, Solver, Threads};
use smallvec::SmallVec;

use crate::shared::Shared;
use crate::simd::CACHE_LINE;
use crate::target::Target;
use crate::workers::{TASKS_PER_WORKER, share};
use crate::{Call, Failure, Routine, Workers};
use lanes::{Group, Lanes};

/// Fewer multiplications than this are done before a second worker would have made a difference.
const TASK_MULTIPLICATIONS: usize = 8 << 10;

/// A matrix of fewer multiplications has no step that is worth sharing.
const SHARED_MATRIX_MULTIPLICATIONS: usize = 2 << 20;

/// Holds as many inputs, or outputs, as any problem has.
type Buffers<T> = SmallVec<[T; 5]>;

/// A batch of problems, as a [`Routine`] with the buffers that their op lists. No output overlaps an input.
#[derive(Debug)]
pub struct Linalg {
    solver: Solver,
    lanes: Option<Lanes>,
    batch: usize,
    worker_bytes: usize,
    /// What each worker's products take outside the scratch memory. As much more of that is asked for, and never
    /// touched, so that the memory limit counts it.
    packing_bytes: usize,
    /// The most tasks that the work is worth.
    tasks: usize,
    /// Whether one matrix is work enough for several workers.
    is_large: bool,
}

impl Linalg {
    /// Plans `batch` problems, at least one. The batch is the leading axis of every buffer.
    pub fn new(problem: Problem, batch: usize, target: Target) -> Self {
        let solver = Solver::new(problem, kernels::machine(target));
        let lanes = Lanes::new(problem, batch, target);
        let worker_bytes = solver
            .scratch_bytes()
            .max(lanes.as_ref().map_or(0, |lanes| lanes.scratch_bytes))
            .next_multiple_of(CACHE_LINE);
        let groups = batch.div_ceil(lanes.as_ref().map_or(1, |lanes| lanes.width));
        let tasks = (batch.saturating_mul(problem.cost()) / TASK_MULTIPLICATIONS).clamp(1, groups);
        let is_large = lanes.is_none() && problem.cost() >= SHARED_MATRIX_MULTIPLICATIONS;
        Self { solver, lanes, batch, worker_bytes, packing_bytes: problem.packing_bytes(), tasks, is_large }
    }

    /// Workers do best on matrices of their own, unless that leaves half of them idle.
    fn shares_matrices(&self, threads: usize) -> bool {
        self.is_large && 2 * self.batch <= threads
    }
}

impl Threads for Workers {
    fn count(&self) -> usize {
        self.count()
    }

    fn for_each(&self, tasks: usize, body: &(dyn Fn(usize) + Sync)) {
        self.for_each(tasks, &|task, _| body(task));
    }
}

impl Routine for Linalg {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let (own, packing) = match self.shares_matrices(threads) {
            true => (1, threads),
            false if self.tasks == 1 => (1, 1),
            false => (threads, threads),
        };
        let alignment = if self.worker_bytes == 0 { 0 } else { CACHE_LINE };
        (self.worker_bytes.saturating_mul(own).saturating_add(alignment))
            .saturating_add(self.packing_bytes.saturating_mul(packing))
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (inputs, outputs) = Shared::each(call.buffers).split_at(self.solver.input_bytes().len());
        // The order of some sums depends on the alignment.
        let scratch = Shared::new(call.scratch).skip(call.scratch.addr().wrapping_neg() % CACHE_LINE);
        let workers = call.device.workers();
        let threads = self.shares_matrices(workers.count()).then_some(workers as &dyn Threads);
        let with_buffers = |matrices: Range<usize>, worker: usize, body: &mut dyn FnMut(Group<'_, '_>)| {
            let inputs = inputs.iter().zip(self.solver.input_bytes());
            let outputs = outputs.iter().zip(self.solver.output_bytes());
            let part = |bytes: usize| matrices.start * bytes..matrices.end * bytes;
            // SAFETY: The caller guarantees the buffers. Each matrix is in one task, and a worker runs one at a time.
            let (inputs, mut outputs, scratch): (Buffers<_>, Buffers<_>, _) = unsafe {
                (
                    inputs.map(|(buffer, &bytes)| buffer.slice(part(bytes))).collect(),
                    outputs.map(|(buffer, &bytes)| buffer.slice_mut(part(bytes))).collect(),
                    scratch.skip(worker * self.worker_bytes).slice_mut(0..self.worker_bytes),
                )
            };
            body(Group { count: matrices.len(), inputs: &inputs, outputs: &mut outputs, scratch });
        };
        let one_by_one = |matrices: Range<usize>, worker: usize| {
            with_buffers(matrices, worker, &mut |Group { count, inputs, outputs, scratch }| {
                self.solver.solve(count, inputs, outputs, scratch, threads);
            });
        };
        let width = self.lanes.as_ref().map_or(1, |lanes| lanes.width);
        let groups = self.batch.div_ceil(width);
        let solve = |groups: Range<usize>, worker: usize| {
            let Some(lanes) = &self.lanes else { return one_by_one(groups, worker) };
            for first in groups.map(|group| group * width) {
                let mut refused = None;
                with_buffers(first..self.batch.min(first + width), worker, &mut |group| {
                    refused = Some(lanes.solve(group))
                });
                refused.into_iter().flatten().for_each(|lane| one_by_one(first + lane..first + lane + 1, worker));
            }
        };
        if self.tasks == 1 || threads.is_some() {
            solve(0..groups, 0);
        } else {
            let tasks = self.tasks.min(workers.count() * TASKS_PER_WORKER);
            workers.for_each(tasks, &|task, worker| solve(share(groups, tasks, task), worker));
        }
        Ok(())
    }
}
