//! The decision log.

use askfirst_session::wire::{DecisionQuery, DecisionRecord};
use askfirst_session::{Batch, LogWrite};
use rusqlite::{Connection, params};

use super::Fallible;
use super::columns::name_of;

pub(super) fn append(db: &Connection, batch: &Batch) -> Fallible<()> {
    for write in &batch.log {
        match write {
            LogWrite::Final(entry) => insert(db, entry, None)?,
            LogWrite::Provisional(entry) => insert(db, entry, Some(&entry.tool_use_id))?,
            LogWrite::Retract(call) => db
                .prepare_cached(
                    "DELETE FROM decisions WHERE id =
                        (SELECT max(id) FROM decisions WHERE session_id = ? AND provisional = ?)",
                )?
                .execute([&batch.session_id, call])?,
        };
    }
    Ok(())
}

pub(super) fn insert(
    db: &Connection,
    entry: &DecisionRecord,
    provisional: Option<&str>,
) -> Fallible<usize> {
    Ok(db.prepare_cached("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(
        params![
            entry.ts,
            entry.session_id,
            entry.tool_name,
            entry.cwd,
            name_of(entry.verdict)?,
            name_of(entry.resolved_by)?,
            provisional,
            serde_json::to_string(entry)?,
        ],
    )?)
}

pub(super) fn page(db: &Connection, query: &DecisionQuery) -> Fallible<Vec<DecisionRecord>> {
    let mut select = db.prepare_cached(
        "SELECT id, entry FROM decisions
         WHERE id < ?1 AND ts >= ?2
           AND (?3 IS NULL OR session_id = ?3) AND (?4 IS NULL OR tool_name = ?4)
           AND (?5 IS NULL OR cwd = ?5) AND (?6 IS NULL OR verdict = ?6)
           AND (?7 IS NULL OR resolved_by = ?7)
         ORDER BY id DESC LIMIT ?8",
    )?;
    let filters = params![
        clamped(query.before.unwrap_or(u64::MAX)),
        clamped(query.since.unwrap_or(0)),
        query.session_id,
        query.tool_name,
        query.cwd,
        query.verdict.map(name_of).transpose()?,
        query.resolved_by.map(name_of).transpose()?,
        query.page_size(),
    ];
    let entries = select.query_and_then(filters, |row| {
        Ok(DecisionRecord { id: row.get(0)?, ..serde_json::from_str(row.get_ref(1)?.as_str()?)? })
    })?;
    entries.collect()
}

pub(super) fn prune(db: &Connection, ts: u64) -> Fallible<usize> {
    Ok(db.execute("DELETE FROM decisions WHERE ts < ?", [clamped(ts)])?)
}

fn clamped(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
