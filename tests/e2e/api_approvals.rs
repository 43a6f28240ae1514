//! Presets and approvals under `/api`.

use askfirst_tests::{EventStream, Machine, Server, Value, WebSession, eventually, json, write};

/// A session whose write of `a` waits, its approver, and the approval.
async fn waiting(server: &Server) -> (WebSession, EventStream, Value) {
    let session = WebSession::create(server, json!({})).await;
    let mut tab = session.approver(server).await;
    session.run(server, [write("a", "text\n")]).await.expect(202);
    let approval = tab.approval().await;
    (session, tab, approval)
}

/// Waits until the server has noticed that the last approver left. A refused answer changes nothing.
async fn nobody_is_connected(server: &Server, session: &WebSession, approval: &Value) {
    let refused = json!({"behavior": "allow", "updatedInput": {"file_path": server.data().join("x"), "content": ""}});
    let request = json!({"id": approval["requestId"]});
    let probe = async || {
        (server.resolve(&session.id, &request, refused.clone()).await.status == 409).then_some(())
    };
    eventually("the approver to be gone", probe).await;
}

#[tokio::test]
async fn a_write_waits_for_its_approval_and_leaves_the_preset_alone() {
    let server = Machine::new().serve().await;
    let (session, mut tab, approval) = waiting(&server).await;
    assert_eq!(server.read("a"), None);
    assert_eq!(
        (&approval["sessionId"], &approval["toolName"]),
        (&json!(session.id), &json!("Write"))
    );
    assert_eq!((approval.get("expiresAt"), approval.get("allowSession")), (None, None));
    let operation = &approval["operation"];
    assert_eq!(
        (&operation["kind"], &operation["targetPath"]),
        (&json!("file-write"), &json!(server.path("a")))
    );
    assert!(operation["diff"].as_str().unwrap().contains("+text"));

    let snapshot = session.answer(&server, &approval, "allowed-once").await.expect(200);
    let request =
        json!({"sessionId": session.id, "requestId": approval["requestId"], "toolName": "Write"});
    let resolved_at = snapshot["lastApproval"]["resolvedAt"].as_u64().unwrap();
    let last = json!({"outcome": "allowed-once", "resolvedAt": resolved_at, "request": request});
    assert_eq!(snapshot["lastApproval"], last);
    assert_eq!(tab.run_end().await["state"]["permissionPreset"], "read-only");
    assert_eq!(server.read("a").as_deref(), Some("text\n"));

    session.run(&server, [write("a", "again")]).await.expect(202);
    session.answer(&server, &tab.approval().await, "rejected").await.expect(200);
    assert_eq!(tab.run_end().await["lastApproval"]["outcome"], "rejected");
    assert_eq!(server.read("a").as_deref(), Some("text\n"));
}

#[tokio::test]
async fn an_invalid_stale_duplicate_or_misplaced_decision_is_refused() {
    let server = Machine::new().serve().await;
    let (session, _tab, approval) = waiting(&server).await;
    let (other, _other_tab, _) = waiting(&server).await;

    session.answer(&server, &approval, "yes").await.expect_code(400, "invalid_approval_decision");
    let unknown = WebSession { id: "unknown".into() };
    unknown.answer(&server, &approval, "rejected").await.expect_code(404, "session_not_found");
    let refused = [
        other.answer(&server, &approval, "allowed-once").await,
        session.answer(&server, &json!({"requestId": "stale"}), "allowed-once").await,
        session.answer(&server, &approval, "allowed-session").await,
    ];
    refused.into_iter().for_each(|answer| answer.expect_code(409, "approval_not_pending"));
    session.answer(&server, &approval, "rejected").await.expect(200);
    session
        .answer(&server, &approval, "allowed-once")
        .await
        .expect_code(409, "approval_not_pending");
    assert_eq!(server.read("a"), None);
}

#[tokio::test]
async fn two_tabs_share_a_request_and_the_first_answer_wins() {
    let server = Machine::new().serve().await;
    let (session, mut first, approval) = waiting(&server).await;
    let mut second = session.approver(&server).await;
    let snapshot = second.next().await.unwrap().data;
    assert_eq!(snapshot["snapshot"]["state"]["pendingApprovals"], json!([approval]));

    let answer = |decision| session.answer(&server, &approval, decision);
    let (allowed, rejected) = tokio::join!(answer("allowed-once"), answer("rejected"));
    assert_eq!(allowed.status + rejected.status, 200 + 409);
    let outcome = if allowed.status == 200 { "allowed-once" } else { "rejected" };
    for tab in [&mut first, &mut second] {
        assert_eq!(tab.run_end().await["lastApproval"]["outcome"], outcome);
    }
    assert_eq!(server.path("a").exists(), allowed.status == 200);
}

