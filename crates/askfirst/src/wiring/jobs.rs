//! The job queue and its webhooks.

use std::sync::Arc;

use anyhow::{Context, Result};
use askfirst_jobs::{JobQueue, JobsConfig, QueueSettings, SigningSecret, WebhooksConfig};
use askfirst_session::Gateway;
use askfirst_store::{SqliteStore, read_or_create_secret};

use crate::discovery::variable;
use crate::places::Places;

/// Starts the queue. Notifications link to `page_url`.
pub fn start(
    places: &Places,
    gateway: Gateway,
    store: Arc<SqliteStore>,
    (jobs, webhooks): (JobsConfig, WebhooksConfig),
    page_url: String,
) -> Result<JobQueue> {
    let secret = signing_secret(places, webhooks.secret_variable())?;
    Ok(JobQueue::start(gateway, store, QueueSettings { jobs, webhooks, secret, page_url }))
}

fn signing_secret(places: &Places, name: &str) -> Result<SigningSecret> {
    if let Some(secret) = variable(name) {
        return secret.parse().with_context(|| format!("cannot use {name}"));
    }
    let path = places.data_dir.join("webhook-secret");
    let read = || Ok(read_or_create_secret(&path, |key| SigningSecret::encode(&key))?.parse()?);
    read().map_err(|error: anyhow::Error| error.context(format!("cannot use {}", path.display())))
}
