//! Sending a laptop's log on to its team.
//!
//! The laptop remembers the last entry that the server has taken, and the server drops an entry
//! that it has already. So an exchange may break off at any point, and nothing is lost or doubled.

use std::sync::Arc;

use anyhow::Result;
use askfirst_client::{Client, ClientError};
use askfirst_session::{Gateway, GatewayConfig};
use askfirst_store::SqliteStore;
use askfirst_wire::{DecisionQuery, DecisionRecord, Input};
use serde::{Deserialize, Serialize};

use super::{Team, read};

pub(super) const SENT: &str = "team-sent.v1.json";
/// How many entries go in one request.
const BATCH: u64 = 200;

/// The last entry that was sent. After a prune its id may be given again, which its time shows.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Sent {
    id: u64,
    ts: u64,
}

impl Team {
    /// The laptop's own log.
    pub(super) fn own_log(&self) -> Result<Gateway> {
        Ok(Gateway::new(GatewayConfig::default(), Arc::new(SqliteStore::open(&self.data_dir)?)))
    }

    pub(super) async fn send_log(&self, client: &Client) -> Result<()> {
        let log = self.own_log()?;
        let newest_below = async |before: u64, limit: u64| {
            let (before, limit) = (Some(before), limit.try_into().ok());
            log.decisions(DecisionQuery { before, limit, ..DecisionQuery::default() }).await
        };
        let mark = |entry: &DecisionRecord| Sent { id: entry.id, ts: entry.ts };
        let sent: Sent = read(self.data_dir.join(SENT)).ok().flatten().unwrap_or_default();
        let is_still_there =
            newest_below(sent.id + 1, 1).await?.decisions.first().map(mark) == Some(sent);
        let mut after = if is_still_there { sent.id } else { 0 };

        let last = newest_below(u64::MAX, 1).await?.decisions.first().map_or(0, |entry| entry.id);
        while after < last {
            let until = last.min(after + BATCH);
            let mut entries = newest_below(until + 1, until - after).await?.decisions;
            entries.retain(|entry| entry.id > after);
            if let Some(newest) = entries.first().map(mark) {
                // The server has its own entry for each call that it answered.
                let is_copy =
                    |entry: &DecisionRecord| entry.decided_by.client.as_ref() == Some(&self.url);
                entries.retain(|entry| entry.ts >= self.joined_at && !is_copy(entry));
                entries.reverse();
                send(client, &entries).await?;
                self.write(SENT, &newest)?;
            }
            after = until;
        }
        Ok(())
    }
}

/// Halves what is too large for one request. A single entry that is goes without its input.
async fn send(client: &Client, entries: &[DecisionRecord]) -> Result<(), ClientError> {
    const LARGEST_BODY: usize = 4 << 20;
    let size = |entry: &DecisionRecord| serde_json::to_vec(entry).map_or(0, |json| json.len());
    match entries {
        [] => Ok(()),
        _ if entries.iter().map(size).sum::<usize>() <= LARGEST_BODY => {
            client.forward_log(entries).await
        }
        [huge] => {
            let input = Input::from_iter([("tooLargeToSend".to_owned(), size(huge).into())]).into();
            client.forward_log(&[DecisionRecord { input, asked_input: None, ..huge.clone() }]).await
        }
        _ => {
            let (first, second) = entries.split_at(entries.len() / 2);
            Box::pin(send(client, first)).await?;
            Box::pin(send(client, second)).await
        }
    }
}
