//! With PostgreSQL, any route works on any server.

use std::collections::HashSet;

use askfirst_tests::{Server, Value, WebSession, bash, eventually, json, write};

use crate::cluster::{Cluster, answer, inbox, is, listed, logged, verdict};
use crate::hook_verdicts;
use crate::receiver::{Receiver, path_of, session_becomes, submit, text, with};
use crate::terminal_commands::printed;

#[tokio::test]
async fn a_request_is_listed_streamed_and_answered_on_any_server_and_settles_once() {
    let cluster = Cluster::new();
    let [a, b, c] = cluster.servers().await;
    let mut stream = b.events("/v1/inbox/events").await;
    let mut socket = c.socket("/v1/inbox/ws").await;
    socket.until(is("snapshot")).await;
    // The session is the first server's, so the others pass its later calls on.
    for (round, entrance) in [&a, &b, &c].repeat(3).into_iter().enumerate() {
        let command = format!("make {round}");
        let call = cluster.ask(entrance, "agent", &command);
        let entry = stream.until(is("permission_requested")).await.data;
        for server in [&a, &b, &c] {
            assert_eq!(inbox(server).await[0]["request"], entry["request"]);
        }
        let answers = tokio::join!(
            answer(&b, &entry, "allow"),
            answer(&c, &entry, "deny"),
            answer(&a, &entry, "deny")
        );
        let mut statuses = [answers.0.status, answers.1.status, answers.2.status];
        let winner = if statuses[0] == 200 { "allow" } else { "deny" };
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 404, 404]);

        assert_eq!(verdict(call).await["behavior"], winner);
        assert_eq!(socket.until(is("permission_resolved")).await["behavior"], winner);
        assert_eq!(logged(&c, &entry).await, [winner]);
        assert_eq!(inbox(&b).await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn a_caller_that_leaves_or_withdraws_on_one_server_cancels_its_request_on_another() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    assert_eq!(cluster.read(&a, "agent").await, "allow");
    let mut stream = b.events("/v1/inbox/events").await;
    let leaving = cluster.ask(&b, "agent", "make");
    stream.until(is("permission_requested")).await;
    leaving.abort();
    assert_eq!(stream.until(is("permission_resolved")).await.data["outcome"], "cancelled");

    let withdrawn = cluster.ask(&a, "agent", "make");
    stream.until(is("permission_requested")).await;
    b.post("/v1/gate/withdraw", json!({"session": "agent"})).await.expect(200);
    assert_eq!(verdict(withdrawn).await["behavior"], "deny");
}

#[tokio::test]
async fn two_servers_on_one_machine_show_the_terminal_each_request_once() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    let (a, b) = (machine.serve().await, machine.serve().await);
    let _call = cluster.ask(&a, "agent", "make");
    listed(&b, "make").await;
    assert_eq!(printed(machine.run(&["pending", "--json"]).await).lines().count(), 1);
}

#[tokio::test]
async fn a_large_call_and_one_that_holds_a_nul_cross_between_servers_whole() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    assert_eq!(cluster.read(&a, "agent").await, "allow");
    let mut stream = b.events("/v1/inbox/events").await;
    let (tool, input) = ("mcp__odd__\0", json!({"text": "é\0'🙂".repeat(120_000)}));
    let call = tokio::spawn(cluster.gate(&b, "agent", tool, input.clone()).try_send());
    let entry = stream.until(is("permission_requested")).await.data;
    assert!(entry["request"]["input"] == input);
    answer(&b, &entry, "allow").await.expect(200);
    assert!(verdict(call).await["updatedInput"] == input);

    let mut replay = b.attach(text(&entry["sessionId"]), 0).await;
    assert!(replay.request().await["input"] == input);
    let found = b.get("/v1/decisions?toolName=mcp__odd__%00").await.expect(200);
    assert_eq!(found["decisions"][0]["toolName"], tool);
    b.get("/v1/sessions/%00").await.expect(404);
}

#[tokio::test]
async fn the_pages_of_the_inbox_may_each_come_from_another_server() {
    let cluster = Cluster::new();
    let servers: [_; 2] = cluster.servers().await;
    // So many that some arrive at both servers in the same millisecond.
    let calls: Vec<_> =
        (0..60).map(|n| cluster.ask(&servers[n % 2], &n.to_string(), "make")).collect();
    let all = eventually("all", async || {
        Some(inbox(&servers[0]).await).filter(|it| it.len() == calls.len())
    })
    .await;

    let late = cluster.machine().serve().await;
    let (mut paged, mut after) = (Vec::new(), json!(0));
    for server in [&late, &servers[1], &servers[0]].into_iter().cycle() {
        let mut page = server.get(&format!("/v1/inbox?limit=2&after={after}")).await.expect(200);
        paged.append(page["requests"].as_array_mut().unwrap());
        after = page["next"].take();
        if after.is_null() {
            break;
        }
    }
    assert_eq!(paged, all);
}

