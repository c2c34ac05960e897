//! Asks for the memory of later tiles ahead of time.
//!
//! In a kernel of several stages, only the first and the last touch main memory, so the bus would idle while the
//! others compute. Requests that are spread between the stages let the two overlap.

use crate::fusion::Kernel;
use crate::graph::NodeId;

/// A smaller array is likely to be in the second-level cache already.
const MIN_ARRAY_BYTES: usize = 1 << 20;

/// A core has about this much in flight; it stalls on a longer request.
const REQUEST_BYTES: usize = 1024;

/// Along longer runs, the hardware's own prefetcher gets up to speed.
const MAX_TILE_BYTES: usize = 4096;

/// A part of an array to ask for, counted in bytes from the start of the current tile.
pub(super) struct Request {
    pub array: NodeId,
    pub slot: usize,
    pub offset: usize,
    pub bytes: usize,
}

/// The requests to make before each stage, for a tile of `rows` rows.
pub(super) fn requests(kernel: &Kernel, rows: usize) -> Vec<Vec<Request>> {
    let mut all = Vec::new();
    for &(array, slot) in &kernel.streams {
        let array_bytes = kernel.nodes[array].bytes();
        let tile_bytes = array_bytes / kernel.rows * rows;
        if kernel.stages.len() > 1 && array_bytes >= MIN_ARRAY_BYTES && tile_bytes <= MAX_TILE_BYTES {
            all.extend((0..tile_bytes).step_by(REQUEST_BYTES).map(|start| Request {
                array,
                slot,
                offset: MAX_TILE_BYTES + start,
                bytes: REQUEST_BYTES.min(tile_bytes - start),
            }));
        }
    }
    let (mut by_stage, count) = (Vec::from_iter(kernel.stages.iter().map(|_| Vec::new())), all.len());
    for (number, request) in all.into_iter().enumerate() {
        by_stage[number * kernel.stages.len() / count].push(request);
    }
    by_stage
}
