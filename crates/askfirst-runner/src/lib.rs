//! One adapter for each agent, each behind a Cargo feature.
//!
//! An adapter starts its agent, turns what the agent says into a session's events, and puts each
//! tool call to the session. It judges nothing itself.

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "builtin")]
pub mod builtin;
#[cfg(feature = "claude")]
mod claude;
#[cfg(feature = "codex")]
mod codex;
#[cfg(feature = "process")]
pub mod process;
#[cfg(any(feature = "acp", feature = "codex"))]
mod relay;

#[cfg(feature = "acp")]
pub use acp::AcpRunner;
#[cfg(feature = "claude")]
pub use claude::ClaudeRunner;
#[cfg(feature = "codex")]
pub use codex::CodexRunner;
