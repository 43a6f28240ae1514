//! Long jobs come in slices, between which calls go on.

use std::path::Path;
use std::sync::Arc;

use askfirst_session::wire::{DecisionQuery, DecisionRecord};
use askfirst_session::{Batch, Chunk, Gateway, GatewayConfig, LogWrite, Mark, Store};
use askfirst_store::{PostgresStore, Spool, SqliteStore};
use rusqlite::Connection;
use scratch_postgres::Postgres;

use crate::{commit, decision, event, log, record, times};

const MANY: u64 = 5000;

fn finals(times: std::ops::Range<u64>) -> Vec<LogWrite> {
    times.map(|ts| LogWrite::Final(decision(ts, "allow"))).collect()
}

fn database(folder: &Path) -> Connection {
    Connection::open(folder.join("askfirst.db")).unwrap()
}

fn number(folder: &Path, sql: &str) -> u64 {
    database(folder).query_row(sql, [], |row| row.get(0)).unwrap()
}

fn size(folder: &Path, file: &str) -> u64 {
    folder.join(file).metadata().unwrap().len()
}

/// Makes the transaction fail that would take `table` below `rows`. What is gone by then went in
/// transactions of its own.
fn stop_deleting_at(folder: &Path, table: &str, rows: u64) {
    let trigger = format!(
        "CREATE TRIGGER stop BEFORE DELETE ON {table} WHEN (SELECT count(*) FROM {table}) = {rows}
         BEGIN SELECT RAISE(ABORT, 'stopped'); END"
    );
    database(folder).execute_batch(&trigger).unwrap();
}

#[tokio::test]
async fn pruning_goes_in_slices_and_gives_the_space_back_even_in_a_database_that_could_not_shrink()
{
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    log(&SqliteStore::open(folder).unwrap(), finals(0..MANY)).await;
    database(folder).execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
    let (store, full) = (SqliteStore::open(folder).unwrap(), size(folder, "askfirst.db"));

    stop_deleting_at(folder, "decisions", 2000);
    store.prune_decisions(MANY - 2).await.unwrap_err();
    let left = number(folder, "SELECT count(*) FROM decisions");
    assert!((2000..2600).contains(&left), "{left}");

    database(folder).execute_batch("DROP TRIGGER stop").unwrap();
    assert_eq!(store.prune_decisions(MANY - 2).await, Ok(left as usize - 2));
    assert_eq!(times(&store, DecisionQuery::default()).await, [MANY - 1, MANY - 2]);
    assert!(size(folder, "askfirst.db") < full / 5);
}

#[tokio::test]
async fn a_transcript_goes_in_slices_and_what_a_failure_leaves_goes_with_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, store) = (folder.path(), SqliteStore::open(folder.path()).unwrap());
    store.create_session(record("a")).await.unwrap();
    commit(&store, Vec::from_iter((1..=MANY).map(|seq| event(seq, None)))).await;

    stop_deleting_at(folder, "chunks", 2000);
    store.remove_session("a".into()).await.unwrap();
    assert_eq!(store.sessions().await.unwrap(), []);
    let left = number(folder, "SELECT count(*) FROM chunks");
    assert!((2000..2600).contains(&left), "{left}");

    database(folder).execute_batch("DROP TRIGGER stop").unwrap();
    store.create_session(record("a")).await.unwrap();
    commit(&store, [event(1, None)]).await;
    store.remove_session("b".into()).await.unwrap();
    assert_eq!(number(folder, "SELECT count(*) FROM chunks"), 1);
}

