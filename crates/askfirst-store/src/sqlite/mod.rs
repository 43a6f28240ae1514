//! The store of a data folder.

mod collection;
pub(crate) mod columns;
mod commit;
mod credentials;
mod database;
mod decisions;
#[cfg(feature = "postgres")]
mod export;
mod hook_rules;
mod owner;
mod power_cuts;
mod rules;
mod sessions;
mod spool;
mod transcripts;
mod upkeep;
mod write_ahead;

use std::path::Path;
use std::sync::Arc;

use askfirst_session::wire::{DecisionQuery, DecisionRecord, RememberedRule};
use askfirst_session::{
    Batch, Chunk, LogWrite, SessionRecord, Store, StoreError, StoredSession, async_trait,
};
use rusqlite::Connection;

pub(crate) use self::database::{Database, Fallible, Outlast};
pub use self::hook_rules::HookRules;
use self::owner::Owner;
pub(crate) use self::spool::Enqueued;
pub use self::spool::Spool;
#[cfg(feature = "postgres")]
pub(crate) use self::spool::{Heap, Progress};

/// `askfirst.db` in a data folder, in WAL mode. Several processes may share the folder.
///
/// Every write outlasts the death of the process. [Durable](Batch::durable) batches and changes of
/// rules are also synced, so that they outlast a power cut.
#[derive(Clone)]
pub struct SqliteStore {
    pub(crate) db: Arc<Database>,
    hook_rules: Arc<HookRules>,
    spool: Arc<Spool>,
    codes: Arc<askfirst_session::people::MemoryCodes>,
}

impl SqliteStore {
    /// Opens the store, making the folder and the database, or bringing it up to date, if need be.
    ///
    /// # Errors
    /// The folder cannot be written, or its database is damaged or from a newer askfirst. Such a
    /// database is left as it is.
    pub fn open(data_dir: &Path) -> Result<Self, StoreError> {
        let db = Database::open(data_dir).map_err(|error| unopened(data_dir, &error))?;
        let (hook_rules, spool) = (HookRules::of(data_dir), Spool::of(data_dir));
        db.write(Outlast::Kill, |db| hook_rules.renew(db))?;
        spool.keep_reserve();
        Ok(Self {
            db: Arc::new(db),
            hook_rules: Arc::new(hook_rules),
            spool: Arc::new(spool),
            codes: Arc::default(),
        })
    }

    /// Runs `work` off the runtime's thread. It finishes even if the caller stops waiting.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || work(&store)).await.map_err(StoreError::failed)?
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection, &Owner) -> Fallible<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.blocking(|store| store.db.read(|db| read(db, &store.db.owner))).await
    }

    async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection, &Owner) -> Fallible<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.blocking(|store| store.db.write(Outlast::Kill, |db| write(db, &store.db.owner))).await
    }

    async fn change_rules<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> Fallible<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.blocking(|Self { db, hook_rules, .. }| {
            let changed = db.write(Outlast::PowerCut, |db| {
                let changed = change(db)?;
                rules::revise(db)?;
                hook_rules.renew(db).map(|()| changed)
            });
            // The commit may have failed after the copy was made.
            changed.inspect_err(|_| drop(db.write(Outlast::Kill, |db| hook_rules.renew(db))))
        })
        .await
    }
}

fn unopened(data_dir: &Path, error: &dyn std::fmt::Display) -> StoreError {
    StoreError::failed(format!(
        "cannot open {}: {error}",
        data_dir.join(database::FILE_NAME).display()
    ))
}

#[async_trait]
impl Store for SqliteStore {
    async fn create_session(&self, record: SessionRecord) -> Result<(), StoreError> {
        let is_new = self.write(move |db, owner| sessions::create(db, owner, &record)).await?;
        is_new.then_some(()).ok_or(StoreError::Held)
    }

    async fn claim_session(&self, id: String) -> Result<Option<StoredSession>, StoreError> {
        self.blocking(move |Self { db: database, .. }| {
            if database.read(|db| sessions::owner_of(db, &id))?.is_none() {
                return Ok(None);
            }
            let claim = |db: &Connection| sessions::claim(db, &database.owner, &id);
            database.write(Outlast::Kill, claim)?.map(Some).ok_or(StoreError::Held)
        })
        .await
    }

    async fn sessions(&self) -> Result<Vec<StoredSession>, StoreError> {
        self.read(sessions::all).await
    }

    async fn interrupted_sessions(&self) -> Result<Vec<String>, StoreError> {
        self.read(sessions::interrupted).await
    }

    async fn remove_session(&self, id: String) -> Result<(), StoreError> {
        self.blocking(move |Self { db, .. }| {
            db.write(Outlast::PowerCut, |db| sessions::remove(db, &id))?;
            // The session is gone either way, and the next removal or pruning goes on with this.
            let _ = upkeep::reclaim(db);
            Ok(())
        })
        .await
    }

    async fn commit(&self, batches: Arc<Vec<Batch>>) -> Result<Vec<DecisionRecord>, StoreError> {
        // Whoever watches the sessions is shown their events all the same.
        self.try_commit(batches).await.inspect_err(|_| self.db.owner.note_unsaved_events())
    }

    async fn log_later(&self, log: Vec<LogWrite>) -> Result<(), StoreError> {
        self.blocking(move |store| store.spool.append_for_server(&log)).await
    }

    fn has_backlog(&self) -> bool {
        self.spool.has_backlog()
    }

    async fn transcript(
        &self,
        id: String,
        after_seq: u64,
        bytes: usize,
    ) -> Result<Vec<Chunk>, StoreError> {
        self.read(move |db, _| sessions::transcript(db, &id, after_seq, bytes)).await
    }

    async fn decisions(&self, query: DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError> {
        self.read(move |db, _| decisions::page(db, &query)).await
    }

    async fn open_calls(&self, session: Option<String>) -> Result<Vec<DecisionRecord>, StoreError> {
        self.blocking(move |Self { db, spool, .. }| {
            let mut open = spool.latest_open_calls(session.as_deref());
            open.extend(db.read(|db| decisions::open_calls(db, session.as_deref()))?);
            Ok(open)
        })
        .await
    }

    async fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError> {
        self.blocking(move |store| upkeep::prune(&store.db, ts)).await
    }

    async fn rules(&self) -> Result<Vec<RememberedRule>, StoreError> {
        self.read(|db, _| rules::list(db)).await
    }

    async fn rules_revision(&self) -> Result<u64, StoreError> {
        self.read(|db, _| rules::revision(db)).await
    }

    async fn add_rules(
        &self,
        new: Vec<RememberedRule>,
        replacing: Option<(String, String)>,
    ) -> Result<Vec<RememberedRule>, StoreError> {
        self.change_rules(move |db| rules::add(db, &new, replacing)).await
    }

    async fn remove_rule(&self, id: String) -> Result<Option<RememberedRule>, StoreError> {
        self.change_rules(move |db| rules::remove(db, &id)).await
    }
}
