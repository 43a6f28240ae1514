//! Unattended work: a durable job queue, and the webhooks that reach whoever left it running.
//!
//! A job is one prompt, run in an ordinary session of the [`Gateway`](askfirst_session::Gateway),
//! so all that holds for sessions holds for jobs. This crate decides no permission, serves no HTTP
//! and knows no SQL: storage arrives through [`JobStore`].
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use askfirst_jobs::{JobQueue, JobStore, QueueSettings};
//! use askfirst_session::Gateway;
//!
//! # async fn example(gateway: Gateway, store: Arc<dyn JobStore>, secret: &str)
//! # -> Result<(), Box<dyn std::error::Error>> {
//! let settings = QueueSettings {
//!     jobs: Default::default(),
//!     webhooks: Default::default(),
//!     secret: secret.parse()?,
//!     page_url: "http://127.0.0.1:7483".to_owned(),
//! };
//! let queue = JobQueue::start(gateway, store, settings);
//! let request = r#"{"session": {"cwd": "/src/app", "prompt": "Fix the failing test."}}"#;
//! let job = queue.submit(serde_json::from_str(request)?).await?;
//! println!("{} is {:?}", job.id, job.status);
//! # Ok(())
//! # }
//! ```

mod queue;
mod store;
mod webhooks;

pub use queue::{JobError, JobQueue, JobsConfig, QueueSettings, QueueSubscription};
pub use store::{Adoption, Agenda, Change, Delivery, Head, Job, JobStore, Tally};
pub use webhooks::{
    Format, HostPattern, InvalidSecret, InvalidTarget, Receiver, SigningSecret, Topic,
    WebhooksConfig,
};
