//! Transcripts. Each chunk names the one before it, and only a few are in an index.
//!
//! With every chunk in one, a commit would rewrite a page of the index for each of its sessions.

use askfirst_session::{Chunk, Mark};
use rusqlite::{Connection, OptionalExtension, params};

use super::Fallible;
use super::columns::name_of;

/// A read walks back over at most so many chunks.
const EVENTS_PER_MILESTONE: u64 = 1024;

/// The chunks of session `?1` that end after `?2`, up to its first milestone after `?3`.
const STRETCH: &str = "
    WITH RECURSIVE stretch (chunk, earlier) AS (
        SELECT id, previous FROM chunks WHERE last_seq > ?2 AND id = coalesce(
            (SELECT chunk FROM milestones WHERE session = ?1 AND last_seq > ?3 ORDER BY last_seq),
            (SELECT chunk FROM marks WHERE session = ?1))
        UNION ALL
        SELECT id, previous FROM stretch JOIN chunks ON id = earlier WHERE last_seq > ?2
    )";

pub(super) fn append(db: &Connection, session: i64, chunks: &[(Chunk, Mark)]) -> Fallible<()> {
    let Some((_, mark)) = chunks.last() else { return Ok(()) };
    let mut select = db.prepare_cached("SELECT chunk FROM marks WHERE session = ?")?;
    let mut latest: Option<i64> = select.query_row([session], |row| row.get(0)).optional()?;
    for (Chunk { first_seq, last_seq, text }, _) in chunks {
        let mut insert = db.prepare_cached("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)")?;
        latest = Some(insert.insert(params![latest, first_seq, last_seq, text])?);
        if first_seq.next_multiple_of(EVENTS_PER_MILESTONE) <= *last_seq {
            let mut insert = db.prepare_cached("INSERT INTO milestones VALUES (?, ?, ?)")?;
            insert.execute(params![session, last_seq, latest])?;
        }
    }
    let Mark { last_seq, last_ts, status, pending_from } = *mark;
    let mut replace = db.prepare_cached("REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?)")?;
    replace.execute(params![session, latest, last_seq, last_ts, name_of(status)?, pending_from])?;
    Ok(())
}

pub(super) fn read(
    db: &Connection,
    session: i64,
    after_seq: u64,
    bytes: usize,
) -> Fallible<Vec<Chunk>> {
    let mut select = db.prepare_cached(&format!(
        "{STRETCH} SELECT first_seq, last_seq, events FROM chunks
         WHERE id IN (SELECT chunk FROM stretch) ORDER BY id"
    ))?;
    let mut rows = select.query(params![session, after_seq, after_seq])?;
    let (mut chunks, mut taken) = (Vec::new(), 0);
    while taken < bytes
        && let Some(row) = rows.next()?
    {
        let chunk = Chunk { first_seq: row.get(0)?, last_seq: row.get(1)?, text: row.get(2)? };
        taken += chunk.text.len();
        chunks.push(chunk);
    }
    Ok(chunks)
}

pub(super) fn remove(db: &Connection, session: i64) -> Fallible<()> {
    let delete = format!("{STRETCH} DELETE FROM chunks WHERE id IN (SELECT chunk FROM stretch)");
    db.prepare_cached(&delete)?.execute([session, 0, i64::MAX])?;
    db.prepare_cached("DELETE FROM milestones WHERE session = ?")?.execute([session])?;
    db.prepare_cached("DELETE FROM marks WHERE session = ?")?.execute([session])?;
    Ok(())
}
