//! Project rules.

use askfirst_session::wire::{RememberedRule, Scope};
use rusqlite::{Connection, Params, Row, params};

use super::Fallible;
use super::columns::from_name;

pub(super) fn list(db: &Connection, workspace: Option<&str>) -> Fallible<Vec<RememberedRule>> {
    match workspace {
        Some(cwd) => query(db, "SELECT * FROM rules WHERE cwd = ? ORDER BY rowid", [cwd]),
        None => query(db, "SELECT * FROM rules ORDER BY rowid", []),
    }
}

pub(super) fn add(db: &Connection, rules: &[RememberedRule]) -> Fallible<Vec<RememberedRule>> {
    let upsert = "INSERT INTO rules VALUES (?, ?, ?, ?, ?)
                  ON CONFLICT (cwd, list, rule) DO UPDATE SET rule = rule RETURNING *";
    let mut added = Vec::new();
    for RememberedRule { id, cwd, list, rule, created_at, .. } in rules {
        added.extend(query(db, upsert, params![id, cwd, list.name(), rule, created_at])?);
    }
    Ok(added)
}

pub(super) fn remove(db: &Connection, id: &str) -> Fallible<Option<RememberedRule>> {
    Ok(query(db, "DELETE FROM rules WHERE id = ? RETURNING *", [id])?.pop())
}

fn query(db: &Connection, sql: &str, params: impl Params) -> Fallible<Vec<RememberedRule>> {
    db.prepare_cached(sql)?.query_and_then(params, rule)?.collect()
}

fn rule(row: &Row) -> Fallible<RememberedRule> {
    Ok(RememberedRule {
        id: row.get(0)?,
        cwd: row.get(1)?,
        list: from_name(row.get(2)?)?,
        rule: row.get(3)?,
        created_at: row.get(4)?,
        scope: Scope::Project,
        session_id: None,
    })
}
