//! The store of a data folder.

pub(crate) mod columns;
mod database;
mod decisions;
mod owner;
mod rules;
mod sessions;

use std::path::Path;

use askfirst_session::wire::{DecisionQuery, DecisionRecord, RememberedRule};
use askfirst_session::{Batch, Chunk, SessionRecord, Store, StoreError, StoredSession};
use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;

pub(crate) use self::database::{Database, Fallible, Outlast};
use self::owner::Owner;

/// `askfirst.db` in a data folder, in WAL mode. Several processes may share the folder.
///
/// Every write outlasts the death of the process. Changes of authority and of rules are also
/// synced, so that they outlast a power cut.
pub struct SqliteStore {
    pub(crate) db: Database,
}

impl SqliteStore {
    /// Opens the store, making the folder and the database if need be.
    ///
    /// # Errors
    /// The folder cannot be written, or its database is damaged or from a newer askfirst. Such a
    /// database is left as it is.
    pub fn open(data_dir: &Path) -> Result<Self, StoreError> {
        Database::open(data_dir).map(|db| Self { db }).map_err(|error| unopened(data_dir, &error))
    }

    /// The project rules of one workspace, without opening the store for writing. A folder with
    /// no database has none.
    ///
    /// # Errors
    /// The database cannot be read.
    pub fn peek_rules(data_dir: &Path, workspace: &str) -> Result<Vec<RememberedRule>, StoreError> {
        let path = data_dir.join(database::FILE_NAME);
        let peek = || {
            if !path.try_exists()? {
                return Ok(Vec::new());
            }
            let db = database::connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            match database::check_version(&db)? {
                0 => Ok(Vec::new()),
                _ => rules::list(&db, Some(workspace)),
            }
        };
        peek().map_err(|error| unopened(data_dir, &error))
    }

    /// Logs one decision, for a short process that runs no session.
    ///
    /// # Errors
    /// The database cannot be written.
    pub fn log_one(data_dir: &Path, entry: &DecisionRecord) -> Result<(), StoreError> {
        let log = || {
            let db = database::open_writer(data_dir)?.0;
            // A checkpoint syncs the disk, which every call would then wait for.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            decisions::insert(&db, entry, None).map(drop)
        };
        log().map_err(|error| unopened(data_dir, &error))
    }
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
        let is_durable = batches.iter().any(|batch| batch.durable);
        self.db.write(if is_durable { Outlast::PowerCut } else { Outlast::Kill }, |db| {
            batches.iter().try_for_each(|batch| {
                sessions::append(db, batch)?;
                decisions::append(db, batch)
            })
        })
    }

    fn transcript(&self, id: &str, after_seq: u64, bytes: usize) -> Result<Vec<Chunk>, StoreError> {
        self.db.read(|db| sessions::transcript(db, id, after_seq, bytes))
    }

    fn decisions(&self, query: &DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError> {
        self.db.read(|db| decisions::page(db, query))
    }

    fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError> {
        self.db.write(Outlast::Kill, |db| decisions::prune(db, ts))
    }

    fn rules(&self, workspace: Option<&str>) -> Result<Vec<RememberedRule>, StoreError> {
        self.db.read(|db| rules::list(db, workspace))
    }

    fn add_rules(&self, new: &[RememberedRule]) -> Result<Vec<RememberedRule>, StoreError> {
        self.db.write(Outlast::PowerCut, |db| rules::add(db, new))
    }

    fn remove_rule(&self, id: &str) -> Result<Option<RememberedRule>, StoreError> {
        self.db.write(Outlast::PowerCut, |db| rules::remove(db, id))
    }
}
