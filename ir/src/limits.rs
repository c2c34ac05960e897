//! The limits on modules. [`verify`](crate::verify) enforces the constants, so the rest of hlojit may rely on them.

/// The most axes of one array.
pub const MAX_RANK: usize = 64;

/// The most tuples that may enclose one another in a shape.
pub const MAX_TUPLE_DEPTH: usize = 64;

/// The longest chain of computations that call one another, counting both ends.
pub const MAX_CALL_DEPTH: usize = 256;

/// The most elements of one array, counting an axis of size zero as one.
///
/// It also bounds the magnitude of every padding, stride, window size and dilation, and of every padded or dilated
/// extent. So sums of a few of them, and byte sizes, fit in `i64`.
pub const MAX_ELEMENTS: usize = 1 << 56;

/// The most devices, that is replicas times partitions. Each takes a thread.
pub const MAX_DEVICES: usize = 4096;

/// The most arrays, tokens and tuples within one shape.
pub const MAX_SHAPE_PARTS: usize = 1 << 17;

/// The most messages of this size that may have been sent on a channel and not yet received. A further `send` waits.
pub fn channel_capacity(bytes: usize) -> usize {
    ((512 << 20) / bytes.max(1)).clamp(16, 1 << 22)
}
