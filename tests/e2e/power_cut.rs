//! A power cut, in which every write that was not synced is lost. `power-cut.c` is the disk.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use askfirst_tests::{Machine, Server, Value, bash, json, question, read, tests_dir, write};

use crate::hook_verdicts::verdict;

const RULES: &str = "permissions.allow = ['Edit(./free/**)', 'Bash(make *)']";

fn disk(machine: &Machine) -> PathBuf {
    machine.outside().join("disk")
}

fn machine() -> Machine {
    let machine = Machine::new().config(RULES);
    let (shim, data, disk) =
        (machine.outside().join("power-cut.so"), machine.data(), disk(&machine));
    let mut cc = machine.program("cc");
    cc.args(["-shared", "-fPIC", "-o"]).arg(&shim).arg(tests_dir().join("power-cut.c"));
    assert!(cc.as_std_mut().status().unwrap().success());
    fs::create_dir(&disk).unwrap();
    machine.env("LD_PRELOAD", shim).env("POWER_CUT_FOLDER", data).env("POWER_CUT_DISK", disk)
}

/// The syncs since the last look, each as its thread and its file.
fn syncs(machine: &Machine) -> Vec<String> {
    let list = disk(machine).join("syncs");
    let lines = machine.read(&list).unwrap_or_default().lines().map(String::from).collect();
    machine.write(list, "");
    lines
}

/// Leaves each of askfirst's files as it was last synced, and makes this another boot.
fn cut_power(machine: &Machine) {
    for (file, synced) in files_and_copies(machine) {
        fs::write(file, fs::read(synced).unwrap_or_default()).unwrap();
    }
    reboot(machine);
    // That has moved the write-ahead log into the database, behind the disk's back.
    for (file, synced) in files_and_copies(machine) {
        fs::copy(file, synced).unwrap();
    }
}

fn files_and_copies(machine: &Machine) -> Vec<(PathBuf, PathBuf)> {
    let paths = machine.data().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.is_file() && !path.ends_with("askfirst.toml"));
    let copy_of = |file: &PathBuf| disk(machine).join(file.metadata().unwrap().ino().to_string());
    files.map(|file| (file.clone(), copy_of(&file))).collect()
}

fn reboot(machine: &Machine) {
    // A database that no server has used has no such table.
    machine.database().execute("UPDATE unstopped SET boot = 'an earlier one'", []).ok();
}

async fn restart_after_power_cut(server: &mut Server) {
    server.kill().await;
    cut_power(server);
    server.restart().await;
}

/// What each allowed call was about, in order.
async fn allowed(server: &Server) -> Vec<String> {
    let log = server.decisions().await.into_iter().filter(|entry| entry["verdict"] == "allow");
    let subject = |input: &Value| input.as_object()?.values().next()?.as_str().map(String::from);
    log.filter_map(|entry| subject(&entry["input"])).collect()
}

#[tokio::test]
async fn an_effect_has_its_allow_in_the_log_whether_a_person_or_a_rule_gave_it() {
    for (file, is_asked) in [("asked", true), ("free/file", false)] {
        let mut server = machine().serve().await;
        server.write("notes", "");
        let calls = [question("Go?", &["A", "B"]), write(file, "text"), read("notes")];
        let mut session = server.direct(calls, json!({"permissionMode": "default"})).await;
        for _ in 0..=usize::from(is_asked) {
            let request = session.request().await;
            session.allow(&request).await;
        }
        session.event("turn_result").await;
        assert_eq!(allowed(&server).await, [file, "notes"]);

        restart_after_power_cut(&mut server).await;
        assert_eq!(server.read(file).unwrap(), "text");
        // The read's entry was never synced, which shows that the cut is real.
        assert_eq!(allowed(&server).await, [file]);
    }
}

#[tokio::test]
async fn reads_cost_no_sync_and_none_is_made_on_the_thread_that_serves_everyone() {
    let server = machine().serve().await;
    server.write("notes", "");
    let mut session = server.direct([], json!({})).await;
    session.event("turn_result").await;
    syncs(&server);
    session.prompt(&askfirst_tests::in_order(vec![read("notes"); 5])).await;
    session.event("turn_result").await;
    assert_eq!(syncs(&server), [""; 0]);

    // These are enough for the write-ahead log to be copied and started over.
    session.prompt(&askfirst_tests::in_order(vec![read("notes"); 400])).await;
    session.event("turn_result").await;
    session.prompt(&askfirst_tests::in_order([write("free/file", "")])).await;
    session.event("turn_result").await;
    let syncs = syncs(&server);
    assert!(syncs.contains(&"other askfirst.db-wal".to_owned()), "{syncs:?}");
    assert!(syncs.iter().all(|sync| sync.starts_with("other")), "{syncs:?}");
}

