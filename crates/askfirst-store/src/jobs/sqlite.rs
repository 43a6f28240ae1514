//! Jobs and deliveries in the data folder's database.

use askfirst_jobs::{Adoption, Agenda, Change, Delivery, Head, Job, JobStore, Tally};
use askfirst_session::StoreError;
use askfirst_session::wire::JobInfo;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use serde::de::DeserializeOwned;

use crate::SqliteStore;
use crate::sqlite::columns::name_of;
use crate::sqlite::{Fallible, Outlast};

/// An agent reports its own usage, and no figure of its may overflow a column.
const MAX_TOKENS: u64 = 1 << 53;

/// Two ranges in place of `!=`, so that a server alone on its folder reads no row.
const OTHER_OWNERS: &str = "
    SELECT owner FROM jobs WHERE owner < ?1 UNION SELECT owner FROM jobs WHERE owner > ?1 UNION
    SELECT owner FROM deliveries WHERE owner < ?1 UNION
    SELECT owner FROM deliveries WHERE owner > ?1";

impl JobStore for SqliteStore {
    fn job(&self, id: &str) -> Result<Option<Job>, StoreError> {
        let read = |row: &Row| {
            Ok(Job { info: json(row, 0)?, request: json(row, 1)?, revision: row.get(2)? })
        };
        let sql = "SELECT info, request, revision FROM jobs WHERE id = ?";
        self.db.read(|db| Ok(rows(db, sql, [id], read)?.pop()))
    }

    fn jobs(&self) -> Result<Vec<JobInfo>, StoreError> {
        self.db.read(|db| rows(db, "SELECT info FROM jobs ORDER BY key", [], |row| json(row, 0)))
    }

    fn save(&self, change: &Change) -> Result<bool, StoreError> {
        let outlast = if change.durable { Outlast::PowerCut } else { Outlast::Kill };
        self.db.write(outlast, |db| save(db, &self.db.owner.id, change))
    }

    fn tally(&self, day: u64) -> Result<Tally, StoreError> {
        let sql = "SELECT count(*) FILTER (WHERE status = 'queued'),
                          count(*) FILTER (WHERE status = 'running'),
                          coalesce((SELECT tokens FROM job_tokens WHERE day = ?), 0)
                   FROM jobs WHERE owner IS NOT NULL";
        let read = |row: &Row| {
            Ok(Tally { queued: row.get(0)?, running: row.get(1)?, tokens: row.get(2)? })
        };
        self.db.read(|db| Ok(db.prepare_cached(sql)?.query_row([day], read)?))
    }

