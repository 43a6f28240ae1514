//! Sessions, and who holds each.

use std::collections::HashMap;

use askfirst_session::{Batch, Chunk, Mark, SessionRecord, StoredSession};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::columns::from_name;
use super::{Fallible, Owner, power_cuts, transcripts};

const WITH_MARKS: &str = "FROM sessions LEFT JOIN marks ON session = key";
const COLUMNS: &str = "SELECT owner, record, last_seq, ts, status, pending_from";

/// False if the id is taken.
pub(super) fn create(db: &Connection, owner: &Owner, record: &SessionRecord) -> Fallible<bool> {
    power_cuts::note_start(db, owner)?;
    let mut insert =
        db.prepare_cached("INSERT OR IGNORE INTO sessions (id, owner, record) VALUES (?, ?, ?)")?;
    Ok(insert.execute(params![record.id, owner.id, serde_json::to_string(record)?])? == 1)
}

pub(super) fn owner_of(db: &Connection, id: &str) -> Fallible<Option<String>> {
    let mut select = db.prepare_cached("SELECT owner FROM sessions WHERE id = ?")?;
    Ok(select.query_row([id], |row| row.get(0)).optional()?)
}

/// `None` if another live server holds it, or it is gone.
pub(super) fn claim(db: &Connection, owner: &Owner, id: &str) -> Fallible<Option<StoredSession>> {
    let Some(holder) = owner_of(db, id)?.filter(|holder| !owner.is_live_other(holder)) else {
        return Ok(None);
    };
    power_cuts::note_start(db, owner)?;
    db.prepare_cached("UPDATE sessions SET owner = ? WHERE id = ?")?.execute([&owner.id, id])?;
    let mut select = db.prepare_cached(&format!("{COLUMNS} {WITH_MARKS} WHERE id = ?"))?;
    let Some(mut session) = select.query_and_then([id], stored)?.next().transpose()? else {
        return Ok(None);
    };
    if holder != owner.id
        && (power_cuts::has_struck(db, &holder)? || owner.had_unsaved_events(&holder))
        && let Some((chunk, mark)) = session.mark.skip_ahead()
    {
        session.mark = mark;
        append(
            db,
            &Batch { session_id: id.into(), chunks: vec![(chunk, mark)], ..Batch::default() },
        )?;
    }
    Ok(Some(session))
}

pub(super) fn all(db: &Connection, owner: &Owner) -> Fallible<Vec<StoredSession>> {
    claimable(db, owner, &format!("{COLUMNS} {WITH_MARKS} ORDER BY key"), stored)
}

pub(super) fn interrupted(db: &Connection, owner: &Owner) -> Fallible<Vec<String>> {
    let sql = format!("SELECT owner, id {WITH_MARKS} WHERE pending_from IS NOT NULL ORDER BY key");
    claimable(db, owner, &sql, |row| Ok(row.get("id")?))
}

fn claimable<T>(
    db: &Connection,
    owner: &Owner,
    sql: &str,
    read: fn(&Row) -> Fallible<T>,
) -> Fallible<Vec<T>> {
    let (mut select, mut is_held, mut found) = (db.prepare(sql)?, HashMap::new(), Vec::new());
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let holder: String = row.get("owner")?;
        if !*is_held.entry(holder).or_insert_with_key(|holder| owner.is_live_other(holder)) {
            found.push(read(row)?);
        }
    }
    Ok(found)
}

fn stored(row: &Row) -> Fallible<StoredSession> {
    let mark = match row.get("last_seq")? {
        None => Mark::default(),
        Some(last_seq) => Mark {
            last_seq,
            last_ts: row.get("ts")?,
            status: from_name(row.get("status")?)?,
            pending_from: row.get("pending_from")?,
        },
    };
    let record = serde_json::from_str(row.get_ref("record")?.as_str()?)?;
    Ok(StoredSession { record, mark, is_elsewhere: false })
}

fn key_of(db: &Connection, id: &str) -> Fallible<Option<i64>> {
    let mut select = db.prepare_cached("SELECT key FROM sessions WHERE id = ?")?;
    Ok(select.query_row([id], |row| row.get(0)).optional()?)
}

pub(super) fn remove(db: &Connection, id: &str) -> Fallible<()> {
    let Some(key) = key_of(db, id)? else { return Ok(()) };
    db.prepare_cached("DELETE FROM sessions WHERE key = ?")?.execute([key])?;
    transcripts::discard(db, key)
}

pub(super) fn append(db: &Connection, batch: &Batch) -> Fallible<()> {
    let find = "SELECT key, chunk FROM sessions LEFT JOIN marks ON session = key WHERE id = ?";
    let found = db.prepare_cached(find)?.query_row([&batch.session_id], |row| row.try_into());
    let Some((key, latest)) = found.optional()? else { return Ok(()) };
    if let Some(record) = &batch.record {
        let mut update = db.prepare_cached("UPDATE sessions SET record = ? WHERE key = ?")?;
        update.execute(params![serde_json::to_string(record)?, key])?;
    }
    transcripts::append(db, key, latest, &batch.chunks)
}

pub(super) fn transcript(
    db: &Connection,
    id: &str,
    after_seq: u64,
    bytes: usize,
) -> Fallible<Vec<Chunk>> {
    key_of(db, id)?.map_or(Ok(Vec::new()), |key| transcripts::read(db, key, after_seq, bytes))
}
