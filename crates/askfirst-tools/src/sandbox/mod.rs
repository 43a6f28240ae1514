//! The shell's sandbox: bubblewrap and seccomp, on Linux.
//!
//! A [`Plan`] says, as data, what one command sees. If any part of it cannot be applied, the
//! command does not start.

mod arguments;
mod bubblewrap;
mod environment;
mod git;
mod janitor;
mod matches;
mod placeholders;
mod plan;
mod probe;
mod seccomp;
mod switchboard;
mod temp;
mod toolchains;

pub(crate) use bubblewrap::{Bubblewrap, Scratch};
pub use plan::{Confinement, Plan, View};
pub(crate) use probe::probe;
