//! The requests of one session that wait for an answer.
//!
//! The machine has no I/O, clock or async. Each method is told the time and returns what has
//! settled; [`Approvals::next_deadline`] says when to call again. It does not know what a request
//! holds, how an allow is judged, or who is told: the caller logs each [`Settled`], then acts on it.
//!
//! ```
//! use askfirst_approval::{Answer, Approvals, Ending, Recheck, Waiting};
//!
//! let mut approvals = Approvals::new(Waiting::Unattended { timeout_ms: Some(500) });
//! let build = approvals.request(1_000, None, |_| "cargo build").unwrap();
//! approvals.request(1_200, None, |_| "git push").unwrap();
//!
//! let settled = approvals.decide(1_300, build.id, Answer::Allow, |_| Recheck::<()>::Passed).unwrap();
//! assert_eq!((settled.request, settled.ending), ("cargo build", Ending::Allowed));
//!
//! assert_eq!(approvals.next_deadline(), Some(1_700));
//! let expired = approvals.expire(1_700);
//! assert_eq!((expired[0].request, expired[0].ending), ("git push", Ending::Expired));
//! ```

mod ending;
mod machine;

pub use ending::{Ending, Settled};
pub use machine::{
    Answer, Approvals, DecideError, Millis, Opened, Pending, Recheck, RequestId, Waiting,
};