#[tokio::test]
async fn a_commit_takes_one_slice_of_a_backlog_and_the_log_still_ends_up_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, spool) = (folder.path(), Spool::of(folder.path()));
    spool.append(&finals(0..MANY)).unwrap();
    spool.append(&[LogWrite::Open(decision(MANY, "allow"))]).unwrap();

    let store = SqliteStore::open(folder).unwrap();
    let gained = log(&store, [LogWrite::Final(decision(MANY, "deny"))]).await;
    assert!(store.has_backlog() && (1..1000).contains(&gained.len()), "{}", gained.len());
    spool.append(&[LogWrite::Open(decision(MANY + 1, "allow"))]).unwrap();
    let open: Vec<DecisionRecord> = store.open_calls(Some("a".into())).await.unwrap();
    assert_eq!(Vec::from_iter(open.iter().map(|entry| entry.ts)), [MANY + 1]);

    // Another server goes on from where this one has come to, and closes the overdue call.
    Gateway::new(GatewayConfig::default(), Arc::new(SqliteStore::open(folder).unwrap()))
        .catch_up()
        .await;
    assert_eq!(number(folder, "SELECT count(*) FROM decisions WHERE id = ts + 1"), MANY + 2);
    assert_eq!(number(folder, "SELECT count(*) FROM decisions"), MANY + 2);
    assert_eq!(size(folder, "hook-log.v2.jsonl"), 0);
}

#[tokio::test]
async fn postgres_takes_a_backlog_in_slices_too() {
    let (url, folder) = (Postgres::shared().database(), tempfile::tempdir().unwrap());
    Spool::of(folder.path()).append(&finals(0..1500)).unwrap();
    let store = PostgresStore::connect(&url, Some(folder.path())).await.unwrap();
    let mut gained = log(&store, finals(1500..1501)).await;
    assert!(gained.len() < 1000);
    while store.has_backlog() {
        gained.extend(log(&store, []).await);
    }
    assert_eq!((gained, size(folder.path(), "hook-log.v2.jsonl")), (Vec::from_iter(0..1501), 0));
}

