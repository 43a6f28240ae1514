//! How a `/v1` request is answered, and what the log keeps of it.

use askfirst_tests::{Machine, Value, bash, json, question, read, write};
use futures::future::join_all;

fn ending(event: &Value) -> String {
    let text = |field: &str| event[field].as_str().unwrap_or("-").to_owned();
    ["behavior", "resolvedBy", "message"].map(text).join(" / ")
}

#[tokio::test]
async fn rest_allows_with_the_original_input_or_an_edited_one() {
    let server = Machine::new().serve().await;
    let mut session =
        server.direct([write("a", "original"), write("b", "original")], json!({})).await;
    let edited = json!({"file_path": "b", "content": "edited"});
    for input in [json!({}), edited] {
        let request = session.request().await;
        let decision = json!({"behavior": "allow", "updatedInput": input});
        let answer = server.resolve(&session.id, &request, decision.clone()).await;
        assert_eq!(answer.expect(200), json!({"resolved": true}));
        let again = server.resolve(&session.id, &request, decision).await;
        again.expect_error(404, "already resolved or expired");
    }
    session.event("turn_result").await;
    assert_eq!([server.read("a").unwrap(), server.read("b").unwrap()], ["original", "edited"]);
}

#[tokio::test]
async fn a_bad_answer_or_an_edit_into_a_denied_path_leaves_the_request_pending() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "text")], json!({})).await;
    let request = session.request().await;
    let forbidden = json!({"file_path": server.data().join("token"), "content": "mine"});
    let cases = [
        (json!({"behavior": "yes"}), 400, "behavior must be 'allow' or 'deny'"),
        (json!({"behavior": "allow", "updatedInput": []}), 400, "updatedInput"),
        (json!({"behavior": "allow", "mode": "acceptEdits"}), 400, "plan"),
        (json!({"behavior": "allow", "updatedInput": forbidden}), 403, "the edit is refused"),
    ];
    for (decision, status, cause) in cases {
        server.resolve(&session.id, &request, decision).await.expect_error(status, cause);
    }
    session.allow(&request).await;
    session.event("turn_result").await;
    assert_eq!(server.read("a").as_deref(), Some("text"));
}

