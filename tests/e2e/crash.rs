//! SIGKILL under load, at random moments. `cargo xtask crash` runs many more rounds.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use askfirst_tests::{Machine, Request, Server, Value, in_order, json, within, write};
use futures::SinkExt;
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Message;

const WRITERS: usize = 3;
const FILES: usize = 40;
const PRESETS: [&str; 2] = ["read-only", "workspace-write"];
/// A fresh data folder after this many rounds keeps the checks, which read everything, quick.
const ROUNDS_PER_FOLDER: u64 = 10;

/// All that the server has acknowledged or shown to a client.
#[derive(Default)]
struct Promises {
    /// The events heard, by session.
    events: BTreeMap<String, Vec<Value>>,
    decisions: Vec<(Value, &'static str)>,
    rules: Vec<String>,
    jobs: Vec<Value>,
    /// The default that was acknowledged last, and the one on its way.
    defaults: [usize; 2],
    /// The same for the preset of each session that changes it.
    presets: BTreeMap<String, [usize; 2]>,
}

/// Clients that work until their connection breaks, which is their `None`.
struct Load<'a> {
    server: &'a Server,
    round: u64,
    promises: &'a Mutex<Promises>,
    acknowledged: watch::Sender<usize>,
}

fn content(name: &str) -> String {
    format!("{name}\n").repeat(500)
}

impl Load<'_> {
    async fn send(&self, request: Request, body: Value) -> Option<Value> {
        let response = request.json(&body).try_send().await?;
        assert!(response.status < 300, "{response:?}");
        self.acknowledged.send_modify(|count| *count += 1);
        Some(response.body)
    }

    async fn post(&self, path: &str, body: Value) -> Option<Value> {
        self.send(self.server.request("POST", path), body).await
    }

    fn promise(&self, note: impl FnOnce(&mut Promises)) {
        note(&mut self.promises.lock().unwrap());
    }

    /// Allows two writes in three, by socket and by REST in turn.
    async fn write_files(&self, writer: usize) -> Option<()> {
        let names = (0..FILES).map(|file| format!("files/{}-{writer}-{file}", self.round));
        let prompt = in_order(names.map(|name| write(&name, &content(&name))));
        let body = json!({"runner": "builtin", "cwd": self.server.checkout(), "prompt": prompt});
        let id = self.post("/v1/sessions", body).await?["session"]["id"].as_str()?.to_owned();
        self.promise(|all| drop(all.events.insert(id.clone(), Vec::new())));
        let path = format!("/v1/sessions/{id}/ws");
        let mut socket = self.server.request("GET", &path).try_upgrade().await?.unwrap();
        socket.next().await?;
        for (behavior, by_rest) in [("allow", true), ("allow", false), ("deny", true)].repeat(FILES)
        {
            let request = loop {
                let event = socket.next().await?["event"].take();
                self.promise(|all| all.events.get_mut(&id).unwrap().push(event.clone()));
                if let Some(request) = event["request"]["id"].as_str() {
                    break request.to_owned();
                }
            };
            let decision =
                json!({"type": "permission_decision", "requestId": request, "behavior": behavior});
            if by_rest {
                self.post(&format!("/v1/sessions/{id}/permissions/{request}"), decision).await?;
                self.promise(|all| all.decisions.push((json!(request), behavior)));
            } else {
                socket.stream.send(Message::text(decision.to_string())).await.ok()?;
            }
        }
        Some(())
    }

    async fn change_settings(&self) -> Option<()> {
        let id = self.post("/api/sessions", json!({})).await?["sessionId"].as_str()?.to_owned();
        let start = self.promises.lock().unwrap().defaults[0];
        self.promise(|all| all.presets.extend([(id.clone(), [start; 2])]));
        for wanted in [1 - start, start].into_iter().cycle() {
            self.promise(|all| all.defaults[1] = wanted);
            let request = self.server.request("PUT", "/api/settings/general");
            self.send(request, json!({"permissionPreset": PRESETS[wanted]})).await?;
            self.promise(|all| {
                (all.defaults[0], all.presets.get_mut(&id).unwrap()[1]) = (wanted, wanted)
            });
            let request = self.server.request("PUT", &format!("/api/sessions/{id}/permission"));
            self.send(request, json!({"preset": PRESETS[wanted]})).await?;
            self.promise(|all| all.presets.get_mut(&id).unwrap()[0] = wanted);
        }
        Some(())
    }

    async fn add_rules_and_jobs(&self) -> Option<()> {
        let cwd = self.server.checkout();
        for number in 0.. {
            let rule = format!("mcp__round{}__tool{number}", self.round);
            self.post(
                "/v1/rules",
                json!({"cwd": cwd, "list": "deny", "scope": "project", "rule": rule}),
            )
            .await?;
            self.promise(|all| all.rules.push(rule));
            let job = json!({"session": {"runner": "builtin", "cwd": cwd, "prompt": "[]"}});
            let id = self.post("/v1/jobs", job).await?["job"]["id"].take();
            self.promise(|all| all.jobs.push(id));
        }
        Some(())
    }
}