#[tokio::test]
async fn no_seq_that_a_client_saw_is_used_again_and_the_client_hears_what_follows() {
    let mut server = machine().serve().await;
    server.write("notes", "");
    let mut session = server.direct([read("notes")], json!({})).await;
    session.event("turn_result").await;
    // In the second round the server that is cut off has taken the session over.
    for _ in 0..2 {
        let (id, seen) = (session.id.clone(), session.last_seq());
        restart_after_power_cut(&mut server).await;
        let mut replay = server.attach(&id, 0).await;
        let last = replay.attached["session"]["lastSeq"].take();
        replay.event_where(|event| event["seq"] == last).await;
        assert!(replay.seen("turn_result").iter().all(|it| it["seq"] != seen), "nothing was lost");

        session = server.attach(&id, seen).await;
        session.prompt(&askfirst_tests::in_order([read("notes")])).await;
        session.event("turn_result").await;
        let mut heard = session.socket.seen.iter().filter_map(|it| it["event"]["seq"].as_u64());
        assert!(heard.all(|seq| seq > seen), "{}", session.socket.transcript());
    }
}

#[tokio::test]
async fn a_server_that_stopped_before_a_reboot_leaves_no_gap() {
    let mut server = Machine::new().serve().await;
    let mut session = server.direct([], json!({})).await;
    session.status("idle").await;
    server.stop().await;
    reboot(&server);
    server.restart().await;
    assert_eq!(
        server.attach(&session.id, 0).await.attached["session"]["lastSeq"],
        session.last_seq()
    );
}

/// Runs the hook on a call of each kind, cuts the power, and gives the commands that are still noted.
async fn noted_after_power_cut(machine: &Machine, with_collection: bool) -> Vec<String> {
    for line in ["make one", "left-to-the-agent", "ls"] {
        verdict(machine, "default", &bash(line)).await;
    }
    if with_collection {
        let mut server = machine.serve().await;
        server.decisions().await;
        assert_eq!(machine.read(machine.data().join("hook-log.v2.jsonl")).unwrap(), "");
        server.kill().await;
    }
    cut_power(machine);
    machine.run(&["log"]).await;
    let open = "SELECT value ->> '$.input.command' FROM open_calls, json_each(entries)";
    let database = machine.database();
    let mut open = database.prepare(open).unwrap();
    open.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_hook_has_noted_each_call_that_may_write_whether_or_not_a_server_has_taken_it_in() {
    assert_eq!(noted_after_power_cut(&machine(), false).await, ["make one", "left-to-the-agent"]);
    assert_eq!(
        noted_after_power_cut(&machine(), true).await,
        ["make one", "left-to-the-agent", "ls"]
    );
}

#[tokio::test]
async fn the_part_of_a_backlog_that_has_left_its_file_is_safe_in_the_database() {
    let mut server = machine().serve().await;
    // The server stops taking entries in soon after it has first given room back.
    let stop = "CREATE TRIGGER stop BEFORE INSERT ON decisions WHEN NEW.ts = 1300
        BEGIN SELECT RAISE(ABORT, 'stopped'); END";
    server.database().execute_batch(stop).unwrap();
    let line = |ts: u64| {
        let entry = json!({
            "ts": ts, "sessionId": "a", "runner": "external", "cwd": "/", "mode": "default",
            "toolName": "Bash", "input": {"command": "x".repeat(800)}, "toolUseId": ts.to_string(),
            "waitedMs": 0, "verdict": "allow", "resolvedBy": "policy", "reason": "A rule allows it.",
        });
        format!("\n{}", json!({"final": entry}))
    };
    let spool = server.data().join("hook-log.v2.jsonl");
    server.write(&spool, &(0..2000).map(line).collect::<String>());
    server.get("/v1/decisions?limit=1").await;

    server.kill().await;
    cut_power(&server);
    assert_eq!(fs::read(&spool).unwrap()[..1000], [0; 1000]);
    server.database().execute_batch("DROP TRIGGER IF EXISTS stop").unwrap();
    server.restart().await;
    server.get("/v1/decisions?limit=1").await;
    let count = "SELECT count(*), count(DISTINCT ts) FROM decisions";
    assert_eq!(server.database().query_row(count, [], |row| row.try_into()), Ok((2000, 2000)));
}

#[tokio::test]
async fn without_those_syncs_the_same_cut_loses_the_entries() {
    for (file, with_collection) in [("hook-log", false), ("db-wal", true)] {
        let machine = machine().env("POWER_CUT_DEAF_TO", file);
        assert_eq!(noted_after_power_cut(&machine, with_collection).await, [""; 0], "{file}");
    }
}

#[tokio::test]
async fn a_hook_syncs_its_log_once_for_a_call_that_may_write_and_nothing_for_a_read() {
    let machine = machine();
    for call in [read("notes"), bash("ls -l"), question("Go?", &["A", "B"])] {
        verdict(&machine, "default", &call).await;
        assert!(!syncs(&machine).iter().any(|it| it.contains("hook-log")), "{call:?}");
    }
    for call in [write("free/file", ""), bash("make"), bash("rm a")] {
        verdict(&machine, "default", &call).await;
        assert_eq!(
            syncs(&machine).iter().filter(|it| it.contains("hook-log")).count(),
            1,
            "{call:?}"
        );
    }
}
