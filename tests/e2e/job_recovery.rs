//! Jobs across the death of a server, and between two servers on one data folder.

use std::collections::{HashMap, HashSet};

use askfirst_tests::{Machine, Server, Value, json};

use crate::receiver::{Post, Receiver, current, path_of, session_becomes, submit, text, with};

const FOUR_AT_ONCE: &str = "[jobs]\nmax_concurrency = 4";

/// A job that leaves its number in `runs` each time that it runs.
fn counting_job(server: &Server, receiver: &Receiver, number: usize, attempts: usize) -> Value {
    let job = receiver.job(server, &format!("!!echo {number} >> runs"));
    let session = json!({"permissionMode": "bypassPermissions"});
    with(job, json!({"session": session, "attempts": attempts, "retryDelayMs": 0}))
}

fn runs(machine: &Machine, number: usize) -> u64 {
    let log = machine.read("runs").unwrap();
    log.lines().filter(|line| *line == number.to_string()).count() as u64
}

fn completions(posts: &[Post]) -> usize {
    let completed = posts.iter().filter(|post| post.body["type"] == "job_completed");
    completed.map(|post| text(&post.body["job"]["id"])).collect::<HashSet<_>>().len()
}

#[tokio::test(flavor = "multi_thread")]
async fn killed_at_random_among_200_jobs_none_is_lost_or_overrun_and_every_end_is_delivered() {
    let mut server = Machine::new().config(FOUR_AT_ONCE).serve().await;
    let receiver = Receiver::start().await;
    let mut seed = 0x9e37_79b9_u64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    let mut jobs = Vec::new();
    while jobs.len() < 200 {
        for number in (jobs.len()..200).take(1 + random(16)) {
            jobs.push(
                submit(&server, counting_job(&server, &receiver, number, 1 + number % 3)).await,
            );
        }
        let kill_at = receiver.posts().len() + random(24);
        receiver.until(|posts| posts.len() >= kill_at || completions(posts) == jobs.len()).await;
        server.restart().await;
    }
    let posts = receiver.until(|posts| completions(posts) == 200).await;

    let mut bodies = HashMap::new();
    let mut distinct = Vec::new();
    for post in &posts {
        match bodies.insert(&post.headers["webhook-id"], &post.text) {
            Some(earlier) => assert_eq!(*earlier, post.text, "an id stands for one event"),
            None => distinct.push(post),
        }
    }
    let listed = server.get("/v1/jobs").await.expect(200)["jobs"].take();
    assert_eq!(listed.as_array().unwrap().len(), 200);
    for (number, accepted) in jobs.iter().enumerate() {
        let job = &listed[number];
        let attempts = job["attempt"].as_u64().unwrap();
        assert_eq!(job["id"], accepted["id"]);
        assert!(runs(&server, number) <= attempts && attempts <= 1 + number as u64 % 3, "{job}");
        if job["status"] == "succeeded" {
            assert!(runs(&server, number) >= 1, "{job}");
        } else {
            assert!(text(&job["error"]).starts_with("interrupted"), "{job}");
            assert_eq!((&job["status"], &job["attempt"]), (&json!("failed"), &job["maxAttempts"]));
        }
        let own: Vec<_> =
            distinct.iter().filter(|post| post.body["job"]["id"] == job["id"]).collect();
        let told = own.iter().map(|post| text(&post.body["type"]));
        let told: Vec<&str> = told.filter(|kind| *kind != "job_progress").collect();
        let mut expected = ["job_started", "job_retrying"].repeat(attempts as usize);
        *expected.last_mut().unwrap() = "job_completed";
        assert_eq!((told, &own.last().unwrap().body["job"]), (expected, job));
    }
    assert!(posts.iter().any(|post| post.body["type"] == "job_retrying"), "no kill hit a job");
}

#[tokio::test]
async fn a_running_job_is_marked_interrupted_and_runs_again_only_with_attempts_left() {
    for gently in [false, true] {
        let mut server = Machine::new().config(FOUR_AT_ONCE).serve().await;
        let receiver = Receiver::start().await;
        let once = submit(&server, receiver.job(&server, "!!touch a")).await;
        let retried = json!({"attempts": 2, "retryDelayMs": 0});
        let twice = submit(&server, with(receiver.job(&server, "!!touch b"), retried)).await;
        receiver.request(&once).await;
        let (old_request, _) = receiver.request(&twice).await;
        if gently {
            assert!(server.stop().await.success());
        }
        server.restart().await;

        let failed = receiver.completed(&once).await;
        assert!(failed["status"] == "failed" && text(&failed["error"]).starts_with("interrupted"));
        session_becomes(&server, &failed, "closed").await;
        let asks_again = |post: &Post| {
            post.label() == "permission_requested" && post.body["job"]["attempt"] == 2
        };
        assert_eq!(receiver.post(asks_again).await.body["job"]["id"], twice["id"]);
        server.post(&old_request, json!({"behavior": "allow"})).await.expect(404);
    }
}

#[tokio::test]
async fn a_queued_job_meets_the_limits_of_the_server_that_starts_it() {
    let (mut server, receiver) = (Machine::new().serve().await, Receiver::start().await);
    receiver.request(&submit(&server, receiver.job(&server, "!!true")).await).await;
    let job = submit(&server, counting_job(&server, &receiver, 0, 1)).await;
    server.write(server.data().join("askfirst.toml"), "disable_bypass = true");
    server.restart().await;
    let done = receiver.completed(&job).await;
    assert!(text(&done["error"]).contains("disableBypassPermissions"), "{done}");
    assert_eq!(server.read("runs"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_servers_on_one_data_folder_never_run_the_same_job() {
    let (machine, receiver) = (Machine::new().config(FOUR_AT_ONCE), Receiver::start().await);
    let servers = [machine.serve().await, machine.serve().await];
    for (number, server) in (0..30).zip(servers.iter().cycle()) {
        submit(server, counting_job(server, &receiver, number, 3)).await;
    }
    let posts = receiver.until(|posts| completions(posts) == 30).await;
    assert_eq!(posts.iter().filter(|post| post.body["type"] == "job_started").count(), 30);
    assert!((0..30).all(|number| runs(&machine, number) == 1));
    assert_eq!(servers[0].get("/v1/jobs").await.body, servers[1].get("/v1/jobs").await.body);
}

#[tokio::test]
async fn a_second_server_leaves_a_live_ones_jobs_can_cancel_them_and_inherits_them() {
    let (machine, receiver) = (Machine::new(), Receiver::start().await);
    let mut first = machine.serve().await;
    let cancelled = submit(&first, receiver.job(&first, "!!touch a")).await;
    let orphaned = submit(&first, receiver.job(&first, "!!touch b")).await;
    let inherited = submit(&first, counting_job(&first, &receiver, 0, 1)).await;
    receiver.request(&cancelled).await;

    let second = machine.serve().await;
    assert_eq!(current(&second, &cancelled).await["status"], "running");
    second.delete(&path_of(&cancelled)).await.expect(200);
    session_becomes(&first, &receiver.completed(&cancelled).await, "closed").await;

    receiver.request(&orphaned).await;
    assert_eq!(current(&second, &inherited).await["status"], "queued");
    first.kill().await;
    assert!(text(&receiver.completed(&orphaned).await["error"]).starts_with("interrupted"));
    assert_eq!(receiver.completed(&inherited).await["status"], "succeeded");
}