async fn work_until_killed(server: &Server, round: u64, promises: &Mutex<Promises>) {
    let mut random = fastrand::Rng::with_seed(round);
    let (acknowledged, mut count) = watch::channel(0);
    let load = Load { server, round, promises, acknowledged };
    let kill = async {
        let enough = random.usize(1..120);
        within("the load to get going", count.wait_for(|count| *count >= enough)).await.unwrap();
        // The other clients go on meanwhile, so the kill meets the server in the middle of something.
        for _ in 0..random.usize(..40) {
            tokio::task::yield_now().await;
        }
        server.processes().iter().for_each(|process| process.kill());
    };
    let writers = futures::future::join_all((0..WRITERS).map(|writer| load.write_files(writer)));
    tokio::join!(kill, writers, load.change_settings(), load.add_rules_and_jobs());
}

async fn check_transcripts(server: &Server, promises: &Promises) {
    for (id, heard) in &promises.events {
        let mut session = server.attach(id, 0).await;
        let mut stored = Vec::new();
        while session.attached["session"]["lastSeq"] != stored.len() {
            stored.push(session.event_where(|_| true).await);
        }
        assert!(stored.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "{id}");
        assert!(stored.starts_with(heard), "{id}: a client heard what the store does not hold");
        let asked = session.seen("permission_requested").into_iter().map(|it| &it["request"]["id"]);
        let resolved = session.seen("permission_resolved").into_iter().map(|it| &it["requestId"]);
        assert!(asked.eq(resolved), "{id}: a request was left open or settled twice");
    }
}

async fn check_log_and_files(server: &Server, promises: &Promises) {
    let log = server.decisions().await;
    let logged: HashSet<_> =
        log.iter().map(|it| (&it["requestId"], it["verdict"].as_str())).collect();
    for (request, behavior) in &promises.decisions {
        assert!(logged.contains(&(request, Some(behavior))), "{request} is not in the log");
    }
    let allows = log.iter().filter(|entry| entry["verdict"] == "allow");
    let allowed: HashSet<_> = allows.filter_map(|it| it["input"]["file_path"].as_str()).collect();
    for entry in server.path("files").read_dir().unwrap() {
        let name = format!("files/{}", entry.unwrap().file_name().display());
        assert!(allowed.contains(name.as_str()), "{name} exists, and the log has no allow for it");
        assert!(server.read(&name) == Some(content(&name)), "{name} is torn");
    }
}

async fn check_settings(server: &Server, promises: &mut Promises) {
    let settle = |candidates: &mut [usize; 2], found: &Value| {
        let kept = candidates.iter().find(|preset| found == PRESETS[**preset]);
        *candidates = [*kept.expect("an acknowledged preset was lost"); 2];
    };
    let default = server.get("/api/settings/general").await.expect(200);
    settle(&mut promises.defaults, &default["permissionPreset"]);
    for (id, candidates) in &mut promises.presets {
        let snapshot = server.get(&format!("/api/sessions/{id}")).await.expect(200);
        settle(candidates, &snapshot["state"]["permissionPreset"]);
    }
    let listed = async |route: &str, field: &str| -> HashSet<Value> {
        let list = server.get(&format!("/v1/{route}")).await.expect(200);
        list[route].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    };
    let (rules, jobs) = (listed("rules", "rule").await, listed("jobs", "id").await);
    assert!(promises.rules.iter().all(|rule| rules.contains(&json!(rule))));
    assert!(promises.jobs.iter().all(|job| jobs.contains(job)));
}

#[tokio::test]
async fn a_kill_at_any_moment_loses_nothing_acknowledged_and_leaves_no_effect_without_its_allow() {
    let rounds = std::env::var("ASKFIRST_CRASH_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    for first in (0..rounds).step_by(ROUNDS_PER_FOLDER as usize) {
        let mut server = Machine::new().serve().await;
        std::fs::create_dir(server.path("files")).unwrap();
        let mut promises = Promises::default();
        for round in first..rounds.min(first + ROUNDS_PER_FOLDER) {
            let shared = Mutex::new(promises);
            work_until_killed(&server, round, &shared).await;
            promises = shared.into_inner().unwrap();
            server.restart().await;

            check_transcripts(&server, &promises).await;
            check_log_and_files(&server, &promises).await;
            check_settings(&server, &mut promises).await;
            let integrity =
                server.database().query_row("PRAGMA integrity_check", [], |row| row.get(0));
            assert_eq!(integrity, Ok("ok".to_owned()));
        }
        assert!(!promises.decisions.is_empty() && !promises.jobs.is_empty());
    }
}
