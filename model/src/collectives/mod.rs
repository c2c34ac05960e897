//! The runtime's meeting places, and the little that they need of the module around them.

#[path = "../../../runtime/src/transport/channel.rs"]
mod channel;
#[path = "../../../runtime/src/transport/inbox.rs"]
mod inbox;
mod meetings;
mod messages;

use crate::sync::Arc;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub id: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "site {}", self.id)
    }
}

#[derive(Clone, Copy)]
struct Message<'a> {
    site: &'a Arc<Site>,
    peer: usize,
    bytes: usize,
}

/// Channels hold one message, so that a short program fills them.
mod backlog {
    pub fn channel_capacity(_bytes: usize) -> usize {
        1
    }

    pub fn reserve<T>(data: &mut std::collections::VecDeque<T>, bytes: usize) -> bool {
        data.try_reserve(bytes).is_ok()
    }
}
