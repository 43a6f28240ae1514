//! How a request ends.

use crate::{Millis, RequestId};

/// Why a request stopped waiting. Only two endings let the call run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ending {
    /// A person allowed it, and the policy still agreed.
    Allowed,
    /// A rule that was added during the wait covers it.
    Covered,
    /// A person denied it.
    Denied,
    /// A person allowed it, but the policy had come to refuse it during the wait.
    Overruled,
    /// Its deadline passed.
    Expired,
    /// The session is attended and no approver was connected.
    Unavailable,
    /// Whoever asked stopped waiting.
    Withdrawn,
    /// The run was aborted.
    Aborted,
    /// The session was closed.
    Closed,
}

impl Ending {
    /// Whether the call may run.
    pub fn allows(self) -> bool {
        matches!(self, Self::Allowed | Self::Covered)
    }
}

/// A request that has ended. It hands back what was stored, so it can exist only once.
#[must_use = "whoever waits for the request must be told"]
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the request has ended: {ending:?}")]
pub struct Settled<R> {
    /// The request's id.
    pub id: RequestId,
    /// What the caller stored with it.
    pub request: R,
    /// Why it ended.
    pub ending: Ending,
    /// How long it waited.
    pub waited_ms: Millis,
}
