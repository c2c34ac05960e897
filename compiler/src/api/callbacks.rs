//! What the embedder's functions are told, and what they answer.

use std::str::Utf8Error;

/// The outcome of a function that a run calls. An error stops every device, and becomes the run's.
pub type HostResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// What the function of a custom call knows beside its arrays. See [`Options::custom_call`](super::Options::custom_call).
#[derive(Debug)]
pub struct CallContext<'a> {
    pub(crate) config: &'a [u8],
    pub(crate) replica: usize,
    pub(crate) partition: usize,
}

impl<'a> CallContext<'a> {
    /// The instruction's `backend_config` as text, unless it is binary.
    pub fn config(&self) -> Result<&'a str, Utf8Error> {
        str::from_utf8(self.config)
    }

    /// The instruction's `backend_config`: a string without its quotes and escapes, `{...}` as written, or nothing.
    pub fn config_bytes(&self) -> &'a [u8] {
        self.config
    }

    /// The replica that makes the call.
    pub fn replica(&self) -> usize {
        self.replica
    }

    /// The partition that makes the call, or in a placed module the place of the device in its set.
    pub fn partition(&self) -> usize {
        self.partition
    }
}
