//! One workspace's checkpoints: a folder with a lock and a SQLite database.

mod calls;
mod retention;
mod state;

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, ToSql};

pub(crate) use self::calls::{CallRecord, NewCall};
pub(crate) use self::state::Seen;
use crate::entry::{Area, Entry, Key, bytes_of, path_of};
use crate::error::{At, Error, Result};
use crate::report::SessionSummary;

const VERSION: i64 = 1;
const DATABASE: &str = "store.db";
const JOURNAL: &str = "store.db-wal";
const LOCK: &str = "lock";
/// Each process that opens the database reads the whole journal, and emptying it syncs the disk.
const LONGEST_JOURNAL_BYTES: u64 = 1 << 20;

/// The checkpoints of one workspace, which nobody else uses meanwhile.
pub(crate) struct Store {
    db: Connection,
    pub folder: PathBuf,
    /// The workspace.
    pub root: PathBuf,
    lock: File,
}

impl Store {
    /// Opens the store of `root` in `folder`, and makes it if there is none.
    pub fn create(folder: &Path, root: &Path) -> Result<Self> {
        let lock = loop {
            create_private(folder)?;
            if let Some(lock) = wait_for_lock(folder)? {
                break lock;
            }
        };
        let db = connect(folder, OpenFlags::default())?;
        if version(&db, folder)? == 0 {
            db.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; BEGIN")?;
            db.execute_batch(include_str!("schema.sql"))?;
            db.execute("INSERT INTO facts VALUES ('root', ?)", [bytes_of(root)])?;
            db.execute_batch(&format!("PRAGMA user_version = {VERSION}; COMMIT"))?;
        }
        Ok(Self { db, folder: folder.into(), root: root.into(), lock })
    }

    /// Opens the store in `folder`, if there is one.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        wait_for_lock(folder)?.map_or(Ok(None), |lock| Self::with_lock(folder, lock))
    }

    /// Like [`open`](Self::open), but passes over a store that is in use.
    pub fn open_if_idle(folder: &Path) -> Result<Option<Self>> {
        let lock = lock_file(folder)?.filter(|lock| lock.try_lock().is_ok() && is_linked(lock));
        lock.map_or(Ok(None), |lock| Self::with_lock(folder, lock))
    }

    fn with_lock(folder: &Path, lock: File) -> Result<Option<Self>> {
        let Some(db) = connect_to_existing(folder)? else { return Ok(None) };
        let root = db.query_row("SELECT value FROM facts WHERE name = 'root'", [], |row| {
            Ok(path_in(row, 0)?.into())
        })?;
        Ok(Some(Self { db, folder: folder.into(), root, lock }))
    }

    /// Runs `work` so that all of it is stored or none, even if the process is killed.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.db.unchecked_transaction()?;
        let result = work()?;
        transaction.commit()?;
        if size_of(&self.folder.join(JOURNAL)) > LONGEST_JOURNAL_BYTES {
            // The work is stored either way.
            let _ = self.sync();
        }
        Ok(result)
    }

    /// Makes all that is stored outlast a power cut.
    pub fn sync(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// Marks the store as used. What it returns has the present time by the clock that stamps
    /// files, which lags behind the system's.
    pub fn touch(&self) -> Result<Metadata> {
        self.lock.write_all_at(b"\n", 0).and_then(|()| self.lock.metadata()).at(&self.folder)
    }

    pub fn fact<T: FromSql>(&self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM facts WHERE name = ?";
        Ok(self.row(sql, [name], |row| row.get::<_, Option<T>>(0))?.flatten())
    }

    pub fn set_fact(&self, name: &str, value: impl ToSql) -> Result<()> {
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(values, read).optional()?)
    }

    fn rows<T, All: FromIterator<T>>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<All> {
        Ok(self.db.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
    }
}

/// A look into a store that waits for nobody.
pub(crate) struct Glance(Connection);

impl Glance {
    /// `None` also for a store that is broken or being removed, so that it hides no other.
    pub fn at(folder: &Path) -> Option<Self> {
        connect_to_existing(folder).ok().flatten().map(Self)
    }

