//! Shares a batch of matrices among the workers, for `hlojit-linalg` to factor or solve.
//!
//! One thread works on each matrix, so the results do not depend on the number of threads.

use std::ops::Range;

use hlojit_linalg::{Problem, Solver};
use smallvec::SmallVec;

use crate::shared::Shared;
use crate::simd::CACHE_LINE;
use crate::target::{InstructionSet, Target};
use crate::workers::{TASKS_PER_WORKER, share};
use crate::{Call, Failure, Routine};

/// Fewer multiplications than this are done before a second worker would have made a difference.
const TASK_MULTIPLICATIONS: usize = 8 << 10;

/// Holds as many inputs, or outputs, as any problem has.
type Buffers<T> = SmallVec<[T; 5]>;

/// A batch of problems, as a [`Routine`] with the buffers that their op lists. No output overlaps an input.
#[derive(Debug)]
pub struct Linalg {
    solver: Solver,
    batch: usize,
    worker_bytes: usize,
    /// What each worker's products take outside the scratch memory. As much more of that is asked for, and never
    /// touched, so that the memory limit counts it.
    packing_bytes: usize,
    /// The most tasks that the work is worth.
    tasks: usize,
}

impl Linalg {
    /// Plans `batch` problems, at least one. The batch is the leading axis of every buffer.
    pub fn new(problem: Problem, batch: usize, target: Target) -> Self {
        let solver = Solver::new(problem).with_wide_vectors(target.instruction_set() != InstructionSet::Baseline);
        let worker_bytes = solver.scratch_bytes().next_multiple_of(CACHE_LINE);
        let tasks = (batch.saturating_mul(problem.cost()) / TASK_MULTIPLICATIONS).clamp(1, batch);
        Self { solver, batch, worker_bytes, packing_bytes: problem.packing_bytes(), tasks }
    }
}

impl Routine for Linalg {
    fn scratch_bytes(&self, threads: usize) -> usize {
        (self.worker_bytes + self.packing_bytes).saturating_mul(if self.tasks == 1 { 1 } else { threads })
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (inputs, outputs) = Shared::each(call.buffers).split_at(self.solver.input_bytes().len());
        let scratch = Shared::new(call.scratch);
        let solve = |matrices: Range<usize>, worker: usize| {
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
            self.solver.solve(matrices.len(), &inputs, &mut outputs, scratch);
        };
        if self.tasks == 1 {
            solve(0..self.batch, 0);
        } else {
            let workers = call.device.workers();
            let tasks = self.tasks.min(workers.count() * TASKS_PER_WORKER);
            workers.for_each(tasks, &|task, worker| solve(share(self.batch, tasks, task), worker));
        }
        Ok(())
    }
}
