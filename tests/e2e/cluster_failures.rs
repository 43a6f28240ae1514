//! Servers that stop, die or are paused, and a database that is away.

use askfirst_tests::{Server, Value, eventually, json};
use rustix::process::{Pid, Signal, kill_process};
use scratch_postgres::Postgres;

use crate::cluster::{Cluster, answer, inbox, is, listed, logged, verdict};
use crate::receiver::{Post, Receiver, submit, text};

fn signal(server: &Server, signal: Signal) {
    kill_process(Pid::from_raw(server.id().try_into().unwrap()).unwrap(), signal).unwrap();
}

pub async fn healthy(server: &Server) {
    let probe =
        async || server.request("GET", "/healthz").try_send().await.filter(|it| it.status == 200);
    eventually("the server to be healthy", probe).await;
}

#[tokio::test]
async fn the_others_deny_a_dead_servers_requests_and_take_over_its_sessions_and_jobs() {
    let (cluster, receiver) = (Cluster::new(), Receiver::start().await);
    let [mut dying] = cluster.servers().await;
    let job = json!({"session": cluster.direct("!!touch a"), "attempts": 2, "retryDelayMs": 0, "webhook": {"url": receiver.url}});
    receiver.request(&submit(&dying, job).await).await;
    assert_eq!(cluster.read(&dying, "agent").await, "allow");
    let [b, c] = cluster.servers().await;
    let call = cluster.ask(&b, "agent", "make");
    let entry = listed(&c, "make").await;
    let mut stream = c.events("/v1/inbox/events").await;

    dying.kill().await;
    // With the others' look each second, this is what bounds the time.
    assert_eq!(
        cluster.sql("SELECT max(lease_until) <= clock_timestamp() + '10 s' FROM servers"),
        "t"
    );
    assert_eq!(verdict(call).await["behavior"], "deny");
    let ended = stream.until(|frame| frame["requestId"] == entry["request"]["id"]).await.data;
    assert_eq!([&ended["type"], &ended["behavior"]], ["permission_resolved", "deny"]);
    assert_eq!(logged(&b, &entry).await, ["deny"]);
    answer(&b, &entry, "allow").await.expect(404);
    for server in [&b, &c] {
        assert_eq!(cluster.read(server, "agent").await, "allow");
    }
    receiver
        .post(|post: &Post| {
            post.label() == "permission_requested" && post.body["job"]["attempt"] == 2
        })
        .await;
}

#[tokio::test]
async fn a_server_that_stops_hands_over_without_a_wait_for_its_lease() {
    let cluster = Cluster::new();
    let [mut a, b] = cluster.servers().await;
    assert_eq!(cluster.read(&a, "agent").await, "allow");
    let call = cluster.ask(&b, "agent", "make");
    let entry = listed(&b, "make").await;
    assert!(a.stop().await.success());
    assert_eq!(cluster.sql("SELECT count(*) FROM servers WHERE isfinite(lease_until)"), "1");
    assert_eq!(verdict(call).await["behavior"], "deny");
    assert_eq!(cluster.read(&b, "agent").await, "allow");
    assert_eq!((logged(&b, &entry).await, inbox(&b).await), (vec![json!("deny")], vec![]));
}

