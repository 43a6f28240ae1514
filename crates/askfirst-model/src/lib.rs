//! A streaming client of Anthropic's Messages API and of OpenAI-compatible chat completions.
//!
//! Both are spoken in one shape, Anthropic's: messages hold content [`Block`]s, and a reply arrives
//! as Anthropic-style stream events. The crate runs no tool and keeps no conversation.
//! [`ModelClassifier`] puts the model behind `auto` mode.
//!
//! ```no_run
//! use askfirst_model::{Api, Message, ModelClient, ModelConfig, Request};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let config = ModelConfig::new(Api::OpenAi, "qwen3").at("http://127.0.0.1:11434/v1")?;
//! let messages = [Message::user_text("Say hello.")];
//! let request = Request { messages: &messages, ..Request::default() };
//! println!("{}", ModelClient::new(config).complete(&request).await?.text());
//! # Ok(())
//! # }
//! ```

mod anthropic;
mod assemble;
mod classifier;
mod client;
mod config;
mod error;
mod exchange;
mod message;
mod openai;
mod reply;
mod response;
mod sse;

pub use classifier::ModelClassifier;
pub use client::ModelClient;
pub use config::{Api, BaseUrl, InvalidBaseUrl, ModelConfig};
pub use error::ModelError;
pub use exchange::{Exchange, Step};
pub use message::{Block, Message, Request, Role, Tool};
pub use reply::{Reply, StopReason, ToolCall, Usage};