#[tokio::test]
async fn a_session_is_listed_followed_steered_and_deleted_through_another_server() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    let created = a.create_session(cluster.direct("!!touch one")).await.expect(201);
    let id = text(&created["session"]["id"]);
    let mut session = b.attach(id, 0).await;
    let request = session.request().await;
    let listing = b.get("/v1/sessions").await.expect(200);
    assert_eq!(listing["sessions"][0]["pendingPermissionCount"], 1);
    assert_eq!(listing, a.get("/v1/sessions").await.body);

    session.allow(&request).await;
    session.event("turn_result").await;
    assert!(cluster.shared.path("one").exists());
    session.prompt("!!touch two").await;
    session.request().await;

    let path = format!("/v1/sessions/{id}");
    b.request("GET", &path)
        .without("authorization")
        .header("askfirst-caller", "1")
        .send()
        .await
        .expect(401);
    b.delete(&path).await.expect(200);
    session.event("session_closed").await;
    for server in [&a, &b] {
        server.get(&path).await.expect(404);
    }
}

#[tokio::test]
async fn an_attended_session_counts_its_approvers_on_every_server() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    let session = WebSession::create(&a, json!({})).await;
    let mut own = session.approver(&b).await;
    session.run(&b, [write("one", "1")]).await.expect(202);
    let approval = own.approval().await;
    session.answer(&b, &approval, "allowed-once").await.expect(200);
    own.run_end().await;
    assert_eq!(cluster.shared.read("one").unwrap(), "1");
    drop(own);

    let other = WebSession::create(&a, json!({})).await;
    let mut of_all = b.events("/v1/inbox/events?approvals=1").await;
    other.run(&b, [write("two", "2")]).await.expect(202);
    let entry = of_all.until(is("permission_requested")).await.data;
    answer(&b, &entry, "allow").await.expect(200);
}

#[tokio::test]
async fn rules_and_settings_are_shared_with_the_other_servers_and_their_hooks() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    let call = cluster.ask(&a, "agent", "make all");
    let entry = listed(&b, "make all").await;
    b.post("/v1/rules", json!({"cwd": cluster.shared.checkout(), "rule": "Bash(make *)"}))
        .await
        .expect(201);
    assert_eq!(verdict(call).await["behavior"], "allow");

    let own = json!({"scope": "session", "sessionId": entry["sessionId"], "list": "deny", "rule": "Read"});
    let rule = b.post("/v1/rules", own).await.expect(201)["rule"].take();
    assert_eq!(b.get("/v1/rules").await.expect(200)["rules"][1], rule);
    assert_eq!(cluster.read(&b, "agent").await, "deny");
    b.delete(&format!("/v1/rules/{}", text(&rule["id"]))).await.expect(200);
    assert_eq!(cluster.read(&b, "agent").await, "allow");

    let preset = json!({"permissionPreset": "workspace-write"});
    a.put("/api/settings/general", preset.clone()).await.expect(200);
    assert_eq!(b.get("/api/settings/general").await.expect(200), preset);

    // This machine runs no server, so its command goes to the database.
    let (idle, cwd) = (cluster.machine(), a.checkout());
    printed(
        idle.run(&["rules", "add", "--deny", "Bash(curl *)", "--cwd", cwd.to_str().unwrap()]).await,
    );
    let is_denied = async || hook_verdicts::verdict(&a, "default", &bash("curl x")).await == "deny";
    eventually("the hook to have the rule", async || is_denied().await.then_some(())).await;
    a.decisions().await;
    let log = b.decisions().await;
    let of_hook =
        log.iter().filter(|it| it["input"]["command"] == "curl x" && it["verdict"] == "deny");
    assert_eq!(of_hook.count(), 1);
    assert!(!a.data().join("askfirst.db").exists() && !idle.data().join("askfirst.db").exists());
}

