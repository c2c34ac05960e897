//! The memory that one run needs beside its arguments and results. A large arena is borrowed from the
//! process's pool for the length of the run, and the rest is kept from run to run.

use super::Error;
use super::error::Cause;
use hlojit_ir::pool::{self, Reservation};
use hlojit_ir::{Array, ArrayShape, ElementType};
use hlojit_runtime::lock;
use std::ptr;
use std::sync::Mutex;

/// What generated code is handed on one device.
pub(super) struct Frame {
    /// The addresses of the arguments, then of the results. They mean nothing outside the run that set them.
    pub(super) buffers: Box<[*mut u8]>,
    /// The start of `arena_owner`'s bytes, which are reached through this pointer only.
    pub(super) arena: *mut u8,
    arena_owner: Option<Array>,
}

// SAFETY: a frame only holds addresses. Whoever follows them vouches for that in an `unsafe` block of their own.
unsafe impl Send for Frame {}
// SAFETY: as above.
unsafe impl Sync for Frame {}

#[derive(Clone, Copy)]
pub(super) struct FrameSize {
    pub(super) buffers: usize,
    pub(super) arena: usize,
}

/// The frames of one run.
type Workspace = Vec<Frame>;

/// Lends each run a workspace of its own. There are as many as runs have ever overlapped.
pub(super) struct WorkspacePool {
    sizes: Vec<FrameSize>,
    idle: Mutex<Vec<Workspace>>,
    _reservation: Reservation,
}

impl WorkspacePool {
    /// Allocates nothing until the first run.
    pub(super) fn new(sizes: Vec<FrameSize>) -> Self {
        let arena_bytes = sizes.iter().map(|size| size.arena).fold(0, usize::saturating_add);
        Self { sizes, idle: Mutex::default(), _reservation: Reservation::new(arena_bytes) }
    }

    pub(super) fn arena_sizes(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|size| size.arena)
    }

    /// Calls `run` with frames that no other run is using.
    pub(super) fn lend<T>(&self, run: impl FnOnce(&mut [Frame]) -> Result<T, Error>) -> Result<T, Error> {
        let recycled = lock(&self.idle).pop();
        let mut workspace = recycled.unwrap_or_else(|| self.sizes.iter().map(Frame::new).collect());
        for (frame, size) in workspace.iter_mut().zip(&self.sizes).filter(|(frame, _)| frame.arena_owner.is_none()) {
            frame.take_arena(size.arena)?;
        }
        let outcome = run(&mut workspace);
        // The pool hands out its latest block first, so in this order each device gets its own arena again.
        for frame in workspace.iter_mut().rev() {
            frame.arena_owner.take_if(|arena| arena.shape().dims[0] >= pool::MIN_POOLED_BYTES);
        }
        lock(&self.idle).push(workspace);
        outcome
    }
}

impl Frame {
    fn new(size: &FrameSize) -> Self {
        Self { buffers: vec![ptr::null_mut(); size.buffers].into(), arena: ptr::null_mut(), arena_owner: None }
    }

    fn take_arena(&mut self, bytes: usize) -> Result<(), Error> {
        let arena = pool::take(&ArrayShape::new(ElementType::U8, &[bytes]))
            .map_err(|_| Error::new(Cause::OutOfMemory { bytes, purpose: "intermediate values".to_owned() }))?;
        self.arena = self.arena_owner.insert(arena).bytes_mut().as_mut_ptr();
        Ok(())
    }
}