#[tokio::test]
async fn with_only_viewers_a_new_request_fails_at_once_unless_the_session_keeps_waiting() {
    let server = Machine::new().serve().await;
    let session = WebSession::create(&server, json!({})).await;
    let mut viewer = session.viewer(&server).await;
    let _inbox_viewer = server.events("/v1/inbox/events").await;
    session.run(&server, [write("a", "")]).await.expect(202);
    assert_eq!(viewer.run_end().await["lastApproval"]["outcome"], "unavailable");
    assert_eq!(server.read("a"), None);

    let patient = WebSession::create(&server, json!({"keepWaiting": true})).await;
    let mut viewer = patient.viewer(&server).await;
    patient.run(&server, [write("a", "")]).await.expect(202);
    let approval = viewer.approval().await;
    assert_eq!(approval.get("expiresAt"), None);
    patient.answer(&server, &approval, "allowed-once").await.expect(200);
}

#[tokio::test]
async fn a_request_outlasts_its_approver_and_is_answered_only_once_one_is_back() {
    let server = Machine::new().config("approval_timeout_ms = 1").serve().await;
    let (session, tab, approval) = waiting(&server).await;
    drop(tab);
    nobody_is_connected(&server, &session, &approval).await;
    session
        .answer(&server, &approval, "allowed-once")
        .await
        .expect_code(409, "approval_not_pending");

    let mut tab = session.approver(&server).await;
    let state = tab.next().await.unwrap().data["snapshot"]["state"].take();
    assert_eq!(
        (&state["isRunning"], &state["pendingApprovals"]),
        (&json!(true), &json!([approval]))
    );
    session.answer(&server, &approval, "allowed-once").await.expect(200);
    tab.run_end().await;
    assert!(server.path("a").exists());
}

#[tokio::test]
async fn a_pending_approval_blocks_other_commands_until_an_abort_cancels_it() {
    let server = Machine::new().serve().await;
    let (session, _tab, approval) = waiting(&server).await;
    session.set_preset(&server, "workspace-write").await.expect_code(409, "session_busy");
    session.run(&server, []).await.expect_code(409, "session_busy");

    let snapshot = server.post(&session.path("/abort"), json!({})).await.expect(200);
    assert_eq!(snapshot["lastApproval"]["outcome"], "cancelled");
    assert_eq!(
        (&snapshot["state"]["isRunning"], &snapshot["state"]["pendingApprovals"]),
        (&json!(false), &json!([]))
    );
    session
        .answer(&server, &approval, "allowed-once")
        .await
        .expect_code(409, "approval_not_pending");
    session.set_preset(&server, "workspace-write").await.expect(200);
}

#[tokio::test]
async fn closing_cancels_what_is_pending_and_ends_the_streams() {
    let server = Machine::new().serve().await;
    let (session, mut tab, _) = waiting(&server).await;
    let snapshot = server.delete(&session.path("")).await.expect(200);
    assert_eq!(snapshot["lastApproval"]["outcome"], "cancelled");
    tab.until(|frame| frame["lastApproval"]["outcome"] == "cancelled").await;
    while tab.next().await.is_some() {}
    server.get(&session.path("")).await.expect_code(404, "session_not_found");
    assert_eq!(server.read("a"), None);
}

#[tokio::test]
async fn a_restart_restores_the_preset_and_the_messages_but_no_request_or_outcome() {
    let mut server = Machine::new().serve().await;
    let session = WebSession::create(&server, json!({})).await;
    for body in [json!({}), json!({"preset": "all"}), json!({"preset": 1})] {
        let refused = server.put(&session.path("/permission"), body).await;
        refused.expect_code(400, "invalid_permission_preset");
    }
    let snapshot = session.set_preset(&server, "workspace-write").await.expect(200);
    assert_eq!(snapshot["state"]["permissionPreset"], "workspace-write");
    let mut tab = session.approver(&server).await;
    session.run(&server, [write("a", ""), write(server.outside().join("b"), "")]).await.expect(202);
    let approval = tab.approval().await;
    assert!(server.path("a").exists());
    let before = session.snapshot(&server).await["state"].take();

    server.restart().await;
    let _tab = session.approver(&server).await;
    let after = session.snapshot(&server).await;
    assert_eq!(after["state"]["messages"], before["messages"]);
    assert_eq!(after["state"]["permissionPreset"], "workspace-write");
    assert_eq!(
        (&after["state"]["pendingApprovals"], after.get("lastApproval")),
        (&json!([]), None)
    );
    session
        .answer(&server, &approval, "allowed-once")
        .await
        .expect_code(409, "approval_not_pending");
}

#[tokio::test]
async fn a_session_of_each_interface_is_answered_through_the_other() {
    let server = Machine::new().serve().await;
    let web = WebSession::create(&server, json!({})).await;
    let mut socket = server.attach(&web.id, 0).await;
    web.run(&server, [write("a", "")]).await.expect(202);
    let request = socket.request().await;
    socket.allow(&request).await;
    socket.event("turn_result").await;

    let mut v1 = server.direct([write("b", "")], json!({})).await;
    let approval = json!({"requestId": v1.request().await["id"]});
    WebSession { id: v1.id.clone() }.answer(&server, &approval, "allowed-once").await.expect(200);
    v1.event("turn_result").await;
    assert!(server.path("a").exists() && server.path("b").exists());
    let outside = server.post("/api/sessions", json!({"cwd": server.outside()})).await;
    outside.expect_code(403, "cwd_not_allowed");
}
