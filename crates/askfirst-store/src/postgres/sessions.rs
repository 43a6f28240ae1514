//! Sessions, who holds each, and their transcripts.

use askfirst_session::cluster::ServerId;
use askfirst_session::{Chunk, Mark, SessionRecord, StoreError, StoredSession};
use tokio_postgres::Row;

use super::Shared;
use super::columns::{bigint, json, key, unsigned};
use super::database::{Link, Standing};
use crate::sqlite::Fallible;
use crate::sqlite::columns::{from_name, name_of};

const IS_ELSEWHERE: &str = "(owner <> $1 AND owner IN (SELECT id FROM servers))";
const MOST_HOLDERS_KEPT: usize = 100_000;

/// The chunks of a page are picked by their sizes, which takes none of them out of storage.
const TRANSCRIPT: &str = "
    SELECT first_seq, last_seq, events FROM (
        SELECT *, sum(octet_length(events)) OVER (ORDER BY last_seq) - octet_length(events) AS before
        FROM (SELECT first_seq, last_seq, events FROM chunks
              WHERE session = (SELECT key FROM sessions WHERE id = $1) AND last_seq > $2
              ORDER BY last_seq LIMIT 1024) AS next) AS sized
    WHERE before < greatest($3::bigint, 1) ORDER BY last_seq";

enum Claim {
    Settled(Option<Box<StoredSession>>),
    HeldBy(ServerId),
    /// Another server took it, or removed it, in the same moment.
    Outrun,
}

impl Shared {
    pub(super) async fn create_session(&self, record: &SessionRecord) -> Result<(), StoreError> {
        let (me, mark) = (self.db.me, Mark::default());
        if self
            .db
            .write(|link| async move { insert(&link, me, record, mark).await })
            .await?
            .is_some()
        {
            return Ok(());
        }
        Err(self.claim_session(&record.id).await.err().unwrap_or(StoreError::Held))
    }

    /// While the holder is silent this waits, until it renews its lease or loses it.
    pub(super) async fn claim_session(
        &self,
        id: &str,
    ) -> Result<Option<StoredSession>, StoreError> {
        let mut roster = self.line.roster.subscribe();
        let mut holder = self.holders.lock().get(id).copied();
        loop {
            self.db.standing.borrow().check()?;
            let is_heard = |holder| roster.borrow().get(&holder) == Some(&true);
            if let Some(holder) = holder.filter(|it| is_heard(*it)) {
                return Err(StoreError::Elsewhere(holder));
            }
            let found = match self.try_claim(id).await? {
                Claim::Settled(stored) => {
                    self.holders.lock().remove(id);
                    return Ok(stored.map(|stored| *stored));
                }
                Claim::HeldBy(found) => found,
                Claim::Outrun => continue,
            };
            self.note_holder(id, found);
            if !self.line.is_joined() || is_heard(found) {
                return Err(StoreError::Elsewhere(found));
            }
            holder = Some(found);
            // It may have joined since the roster was read.
            if roster.borrow_and_update().get(&found).is_none() {
                self.db.doubted.notify_one();
            }
            let mut standing = self.db.standing.subscribe();
            tokio::select! {
                _ = roster.changed() => {}
                _ = standing.wait_for(|it| *it != Standing::Present) => {}
            }
        }
    }

    /// Remembers which server holds a session. That stays true while the server lives, unless it
    /// removes the session.
    fn note_holder(&self, id: &str, holder: ServerId) {
        let mut holders = self.holders.lock();
        if holders.len() >= MOST_HOLDERS_KEPT {
            holders.clear();
        }
        holders.insert(id.to_owned(), holder);
    }

