//! Why a check failed.

use std::fmt::Display;

/// A check that failed. It displays as a report of what went wrong, or of where arrays differ and by how much.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

impl Failure {
    pub(crate) fn new(report: impl Display) -> Self {
        Self(report.to_string())
    }
}
