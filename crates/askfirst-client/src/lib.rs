//! A client of `/v1`: ask the gate, watch the inbox, answer requests, read the log.
//!
//! It judges nothing and stores nothing. An agent must treat every error as a deny.
//!
//! ```no_run
//! use askfirst_client::Client;
//! use askfirst_client::wire::{GateReply, GateRequest};
//!
//! # async fn ask() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new("http://127.0.0.1:7483", "the agent token")?;
//! let request = GateRequest {
//!     session: "my-agent".into(),
//!     cwd: "/srv/checkout".into(),
//!     tool_name: "Bash".into(),
//!     input: serde_json::from_str(r#"{"command": "make deploy"}"#)?,
//!     ..GateRequest::default()
//! };
//! match client.gate(&request).await? {
//!     GateReply::Allow { updated_input } => println!("run {}", updated_input["command"]),
//!     GateReply::Deny { message, .. } => println!("refused: {message}"),
//! }
//! # Ok(())
//! # }
//! ```

mod client;
mod error;
mod inbox;
mod transport;

pub use askfirst_wire as wire;
pub use client::Client;
pub use error::ClientError;
pub use inbox::InboxStream;
