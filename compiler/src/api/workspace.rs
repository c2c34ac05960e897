//! The memory that one run needs beside its arguments and results, kept from run to run.

use super::Error;
use super::error::Cause;
use hlojit_ir::{Array, ArrayShape, ElementType};
use hlojit_runtime::lock;
use std::ptr;
use std::sync::Mutex;

/// What generated code is handed on one device.
pub(super) struct Frame {
    /// The addresses of the arguments, then of the results. They mean nothing outside the run that set them.
    pub(super) buffers: Box<[*mut u8]>,
    /// The start of `_arena_owner`'s bytes, which are reached through this pointer only.
    pub(super) arena: *mut u8,
    _arena_owner: Array,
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
}

impl WorkspacePool {
    /// Allocates nothing until the first run.
    pub(super) fn new(sizes: Vec<FrameSize>) -> Self {
        Self { sizes, idle: Mutex::default() }
    }

    pub(super) fn arena_sizes(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|size| size.arena)
    }

    /// Calls `run` with frames that no other run is using.
    pub(super) fn lend<T>(&self, run: impl FnOnce(&mut [Frame]) -> Result<T, Error>) -> Result<T, Error> {
        let recycled = lock(&self.idle).pop();
        let mut workspace = match recycled {
            Some(workspace) => workspace,
            None => self.sizes.iter().map(Self::new_frame).collect::<Result<_, _>>()?,
        };
        let outcome = run(&mut workspace);
        lock(&self.idle).push(workspace);
        outcome
    }

    fn new_frame(&FrameSize { buffers, arena: bytes }: &FrameSize) -> Result<Frame, Error> {
        let mut arena = Array::try_zeros(&ArrayShape::new(ElementType::U8, &[bytes]))
            .map_err(|_| Error::new(Cause::OutOfMemory { bytes, purpose: "intermediate values".to_owned() }))?;
        let buffers = vec![ptr::null_mut(); buffers].into();
        Ok(Frame { buffers, arena: arena.bytes_mut().as_mut_ptr(), _arena_owner: arena })
    }
}
