//! Convolutions and their gradients, as matrix products that read the input in place.
//!
//! `segments` cuts each spatial axis where the taps that meet the input change, which removes padding and holes.
//! What remains are `subproducts`, each a product of matrices whose rows and terms are loop nests (`nest`), and `tiles`
//! computes those. The gradients are the same product with other strides. `long_windows` takes the convolutions whose
//! borders would be too many segments.

mod long_windows;
mod nest;
mod plan;
mod segments;
mod shape;
mod subproducts;
#[cfg(test)]
mod tests;
mod tiles;

pub use shape::{ConvolutionShape, LaneAxis, SharedAxis, SpatialAxis, Strides};

use crate::shared::Shared;
use crate::simd::with_vector;
use crate::target::Target;
use crate::workers::share;
use crate::{Call, Failure, Routine};
use long_windows::Blocks;
use plan::{Plan, Planner, Tuning};
use subproducts::{Arrays, Job, Worker};
use tiles::ROW_UNIT;

/// With this many tasks for each thread, one more or less does not matter.
const TASKS_PER_THREAD: usize = 4;

/// The rows over which packing the kernel again is cheap.
const ROWS_PER_PACKING: usize = 16 * ROW_UNIT;

/// A convolution, as a [`Routine`] with the buffers `[input, kernel, output]`.
///
/// The output's strides must describe a dense array. The buffer holds [`Self::slices`] of them, which are overwritten
/// and whose sum is the result. On one machine, the order of each sum depends on the shape alone.
#[derive(Debug)]
pub struct Convolution {
    plan: Plan,
}

impl Convolution {
    /// Plans the convolution for `target`.
    pub fn new(shape: ConvolutionShape, target: Target) -> Self {
        Self::with(shape, target, Tuning::new(target.caches))
    }

    fn with(shape: ConvolutionShape, target: Target, tuning: Tuning) -> Self {
        Self { plan: with_vector(target, shape.precision, Planner { shape, tuning }) }
    }

    /// Whether [`LaneAxis::Places`] fills its vectors at the borders too, for a last spatial axis like this.
    pub fn vectorises_borders(taps: usize, kernel_dilation: usize, output_size: usize) -> bool {
        long_windows::is_long(taps, kernel_dilation, output_size)
    }

    /// The number of partial results.
    pub fn slices(&self) -> usize {
        self.plan.slices
    }

    fn jobs(&self) -> usize {
        self.plan.panels[0].size * self.plan.panels[1].size * self.plan.slices
    }

    /// How many parts to cut the jobs into, and how many pieces their rows. Neither changes a sum.
    fn cuts(&self, threads: usize) -> (usize, usize) {
        let plan = &self.plan;
        let affordable = plan.cycles / plan.tuning.task_cycles;
        let threads = threads.min(affordable);
        if threads <= 1 {
            return (1, 1);
        }
        let tasks = threads * TASKS_PER_THREAD.min(affordable / threads);
        let parts = self.jobs().min(tasks);
        let least_rows = if plan.packing.is_some() { ROWS_PER_PACKING } else { 4 * ROW_UNIT };
        (parts, (tasks / parts).min(plan.shape.rows() / least_rows).max(threads.div_ceil(parts)))
    }

    fn worker_bytes(&self) -> usize {
        self.plan.packing.as_ref().map_or(0, |packing| packing.bytes)
    }

    /// The part of the work that a job is, given the whole arrays.
    fn job(&self, job: usize, mut arrays: Arrays) -> Job {
        let Plan { shape, panels: [inner, outer], tiles, slices, output_bytes, .. } = &self.plan;
        let (panel, rest) = (job % inner.size, job / inner.size);
        let slice = rest / outer.size;
        for (index, Strides { input, kernel, output }) in [(panel, inner.strides), (rest % outer.size, outer.strides)] {
            arrays.input = arrays.input.wrapping_add(index * input);
            arrays.kernel = arrays.kernel.wrapping_add(index * kernel);
            arrays.output = arrays.output.wrapping_add(index * output);
        }
        arrays.output = arrays.output.wrapping_add(slice * output_bytes);
        let columns = match shape.lanes {
            LaneAxis::Filters => shape.filters.size - panel * tiles.width,
            LaneAxis::Groups => shape.groups.size - panel * tiles.width,
            LaneAxis::Places | LaneAxis::Features => tiles.width,
        };
        Job { arrays, columns: columns.min(tiles.width), features: share(shape.features.size, *slices, slice) }
    }
}

impl Routine for Convolution {
    fn scratch_bytes(&self, threads: usize) -> usize {
        threads * self.worker_bytes()
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let (buffers, scratch) = (Shared::each(call.buffers), Shared::new(call.scratch));
        if let Some((count, kernel)) = self.plan.long_windows {
            // Blocks near a border have fewer taps, so it takes more tasks to even out the threads.
            let wanted = 4 * TASKS_PER_THREAD * call.device.workers().count();
            let tasks = (self.plan.cycles / self.plan.tuning.task_cycles).clamp(1, wanted.min(count));
            call.device.for_each_until_stopped(tasks, |task, _| {
                let blocks = Blocks { shape: &raw const self.plan.shape, numbers: share(count, tasks, task) };
                // SAFETY: the caller guarantees the buffers, and no other task has these blocks.
                unsafe { kernel(&blocks, buffers[0].at(0), buffers[1].at(0), buffers[2].at(0)) };
            });
            return Ok(());
        }
        let (parts, pieces) = self.cuts(call.device.workers().count());
        call.device.for_each_until_stopped(parts * pieces, |task, worker| {
            let arrays = Arrays { input: buffers[0].at(0), kernel: buffers[1].at(0), output: buffers[2].at(0) };
            let mut worker = Worker::new(&self.plan, scratch.at(worker * self.worker_bytes()), task % pieces, pieces);
            for job in share(self.jobs(), parts, task / pieces) {
                // SAFETY: the caller guarantees the buffers, in which every job lies. No other task has this piece of
                // this job, and none that runs now has this worker's scratch memory.
                unsafe { worker.run(self.job(job, arrays)) };
            }
        });
        Ok(())
    }
}
