//! Carries out a [`Permit`](askfirst_session::Permit): file tools, a sandboxed shell, and MCP.
//!
//! A [`Toolbox`] puts each call to its session, and does only what the permit that comes back
//! holds. This crate judges nothing, and knows no model and no transcript.
//!
//! ```no_run
//! use askfirst_session::{Call, Session};
//! use askfirst_tools::{Environment, McpServers, ToolError, Tools};
//! use serde_json::json;
//!
//! # async fn example(session: Session) -> Result<(), ToolError> {
//! let tools = Tools::new(Environment::inherited(), McpServers::default());
//! let toolbox = tools.for_session(session.link());
//! println!("{}", toolbox.call(Call::new("Bash", json!({"command": "git status"}))).await?);
//! # Ok(())
//! # }
//! ```

mod blocking;
mod definitions;
mod dialogue;
mod environment;
mod error;
mod files;
mod mcp;
mod process;
pub mod sandbox;
mod shell;
mod toolbox;

pub use definitions::{BUILT_IN_TOOLS, Definition};
pub use environment::Environment;
pub use error::ToolError;
pub use mcp::{InvalidMcpConfig, McpConfig, McpServers, McpStatus, McpTransport};
pub use sandbox::NoSandbox;
pub use toolbox::{Allowed, Catalogue, Toolbox, Tools};
