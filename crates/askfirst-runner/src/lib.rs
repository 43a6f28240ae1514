//! One adapter for each agent, each behind a Cargo feature.
//!
//! An adapter starts its agent, turns what the agent says into a session's events, and puts each
//! tool call to the session. It judges nothing itself.
//!
//! The built-in runner with no model, where a prompt is a list of calls:
//!
//! ```
//! # #[cfg(not(feature = "builtin"))]
//! # fn main() {}
//! # #[cfg(feature = "builtin")]
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     use std::sync::Arc;
//!
//!     use askfirst_runner::builtin::{Builtin, Environment, Tools};
//!     use askfirst_session::wire::{CreateSessionRequest, Decision, EventBody};
//!     use askfirst_session::{Gateway, GatewayConfig};
//!
//!     let folder = tempfile::tempdir()?;
//!     let runner = Builtin::new(Tools::new(Environment::inherited(), Default::default()), None);
//!     let mut config = GatewayConfig { roots: vec![folder.path().into()], ..Default::default() };
//!     config.runners.insert(Builtin::NAME.into(), Arc::new(runner));
//!
//!     let request = CreateSessionRequest {
//!         runner: Some(Builtin::NAME.into()),
//!         ..CreateSessionRequest::new(folder.path().to_string_lossy())
//!     };
//!     let gateway = Gateway::in_memory(config);
//!     let session = gateway.create(request).await?;
//!     let mut events = session.events();
//!     let calls = r#"[{"tool": "Write", "input": {"file_path": "notes.md", "content": "Hello"}}]"#;
//!     session.prompt(calls.to_owned()).await?;
//!
//!     let request = events.next_request().await?;
//!     session.decide(&request.id, Decision::allow(), "me").await?;
//!     while !matches!(events.next().await?.body, EventBody::TurnResult(_)) {}
//!     assert_eq!(std::fs::read_to_string(folder.path().join("notes.md"))?, "Hello");
//!     Ok(())
//! }
//! ```

// The agents share their helpers, so some go unused unless all three are built.
#![cfg_attr(
    not(all(feature = "acp", feature = "claude", feature = "codex")),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "builtin")]
pub mod builtin;
#[cfg(feature = "claude")]
mod claude;
#[cfg(feature = "codex")]
mod codex;
#[cfg(any(feature = "acp", feature = "claude"))]
mod guards;
#[cfg(feature = "process")]
mod left_out;
#[cfg(any(feature = "acp", feature = "codex"))]
mod own_rules;
#[cfg(feature = "process")]
pub mod process;
#[cfg(any(feature = "acp", feature = "codex"))]
mod relay;
#[cfg(feature = "process")]
pub mod terminal;

#[cfg(feature = "acp")]
pub use acp::AcpRunner;
pub use askfirst_sandbox as sandbox;
#[cfg(feature = "claude")]
pub use claude::{ClaudeRunner, script as claude_shell};
#[cfg(feature = "codex")]
pub use codex::CodexRunner;
