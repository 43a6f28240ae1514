//! Opening the database, and its connections.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use askfirst_session::StoreError;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};

use super::owner::Owner;
use crate::create_private_dir;
use crate::private_files::private_options;

pub(super) const FILE_NAME: &str = "askfirst.db";
/// The database's version is the number of these that it has had.
const MIGRATIONS: &[M] =
    &[M::up(concat!(include_str!("schema.sql"), include_str!("../jobs/schema.sql")))];
/// How long to wait while another server writes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_READERS: usize = 2;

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
    writer: Mutex<Connection>,
    pub(crate) owner: Owner,
}

impl Database {
    pub(super) fn open(data_dir: &Path) -> Fallible<Self> {
        let (writer, _starting) = open_writer(data_dir)?;
        let path = data_dir.join(FILE_NAME);
        let owner = Owner::register(data_dir)?;
        Ok(Self { path, readers: Mutex::default(), writer: Mutex::new(writer), owner })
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
        let writer = self.writer.lock();
        let run = |sql| writer.prepare_cached(sql)?.execute([]);
        let transact = || {
            if outlast == Outlast::PowerCut {
                writer.execute_batch("PRAGMA synchronous = FULL")?;
            }
            run("BEGIN IMMEDIATE")?;
            let value = write(&writer)?;
            run("COMMIT")?;
            Fallible::Ok(value)
        };
        let result = transact();
        if !writer.is_autocommit() {
            let _ = run("ROLLBACK");
        }
        if outlast == Outlast::PowerCut {
            let _ = writer.execute_batch("PRAGMA synchronous = NORMAL");
        }
        result.map_err(StoreError::failed)
    }
}

/// An up-to-date database, and the lock that keeps other processes from starting meanwhile.
pub(super) fn open_writer(data_dir: &Path) -> Fallible<(Connection, File)> {
    create_private_dir(data_dir)?;
    let starting = private_options().open(data_dir.join("start.lock"))?;
    starting.lock()?;

    let path = data_dir.join(FILE_NAME);
    if !path.try_exists()? {
        private_options().open(&path)?;
    }
    let mut writer = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let version = check_version(&writer)?;
    writer.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")?;
    if version < MIGRATIONS.len() {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut writer)?;
    }
    Ok((writer, starting))
}

pub(super) fn connect(path: &Path, access: OpenFlags) -> Fallible<Connection> {
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}

/// Refuses a database that a newer askfirst has written.
pub(super) fn check_version(connection: &Connection) -> Fallible<usize> {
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