#[tokio::test]
async fn every_server_lists_the_sessions_rules_in_the_same_order() {
    let cluster = Cluster::new();
    let [a, b] = cluster.servers().await;
    for server in [&a, &b] {
        let created = server.create_session(cluster.direct("")).await.expect(201);
        let rule =
            json!({"scope": "session", "sessionId": created["session"]["id"], "rule": "Read"});
        server.post("/v1/rules", rule).await.expect(201);
    }
    let listed = a.get("/v1/rules").await.expect(200)["rules"].take();
    assert_eq!(listed.as_array().unwrap().len(), 2);
    assert_eq!(b.get("/v1/rules").await.expect(200)["rules"], listed);
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_go_to_any_server_with_a_free_slot_and_each_runs_once() {
    let (cluster, receiver) = (Cluster::new(), Receiver::start().await);
    let [a, b] = cluster.servers().await;
    let job = |prompt: &str, mode: &str| {
        let session = with(cluster.direct(prompt), json!({"permissionMode": mode}));
        json!({"session": session, "attempts": 3, "webhook": {"url": receiver.url}})
    };
    let mut queue = b.socket("/v1/queue/ws").await;
    // Each server has one slot, so these two wait at once only if each server takes one.
    let waiting = [
        submit(&a, job("!!touch a", "default")).await,
        submit(&a, job("!!touch b", "default")).await,
    ];
    for job in &waiting {
        receiver.request(job).await;
    }
    for job in &waiting {
        a.delete(&path_of(job)).await.expect(200);
        session_becomes(&b, &receiver.completed(job).await, "closed").await;
    }

    for (number, server) in (0..20).zip([&a, &b].into_iter().cycle()) {
        submit(server, job(&format!("!!echo {number} >> runs"), "bypassPermissions")).await;
    }
    let mut ended = HashSet::new();
    while ended.len() < 22 {
        let frame = queue.until(|frame| frame["event"]["type"] == "job_completed").await;
        assert!(ended.insert(frame["event"]["job"]["id"].clone()), "{frame}");
    }
    let runs = cluster.shared.read("runs").unwrap();
    assert_eq!((runs.lines().count(), runs.lines().collect::<HashSet<_>>().len()), (20, 20));
    let secret = |server: &Server| server.read(server.data().join("webhook-secret")).unwrap();
    assert_eq!(secret(&a), secret(&b));
}

#[tokio::test]
async fn people_vote_on_any_server_and_one_who_is_removed_is_out_on_all() {
    let mut cluster = Cluster::new();
    cluster.config = "[[approvals]]\nrules = ['Bash(deploy *)']\nrole = 'ops'\ncount = 2".into();
    let (a, b) = (
        cluster.machine().serve().await,
        cluster.machine().env("ASKFIRST_TOKEN", "b").serve().await,
    );
    let mut people = Vec::new();
    for (name, role) in [("asker", "dev"), ("one", "ops"), ("two", "ops")] {
        let add = a
            .request("POST", "/v1/people")
            .bearer(&b.token)
            .json(&json!({"name": name, "roles": [role]}));
        people.push(add.send().await.expect(201));
    }
    assert_eq!(b.get("/v1/people").await.expect(200)["people"].as_array().unwrap().len(), 4);
    let as_person = |server: &Server, who: usize, method, path: &str| {
        server.request(method, path).bearer(text(&people[who]["token"]))
    };
    let ticket = as_person(&a, 1, "POST", "/v1/tickets").send().await.expect(201);
    let path = format!("/v1/inbox/events?ticket={}", text(&ticket["ticket"]));
    let mut stream = b.request("GET", &path).without("authorization").events().await;
    stream.until(is("snapshot")).await;

    let call = cluster.gate(&a, "agent", "Bash", json!({"command": "deploy now"}));
    let call = tokio::spawn(call.bearer(text(&people[0]["agentToken"])).try_send());
    let entry = stream.until(is("permission_requested")).await.data;
    let session = format!("/v1/sessions/{}", text(&entry["sessionId"]));
    let path = format!("{session}/permissions/{}", text(&entry["request"]["id"]));
    for (server, who, status) in [(&b, 0, 403), (&b, 1, 202), (&a, 1, 409), (&b, 2, 200)] {
        as_person(server, who, "POST", &path)
            .json(&json!({"behavior": "allow"}))
            .send()
            .await
            .expect(status);
    }
    assert_ne!(stream.until(is("permission_requested")).await.data["request"], entry["request"]);
    assert_eq!(verdict(call).await["behavior"], "allow");
    let log = as_person(&b, 2, "GET", "/v1/decisions").send().await.expect(200);
    assert_eq!(log["decisions"][0]["approvers"], json!(["one", "two"]));

    as_person(&b, 1, "GET", &session).send().await.expect(404);
    let mut socket = as_person(&b, 0, "GET", &format!("{session}/ws")).upgrade().await.unwrap();
    for name in ["asker", "one"] {
        a.delete(&format!("/v1/people/{name}")).await.expect(200);
    }
    while stream.next().await.is_some() {}
    while socket.next().await.is_some() {}
    as_person(&b, 1, "GET", "/v1/inbox").send().await.expect(401);
}

#[tokio::test]
async fn a_notifications_button_works_on_any_server() {
    let signed_in = |post: &crate::receiver::Post, _: &[_]| {
        Some(if post.headers.contains_key("authorization") { 200 } else { 403 })
    };
    let (mut cluster, ntfy) = (Cluster::new(), Receiver::answering(signed_in).await);
    cluster.config = format!(
        "public_url = 'https://box.example'\n[[webhooks.notify]]\nurl = '{}/topic'\nformat = 'ntfy'\n\
         delay_ms = 0\nheaders.authorization = 'Bearer tk_mine'",
        ntfy.url
    );
    let [a, b] = cluster.servers().await;
    let call = cluster.ask(&a, "agent", "make");
    let post = ntfy.post(|post| post.headers.contains_key("actions")).await;
    let buttons: Value = serde_json::from_str(&post.headers["actions"]).unwrap();
    let press: Value = serde_json::from_str(text(&buttons[0]["body"])).unwrap();
    let send =
        |body: Value| b.request("POST", "/v1/buttons").without("authorization").json(&body).send();
    send(with(press.clone(), json!({"token": "wrong"}))).await.expect(403);
    send(press.clone()).await.expect(200);
    assert_eq!(verdict(call).await["behavior"], press["behavior"]);
}
