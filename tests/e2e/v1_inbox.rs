//! The inbox over all sessions, filled through the gate.

use askfirst_tests::{Machine, Response, Server, Value, json, write};
use tokio::task::JoinHandle;

fn ask(server: &Server, key: &str, tool: &str, input: Value) -> JoinHandle<Response> {
    let call = json!({"session": key, "cwd": server.checkout(), "toolName": tool, "input": input});
    tokio::spawn(
        server.request("POST", "/v1/gate").bearer(&server.agent_token()).json(&call).send(),
    )
}

fn push(server: &Server, key: &str) -> JoinHandle<Response> {
    ask(server, key, "Bash", json!({"command": "git push"}))
}

fn is(kind: &'static str) -> impl Fn(&Value) -> bool {
    move |frame| frame["type"] == kind
}

#[tokio::test]
async fn the_gate_answers_a_safe_call_at_once_and_holds_another_until_it_is_allowed() {
    let server = Machine::new().serve().await;
    let input = json!({"file_path": server.write("notes", "")});
    let safe = ask(&server, "mine", "Read", input.clone()).await.unwrap().expect(200);
    assert_eq!(safe, json!({"behavior": "allow", "updatedInput": input}));
    let token = json!({"file_path": server.data().join("token")});
    assert_eq!(ask(&server, "mine", "Read", token).await.unwrap().expect(200)["behavior"], "deny");

    let mut inbox = server.events("/v1/inbox/events").await;
    let waiting = push(&server, "mine");
    let entry = inbox.until(is("permission_requested")).await.data;
    assert!(!waiting.is_finished());
    let session = entry["sessionId"].as_str().unwrap();
    server.resolve(session, &entry["request"], json!({"behavior": "allow"})).await.expect(200);
    let verdict = waiting.await.unwrap().expect(200);
    assert_eq!(verdict, json!({"behavior": "allow", "updatedInput": {"command": "git push"}}));
    assert_eq!(inbox.until(is("permission_resolved")).await.data["resolvedBy"], "client");
}

#[tokio::test]
async fn a_caller_that_leaves_the_gate_cancels_its_request() {
    let server = Machine::new().serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let waiting = push(&server, "mine");
    inbox.until(is("permission_requested")).await;
    waiting.abort();
    assert_eq!(inbox.until(is("permission_resolved")).await.data["outcome"], "cancelled");
    assert_eq!(server.get("/v1/inbox").await.expect(200), json!({"requests": [], "total": 0}));
}

#[tokio::test]
async fn many_requests_wait_at_once_are_paged_oldest_first_and_settle_in_any_order() {
    let server = Machine::new().serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let mut held = Vec::new();
    for key in ["one", "two", "one", "one", "two"] {
        held.push((push(&server, key), inbox.until(is("permission_requested")).await.data));
    }
    let first = server.get("/v1/inbox?limit=3").await.expect(200);
    let second = server.get(&format!("/v1/inbox?after={}", first["next"])).await.expect(200);
    let listed =
        [&first, &second].into_iter().flat_map(|page| page["requests"].as_array().unwrap());
    assert!(listed.map(|entry| &entry["request"]).eq(held.iter().map(|(_, it)| &it["request"])));
    assert_eq!((&second["total"], second.get("next")), (&json!(5), None));

    for ((waiting, entry), behavior) in held.into_iter().rev().zip(["allow", "deny"].iter().cycle())
    {
        let session = entry["sessionId"].as_str().unwrap();
        server.resolve(session, &entry["request"], json!({"behavior": behavior})).await.expect(200);
        assert_eq!(waiting.await.unwrap().expect(200)["behavior"], *behavior);
    }
}

#[tokio::test]
async fn the_inbox_stream_starts_with_what_waits_and_can_approve_for_every_session() {
    let server = Machine::new().serve().await;
    let request = server.direct([write("a", "")], json!({})).await.request().await;
    let mut inbox = server.events("/v1/inbox/events?approvals=1").await;
    assert_eq!(inbox.until(is("snapshot")).await.data["requests"][0]["request"], request);

    let attended = askfirst_tests::WebSession::create(&server, json!({})).await;
    attended.run(&server, [write("b", "")]).await.expect(202);
    let entry = inbox.until(is("permission_requested")).await.data;
    server.resolve(&attended.id, &entry["request"], json!({"behavior": "deny"})).await.expect(200);
}