#[tokio::test]
async fn a_deny_tells_the_agent_why_and_with_interrupt_ends_the_turn() {
    let server = Machine::new().serve().await;
    let mut session = server.direct(["a", "b", "c"].map(|name| write(name, "")), json!({})).await;
    let first = session.request().await;
    session.deny(&first, "not this file").await;
    let result = session.event("user_message").await;
    assert_eq!(result["message"]["content"][0]["content"], "not this file");

    let second = session.request().await;
    session.decide(&second, json!({"behavior": "deny", "interrupt": true})).await;
    assert_eq!(ending(&session.event("permission_resolved").await), "deny / client / Denied");
    assert_eq!(session.event("turn_result").await["isError"], true);
    assert_eq!(session.seen("permission_requested").len(), 2);
    assert_eq!(server.git(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn an_interrupt_denies_what_is_pending_and_the_session_stays_usable() {
    let server = Machine::new().serve().await;
    let mut session = server.direct([write("a", "")], json!({})).await;
    session.request().await;
    session.send(json!({"type": "interrupt"})).await;
    assert_eq!(ending(&session.event("permission_resolved").await), "deny / policy / Turn aborted");
    session.status("idle").await;
    session.prompt(&askfirst_tests::in_order([write("b", "")])).await;
    assert_eq!(session.request().await["input"]["file_path"], "b");
}

#[tokio::test]
async fn a_request_is_denied_at_the_servers_deadline_or_its_sessions_own() {
    let server = Machine::new().config("approval_timeout_ms = 7").serve().await;
    for (body, timeout) in [(json!({}), 7), (json!({"approvalTimeoutMs": 0}), 0)] {
        let mut session = server.direct([write("a", "")], body).await;
        let request = session.request().await;
        assert_eq!(request["expiresAt"], request["createdAt"].as_u64().unwrap() + timeout);
        let resolved = session.event("permission_resolved").await;
        assert_eq!(ending(&resolved), "deny / timeout / Approval timed out");
        server.resolve(&session.id, &request, json!({"behavior": "allow"})).await.expect(404);
        assert_eq!(session.event("turn_result").await["subtype"], "success");
    }
    assert_eq!(server.read("a"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_clients_that_race_on_one_request_exactly_one_wins() {
    let server = Machine::new().serve().await;
    let names: Vec<String> = (0..20).map(|number| format!("file-{number}")).collect();
    let mut session = server.direct(names.iter().map(|name| write(name, "")), json!({})).await;
    let mut allowed = Vec::new();
    for round in 0..names.len() {
        let request = session.request().await;
        let behaviors: Vec<_> = ["allow", "deny"].into_iter().cycle().skip(round).take(6).collect();
        let racers = behaviors
            .iter()
            .map(|behavior| server.resolve(&session.id, &request, json!({"behavior": behavior})));
        let statuses: Vec<u16> = join_all(racers).await.iter().map(|it| it.status).collect();
        assert_eq!(statuses.iter().filter(|status| **status == 404).count(), 5, "{statuses:?}");
        let winner = behaviors[statuses.iter().position(|status| *status == 200).unwrap()];
        assert_eq!(session.event("permission_resolved").await["behavior"], winner);
        // The loser of a race on the socket hears nothing, and changes nothing.
        session.allow(&request).await;
        allowed.push(winner == "allow");
    }
    session.event("turn_result").await;
    assert_eq!(session.seen("permission_resolved").len(), names.len());
    assert_eq!(names.iter().map(|name| server.path(name).exists()).collect::<Vec<_>>(), allowed);
}

#[tokio::test]
async fn a_question_is_asked_answered_with_its_first_option_or_refused() {
    let server = Machine::new().serve().await;
    let asking = |behavior| {
        server
            .direct([question("Colour?", &["red", "blue"])], json!({"questionBehavior": behavior}))
    };
    let mut asked = asking("ask").await;
    let request = asked.request().await;
    let answers = json!({"answers": {"Colour?": "blue"}});
    asked.decide(&request, json!({"behavior": "allow", "updatedInput": answers})).await;

    let cases = [
        (asked, "allow / client", "blue"),
        (asking("auto").await, "allow / policy", "red"),
        (asking("deny").await, "deny / policy", "yourself"),
    ];
    for (mut session, how, told) in cases {
        let result = session.event("turn_result").await;
        assert!(result["result"].as_str().unwrap().contains(told), "{result}");
        assert!(ending(session.seen("permission_resolved")[0]).starts_with(how));
        assert_eq!(session.seen("permission_requested").len(), 1);
    }
}

#[tokio::test]
async fn the_log_keeps_each_verdict_and_its_grounds_but_no_contents_of_a_file() {
    let server = Machine::new().config("permissions.deny = ['Bash']").serve().await;
    server.write("notes", "");
    let calls = [read("notes"), bash("ls"), write("a", "top secret")];
    let mut session = server.direct(calls, json!({})).await;
    let request = session.request().await;
    session.allow(&request).await;
    session.event("turn_result").await;

    let log = server.decisions().await;
    let outline = log.iter().map(|it| json!([it["toolName"], it["verdict"], it["resolvedBy"]]));
    let expected =
        [["Read", "allow", "policy"], ["Bash", "deny", "policy"], ["Write", "allow", "client"]];
    assert_eq!(outline.collect::<Value>(), json!(expected));
    assert_eq!((&log[1]["rule"], &log[2]["client"]), (&json!("Bash"), &json!("/v1 socket")));
    assert_eq!(log[2]["input"]["content"]["bytes"], 10);
    assert!(!json!(log).to_string().contains("top secret"));

    let first = server.get("/v1/decisions?limit=1&verdict=allow").await.expect(200);
    assert_eq!(first["decisions"], json!([log[2]]));
    let path = format!("/v1/decisions?verdict=allow&before={}", first["next"]);
    assert_eq!(server.get(&path).await.expect(200), json!({"decisions": [log[0]]}));
    server.get("/v1/decisions?verdikt=allow").await.expect_error(400, "verdikt");
}
