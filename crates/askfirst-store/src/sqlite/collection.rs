//! Taking in what hooks have left in the spool, a slice with each commit.

use askfirst_session::wire::DecisionRecord;
use rusqlite::{Connection, OptionalExtension, params};

use super::spool::{Heap, Progress, Spool};
use super::{Database, Fallible, Outlast, decisions};

/// Gives what the log gained. What cannot be moved now stays in its file.
pub(super) fn collect_slice(database: &Database, spool: &Spool) -> Vec<DecisionRecord> {
    let mut gained = Vec::new();
    if spool.may_hold_entries() {
        let mut progress = Progress::Done;
        for heap in spool.heaps() {
            let collect = || collect_from(database, spool, &heap?, &mut gained);
            match collect() {
                Ok(true) => {}
                Ok(false) => {
                    progress = Progress::Backlog;
                    break;
                }
                Err(_) => progress = Progress::Stuck,
            }
        }
        spool.note_progress(progress);
    }
    gained
}

/// True if the heap is used up.
fn collect_from(
    database: &Database,
    spool: &Spool,
    heap: &Heap,
    gained: &mut Vec<DecisionRecord>,
) -> Fallible<bool> {
    let start = database.read(|db| taken(db, heap))?;
    let (writes, reached) = spool.slice(heap, start)?;
    let (is_used_up, is_due_to_shed) = (reached >= heap.end, heap.is_due_to_shed(start, reached));
    // Lines leave the file only once the database has synced them.
    let outlast = if is_used_up || is_due_to_shed { Outlast::PowerCut } else { Outlast::Kill };
    gained.extend(database.write(outlast, |db| {
        let mut remember = db.prepare_cached("REPLACE INTO collected VALUES (?, ?, ?)")?;
        remember.execute(params![heap.name, reached, heap.fingerprint(reached)?])?;
        decisions::write(db, &writes)
    })?);
    if is_used_up {
        heap.clear()?;
    } else if is_due_to_shed {
        heap.shed(start);
    }
    Ok(is_used_up)
}

/// How many of the heap's bytes the database has.
fn taken(db: &Connection, heap: &Heap) -> Fallible<u64> {
    let mut last = db.prepare_cached("SELECT bytes, sha256 FROM collected WHERE file = ?")?;
    let last: Option<(u64, Vec<u8>)> =
        last.query_row([heap.name], |row| row.try_into()).optional()?;
    Ok(last.filter(|(bytes, hash)| heap.still_has(*bytes, hash)).map_or(0, |(bytes, _)| bytes))
}
