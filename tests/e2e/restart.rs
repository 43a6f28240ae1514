//! What a server leaves to the next one, or to another on the same data folder.

use askfirst_tests::{Machine, WebSession, in_order, json, write};

#[tokio::test]
async fn after_a_kill_a_session_is_back_with_its_mode_and_each_dead_request_is_resolved() {
    let mut server = Machine::new().serve().await;
    let outside = server.outside().join("a");
    let mut before = server.direct([write(&outside, "")], json!({})).await;
    let request = before.request().await;
    before.set_mode("acceptEdits").await;
    before.event("permission_mode_changed").await;

    server.restart().await;
    let mut after = server.attach(&before.id, before.last_seq()).await;
    assert_eq!(after.attached["session"]["permissionMode"], "acceptEdits");
    let resolved = after.event("permission_resolved").await;
    assert_eq!(resolved["seq"], before.last_seq() + 1);
    assert_eq!(
        json!([resolved["requestId"], resolved["behavior"], resolved["resolvedBy"]]),
        json!([request["id"], "deny", "policy"])
    );

    after.prompt(&in_order([write(&outside, "")])).await;
    assert_ne!(after.request().await["id"], request["id"]);
    server.resolve(&after.id, &request, json!({"behavior": "allow"})).await.expect(404);
    assert!(!outside.exists());
}

#[tokio::test]
async fn sigterm_denies_what_is_pending_tells_the_clients_and_logs_it() {
    let mut server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    session.request().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let call = json!({"session": "mine", "cwd": "/", "toolName": "Deploy", "input": {}});
    let at_the_gate = tokio::spawn(server.request("POST", "/v1/gate").json(&call).send());
    inbox.until(|frame| frame["type"] == "permission_requested").await;

    assert!(server.stop().await.success());
    assert_eq!(session.event("permission_resolved").await["behavior"], "deny");
    assert_eq!(at_the_gate.await.unwrap().expect(200)["behavior"], "deny");
    let denied = "SELECT count(*) FROM decisions WHERE verdict = 'deny'";
    assert_eq!(server.database().query_row(denied, [], |row| row.get(0)), Ok(2));

    server.restart().await;
    let session = server.get(&format!("/v1/sessions/{}", session.id)).await.expect(200);
    assert_eq!(session["session"]["status"], "idle");
}

#[tokio::test]
async fn a_session_in_full_access_comes_back_read_only_once_that_is_banned() {
    let machine = Machine::new();
    let mut server = machine.serve().await;
    let session = WebSession::create(&server, json!({})).await;
    session.set_preset(&server, "danger-full-access").await.expect(200);
    server.kill().await;

    let server = machine.config("disable_bypass = true").serve().await;
    assert_eq!(session.snapshot(&server).await["state"]["permissionPreset"], "read-only");
}

#[tokio::test]
async fn a_session_whose_folder_left_the_roots_can_be_read_and_not_run() {
    let machine = Machine::new();
    let mut server = machine.serve().await;
    let session = WebSession::create(&server, json!({})).await;
    server.kill().await;

    let server = machine.serve_with(&["--root", machine.outside().to_str().unwrap()]).await;
    session.snapshot(&server).await;
    session.run(&server, []).await.expect_code(403, "cwd_not_allowed");
}

#[tokio::test]
async fn a_second_server_leaves_a_live_ones_session_alone_and_takes_over_a_dead_ones() {
    let machine = Machine::new();
    let mut first = machine.serve().await;
    let mut session = first.direct([write("a", ""), write("b", "")], json!({})).await;
    let request = session.request().await;

    let second = machine.serve().await;
    let refused = second.resolve(&session.id, &request, json!({"behavior": "deny"})).await;
    refused.expect_error(409, "another server");
    session.allow(&request).await;
    let request = session.request().await;
    assert!(machine.path("a").exists());

    first.kill().await;
    let mut inherited = second.attach(&session.id, session.last_seq()).await;
    assert_eq!(inherited.event("permission_resolved").await["requestId"], request["id"]);
    assert!(!machine.path("b").exists());
}
