//! Writing a group of batches in one transaction.

use std::sync::Arc;

use askfirst_session::wire::DecisionRecord;
use askfirst_session::{Batch, LogWrite, StoreError};
use rusqlite::Connection;

use super::{Enqueued, Fallible, Outlast, SqliteStore, collection, decisions, sessions};

/// About a millisecond's work.
const QUICK_COMMIT_BYTES: usize = 256 << 10;
/// A guess at what a log entry or a session's mark costs, with the page that it dirties.
const BYTES_PER_ROW: usize = 1024;

impl SqliteStore {
    /// Gives the entries that the log has gained.
    pub(super) async fn try_commit(
        &self,
        batches: Arc<Vec<Batch>>,
    ) -> Result<Vec<DecisionRecord>, StoreError> {
        let is_durable = batches.iter().any(|batch| batch.durable);
        // Waking another thread and being woken by it costs more than a small commit.
        if !is_durable
            && weigh(&batches) <= QUICK_COMMIT_BYTES
            && !self.spool.may_hold_entries()
            && let Some(result) = self.db.try_write(|db| {
                append_to_sessions(db, &batches)?;
                decisions::write(db, log_of(&batches))
            })
        {
            return result;
        }
        let outlast = if is_durable { Outlast::PowerCut } else { Outlast::Kill };
        self.blocking(move |store| store.commit_after_hooks(&batches, outlast)).await
    }

    /// The hooks' entries come first, to keep the log in order.
    fn commit_after_hooks(
        &self,
        batches: &[Batch],
        outlast: Outlast,
    ) -> Result<Vec<DecisionRecord>, StoreError> {
        let Self { db, spool, .. } = self;
        let mut gained = collection::collect_slice(db, spool);
        let enqueued = db.write(outlast, |db| {
            append_to_sessions(db, batches)?;
            // Behind a backlog the entries join its end, so that no call waits for it to clear.
            if spool.has_backlog()
                && let Ok(enqueued) = spool.enqueue(log_of(batches), outlast)
            {
                return Ok(enqueued);
            }
            gained.extend(decisions::write(db, log_of(batches))?);
            Ok(None)
        })?;
        enqueued.into_iter().for_each(Enqueued::keep);
        Ok(gained)
    }
}

fn append_to_sessions(db: &Connection, batches: &[Batch]) -> Fallible<()> {
    batches.iter().try_for_each(|batch| sessions::append(db, batch))
}

fn log_of(batches: &[Batch]) -> impl Iterator<Item = &LogWrite> {
    batches.iter().flat_map(|batch| &batch.log)
}

/// About how many bytes the batches take.
fn weigh(batches: &[Batch]) -> usize {
    let chunks = batches.iter().flat_map(|batch| &batch.chunks);
    let bytes: usize = chunks.map(|(chunk, _)| chunk.text.len()).sum();
    bytes + (batches.len() + log_of(batches).count()) * BYTES_PER_ROW
}