    fn backlog(&self) -> Result<usize, StoreError> {
        self.db
            .read(|db| Ok(db.query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0))?))
    }

    fn adopt(&self) -> Result<Adoption, StoreError> {
        let me = &self.db.owner;
        let others: Vec<String> = self.db.read(|db| column(db, OTHER_OWNERS, [&me.id]))?;
        let (live, dead): (Vec<_>, Vec<_>) = others.iter().partition(|it| me.is_live_other(it));
        let mut moved = 0;
        for owner in dead {
            moved += self.db.write(Outlast::Kill, |db| {
                let jobs =
                    db.execute("UPDATE jobs SET owner = ? WHERE owner = ?", [&me.id, owner])?;
                let sql = "UPDATE deliveries SET owner = ? WHERE owner = ?";
                Ok(jobs + db.execute(sql, [&me.id, owner])?)
            })?;
        }
        Ok(Adoption { adopted: moved > 0, peers_busy: !live.is_empty() })
    }

    fn agenda(&self, now: u64, limit: usize) -> Result<Agenda, StoreError> {
        let (me, limit) = (&self.db.owner.id, i64::try_from(limit).unwrap_or(i64::MAX));
        let running = "SELECT id FROM jobs WHERE owner = ? AND status = 'running' ORDER BY key";
        let due = "SELECT id FROM jobs
                   WHERE owner = ? AND status = 'queued' AND coalesce(next_run_at, 0) <= ?
                   ORDER BY key LIMIT ?";
        let next = "SELECT next_run_at FROM jobs WHERE owner = ? AND next_run_at > ?
                    ORDER BY next_run_at LIMIT 1";
        self.db.read(|db| {
            Ok(Agenda {
                running: column(db, running, [me])?,
                due: column(db, due, params![me, now, limit])?,
                next_due: column(db, next, params![me, now])?.pop(),
            })
        })
    }

    fn post(&self, deliveries: &[Delivery]) -> Result<(), StoreError> {
        self.db.write(Outlast::Kill, |db| {
            deliveries.iter().try_for_each(|delivery| post(db, &self.db.owner.id, delivery))
        })
    }

    fn lanes(&self, after: u64) -> Result<Vec<(String, u64)>, StoreError> {
        let sql = "SELECT lane, max(number) FROM deliveries INDEXED BY deliveries_by_owner
                   WHERE owner = ? AND number > ? GROUP BY lane";
        let read = |row: &Row| Ok((row.get(0)?, row.get(1)?));
        self.db.read(|db| rows(db, sql, params![self.db.owner.id, after], read))
    }

    fn head(&self, lane: &str) -> Result<Option<Head>, StoreError> {
        let sql = "SELECT number, delivery,
                       number < (SELECT max(number) FROM deliveries WHERE owner = ?1 AND lane = ?2)
                   FROM deliveries WHERE owner = ?1 AND lane = ?2 ORDER BY number LIMIT 1";
        let read = |row: &Row| {
            Ok(Head { number: row.get(0)?, delivery: json(row, 1)?, holds_up_others: row.get(2)? })
        };
        self.db.read(|db| Ok(rows(db, sql, [&self.db.owner.id, lane], read)?.pop()))
    }

    fn remove(&self, number: u64) -> Result<(), StoreError> {
        let sql = "DELETE FROM deliveries WHERE number = ?";
        self.db
            .write(Outlast::Kill, |db| Ok(db.prepare_cached(sql)?.execute([number]).map(drop)?))
    }
}

fn save(db: &Connection, me: &str, change: &Change) -> Fallible<bool> {
    let Job { info, request, revision } = &change.job;
    let stored: Option<(Option<String>, u64)> = db
        .prepare_cached("SELECT owner, revision FROM jobs WHERE id = ?")?
        .query_row([&info.id], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?;
    let (owner, stored_revision) = stored.unwrap_or_default();
    if stored_revision != *revision {
        return Ok(false);
    }
    let owner = owner.as_deref().unwrap_or(me);
    let upsert = "
        INSERT INTO jobs VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE
        SET (owner, status, next_run_at, revision, info, request) = (?2, ?3, ?4, ?5, ?6, ?7)";
    db.prepare_cached(upsert)?.execute(params![
        info.id,
        (!info.status.is_final()).then_some(owner),
        name_of(info.status)?,
        info.next_run_at,
        revision + 1,
        serde_json::to_string(info)?,
        serde_json::to_string(request)?,
    ])?;
    if let Some(delivery) = &change.delivery {
        post(db, owner, delivery)?;
    }
    if change.tokens > 0 {
        let charge = "INSERT INTO job_tokens VALUES (?1, ?2)
                      ON CONFLICT (day) DO UPDATE SET tokens = min(tokens + ?2, ?3)";
        db.prepare_cached(charge)?.execute([
            change.day,
            change.tokens.min(MAX_TOKENS),
            MAX_TOKENS,
        ])?;
    }
    Ok(true)
}

fn post(db: &Connection, owner: &str, delivery: &Delivery) -> Fallible<()> {
    let mut insert = db.prepare_cached("INSERT INTO deliveries VALUES (NULL, ?, ?, ?)")?;
    insert.execute([owner, &delivery.lane, &serde_json::to_string(delivery)?])?;
    Ok(())
}

fn rows<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> Fallible<T>,
) -> Fallible<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

fn column<T: FromSql>(db: &Connection, sql: &str, params: impl Params) -> Fallible<Vec<T>> {
    rows(db, sql, params, |row| Ok(row.get(0)?))
}

fn json<T: DeserializeOwned>(row: &Row, index: usize) -> Fallible<T> {
    Ok(serde_json::from_str(row.get_ref(index)?.as_str()?)?)
}