#[tokio::test]
async fn a_server_that_was_paused_cannot_act_on_what_it_has_lost_and_then_serves_again() {
    let cluster = Cluster::new();
    let [paused, other] = cluster.servers().await;
    paused.create_session(cluster.direct("!!touch never")).await.expect(201);
    let call = cluster.ask(&paused, "agent", "make");
    let entries = [listed(&other, "touch never").await, listed(&other, "make").await];

    signal(&paused, Signal::STOP);
    // These wait in its socket, and are the first that it sees on waking.
    let allow = |entry: &Value| {
        let path = format!(
            "/v1/sessions/{}/permissions/{}",
            text(&entry["sessionId"]),
            text(&entry["request"]["id"])
        );
        tokio::spawn(paused.request("POST", &path).json(&json!({"behavior": "allow"})).try_send())
    };
    let allows = entries.each_ref().map(allow);
    cluster.expire_dead_leases(1).await;
    eventually("the denials", async || inbox(&other).await.is_empty().then_some(())).await;
    signal(&paused, Signal::CONT);

    for allow in allows {
        assert!(allow.await.unwrap().is_none_or(|answer| answer.status >= 400));
    }
    assert_eq!(verdict(call).await["behavior"], "deny");
    healthy(&paused).await;
    assert_eq!(cluster.read(&paused, "agent").await, "allow");
    for entry in &entries {
        assert_eq!(logged(&paused, entry).await, ["deny"]);
    }
    assert!(!cluster.shared.path("never").exists());
}

#[tokio::test]
async fn while_the_database_is_away_calls_are_denied_and_then_service_resumes() {
    let postgres = Postgres::new();
    let cluster = Cluster::on(&postgres);
    let [a, b] = cluster.servers().await;
    let (kept, refused) =
        (cluster.ask(&a, "one", "make kept"), cluster.ask(&a, "two", "make refused"));
    let (kept_entry, refused_entry) =
        (listed(&b, "make kept").await, listed(&b, "make refused").await);
    let passed_on = cluster.ask(&b, "one", "make far");
    let far_entry = listed(&b, "make far").await;
    let mut stream = b.events("/v1/inbox/events").await;
    stream.until(is("snapshot")).await;
    // As after a long outage, in which every lease runs out.
    let servers = cluster
        .sql("UPDATE servers SET lease_until = now() + '1 s'; SELECT id FROM servers ORDER BY id");

    postgres.crash();
    assert_eq!(verdict(passed_on).await["behavior"], "deny");
    for server in [&a, &b] {
        eventually("the outage to show", async || {
            (server.get("/healthz").await.status == 503).then_some(())
        })
        .await;
        for key in ["one", "new"] {
            assert_eq!(cluster.read(server, key).await, "deny");
        }
        server.get("/v1/decisions").await.expect_error(503, "the database is away");
    }
    assert_eq!(verdict(cluster.ask(&a, "one", "make more")).await["behavior"], "deny");
    answer(&a, &refused_entry, "allow").await.expect(503);
    answer(&a, &refused_entry, "deny").await.expect(200);
    assert_eq!(verdict(refused).await["behavior"], "deny");

    postgres.start();
    tokio::join!(healthy(&a), healthy(&b));
    for entry in [&refused_entry, &far_entry] {
        let log = eventually("the denial", async || {
            Some(logged(&b, entry).await).filter(|it| !it.is_empty())
        });
        assert_eq!(log.await, ["deny"]);
    }
    eventually("one request", async || (inbox(&b).await == [kept_entry.clone()]).then_some(()))
        .await;
    assert_eq!(stream.until(is("snapshot")).await.data["total"], 1);
    answer(&b, &kept_entry, "allow").await.expect(200);
    assert_eq!(verdict(kept).await["behavior"], "allow");
    assert_eq!(cluster.sql("SELECT id FROM servers ORDER BY id"), servers);
}

#[tokio::test]
async fn a_denial_from_an_outage_is_logged_even_if_its_server_dies_before_the_end() {
    let postgres = Postgres::new();
    let cluster = Cluster::on(&postgres);
    let [mut server] = cluster.servers().await;
    assert_eq!(cluster.read(&server, "agent").await, "allow");
    postgres.crash();
    assert_eq!(cluster.read(&server, "agent").await, "deny");
    server.kill().await;

    postgres.start();
    server.restart().await;
    let log = server.decisions().await;
    let count = |verdict| log.iter().filter(|entry| entry["verdict"] == verdict).count();
    assert_eq!([count("allow"), count("deny")], [1, 1]);
}
