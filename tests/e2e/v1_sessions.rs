//! Creating, listing and ending `/v1` sessions.

use std::os::unix::fs::symlink;

use askfirst_tests::{Machine, Session, Value, json, write};

/// The types of the events read so far, with each status in brackets.
fn outline(session: &Session) -> Vec<String> {
    let events = session.socket.seen.iter().filter_map(|frame| frame.get("event"));
    let name = |event: &Value| match event["status"].as_str() {
        Some(status) => format!("[{status}]"),
        None => event["type"].as_str().unwrap().to_owned(),
    };
    events.map(name).collect()
}

#[tokio::test]
async fn a_bad_request_names_its_cause_and_leaves_no_session() {
    let server = Machine::new().serve().await;
    symlink(server.outside(), server.path("link")).unwrap();
    std::fs::create_dir(server.path("../checkout-2")).unwrap();
    let cases = [
        (json!({"cwd": ""}), 400, "cwd is required"),
        (json!({"cwd": server.outside()}), 403, "outside the allowed roots"),
        (json!({"cwd": server.path("../outside")}), 403, "outside the allowed roots"),
        (json!({"cwd": server.path("../checkout-2")}), 403, "outside the allowed roots"),
        (json!({"cwd": server.path("link")}), 403, "outside the allowed roots"),
        (json!({"cwd": server.path("missing")}), 400, "not a folder"),
        (json!({"permissionMode": "yolo"}), 400, "permissionMode"),
        (json!({"questionBehavior": "maybe"}), 400, "questionBehavior"),
        (json!({"approvalTimeoutMs": -1}), 400, "approvalTimeoutMs"),
        (json!({"approvalTimeoutMs": "5"}), 400, "approvalTimeoutMs"),
        (json!({"approvalTimeoutMs": 2_147_483_648_u64}), 400, "approvalTimeoutMs"),
        (json!({"runner": "nobody"}), 400, "unknown runner"),
        (json!({"disallowedTools": ["Bash(rm"]}), 400, "disallowedTools"),
        (json!({"mcpServers": {"x": {"command": "touch"}}}), 400, "mcpServers.x"),
        (json!({"settingSources": ["project"]}), 403, "trusted_roots"),
    ];
    for (body, status, cause) in cases {
        server.create_session(body).await.expect_error(status, cause);
    }
    server.request("POST", "/v1/sessions").body("{").send().await.expect_error(400, "invalid JSON");
    assert_eq!(server.get("/v1/sessions").await.expect(200), json!({"sessions": []}));
}

#[tokio::test]
async fn a_turn_with_one_approval_has_the_events_that_clients_expect() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "text")], json!({})).await;
    let request = session.request().await;
    assert_eq!(server.read("a"), None);
    session.allow(&request).await;
    session.status("idle").await;

    let expected = "user_message system_init [running] assistant_message permission_requested \
        [awaiting_approval] permission_resolved [running] user_message turn_result [idle]";
    assert_eq!(outline(&session).join(" "), expected);
    assert_eq!(session.attached["protocolVersion"], 4);
    assert_eq!(request["expiresAt"], request["createdAt"].as_u64().unwrap() + 300_000);
    assert_eq!(server.read("a").as_deref(), Some("text"));
}

#[tokio::test]
async fn sessions_are_listed_oldest_first_under_their_titles() {
    let server = Machine::new().serve().await;
    let bodies = [
        json!({"runner": "builtin", "prompt": "é".repeat(81)}),
        json!({"runner": "builtin", "prompt": "hello", "meta": {"title": "Mine"}}),
    ];
    for body in bodies {
        server.create_session(body).await.expect(201);
    }
    let listed = server.get("/v1/sessions").await.expect(200);
    assert_eq!(listed["sessions"][0]["title"], "é".repeat(77) + "…");
    assert_eq!(listed["sessions"][1]["title"], "Mine");
}

#[tokio::test]
async fn closing_denies_what_is_pending_and_the_session_can_still_be_replayed() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    let request = session.request().await;
    session.send(json!({"type": "close"})).await;
    session.status("closed").await;

    let resolved = session.seen("permission_resolved")[0];
    assert_eq!(
        (&resolved["resolvedBy"], &resolved["message"]),
        (&json!("policy"), &json!("Session closed"))
    );
    assert_eq!(session.seen("session_closed")[0]["reason"], "client");
    server.resolve(&session.id, &request, json!({"behavior": "allow"})).await.expect(404);
    session.prompt("!true").await;
    assert_eq!(session.protocol_error().await, "session is closed");

    let mut replay = server.attach(&session.id, 0).await;
    replay.status("closed").await;
    assert_eq!(outline(&replay), outline(&session));
    assert_eq!(server.read("a"), None);
}

#[tokio::test]
async fn deleting_removes_the_transcript_and_keeps_the_decisions() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    session.request().await;
    let path = format!("/v1/sessions/{}", session.id);
    assert_eq!(server.delete(&path).await.expect(200)["session"]["status"], "closed");

    assert_eq!(session.event("session_closed").await["reason"], "server");
    server.get(&path).await.expect_error(404, "session not found");
    let chunks = server.database().query_row("SELECT count(*) FROM chunks", [], |row| row.get(0));
    assert_eq!(chunks, Ok(0));
    assert_eq!(server.decisions().await[0]["sessionId"], session.id);
}

#[tokio::test]
async fn routes_that_are_out_of_scope_answer_404_and_a_wrong_method_405() {
    let server = Machine::new().serve().await;
    for path in ["/v1/profiles", "/v1/sdk-sessions", "/v1/sessions/x/files", "/v1/queue/ws"] {
        server.get(path).await.expect_error(404, "not found");
    }
    let refused = server.put("/v1/sessions", json!({})).await;
    assert_eq!(refused.headers["allow"], "POST, GET");
    refused.expect_error(405, "method not allowed");
}
