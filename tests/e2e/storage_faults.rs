//! A store that fails never lets a call through, and loses nothing that it can keep.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use askfirst_tests::{Machine, WebSession, json, read, write};

const SERVE: &[&str] = &["serve", "--listen", "127.0.0.1:0"];

#[tokio::test]
async fn an_allow_that_cannot_be_logged_is_a_deny() {
    let server = Machine::new().serve().await;
    server.write("notes", "private");
    let mut session = server.direct([write("a", ""), read("notes")], json!({})).await;
    let request = session.request().await;
    server.break_store();

    let refused = server.resolve(&session.id, &request, json!({"behavior": "allow"})).await;
    refused.expect_error(500, "the disk is broken");
    assert_eq!(session.event("permission_resolved").await["behavior"], "deny");
    let turn = session.event("turn_result").await;
    assert!(turn["result"].as_str().unwrap().contains("cannot be logged"), "{turn}");
    assert_eq!(server.read("a"), None);
}

#[tokio::test]
async fn a_preset_that_cannot_be_stored_does_not_take_effect() {
    let server = Machine::new().serve().await;
    let session = WebSession::create(&server, json!({})).await;
    server.break_store();
    session.set_preset(&server, "danger-full-access").await.expect_code(500, "save_failed");
    server.post("/api/sessions", json!({})).await.expect_code(500, "save_failed");
    assert_eq!(session.snapshot(&server).await["state"]["permissionPreset"], "read-only");
}

#[tokio::test]
async fn a_pending_save_blocks_commands_until_a_retry_stores_the_whole_transcript() {
    let mut server = Machine::new().serve().await;
    let session = WebSession::create(&server, json!({})).await;
    let mut tab = session.approver(&server).await;
    server.break_store();
    session.run(&server, [read("notes")]).await.expect(202);
    let state = tab.run_end().await["state"].take();
    assert_eq!(state["hasPendingSave"], true);
    session.set_preset(&server, "workspace-write").await.expect_code(409, "pending_save");
    session.run(&server, []).await.expect_code(409, "pending_save");
    server.post(&session.path("/save"), json!({})).await.expect_code(500, "save_failed");

    server.mend_store();
    let saved = server.post(&session.path("/save"), json!({})).await.expect(200);
    assert_eq!(saved["state"]["hasPendingSave"], false);
    server.restart().await;
    assert_eq!(session.snapshot(&server).await["state"]["messages"], state["messages"]);
    assert_eq!(server.decisions().await[0]["verdict"], "deny");
}

#[tokio::test]
async fn a_kill_while_the_store_fails_loses_no_denial_and_uses_no_seq_again() {
    let mut server = Machine::new().serve().await;
    let calls = [write("a", ""), read("notes"), write("b", "")];
    let mut session = server.direct(calls, json!({})).await;
    let stored = session.request().await;
    server.break_store();
    server.resolve(&session.id, &stored, json!({"behavior": "allow"})).await.expect(500);
    let unstored = session.request().await;
    server.resolve(&session.id, &unstored, json!({"behavior": "deny"})).await.expect(200);
    session.event("turn_result").await;
    server.kill().await;

    server.mend_store();
    server.restart().await;
    let mut again = server.attach(&session.id, session.last_seq()).await;
    let ended = again.event("permission_resolved").await;
    assert_eq!(ended["requestId"], stored["id"]);
    assert!(ended["seq"].as_u64().unwrap() > session.last_seq());
    let log = server.decisions().await;
    let mut log: Vec<_> =
        log.iter().map(|it| format!("{} {}", it["verdict"], it["toolName"])).collect();
    log.sort();
    assert_eq!(log, [r#""deny" "Read""#, r#""deny" "Write""#, r#""deny" "Write""#]);
}

#[tokio::test]
async fn on_a_full_disk_calls_are_denied_and_with_room_again_they_run() {
    let machine = Machine::new().env("ASKFIRST_TOKEN", "token");
    let data = machine.data();
    let small_disk = ["--size".as_ref(), "2000000".as_ref(), "--tmpfs".as_ref(), data.as_ref()];
    let server = machine.mounts(&small_disk).serve().await;
    let inside = server.processes().into_iter().find(|process| process.is("askfirst")).unwrap();
    let filler = PathBuf::from(format!("/proc/{}/root{}/filler", inside.id, data.display()));
    let session = WebSession::create(&server, json!({})).await;
    session.set_preset(&server, "workspace-write").await.expect(200);
    let mut tab = session.approver(&server).await;

    let filled = fs::File::create(&filler).unwrap().write_all(&vec![0; 2_000_000]);
    assert_eq!(filled.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    session.run(&server, [write("a", "")]).await.expect(202);
    assert_eq!(tab.run_end().await["state"]["hasPendingSave"], true);
    assert_eq!(server.read("a"), None);

    fs::remove_file(filler).unwrap();
    server.post(&session.path("/save"), json!({})).await.expect(200);
    session.run(&server, [write("a", "")]).await.expect(202);
    tab.run_end().await;
    assert!(server.path("a").exists());
}

#[tokio::test]
async fn a_read_only_data_folder_stops_the_start() {
    let machine = Machine::new();
    machine.serve().await.stop().await;
    let data = machine.data();
    let output =
        machine.mounts(&["--ro-bind".as_ref(), data.as_ref(), data.as_ref()]).run(SERVE).await;
    assert_eq!(output.code, Some(1));
    assert!(output.stderr.contains("Read-only file system"), "{output:?}");
}

#[tokio::test]
async fn a_newer_or_damaged_database_is_refused_untouched() {
    let machine = Machine::new();
    machine.serve().await.stop().await;
    machine.database().execute_batch("PRAGMA user_version = 99").unwrap();
    let path = machine.data().join("askfirst.db");
    let newer = fs::read(&path).unwrap();

    for (bytes, cause) in [(newer, "upgrade askfirst"), (vec![b'x'; 4096], "not a database")] {
        fs::write(&path, &bytes).unwrap();
        for command in [SERVE, &["log"]] {
            let output = machine.run(command).await;
            assert_eq!(output.code, Some(1));
            assert!(output.stderr.contains(cause), "{output:?}");
            assert!(fs::read(&path).unwrap() == bytes);
        }
    }
}
