//! One adapter for each agent, each behind a Cargo feature.
//!
//! An adapter starts its agent, turns what the agent says into a session's events, and puts each
//! tool call to the session. It judges nothing itself.

#[cfg(feature = "builtin")]
pub mod builtin;
#[cfg(feature = "claude")]
mod claude;
#[cfg(feature = "process")]
pub mod process;

#[cfg(feature = "claude")]
pub use claude::ClaudeRunner;
