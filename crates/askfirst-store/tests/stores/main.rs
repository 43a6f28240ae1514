//! The SQLite store and its in-memory twin keep one contract.
#![cfg(test)]
#![cfg(feature = "sqlite")]

use askfirst_session::policy::RuleList;
use askfirst_session::wire::{Behavior, DecisionQuery, DecisionRecord, RememberedRule, Scope};
use askfirst_session::{Batch, Chunk, LogWrite, Mark, SessionRecord, Store, StoreError};
use askfirst_store::{MemoryStore, SqliteStore};
use serde_json::json;

fn on_both(check: impl Fn(&dyn Store)) {
    check(&MemoryStore::default());
    let folder = tempfile::tempdir().unwrap();
    check(&SqliteStore::open(folder.path()).unwrap());
}

fn record(id: &str) -> SessionRecord {
    SessionRecord { id: id.to_owned(), ..SessionRecord::default() }
}

/// One event of session `a`.
fn event(seq: u64, pending_from: Option<u64>) -> Batch {
    let chunk = Chunk { first_seq: seq, last_seq: seq, text: "0123456789\n".into() };
    let mark = Mark { last_seq: seq, pending_from, ..Mark::default() };
    Batch { session_id: "a".into(), chunks: vec![(chunk, mark)], ..Batch::default() }
}

fn decision(ts: u64, verdict: &str) -> DecisionRecord {
    let entry = json!({
        "ts": ts, "sessionId": "a", "runner": "gate", "cwd": "/src", "mode": "default",
        "toolName": "Bash", "input": {}, "toolUseId": format!("call-{ts}"), "verdict": verdict,
        "resolvedBy": "policy", "waitedMs": 0,
    });
    serde_json::from_value(entry).unwrap()
}

fn log(store: &dyn Store, log: impl IntoIterator<Item = LogWrite>) {
    let log = log.into_iter().collect();
    store.commit(&[Batch { session_id: "a".into(), log, ..Batch::default() }]).unwrap();
}

fn times(store: &dyn Store, query: DecisionQuery) -> Vec<u64> {
    store.decisions(&query).unwrap().iter().map(|entry| entry.ts).collect()
}

fn rule(id: &str, cwd: &str, text: &str) -> RememberedRule {
    let (id, cwd, rule) = (id.into(), cwd.into(), text.into());
    let (list, scope) = (RuleList::Deny, Scope::Project);
    RememberedRule { id, rule, list, scope, cwd, session_id: None, created_at: 1 }
}

#[test]
fn a_session_comes_back_with_its_latest_record_and_mark() {
    on_both(|store| {
        ["b", "a"].iter().for_each(|id| store.create_session(&record(id)).unwrap());
        assert_eq!(store.create_session(&record("a")), Err(StoreError::Held));
        let titled = SessionRecord { title: Some("Mine".into()), ..record("a") };
        let change = Batch { record: Some(Box::new(titled.clone())), ..event(2, Some(1)) };
        store.commit(&[event(1, None), change]).unwrap();

        let claimed = store.claim_session("a").unwrap().unwrap();
        assert_eq!((&claimed.record, claimed.mark.last_seq), (&titled, 2));
        assert_eq!(store.sessions().unwrap()[1], claimed);
        assert_eq!(store.interrupted_sessions().unwrap(), ["a"]);
        assert_eq!(store.claim_session("c"), Ok(None));
    });
}

#[test]
fn a_transcript_is_read_in_pages_and_goes_with_its_session() {
    on_both(|store| {
        store.create_session(&record("a")).unwrap();
        store.commit(&[1, 2, 3, 4].map(|seq| event(seq, None))).unwrap();
        let seqs = |after, bytes| -> Vec<u64> {
            store.transcript("a", after, bytes).unwrap().iter().map(|it| it.last_seq).collect()
        };
        assert_eq!((seqs(1, 15), seqs(3, 99), seqs(4, 99)), (vec![2, 3], vec![4], vec![]));

        log(store, [LogWrite::Final(decision(1, "allow"))]);
        store.remove_session("a").unwrap();
        store.commit(&[event(5, None)]).unwrap();
        assert_eq!((seqs(0, 99), times(store, DecisionQuery::default())), (vec![], vec![1]));
    });
}

#[test]
fn long_transcripts_that_were_written_in_turn_are_read_from_any_point_and_removed_alone() {
    const CHUNKS: u64 = 900;
    // Three events each, so that a chunk may start at, end at or straddle any round number.
    let written = |id: &str, number: u64| {
        let (first_seq, last_seq) = (3 * number + 1, 3 * number + 3);
        let chunk = Chunk { first_seq, last_seq, text: format!("{id}\n").repeat(3).into() };
        (chunk, Mark { last_seq, ..Mark::default() })
    };
    let batch = |id: &str, number| Batch {
        session_id: id.into(),
        chunks: vec![written(id, number), written(id, number + 1)],
        ..Batch::default()
    };
    on_both(|store| {
        let read = |id, mut after| {
            let pages = std::iter::from_fn(|| {
                let page = store.transcript(id, after, 4000).unwrap();
                after = page.last()?.last_seq;
                Some(page)
            });
            pages.flatten().collect::<Vec<_>>()
        };
        let from = |id, after| (after / 3..CHUNKS).map(|it| written(id, it).0).collect::<Vec<_>>();
        ["a", "b"].iter().for_each(|id| store.create_session(&record(id)).unwrap());
        for number in (0..CHUNKS).step_by(2) {
            store.commit(&[batch("a", number), batch("b", number)]).unwrap();
        }
        for after in [0, 1, 1023, 1024, 1025, 1026, 2047, 2049, 2699, 2700] {
            assert_eq!(read("a", after), from("a", after), "after {after}");
        }

        store.remove_session("b").unwrap();
        store.create_session(&record("b")).unwrap();
        store.commit(&[batch("b", 0)]).unwrap();
        assert_eq!((read("a", 0), read("b", 0).len()), (from("a", 0), 2));
    });
}

