//! The gateway and its sessions: every tool call is judged, logged and, if need be, held here.
//!
//! A [`Gateway`] makes [`Session`]s. An agent asks through an [`AgentLink`] and gets a [`Permit`]
//! or a [`Denial`]; people answer through the `Session`. This crate knows no HTTP, no SQL and no
//! particular agent. Those arrive through [`Store`], [`Runner`], [`Classifier`], [`HostPolicy`]
//! and [`Observer`].
//!
//! # Gating your own agent's tools
//!
//! ```
#![doc = include_str!("../examples/gate_tools.rs")]
//! ```

mod actor;
mod basis;
mod call;
mod classifier;
mod clock;
mod config;
mod core;
mod diff;
mod error;
mod feed;
mod gateway;
mod inbox;
mod journal;
mod link;
mod memory_store;
mod overwrite;
mod permit;
mod project_rules;
mod redact;
mod runner;
mod session;
mod store;
mod transcript;

pub use askfirst_policy as policy;
pub use askfirst_wire as wire;
pub use call::{Call, Denial};
pub use classifier::{Case, Classification, Classifier};
pub use clock::now_ms;
pub use config::{GatewayConfig, HostPolicy, Limits, MAX_TIMEOUT_MS, Observer, SessionConfig};
pub use diff::{diff_hunks, diff_of_file};
pub use error::SessionError;
pub use feed::Subscription;
pub use futures::future::BoxFuture;
pub use gateway::{Gateway, WebSession};
pub use inbox::{InboxSubscription, InboxUpdate};
pub use link::{AgentLink, Screened};
pub use memory_store::MemoryStore;
pub use permit::{Grant, Permit, PermitVoid};
pub use redact::input_for_log;
pub use runner::{
    AgentCommand, AgentError, AgentReply, Commands, EXTERNAL_RUNNER, Launch, Runner, RunnerTraits,
};
pub use session::{Approver, LastApproval, Session, SessionState};
pub use store::{
    Batch, LogWrite, Mark, SessionRecord, Store, StoreError, StoredSession, WebSettings,
};
pub use transcript::Chunk;

/// Ten random hex digits: short enough to type.
fn short_random_id() -> String {
    format!("{:010x}", uuid::Uuid::new_v4().as_u64_pair().0 >> 24)
}
