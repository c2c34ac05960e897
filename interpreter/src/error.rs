//! Why a run fails.

use hlojit_ir::{ArrayShape, Instruction, Position};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a run failed. The message leaves out the [position](Self::position).
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub(crate) cause: Box<Cause>,
    position: Option<Position>,
}

impl Error {
    /// Where the instruction to blame starts, if there is one.
    pub fn position(&self) -> Option<Position> {
        self.position
    }

    /// Blames `instruction`, unless one in a computation that it calls is blamed already.
    pub(crate) fn at(mut self, instruction: &Instruction) -> Self {
        self.position.get_or_insert(instruction.position);
        self
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause: Box::new(cause), position: None }
    }
}

impl From<hlojit_ir::Diagnostic> for Error {
    fn from(diagnostic: hlojit_ir::Diagnostic) -> Self {
        Self { cause: Box::new(Cause::Refused(diagnostic.message)), position: Some(diagnostic.position) }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Refused(String),
    #[error("cannot run on {replicas} replicas of {partitions} partitions with {lists} lists of arguments")]
    DeviceCount { replicas: usize, partitions: usize, lists: usize },
    #[error("the module takes {expected} arrays, but device {device} was given {given}")]
    ArgumentCount { device: usize, expected: usize, given: usize },
    #[error("argument {index} of device {device} is {given}, but parameter `{name}` needs {expected}")]
    ArgumentShape { device: usize, index: usize, name: Box<str>, expected: Box<ArrayShape>, given: Box<ArrayShape> },
    #[error("the interpreter does not support {0}")]
    Unsupported(String),
    #[error("this run has no {0}; only a program that embeds hlojit can give one")]
    NoFeed(&'static str),
    #[error("the infeed has no {expected} as its array {index}")]
    Infeed { index: usize, expected: Box<ArrayShape> },
    #[error("the constant's value was left out of the text")]
    ElidedConstant,
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error(transparent)]
    Array(hlojit_ir::ArrayError),
    #[error("ragged-all-to-all names {count} rows from row {first} of an array that has {rows}")]
    RaggedRows { first: i128, count: i128, rows: usize },
    #[error("deadlock: {}", .0.join("; "))]
    Deadlock(Vec<String>),
    #[error("cannot start a thread for device {device}: {error}")]
    Thread { device: usize, error: std::io::Error },
    #[error("another device failed")]
    Cancelled,
    #[error("the observer stopped the run")]
    Stopped,
}
