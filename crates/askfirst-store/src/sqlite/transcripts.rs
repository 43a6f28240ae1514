//! Transcripts. Each chunk names the one before it, and only a few are in an index.
//!
//! With every chunk in one, a commit would rewrite a page of the index for each of its sessions.

use askfirst_session::{Chunk, Mark};
use rusqlite::{Connection, OptionalExtension, params};

use super::Fallible;
use super::columns::name_of;
use super::upkeep::{SLICE_BYTES, SLICE_ROWS};

/// A read walks back over at most so many chunks.
const EVENTS_PER_MILESTONE: u64 = 1024;

/// The chunks of session `?1` that end after `?2`, up to its first milestone after that.
const STRETCH: &str = "
    WITH RECURSIVE stretch (chunk, earlier) AS (
        SELECT id, previous FROM chunks WHERE last_seq > ?2 AND id = coalesce(
            (SELECT chunk FROM milestones WHERE session = ?1 AND last_seq > ?2 ORDER BY last_seq),
            (SELECT chunk FROM marks WHERE session = ?1))
        UNION ALL
        SELECT id, previous FROM stretch JOIN chunks ON id = earlier WHERE last_seq > ?2
    )";

/// `latest` is the session's last chunk so far.
pub(super) fn append(
    db: &Connection,
    session: i64,
    mut latest: Option<i64>,
    chunks: &[(Chunk, Mark)],
) -> Fallible<()> {
    let Some((_, mark)) = chunks.last() else { return Ok(()) };
    for (Chunk { first_seq, last_seq, text }, _) in chunks {
        let mut insert = db.prepare_cached("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)")?;
        latest = Some(insert.insert(params![latest, first_seq, last_seq, text])?);
        if first_seq.next_multiple_of(EVENTS_PER_MILESTONE) <= *last_seq {
            let mut insert = db.prepare_cached("INSERT INTO milestones VALUES (?, ?, ?)")?;
            insert.execute(params![session, last_seq, latest])?;
        }
    }
    let Mark { last_seq, last_ts, status, pending_from } = *mark;
    let mut set = db.prepare_cached(
        "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT
         DO UPDATE SET (chunk, last_seq, ts, status, pending_from) = (?2, ?3, ?4, ?5, ?6)",
    )?;
    set.execute(params![session, latest, last_seq, last_ts, name_of(status)?, pending_from])?;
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
    let mut rows = select.query(params![session, after_seq])?;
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

/// Takes a transcript from its session, and leaves its chunks to [`remove_slice`].
pub(super) fn discard(db: &Connection, session: i64) -> Fallible<()> {
    let discard = "INSERT INTO discarded SELECT chunk FROM marks WHERE session = ?";
    db.prepare_cached(discard)?.execute([session])?;
    db.prepare_cached("DELETE FROM milestones WHERE session = ?")?.execute([session])?;
    db.prepare_cached("DELETE FROM marks WHERE session = ?")?.execute([session])?;
    Ok(())
}

/// Removes the end of one discarded transcript. False if there was none.
pub(super) fn remove_slice(db: &Connection) -> Fallible<bool> {
    let take =
        "DELETE FROM discarded WHERE chunk = (SELECT min(chunk) FROM discarded) RETURNING chunk";
    let mut last: Option<i64> =
        db.prepare_cached(take)?.query_row([], |row| row.get(0)).optional()?;
    let mut delete = db.prepare_cached(
        "DELETE FROM chunks WHERE id = ? RETURNING previous, octet_length(events)",
    )?;
    let (mut rows, mut bytes) = (0, 0);
    while let Some(chunk) = last {
        if rows == SLICE_ROWS || bytes >= SLICE_BYTES {
            db.prepare_cached("INSERT INTO discarded VALUES (?)")?.execute([chunk])?;
            break;
        }
        let (previous, size): (_, usize) = delete.query_row([chunk], |row| row.try_into())?;
        (last, rows, bytes) = (previous, rows + 1, bytes + size);
    }
    Ok(rows > 0)
}