#[test]
fn the_log_is_filtered_paged_and_pruned_and_only_a_provisional_entry_is_retracted() {
    on_both(|store| {
        let finals = [(1, "allow"), (2, "deny"), (3, "allow")];
        log(store, finals.map(|(ts, verdict)| LogWrite::Final(decision(ts, verdict))));
        log(store, [4, 5].map(|ts| LogWrite::Provisional(decision(ts, "allow"))));
        log(store, ["call-3", "call-4"].map(|call| LogWrite::Retract(call.into())));

        let all = DecisionQuery::default;
        assert_eq!(times(store, all()), [5, 3, 2, 1]);
        assert_eq!(times(store, DecisionQuery { verdict: Some(Behavior::Deny), ..all() }), [2]);
        assert_eq!(times(store, DecisionQuery { since: Some(2), limit: Some(2), ..all() }), [5, 3]);
        assert!(times(store, DecisionQuery { cwd: Some("/' OR 1 --".into()), ..all() }).is_empty());
        let before = Some(store.decisions(&all()).unwrap()[1].id);
        assert_eq!(times(store, DecisionQuery { before, ..all() }), [2, 1]);
        assert_eq!((store.prune_decisions(3), times(store, all())), (Ok(2), vec![5, 3]));
    });
}

#[test]
fn a_rule_is_kept_once_for_its_workspace() {
    on_both(|store| {
        let rules = [rule("1", "/a", "Bash"), rule("2", "/b", "Bash")];
        store.add_rules(&rules).unwrap();
        assert_eq!(store.add_rules(&[rule("3", "/a", "Bash")]).unwrap(), rules[..1]);
        assert_eq!(store.rules(Some("/b")).unwrap(), rules[1..]);
        assert_eq!(store.remove_rule("1").unwrap().as_ref(), rules.first());
        assert_eq!(
            (store.remove_rule("1"), store.rules(None).unwrap()),
            (Ok(None), rules[1..].into())
        );
    });
}

#[test]
fn a_session_belongs_to_its_server_for_as_long_as_that_lives() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| SqliteStore::open(folder.path()).unwrap());
    first.create_session(&record("a")).unwrap();
    assert_eq!((second.claim_session("a"), second.sessions()), (Err(StoreError::Held), Ok(vec![])));
    drop(first);
    assert_eq!(second.claim_session("a").unwrap().unwrap().record, record("a"));
}

#[test]
fn a_hook_sees_the_current_rules_and_its_verdicts_reach_the_log_once() {
    let folder = tempfile::tempdir().unwrap();
    let peek = || SqliteStore::peek_rules(folder.path(), "/a").unwrap();
    assert_eq!(peek(), []);
    SqliteStore::log_one(folder.path(), &decision(1, "deny")).unwrap();

    let store = SqliteStore::open(folder.path()).unwrap();
    store.add_rules(&[rule("1", "/a", "Bash"), rule("2", "/a", "Write")]).unwrap();
    store.remove_rule("1").unwrap();
    assert_eq!(peek(), [rule("2", "/a", "Write")]);
    std::fs::write(folder.path().join("hook-rules.v1.json"), "{").unwrap();
    assert_eq!(peek(), [rule("2", "/a", "Write")]);

    log(&store, [LogWrite::Final(decision(2, "allow"))]);
    assert_eq!(times(&store, DecisionQuery::default()), [2, 1]);
}

#[test]
fn a_quick_commit_declines_whatever_would_make_it_wait() {
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path()).unwrap();
    store.create_session(&record("a")).unwrap();
    let last_seq = || store.sessions().unwrap()[0].mark.last_seq;
    assert_eq!((store.try_commit(&[event(1, None)]), last_seq()), (Some(Ok(())), 1));

    assert_eq!(store.try_commit(&[Batch { durable: true, ..event(2, None) }]), None);
    let other_server = rusqlite::Connection::open(folder.path().join("askfirst.db")).unwrap();
    other_server.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(store.try_commit(&[event(2, None)]), None);
    drop(other_server);
    SqliteStore::log_one(folder.path(), &decision(1, "deny")).unwrap();
    assert_eq!((store.try_commit(&[event(2, None)]), last_seq()), (None, 1));

    store.commit(&[event(2, None)]).unwrap();
    let at_checkpoint = (3..5000).find(|seq| store.try_commit(&[event(*seq, None)]).is_none());
    store.commit(&[event(at_checkpoint.unwrap(), None)]).unwrap();
    assert_eq!(store.try_commit(&[event(last_seq() + 1, None)]), Some(Ok(())));
}
