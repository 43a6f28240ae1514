//! The session socket: bad commands, broken frames, replay and live switching.

use askfirst_tests::{Machine, Value, in_order, json, read, write};
use futures::SinkExt;
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;

#[tokio::test]
async fn a_bad_command_gets_a_protocol_error_and_the_socket_lives() {
    let server = Machine::new().serve().await;
    let mut session = server.session(json!({"runner": "builtin"})).await;
    let cases = [
        ("{", "invalid JSON frame"),
        ("[]", "expected a JSON object"),
        (r#"{"type": "dance"}"#, "unknown command: dance"),
        (r#"{"type": "user_message"}"#, "missing field `text`"),
        (r#"{"type": "user_message", "text": " "}"#, "empty"),
        (r#"{"type": "set_permission_mode", "mode": "yolo"}"#, "yolo"),
        (r#"{"type": "permission_decision", "requestId": "1", "behavior": "yes"}"#, "yes"),
    ];
    for (frame, cause) in cases {
        session.socket.send_text(frame).await;
        let message = session.protocol_error().await;
        assert!(message.contains(cause), "{frame}: {message}");
    }
    session.set_mode("plan").await;
    assert_eq!(session.event("permission_mode_changed").await["mode"], "plan");
}

#[tokio::test]
async fn a_broken_or_oversized_frame_closes_that_socket_alone() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    let request = session.request().await;

    let not_utf8 = b"\x81\x82\0\0\0\0\xff\xfe".as_slice();
    let claims_a_gigabyte = b"\x81\xff\0\0\0\0\x40\0\0\0\0\0\0\0".as_slice();
    for bytes in [not_utf8, claims_a_gigabyte] {
        let mut other = server.attach(&session.id, u64::MAX).await;
        other.socket.stream.get_mut().write_all(bytes).await.unwrap();
        while other.socket.next().await.is_some() {}
    }
    session.socket.stream.send(Message::Ping("".into())).await.unwrap();
    session.allow(&request).await;
    session.event("turn_result").await;
    assert!(server.path("a").exists());
}

#[tokio::test]
async fn a_client_that_keeps_reconnecting_misses_nothing_and_sees_nothing_twice() {
    let server = Machine::new().serve().await;
    server.write("notes", "text");
    let mut steady = server.direct(vec![read("notes"); 150], json!({})).await;

    let mut heard: Vec<Value> = Vec::new();
    while heard.last().is_none_or(|event| event["status"] != "idle") {
        let mut client = server.attach(&steady.id, heard.len() as u64).await;
        assert_eq!(client.attached["replayingFrom"], heard.len());
        for _ in 0..1 + heard.len() % 11 {
            heard.push(client.event_where(|_| true).await);
            if heard[heard.len() - 1]["status"] == "idle" {
                break;
            }
        }
    }
    steady.status("idle").await;
    let live: Vec<&Value> =
        steady.socket.seen.iter().filter_map(|frame| frame.get("event")).collect();
    assert_eq!(heard.iter().collect::<Vec<_>>(), live);
    assert!(heard.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
}

#[tokio::test]
async fn a_mode_changes_in_mid_turn_and_what_is_pending_stays_pending() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", ""), write("b", "")], json!({})).await;
    let request = session.request().await;
    session.set_mode("acceptEdits").await;
    session.event("permission_mode_changed").await;
    assert_eq!(server.get("/v1/inbox").await.expect(200)["total"], 1);

    session.allow(&request).await;
    session.event("turn_result").await;
    assert_eq!(session.seen("permission_requested").len(), 1);
    assert!(server.path("a").exists() && server.path("b").exists());
}

#[tokio::test]
async fn a_wait_does_not_carry_a_call_into_plan_mode() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    let request = session.request().await;
    session.set_mode("plan").await;
    session.event("permission_mode_changed").await;
    server.resolve(&session.id, &request, json!({"behavior": "allow"})).await.expect(403);
    assert_eq!(session.event("permission_resolved").await["behavior"], "deny");
    session.event("turn_result").await;
    assert_eq!(server.read("a"), None);
}

#[tokio::test]
async fn full_access_needs_the_capability_which_starting_in_it_implies() {
    let server = Machine::new().serve().await;
    let mut plain = server.session(json!({"runner": "builtin"})).await;
    plain.set_mode("bypassPermissions").await;
    assert!(plain.protocol_error().await.contains("allowDangerouslySkipPermissions"));
    let other_way = format!("/api/sessions/{}/permission", plain.id);
    let refused = server.put(&other_way, json!({"preset": "danger-full-access"})).await;
    refused.expect_code(403, "bypass_disabled");

    let capable = [
        json!({"runner": "builtin", "allowDangerouslySkipPermissions": true}),
        json!({"runner": "builtin", "permissionMode": "bypassPermissions"}),
    ];
    for (number, body) in capable.into_iter().enumerate() {
        let (mut session, file) =
            (server.session(body).await, server.outside().join(number.to_string()));
        session.set_mode("default").await;
        session.set_mode("bypassPermissions").await;
        session.prompt(&in_order([write(&file, "")])).await;
        session.event("turn_result").await;
        assert!(file.exists());
    }
}

#[tokio::test]
async fn the_ban_refuses_full_access_on_both_interfaces_and_strips_the_capability_silently() {
    const BANNED: &str = "bypassPermissions is disabled on this server (disableBypassPermissions)";
    let server = Machine::new().config("disable_bypass = true").serve().await;
    let explicit = json!({"runner": "builtin", "permissionMode": "bypassPermissions"});
    server.create_session(explicit).await.expect_error(403, BANNED);

    let hopeful = json!({"runner": "builtin", "allowDangerouslySkipPermissions": true});
    let mut session = server.session(hopeful).await;
    session.set_mode("bypassPermissions").await;
    assert_eq!(session.protocol_error().await, BANNED);

    let web = askfirst_tests::WebSession::create(&server, json!({})).await;
    web.set_preset(&server, "danger-full-access").await.expect_code(403, "bypass_disabled");
    let default = json!({"permissionPreset": "danger-full-access"});
    server.put("/api/settings/general", default).await.expect_code(403, "bypass_disabled");
}
