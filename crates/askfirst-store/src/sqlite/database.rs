//! Opening the database, and its connections.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use askfirst_session::StoreError;
use parking_lot::{FairMutex, Mutex};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};

use super::owner::Owner;
use super::power_cuts;
use super::write_ahead::{CHECKPOINT_PAGES, Checkpointer, uncopied_pages};
use crate::create_private_dir;
use crate::private_files::private_options;

pub(super) const FILE_NAME: &str = "askfirst.db";
/// The database's version is the number of these that it has had.
const MIGRATIONS: &[M] = &[
    M::up(concat!(include_str!("version_1.sql"), include_str!("../jobs/schema.sql"))),
    M::up(include_str!("version_2.sql")),
];
/// How long to wait while another server writes.
const BUSY_TIMEOUT_MS: i32 = 5000;
const IDLE_READERS: usize = 2;
const CACHED_PAGES: u32 = 200;
pub(super) const PAGE_BYTES: usize = 4096;

pub(crate) type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// How much a write must outlast.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlast {
    /// The death of the process.
    Kill,
    /// A power cut too, at the price of a sync.
    PowerCut,
}

pub(crate) struct Database {
    path: PathBuf,
    readers: Mutex<Vec<Connection>>,
    /// Fair, so that a call never waits for more than one slice of a long job.
    writer: Arc<FairMutex<Connection>>,
    checkpointer: Checkpointer,
    pub(crate) owner: Owner,
}

impl Database {
    pub(super) fn open(data_dir: &Path) -> Fallible<Self> {
        let (writer, _starting) = open_writer(data_dir)?;
        let path = data_dir.join(FILE_NAME);
        let owner = Owner::register(data_dir)?;
        if let Err(error) = make_shrinkable(&writer, &owner) {
            tracing::warn!("the database cannot give space back until it is rewritten: {error}");
        }
        let writer = Arc::new(FairMutex::new(writer));
        let checkpointer = Checkpointer::new(path.clone(), writer.clone());
        Ok(Self { path, readers: Mutex::default(), writer, checkpointer, owner })
    }

    /// Runs `read` beside any writer.
    pub(crate) fn read<T>(
        &self,
        read: impl FnOnce(&Connection) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        let idle = self.readers.lock().pop();
        let reader = idle.map_or_else(|| connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok);
        let reader = reader.map_err(StoreError::failed)?;
        let result = read(&reader);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(reader);
        }
        result.map_err(StoreError::failed)
    }

    /// Runs `write` in one transaction, which no other process can interleave with.
    pub(crate) fn write<T>(
        &self,
        outlast: Outlast,
        write: impl FnOnce(&Connection) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        let mut db = self.writer.lock();
        let transact = || {
            db.busy_handler(Some(wait_for_lock))?;
            if outlast == Outlast::PowerCut {
                db.execute_batch("PRAGMA synchronous = FULL")?;
            }
            run(&db, "BEGIN IMMEDIATE")?;
            commit(&db, write)
        };
        let result = transact();
        if outlast == Outlast::PowerCut {
            let _ = db.execute_batch("PRAGMA synchronous = NORMAL");
        }
        self.checkpoint_if_due(uncopied_pages(&db).unwrap_or(0));
        result.map_err(StoreError::failed)
    }

    /// Like [`write`](Self::write), unless that would wait for another writer or for the disk. It
    /// only copies to the system's cache.
    pub(super) fn try_write<T>(
        &self,
        write: impl FnOnce(&Connection) -> Fallible<T>,
    ) -> Option<Result<T, StoreError>> {
        let db = self.writer.try_lock()?;
        db.busy_timeout(Duration::ZERO).ok()?;
        // After a whole checkpoint the write-ahead log starts over, and SQLite syncs its header.
        let pages = uncopied_pages(&db).ok().filter(|pages| *pages > 0)?;
        self.checkpoint_if_due(pages);
        run(&db, "BEGIN IMMEDIATE").ok()?;
        Some(commit(&db, write).map_err(StoreError::failed))
    }

    fn checkpoint_if_due(&self, uncopied_pages: i64) {
        if uncopied_pages >= CHECKPOINT_PAGES.into() {
            self.checkpointer.start();
        }
    }

    /// Copies the write-ahead log into the database, and waits for that.
    pub(super) fn checkpoint(&self) {
        self.checkpointer.wait();
        self.checkpointer.start();
        self.checkpointer.wait();
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.write(Outlast::Kill, |db| power_cuts::note_stop(db, &self.owner.id));
        self.checkpointer.wait();
    }
}

/// SQLite's own pauses grow to 100 ms, and would miss the gaps between the slices of a long job.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    tries < BUSY_TIMEOUT_MS
}

fn run(db: &Connection, sql: &str) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute([])
}

/// Ends the open transaction, with all that `write` does or with nothing.
fn commit<T>(db: &Connection, write: impl FnOnce(&Connection) -> Fallible<T>) -> Fallible<T> {
    let result = write(db).and_then(|value| Ok(run(db, "COMMIT").map(|_| value)?));
    if !db.is_autocommit() {
        let _ = run(db, "ROLLBACK");
    }
    result
}

/// An up-to-date database, and the lock that keeps other processes from starting meanwhile.
fn open_writer(data_dir: &Path) -> Fallible<(Connection, File)> {
    create_private_dir(data_dir)?;
    let starting = private_options().open(data_dir.join("start.lock"))?;
    starting.lock()?;

    let path = data_dir.join(FILE_NAME);
    if !path.try_exists()? {
        private_options().open(&path)?;
    }
    let mut writer = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let version = check_version(&writer)?;
    if version == 0 {
        writer.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    writer.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0",
    )?;
    writer.pragma_update(None, "journal_size_limit", 4 * CHECKPOINT_PAGES as usize * PAGE_BYTES)?;
    if version < MIGRATIONS.len() {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut writer)?;
    }
    Ok((writer, starting))
}

/// Version 0.1 made databases that cannot shrink. Changing that rewrites the file and shuts out
/// every writer meanwhile, so it is done before the first call, and not under a running server.
fn make_shrinkable(db: &Connection, owner: &Owner) -> Fallible<()> {
    let can_shrink: bool = db.query_row("PRAGMA auto_vacuum", [], |row| row.get(0))?;
    if !can_shrink && owner.is_alone()? {
        db.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
        )?;
    }
    Ok(())
}

pub(super) fn connect(path: &Path, access: OpenFlags) -> Fallible<Connection> {
    let mut connection =
        Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_handler(Some(wait_for_lock))?;
    // On macOS a plain sync stops at the drive's own cache.
    connection.execute_batch("PRAGMA fullfsync = ON")?;
    connection.set_prepared_statement_cache_capacity(48);
    // Otherwise SQLite compiles some statements again for each new value that is bound to them.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // The system caches the file too, so a larger cache would mostly be a second copy.
    connection.pragma_update(None, "cache_size", CACHED_PAGES)?;
    Ok(connection)
}

/// Refuses a database that a newer askfirst has written.
fn check_version(connection: &Connection) -> Fallible<usize> {
    let (found, known) =
        (connection.query_row("PRAGMA user_version", [], |row| row.get(0))?, MIGRATIONS.len());
    if found > known {
        let message = format!(
            "its version is {found} and this askfirst reads up to {known}: upgrade askfirst"
        );
        return Err(message.into());
    }
    Ok(found)
}