    async fn try_claim(&self, id: &str) -> Result<Claim, StoreError> {
        let (me, id) = (&self.db.me, &key(id));
        let find =
            format!("SELECT owner, {IS_ELSEWHERE} AS is_elsewhere FROM sessions WHERE id = $2");
        let found = self.db.read(|link| async move {
            let Some(row) = link.first(&find, &[me, id]).await? else { return Ok(None) };
            Ok(Some((row.try_get::<_, i64>("owner")?, row.try_get("is_elsewhere")?)))
        });
        match found.await? {
            None => Ok(Claim::Settled(None)),
            Some((owner, true)) => Ok(Claim::HeldBy(owner.unsigned_abs())),
            Some((owner, false)) => {
                let take = "UPDATE sessions SET owner = $1 WHERE id = $2 AND owner = $3
                            RETURNING *, false AS is_elsewhere";
                let taken = self.db.write(|link| async move {
                    link.first(take, &[me, id, &owner]).await?.as_ref().map(stored).transpose()
                });
                Ok(taken.await?.map_or(Claim::Outrun, |it| Claim::Settled(Some(Box::new(it)))))
            }
        }
    }

    /// Commits go on meanwhile, as a long transcript takes a while to remove.
    pub(super) async fn remove_session(&self, id: &str) -> Result<(), StoreError> {
        let remove_chunks = "DELETE FROM chunks WHERE session = $1";
        let removed = self.db.write(|link| async move {
            let found = link.first("SELECT key FROM sessions WHERE id = $1", &[&key(id)]).await?;
            let session: Option<i64> = found.map(|row| row.try_get(0)).transpose()?;
            link.execute(remove_chunks, &[&session]).await?;
            link.execute("DELETE FROM sessions WHERE key = $1", &[&session]).await?;
            self.line.announce_removal(&link, id).await.map(|()| session)
        });
        let session = removed.await?;
        // A commit that had already found the session may still add to it.
        drop(self.committing.acquire().await);
        let late = |link: Link| async move { link.execute(remove_chunks, &[&session]).await };
        self.db.write(late).await.map(drop)
    }
}

/// Gives the session's key, or `None` if its id is taken.
pub(super) async fn insert(
    link: &Link,
    owner: i64,
    record: &SessionRecord,
    mark: Mark,
) -> Fallible<Option<i64>> {
    let insert = "INSERT INTO sessions VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7)
                  ON CONFLICT DO NOTHING RETURNING key";
    let (id, record, status) =
        (key(&record.id), serde_json::to_string(record)?, name_of(mark.status)?);
    let (last_seq, last_ts, pending_from) =
        (bigint(mark.last_seq), bigint(mark.last_ts), mark.pending_from.map(bigint));
    let row = link
        .first(insert, &[&id, &owner, &record, &last_seq, &last_ts, &status, &pending_from])
        .await?;
    Ok(row.map(|row| row.try_get(0)).transpose()?)
}

pub(super) async fn all(link: Link, me: i64) -> Fallible<Vec<StoredSession>> {
    let select = format!("SELECT *, {IS_ELSEWHERE} AS is_elsewhere FROM sessions ORDER BY key");
    link.rows(&select, &[&me]).await?.iter().map(stored).collect()
}

pub(super) async fn interrupted(link: Link, me: i64) -> Fallible<Vec<String>> {
    let select = format!(
        "SELECT id FROM sessions WHERE pending_from IS NOT NULL AND NOT {IS_ELSEWHERE} ORDER BY key"
    );
    link.rows(&select, &[&me]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub(super) async fn transcript(
    link: Link,
    id: &str,
    after_seq: u64,
    bytes: usize,
) -> Fallible<Vec<Chunk>> {
    let chunk = |row: &Row| {
        let (first_seq, last_seq) = (unsigned(row, "first_seq")?, unsigned(row, "last_seq")?);
        Ok(Chunk { first_seq, last_seq, text: row.try_get::<_, &str>("events")?.into() })
    };
    link.rows(TRANSCRIPT, &[&key(id), &bigint(after_seq), &bigint(bytes)])
        .await?
        .iter()
        .map(chunk)
        .collect()
}

pub(super) fn mark(row: &Row) -> Fallible<Mark> {
    Ok(Mark {
        last_seq: unsigned(row, "last_seq")?,
        last_ts: unsigned(row, "last_ts")?,
        status: from_name(row.try_get("status")?)?,
        pending_from: row.try_get::<_, Option<i64>>("pending_from")?.map(i64::unsigned_abs),
    })
}

fn stored(row: &Row) -> Fallible<StoredSession> {
    let is_elsewhere = row.try_get("is_elsewhere")?;
    Ok(StoredSession { record: json(row, "record")?, mark: mark(row)?, is_elsewhere })
}