/// Takes in a backlog, each slice with a store that is opened anew. Gives the times that the log
/// gained, and the share of the spool's room that was still held before the last slice.
#[cfg(target_os = "linux")]
async fn take_in_backlog<S: Store>(folder: &Path, open: impl AsyncFn() -> S) -> (Vec<u64>, f64) {
    use std::os::unix::fs::MetadataExt;

    Spool::of(folder).append(&finals(0..4 * MANY)).unwrap();
    let blocks = || folder.join("hook-log.v2.jsonl").metadata().unwrap().blocks() as f64;
    let (mut gained, at_first, mut at_last) = (Vec::new(), blocks(), 0.0);
    while size(folder, "hook-log.v2.jsonl") > 0 {
        at_last = blocks();
        let slice = log(&open().await, []).await;
        assert!(!slice.is_empty(), "stuck after {} entries", gained.len());
        gained.extend(slice);
    }
    assert_eq!(Spool::of(folder).unreadable(), None);
    (gained, at_last / at_first)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_backlog_gives_its_room_back_as_it_is_taken_in_and_no_entry_is_lost_or_doubled() {
    let [folder, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (folder, other, url) = (folder.path(), other.path(), Postgres::shared().database());
    let sqlite = async || SqliteStore::open(folder).unwrap();
    let postgres = async || PostgresStore::connect(&url, Some(other)).await.unwrap();
    for (gained, held) in
        [take_in_backlog(folder, sqlite).await, take_in_backlog(other, postgres).await]
    {
        assert!(gained.into_iter().eq(0..4 * MANY));
        assert!(held < 0.4, "{held}");
    }
}

/// Fails one commit behind a backlog, and gives the times of all that the log then gains.
async fn log_after_failure_behind_backlog(store: &dyn Store, folder: &Path) -> Vec<u64> {
    Spool::of(folder).append(&finals(0..1500)).unwrap();
    store.create_session(record("a")).await.unwrap();
    let doomed = Batch { log: finals(9000..9001), ..event(1, None) };
    store.commit(Arc::new(vec![doomed])).await.unwrap_err();
    assert!(store.has_backlog());
    log(store, finals(1500..1501)).await;
    while store.has_backlog() {
        log(store, []).await;
    }
    times(store, DecisionQuery { limit: Some(2), ..DecisionQuery::default() }).await
}

#[tokio::test]
async fn a_commit_that_fails_behind_a_backlog_leaves_nothing_for_the_log() {
    let [folder, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let store = SqliteStore::open(folder.path()).unwrap();
    // The commit itself fails on this, after every statement has gone through.
    let trap = "CREATE TABLE absent (id INTEGER PRIMARY KEY);
        CREATE TABLE trap (id REFERENCES absent DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER spring AFTER INSERT ON chunks BEGIN INSERT INTO trap VALUES (1); END";
    database(folder.path()).execute_batch(trap).unwrap();
    assert_eq!(log_after_failure_behind_backlog(&store, folder.path()).await, [1500, 1499]);

    let (postgres, url) = (Postgres::shared(), Postgres::shared().database());
    let store = PostgresStore::connect(&url, Some(other.path())).await.unwrap();
    postgres.sql(&url, "ALTER TABLE chunks ADD CHECK (false)");
    assert_eq!(log_after_failure_behind_backlog(&store, other.path()).await, [1500, 1499]);
}

#[tokio::test]
async fn postgres_prunes_in_slices_and_commits_go_on_while_it_removes_a_transcript() {
    let (postgres, url) = (Postgres::shared(), Postgres::shared().database());
    let store = PostgresStore::connect(&url, None).await.unwrap();
    log(&store, finals(0..MANY)).await;
    postgres.sql(
        &url,
        "CREATE TABLE pin (id bigint REFERENCES decisions); INSERT INTO pin VALUES (4500)",
    );
    store.prune_decisions(MANY).await.unwrap_err();
    assert_eq!(postgres.sql(&url, "SELECT count(*) FROM decisions"), "904");
    postgres.sql(&url, "DROP TABLE pin");
    assert_eq!(store.prune_decisions(MANY - 1).await, Ok(903));

    store.create_session(record("a")).await.unwrap();
    commit(&store, [event(1, None)]).await;
    // The removal cannot end until the log has gained an entry.
    let waits = "CREATE FUNCTION waits() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM nextval('begun');
            WHILE (SELECT count(*) FROM decisions) < 2 LOOP PERFORM pg_sleep(0.01); END LOOP;
            RETURN OLD; END $$;
        CREATE SEQUENCE begun;
        CREATE TRIGGER waits BEFORE DELETE ON chunks FOR EACH ROW EXECUTE FUNCTION waits()";
    postgres.sql(&url, waits);
    let call = async {
        while postgres.sql(&url, "SELECT is_called FROM begun") != "t" {
            tokio::task::yield_now().await;
        }
        log(&store, finals(MANY..MANY + 1)).await
    };
    assert_eq!(tokio::join!(store.remove_session("a".into()), call), (Ok(()), vec![MANY]));
    assert_eq!(postgres.sql(&url, "SELECT count(*) FROM chunks"), "0");
}

#[tokio::test]
async fn a_query_finds_its_entries_however_far_apart_they_lie() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path()).unwrap();
    log(&store, finals(1..6)).await;
    database(folder.path()).execute_batch("UPDATE decisions SET id = id * 10000").unwrap();
    assert_eq!(times(&store, DecisionQuery::default()).await, [5, 4, 3, 2, 1]);
    let page = DecisionQuery { before: Some(40_001), limit: Some(3), ..DecisionQuery::default() };
    assert_eq!(times(&store, page).await, [4, 3, 2]);
}

#[tokio::test]
async fn the_write_ahead_log_is_copied_with_no_commit_doing_it() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, store) = (folder.path(), SqliteStore::open(folder.path()).unwrap());
    store.create_session(record("a")).await.unwrap();
    let chunk = Chunk { first_seq: 1, last_seq: 1, text: "x".repeat(8 << 20).into() };
    commit(&store, [Batch { chunks: vec![(chunk, Mark::default())], ..event(1, None) }]).await;
    // With this one open, closing the store makes no checkpoint of its own.
    let other = database(folder);
    other.execute_batch("PRAGMA user_version").unwrap();
    drop(store);
    assert!(size(folder, "askfirst.db") > 8 << 20);
}
