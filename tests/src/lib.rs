//! The harness of the end-to-end tests.
//!
//! A [`Machine`] is a scratch home, data folder, git checkout and scripted model. It starts the real
//! binary as a [`Server`], which tests reach by REST, [`Socket`] and [`EventStream`]. Every helper
//! waits on an event, and panics with what it has seen if that does not come.
//!
//! ```ignore
//! let server = Machine::new().serve().await;
//! let prompt = script([[bash("touch a")]]);
//! let mut session = server.session(json!({"runner": "claude", "prompt": prompt})).await;
//! let request = session.request().await;
//! session.allow(&request).await;
//! session.results().await;
//! assert!(server.path("a").exists());
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "failing is its job")]

mod calls;
mod database;
mod events;
mod http;
mod machine;
mod processes;
mod programs;
mod server;
mod session;
mod socket;
mod wait;
mod web;

pub use calls::{bash, in_order, question, read, write};
pub use events::{EventStream, Frame};
pub use http::{Request, Response};
pub use machine::{Machine, Output};
pub use processes::Process;
pub use programs::{binary, npm_program, system_program, tests_dir};
pub use scripted_model::{self, Call, ToolResult, call, script};
pub use serde_json::{Value, json};
pub use server::Server;
pub use session::Session;
pub use socket::Socket;
pub use wait::{eventually, within};
pub use web::WebSession;
