//! Which servers may have shown their clients events that the disk never got.
//!
//! A killed server's writes are still in the system's cache, so they are lost only if the machine
//! went down too. Each server that runs a session therefore notes which boot it runs in, and takes
//! the note away as it stops. The write-ahead log keeps its order: if the note is gone, all that
//! came before is there.

use rusqlite::{Connection, params};

use super::{Fallible, Owner};

/// The id of this boot. Where the system has none, every kill is taken for a power cut.
fn boot() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

pub(super) fn note_start(db: &Connection, owner: &Owner) -> Fallible<()> {
    if !db.prepare_cached("SELECT 1 FROM unstopped WHERE owner = ?")?.exists([&owner.id])? {
        forget_killed(db, owner)?;
        db.execute("INSERT INTO unstopped VALUES (?, ?)", params![owner.id, boot()])?;
    }
    Ok(())
}

pub(super) fn note_stop(db: &Connection, owner: &str) -> Fallible<()> {
    Ok(db.execute("DELETE FROM unstopped WHERE owner = ?", [owner]).map(drop)?)
}

/// Whether the machine went down under the server that last held a session.
pub(super) fn has_struck(db: &Connection, holder: &str) -> Fallible<bool> {
    let mut noted = db.prepare_cached("SELECT boot FROM unstopped WHERE owner = ?")?;
    let noted = noted.query_map([holder], |row| row.get::<_, Option<String>>(0))?.next();
    Ok(noted.transpose()?.is_some_and(|it| it.is_none() || it != boot()))
}

/// The servers that were killed in this boot have lost nothing.
fn forget_killed(db: &Connection, owner: &Owner) -> Fallible<()> {
    let mut of_this_boot = db.prepare("SELECT owner FROM unstopped WHERE boot = ?")?;
    let others = of_this_boot.query_map([boot()], |row| row.get(0))?;
    let others: Vec<String> = others.collect::<Result<_, _>>()?;
    others.iter().filter(|it| !owner.is_live_other(it)).try_for_each(|it| note_stop(db, it))
}
