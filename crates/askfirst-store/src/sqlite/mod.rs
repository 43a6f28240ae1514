//! The store of a data folder.

pub(crate) mod columns;
mod database;
mod decisions;
mod hook_files;
mod owner;
mod rules;
mod sessions;
mod transcripts;

use std::path::Path;

use askfirst_session::wire::{DecisionQuery, DecisionRecord, RememberedRule};
use askfirst_session::{Batch, Chunk, SessionRecord, Store, StoreError, StoredSession};

use self::database::PAGE_BYTES;
pub(crate) use self::database::{Database, Fallible, Outlast};
use self::hook_files::HookFiles;
use self::owner::Owner;

/// About a millisecond's work.
const QUICK_COMMIT_PAGES: usize = 64;
/// A guess at what a log entry or a session's mark costs, with the page that it dirties.
const BYTES_PER_ROW: usize = 1024;

/// `askfirst.db` in a data folder, in WAL mode. Several processes may share the folder.
///
/// Every write outlasts the death of the process. Changes of authority and of rules are also
/// synced, so that they outlast a power cut.
pub struct SqliteStore {
    pub(crate) db: Database,
    hooks: HookFiles,
}

impl SqliteStore {
    /// Opens the store, making the folder and the database if need be.
    ///
    /// # Errors
    /// The folder cannot be written, or its database is damaged or from a newer askfirst. Such a
    /// database is left as it is.
    pub fn open(data_dir: &Path) -> Result<Self, StoreError> {
        let db = Database::open(data_dir).map_err(|error| unopened(data_dir, &error))?;
        let hooks = HookFiles::of(data_dir);
        db.write(Outlast::Kill, |db| hooks.copy_rules(db))?;
        Ok(Self { db, hooks })
    }

    /// The project rules of one workspace, for a short process. A folder with no database has none.
    ///
    /// # Errors
    /// The database cannot be read.
    pub fn peek_rules(data_dir: &Path, workspace: &str) -> Result<Vec<RememberedRule>, StoreError> {
        match HookFiles::of(data_dir).rules_of(workspace) {
            Ok(Some(rules)) => Ok(rules),
            Ok(None) if !data_dir.join(database::FILE_NAME).exists() => Ok(Vec::new()),
            // Opening the store mends the copy.
            _ => Self::open(data_dir)?.rules(Some(workspace)),
        }
    }

    /// Logs one decision, for a short process that runs no session.
    ///
    /// # Errors
    /// The data folder cannot be written.
    pub fn log_one(data_dir: &Path, entry: &DecisionRecord) -> Result<(), StoreError> {
        HookFiles::of(data_dir).append(entry).map_err(StoreError::failed)
    }

    fn change_rules<T>(
        &self,
        change: impl FnOnce(&rusqlite::Connection) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        let changed = self.db.write(Outlast::PowerCut, |db| {
            let changed = change(db)?;
            self.hooks.copy_rules(db).map(|()| changed)
        });
        // The commit may have failed after the copy was made.
        changed.inspect_err(|_| drop(self.db.write(Outlast::Kill, |db| self.hooks.copy_rules(db))))
    }
}

fn append(db: &rusqlite::Connection, batches: &[Batch]) -> Fallible<()> {
    batches.iter().try_for_each(|batch| {
        sessions::append(db, batch)?;
        decisions::append(db, batch)
    })
}

/// About how many pages the batches take, and what they must outlast.
fn weigh(batches: &[Batch]) -> (usize, Outlast) {
    let chunks = batches.iter().flat_map(|batch| &batch.chunks);
    let bytes: usize = chunks.map(|(chunk, _)| chunk.text.len()).sum();
    let rows: usize = batches.iter().map(|batch| 1 + batch.log.len()).sum();
    let is_durable = batches.iter().any(|batch| batch.durable);
    (
        (bytes + rows * BYTES_PER_ROW) / PAGE_BYTES,
        if is_durable { Outlast::PowerCut } else { Outlast::Kill },
    )
}

fn unopened(data_dir: &Path, error: &dyn std::fmt::Display) -> StoreError {
    StoreError::failed(format!(
        "cannot open {}: {error}",
        data_dir.join(database::FILE_NAME).display()
    ))
}

impl Store for SqliteStore {
    fn create_session(&self, record: &SessionRecord) -> Result<(), StoreError> {
        let is_new =
            self.db.write(Outlast::Kill, |db| sessions::create(db, &self.db.owner, record))?;
        is_new.then_some(()).ok_or(StoreError::Held)
    }

    fn claim_session(&self, id: &str) -> Result<Option<StoredSession>, StoreError> {
        if self.db.read(|db| sessions::owner_of(db, id))?.is_none() {
            return Ok(None);
        }
        let claimed = self.db.write(Outlast::Kill, |db| sessions::claim(db, &self.db.owner, id))?;
        claimed.map(Some).ok_or(StoreError::Held)
    }

    fn sessions(&self) -> Result<Vec<StoredSession>, StoreError> {
        self.db.read(|db| sessions::all(db, &self.db.owner))
    }

    fn interrupted_sessions(&self) -> Result<Vec<String>, StoreError> {
        self.db.read(|db| sessions::interrupted(db, &self.db.owner))
    }

    fn remove_session(&self, id: &str) -> Result<(), StoreError> {
        self.db.write(Outlast::Kill, |db| sessions::remove(db, id))
    }

    fn commit(&self, batches: &[Batch]) -> Result<(), StoreError> {
        // First, to keep the log in order. What cannot be collected now stays in its file.
        let _ = self.hooks.collect(&self.db);
        let (pages, outlast) = weigh(batches);
        self.db.write_pages(pages, outlast, |db| append(db, batches))
    }

    fn try_commit(&self, batches: &[Batch]) -> Option<Result<(), StoreError>> {
        let (pages, outlast) = weigh(batches);
        let is_quick = pages <= QUICK_COMMIT_PAGES && outlast == Outlast::Kill;
        if !is_quick || self.hooks.has_uncollected() {
            return None;
        }
        self.db.try_write(pages, |db| append(db, batches))
    }

    fn transcript(&self, id: &str, after_seq: u64, bytes: usize) -> Result<Vec<Chunk>, StoreError> {
        self.db.read(|db| sessions::transcript(db, id, after_seq, bytes))
    }

    fn decisions(&self, query: &DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError> {
        self.hooks.collect(&self.db)?;
        self.db.read(|db| decisions::page(db, query))
    }

    fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError> {
        self.hooks.collect(&self.db)?;
        self.db.write(Outlast::Kill, |db| decisions::prune(db, ts))
    }

    fn rules(&self, workspace: Option<&str>) -> Result<Vec<RememberedRule>, StoreError> {
        self.db.read(|db| rules::list(db, workspace))
    }

    fn add_rules(&self, new: &[RememberedRule]) -> Result<Vec<RememberedRule>, StoreError> {
        self.change_rules(|db| rules::add(db, new))
    }

    fn remove_rule(&self, id: &str) -> Result<Option<RememberedRule>, StoreError> {
        self.change_rules(|db| rules::remove(db, id))
    }
}
