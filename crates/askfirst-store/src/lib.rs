//! Where askfirst keeps things: [`SqliteStore`] in a data folder, [`MemoryStore`] for a host that
//! needs nothing to outlast it, and the folder's small private files.
//!
//! This crate decides nothing, and knows no transport or agent.
//!
//! ```
//! use std::sync::Arc;
//! use askfirst_session::{Gateway, GatewayConfig};
//! use askfirst_store::MemoryStore;
//!
//! let gateway = Gateway::new(GatewayConfig::default(), Arc::new(MemoryStore::default()));
//! assert_eq!(gateway.inbox(None, None).total, 0);
//! ```
#![cfg_attr(not(feature = "sqlite"), allow(rustdoc::broken_intra_doc_links))]

mod jobs;
mod memory;
mod private_files;
#[cfg(feature = "sqlite")]
mod sqlite;
mod web_settings;

pub use jobs::MemoryJobStore;
pub use memory::MemoryStore;
pub use private_files::{create_private_dir, read_or_create_secret, read_secret, write_private};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use web_settings::WebSettingsFile;
