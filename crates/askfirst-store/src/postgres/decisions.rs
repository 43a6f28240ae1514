//! The decision log, and the open calls beside it.

use std::collections::HashSet;

use askfirst_session::wire::{DecisionQuery, DecisionRecord};
use askfirst_session::{LogWrite, StoreError};
use tokio_postgres::Row;

use super::Shared;
use super::columns::{all_json, bigint, json, key, unsigned};
use super::database::Link;
use super::pipeline::{Column, Pipeline, column};
use crate::sqlite::Fallible;
use crate::sqlite::columns::name_of;

const IDS_PER_SLICE: u16 = 4096;

/// The columns after `id`, as [`columns`] gives them.
const COLUMNS: &str = "$2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[], $10::text[], $11::text[]";

fn columns<'a>(first: Column<'a>, entries: &[DecisionRecord]) -> Fallible<Vec<Column<'a>>> {
    let texts = |text: fn(&DecisionRecord) -> Fallible<String>| {
        entries.iter().map(text).collect::<Fallible<Vec<_>>>().map(|all| column(all.into_iter()))
    };
    Ok(vec![
        first,
        column(entries.iter().map(|entry| bigint(entry.ts))),
        texts(|entry| Ok(key(&entry.session_id)))?,
        texts(|entry| Ok(key(&entry.tool_name)))?,
        texts(|entry| Ok(key(&entry.cwd)))?,
        texts(|entry| name_of(entry.verdict))?,
        texts(|entry| name_of(entry.resolved_by))?,
        texts(|entry| Ok(serde_json::to_string(entry)?))?,
        column(entries.iter().map(|entry| entry.person.as_deref().map(key))),
        texts(|entry| Ok(Vec::from_iter(entry.roles.iter().map(|role| key(role))).join(" ")))?,
        column(entries.iter().map(|entry| entry.person.as_ref().map(|_| key(&entry.tool_use_id)))),
    ])
}

impl Pipeline<'_> {
    /// Gives the entries the next ids. The statement's row has the last as `last_decision`.
    pub(super) async fn append_to_log(
        &mut self,
        link: &Link,
        me: i64,
        entries: &[DecisionRecord],
    ) -> Fallible<()> {
        let append = format!(
            "WITH counted AS (
                 UPDATE counters SET number = number + cardinality($2::bigint[]) WHERE name = 'decisions'
                 RETURNING number AS last, number - cardinality($2::bigint[]) AS before),
             added AS (
                 INSERT INTO decisions SELECT new.* FROM counted,
                     ROWS FROM (generate_series(before + 1, last), {}) AS new)
             UPDATE servers SET last_decision = last FROM counted WHERE id = $1 RETURNING last_decision",
            COLUMNS.split(", ").map(|array| format!("unnest({array})")).collect::<Vec<_>>().join(", ")
        );
        self.push(link, &append, columns(Box::new(me), entries)?).await
    }

    /// Adds entries under the ids that they have.
    pub(super) async fn copy_to_log(
        &mut self,
        link: &Link,
        entries: &[DecisionRecord],
    ) -> Fallible<()> {
        let copy = format!(
            "WITH added AS (INSERT INTO decisions SELECT * FROM unnest($1::bigint[], {COLUMNS}) RETURNING id)
             UPDATE counters SET number = greatest(number, (SELECT max(id) FROM added)) WHERE name = 'decisions'"
        );
        let ids = column(entries.iter().map(|entry| bigint(entry.id)));
        self.push(link, &copy, columns(ids, entries)?).await
    }
}

