//! A program that answers: it denies each shell line that names production, and leaves the rest to
//! a person.
//!
//! ```sh
//! export ASKFIRST_URL=http://127.0.0.1:7483 ASKFIRST_TOKEN=$(cat "$ASKFIRST_HOME/token")
//! cargo run -p askfirst-client --example approver
//! ```

use std::env;
use std::error::Error;

use askfirst_client::wire::{Decision, InboxEntry, InboxFrame};
use askfirst_client::{Client, ClientError};

/// Answers until the server stops.
pub async fn enforce_freeze(client: &Client) -> Result<(), ClientError> {
    let mut inbox = client.watch().await?;
    while let Some(frame) = inbox.next().await? {
        let entries = match frame {
            // A snapshot holds only the first page.
            InboxFrame::Snapshot(_) => client.pending().await?,
            InboxFrame::PermissionRequested(entry) => vec![entry],
            InboxFrame::PermissionResolved { .. } => continue,
        };
        for entry in entries.iter().filter(|entry| names_production(entry)) {
            let decision = Decision::deny("Production is frozen until Monday.");
            match client.decide(&entry.session_id, &entry.request.id, &decision).await {
                // 404: someone else was quicker.
                Ok(()) | Err(ClientError::Refused { status: 404, .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

fn names_production(entry: &InboxEntry) -> bool {
    let command = entry.request.input.get("command").and_then(|command| command.as_str());
    command.is_some_and(|command| command.contains("production"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::new(&env::var("ASKFIRST_URL")?, env::var("ASKFIRST_TOKEN")?)?;
    Ok(enforce_freeze(&client).await?)
}