    pub fn root(&self) -> Option<PathBuf> {
        let sql = "SELECT value FROM facts WHERE name = 'root'";
        self.0.query_row(sql, [], |row| Ok(path_in(row, 0)?.into())).ok()
    }

    pub fn has_session(&self, session: &str) -> bool {
        self.0.query_row("SELECT 1 FROM calls WHERE session = ?", [session], |_| Ok(())).is_ok()
    }

    /// The latest first.
    pub fn sessions(&self, root: &Path) -> Vec<SessionSummary> {
        let sql = "SELECT session, at, label, max(row) AS last FROM calls WHERE NOT is_undo
            GROUP BY session ORDER BY last DESC";
        let workspace = root.to_string_lossy();
        let read = |row: &Row| {
            let (id, ts, last_call) = (row.get(0)?, row.get(1)?, row.get(2)?);
            Ok(SessionSummary { id, workspace: workspace.to_string(), ts, last_call })
        };
        let all = self.0.prepare(sql).and_then(|mut query| query.query_map([], read)?.collect());
        all.unwrap_or_default()
    }
}

/// The bytes that the store in `folder` takes.
pub(crate) fn room_taken(folder: &Path) -> u64 {
    size_of(&folder.join(DATABASE)) + size_of(&folder.join(JOURNAL))
}

/// When the store in `folder` last took a checkpoint.
pub(crate) fn last_used_ms(folder: &Path) -> i64 {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified());
    modified(&folder.join(LOCK)).or_else(|_| modified(folder)).map_or(0, milliseconds)
}

pub(crate) fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

pub(crate) fn create_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)
}

fn size_of(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |it| it.len())
}

/// `None` if the store was removed, before or during the wait.
fn wait_for_lock(folder: &Path) -> Result<Option<File>> {
    let Some(lock) = lock_file(folder)? else { return Ok(None) };
    lock.lock().at(folder)?;
    Ok(Some(lock).filter(is_linked))
}

fn lock_file(folder: &Path) -> Result<Option<File>> {
    match OpenOptions::new().write(true).create(true).truncate(false).open(folder.join(LOCK)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some).at(folder),
    }
}

fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.nlink() > 0)
}

fn connect_to_existing(folder: &Path) -> Result<Option<Connection>> {
    if !folder.join(DATABASE).exists() {
        return Ok(None);
    }
    let db = connect(folder, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    Ok((version(&db, folder)? != 0).then_some(db))
}

fn connect(folder: &Path, flags: OpenFlags) -> Result<Connection> {
    let db = Connection::open_with_flags(folder.join(DATABASE), flags)?;
    // Otherwise every hook would sync the disk as it exits.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.set_prepared_statement_cache_capacity(32);
    // Otherwise SQLite compiles some statements again for each new value that is bound to them.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA foreign_keys = ON;
        PRAGMA secure_delete = FAST",
    )?;
    Ok(db)
}

fn version(db: &Connection, folder: &Path) -> Result<i64> {
    let version = db.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if version > VERSION { Err(Error::Newer(folder.join(DATABASE))) } else { Ok(version) }
}

fn path_in<'a>(row: &'a Row, column: usize) -> rusqlite::Result<&'a Path> {
    Ok(path_of(row.get_ref(column)?.as_blob()?))
}

/// Reads an area and the name in the next column.
fn key_in(row: &Row, column: usize) -> rusqlite::Result<Key> {
    Ok(Key::new(row.get(column)?, path_in(row, column + 1)?))
}

impl ToSql for Area {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok((*self as i64).into())
    }
}

impl FromSql for Area {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        let area = Self::ALL.into_iter().find(|area| *area as i64 == number);
        area.ok_or(FromSqlError::OutOfRange(number))
    }
}

impl ToSql for Entry {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let json = serde_json::to_string(self);
        Ok(json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into())
    }
}

impl FromSql for Entry {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map_err(|error| FromSqlError::Other(error.into()))
    }
}
