//! Why a run stopped.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use crate::Site;

/// A message lists this many devices, and counts the rest.
const LISTED: usize = 8;

/// The first cause of a failed run. Devices are named by rank.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// Every device that has not finished waits in a collective, a send or a receive that cannot complete.
    #[error("deadlock: {}", List(.0, "; "))]
    Deadlock(Vec<Stall>),
    /// The caller cancelled the run.
    #[error("the run was cancelled")]
    Cancelled,
    /// The run took longer than the caller allows.
    #[error("the run timed out after {0:?}")]
    TimedOut(Duration),
    /// The transfer that the caller chose to fail.
    #[error("injected failure of transfer {transfer} on device {device}")]
    Injected {
        /// The rank of the device.
        device: usize,
        /// The number of the transfer in its run.
        transfer: usize,
    },
    /// A device's code returned an error status without giving a cause.
    #[error("device {device} stopped with status {status}")]
    Status {
        /// The rank of the device.
        device: usize,
        /// The status, which is not zero.
        status: i32,
    },
    /// The [`Host`](crate::Host) of a device could not perform a step.
    #[error("host step {port} failed on device {device}: {reason}")]
    Host {
        /// The rank of the device.
        device: usize,
        /// The number of the step.
        port: usize,
        /// What the host said.
        reason: String,
    },
    /// An update of a `ragged-all-to-all` leaves its input or its output.
    #[error("in {site}, device {device} moves {count} rows from row {first} on, but the array has {rows} rows")]
    RaggedRows {
        /// The rank of the sender.
        device: usize,
        /// The instruction.
        site: Site,
        /// The first row of the update.
        first: i64,
        /// The number of rows in the update.
        count: i64,
        /// The number of rows in the array.
        rows: usize,
    },
    /// There is no memory to keep one more message until it is received.
    #[error("device {device} is out of memory in {site}, with {messages} messages not yet received")]
    Backlog {
        /// The rank of the sender.
        device: usize,
        /// The instruction that sends.
        site: Site,
        /// The number of its earlier messages that wait.
        messages: usize,
    },
    /// Another process of the job failed or ended, or the processes cannot go on together.
    #[error("{0}")]
    Job(String),
    /// The system refused a thread for a device.
    #[error("cannot start a thread for device {device}: {reason}")]
    NoThread {
        /// The rank of the device.
        device: usize,
        /// What the system said.
        reason: String,
    },
    /// The system refused the thread that watches the timeout.
    #[error("cannot start a thread for the timeout: {reason}")]
    NoTimer {
        /// What the system said.
        reason: String,
    },
    /// Rust code panicked, which is a bug.
    #[error("device {device} panicked: {message}")]
    Panic {
        /// The rank of the device.
        device: usize,
        /// The message of the panic.
        message: String,
    },
}

/// A device that waits in a collective, a send or a receive.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    /// The rank of the device.
    pub device: usize,
    /// The instruction that it waits in.
    pub site: Site,
    /// The ranks that it waits for.
    pub missing: Vec<usize>,
    /// If it waits to send, the number of messages that fill the channel.
    pub unread: Option<usize>,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, site, missing, unread } = self;
        let noun = if missing.len() == 1 { "device" } else { "devices" };
        let missing = List(missing, ", ");
        write!(f, "device {device} waits in {site} for {noun} {missing}")?;
        unread.map_or(Ok(()), |count| write!(f, " to receive one of {count} unread messages, the limit of a channel"))
    }
}

/// The text that a panic was raised with.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic without a message")
}

/// Items and their separator, displayed up to [`LISTED`].
pub(crate) struct List<'a, T>(pub(crate) &'a [T], pub(crate) &'static str);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(items, separator) = *self;
        let listed: Vec<_> = items.iter().take(LISTED).map(T::to_string).collect();
        f.write_str(&listed.join(separator))?;
        match items.len() - listed.len() {
            0 => Ok(()),
            rest => write!(f, "{separator}and {rest} more"),
        }
    }
}
