//! The shell's sandbox: bubblewrap and seccomp, on Linux.
//!
//! A [`Plan`] says, as data, what one command sees. If any part of it cannot be applied, the
//! command does not start.

mod environment;
mod git;
mod matches;
mod plan;
mod probe;
pub(crate) mod spawn;
mod toolchains;

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod placeholders;
#[cfg(target_os = "linux")]
mod seccomp;

#[cfg(target_os = "linux")]
pub(crate) use bubblewrap::Bubblewrap;
#[cfg(not(target_os = "linux"))]
pub(crate) use probe::Bubblewrap;

pub use plan::{Confinement, Plan, View};
pub use probe::NoSandbox;
pub(crate) use probe::probe;