/// The writes without the entries that a laptop has sent before. Call it in the transaction.
pub(super) async fn without_repeats<'a>(
    link: &Link,
    mut writes: Vec<&'a LogWrite>,
) -> Fallible<Vec<&'a LogWrite>> {
    let call = |write: &LogWrite| match write {
        LogWrite::Forwarded(entry) => {
            Some((key(&entry.session_id), (key(&entry.tool_use_id), bigint(entry.ts))))
        }
        _ => None,
    };
    let (sessions, (calls, _)): (Vec<_>, (Vec<_>, Vec<_>)) =
        writes.iter().filter_map(|write| call(write)).unzip();
    if calls.is_empty() {
        return Ok(writes);
    }
    // The laptop may be sending the same entries to another server just now.
    let take_turn = "SELECT pg_advisory_xact_lock(1634954087, hash) FROM
                     (SELECT DISTINCT hashtext(id) AS hash FROM unnest($1::text[]) AS id ORDER BY 1) AS hashes";
    let select = "SELECT session_id, tool_use_id, ts FROM decisions
                  JOIN unnest($1::text[], $2::text[]) AS sent (session_id, tool_use_id) USING (session_id, tool_use_id)";
    link.execute(take_turn, &[&sessions]).await?;
    let known = link.rows(select, &[&sessions, &calls]).await?;
    let known = known.iter().map(|row| Ok((row.try_get(0)?, (row.try_get(1)?, row.try_get(2)?))));
    let mut known = known.collect::<Fallible<HashSet<(String, (String, i64))>>>()?;
    writes.retain(|write| call(write).is_none_or(|call| known.insert(call)));
    Ok(writes)
}

pub(super) async fn open_calls(link: Link, session: Option<&str>) -> Fallible<Vec<DecisionRecord>> {
    let rows = match session {
        Some(id) => {
            link.rows("SELECT entries FROM open_calls WHERE session_id = $1", &[&key(id)]).await
        }
        None => link.rows("SELECT entries FROM open_calls", &[]).await,
    };
    Ok(all_json::<Vec<DecisionRecord>>(&rows?, "entries")?.concat())
}

pub(super) async fn page(link: Link, query: &DecisionQuery) -> Fallible<Vec<DecisionRecord>> {
    let DecisionQuery {
        limit: _,
        before,
        since,
        session_id,
        tool_name,
        cwd,
        verdict,
        resolved_by,
        viewer,
    } = query;
    let viewer = viewer.as_ref().filter(|viewer| !viewer.is_admin());
    let select = "
        SELECT id, entry FROM decisions
        WHERE id < $2 AND ts >= $3
          AND ($4::text IS NULL OR session_id = $4) AND ($5::text IS NULL OR tool_name = $5)
          AND ($6::text IS NULL OR cwd = $6) AND ($7::text IS NULL OR verdict = $7)
          AND ($8::text IS NULL OR resolved_by = $8)
          AND ($9::text IS NULL OR person = $9 OR string_to_array(roles, ' ') && $10::text[])
        ORDER BY id DESC LIMIT $1";
    let filters: Vec<Column> = vec![
        Box::new(bigint(query.page_size())),
        Box::new(bigint(before.unwrap_or(u64::MAX))),
        Box::new(bigint(since.unwrap_or(0))),
        Box::new(session_id.as_deref().map(key)),
        Box::new(tool_name.as_deref().map(key)),
        Box::new(cwd.as_deref().map(key)),
        Box::new(verdict.map(name_of).transpose()?),
        Box::new(resolved_by.map(name_of).transpose()?),
        Box::new(viewer.map(|viewer| key(&viewer.name))),
        column(viewer.iter().flat_map(|viewer| &viewer.roles).map(|role| key(role))),
    ];
    // It is not kept prepared, so that each plan suits the filters that are set.
    let filters: Vec<_> = filters.iter().map(|filter| &**filter as _).collect();
    let entry = |row: &Row| Ok(DecisionRecord { id: unsigned(row, "id")?, ..json(row, "entry")? });
    link.client()?.query(select, &filters).await?.iter().map(entry).collect()
}

impl Shared {
    /// Removes the entries made before `ts`, and counts them. Each slice is a transaction of its
    /// own, since no other server can take over from this one while that lasts.
    pub(super) async fn prune(&self, ts: u64) -> Result<usize, StoreError> {
        let ends = "SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM decisions";
        let ends = self.db.read(|link| async move {
            let ends = link.one(ends, &[]).await?;
            Ok(ends.try_get::<_, i64>(0)?..=ends.try_get(1)?)
        });
        let delete = "DELETE FROM decisions WHERE id >= $1 AND id < $2 AND ts < $3";
        let mut pruned = 0;
        for start in ends.await?.step_by(IDS_PER_SLICE.into()) {
            let slice = self.db.write(|link| async move {
                let end = start + i64::from(IDS_PER_SLICE);
                Ok(usize::try_from(link.execute(delete, &[&start, &end, &bigint(ts)]).await?)?)
            });
            pruned += slice.await?;
        }
        Ok(pruned)
    }
}
