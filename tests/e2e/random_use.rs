//! Random commands over both interfaces while the store breaks and mends, checked against the
//! invariants. `ASKFIRST_SEEDS` asks for more seeds.

use std::collections::{BTreeMap, HashSet};

use askfirst_tests::{
    EventStream, Machine, Server, Session, Value, WebSession, in_order, json, write,
};
use fastrand::Rng;

const STEPS: usize = 250;
const MODES: [&str; 5] = ["default", "acceptEdits", "plan", "dontAsk", "bypassPermissions"];
const PRESETS: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];
const CONFIG: &str = "permissions = {deny = ['Edit(denied-*)'], ask = ['Edit(asked-*)']}";

struct Actors {
    server: Server,
    random: Rng,
    sessions: Vec<Subject>,
    files: usize,
    /// Every request that was ever seen in the inbox, so that stale answers are tried too.
    requests: Vec<Value>,
    /// The answer that the server accepted, by request.
    accepted: BTreeMap<String, &'static str>,
    /// The requests that any client tried to allow.
    allows_sent: HashSet<String>,
}

struct Subject {
    web: WebSession,
    socket: Option<Session>,
    stream: Option<EventStream>,
}

impl Actors {
    fn fresh_file(&mut self) -> String {
        self.files += 1;
        let kind = self.random.choice(["plain", "plain", "asked", "denied"]).unwrap();
        format!("{kind}-{}", self.files)
    }

    fn prompt(&mut self) -> String {
        in_order((0..self.random.usize(1..4)).map(|_| write(self.fresh_file(), "text")))
    }

    async fn create(&mut self) {
        let id = if self.random.bool() {
            let body = json!({"keepWaiting": self.random.bool()});
            self.server.post("/api/sessions", body).await.body["sessionId"].take()
        } else {
            let body = json!({
                "runner": "builtin",
                "permissionMode": self.random.choice(MODES),
                "approvalTimeoutMs": self.random.choice([3, 60_000, 60_000]),
            });
            self.server.create_session(body).await.body["session"]["id"].take()
        };
        let web = id.as_str().map(|id| WebSession { id: id.to_owned() });
        self.sessions.extend(web.map(|web| Subject { web, socket: None, stream: None }));
    }

    async fn answer(&mut self) {
        let mut inbox = self.server.get("/v1/inbox").await.expect(200);
        self.requests.append(inbox["requests"].as_array_mut().unwrap());
        let recent = &self.requests[self.requests.len().saturating_sub(3)..];
        let Some(entry) = self.random.choice(recent).cloned() else { return };
        let (session, request) = (entry["sessionId"].as_str().unwrap(), &entry["request"]);
        let id = request["id"].as_str().unwrap().to_owned();
        let behavior = self.random.choice(["allow", "allow", "deny"]).unwrap();
        if behavior == "allow" {
            self.allows_sent.insert(id.clone());
        }
        let mut decision = json!({"behavior": behavior, "interrupt": self.random.u8(..4) == 0});
        if self.random.u8(..4) == 0 {
            decision["updatedInput"] = json!({"file_path": self.fresh_file(), "content": "text"});
        }
        let subject = self.sessions.iter_mut().find(|it| it.web.id == session).unwrap();
        let response = match (self.random.u8(..3), &mut subject.socket) {
            (0, Some(socket)) => return socket.decide(request, decision).await,
            (1, _) => {
                let decision = if behavior == "allow" { "allowed-once" } else { "rejected" };
                subject.web.answer(&self.server, &json!({"requestId": id}), decision).await
            }
            _ => self.server.resolve(session, request, decision).await,
        };
        if response.status == 200 {
            assert_eq!(self.accepted.insert(id, behavior), None, "two answers won");
        }
    }

    async fn steer(&mut self) {
        let prompt = self.prompt();
        let Self { server, random, sessions, .. } = self;
        let latest = sessions.len().saturating_sub(3);
        let Some(Subject { web, socket, stream }) = random.choice(&mut sessions[latest..]) else {
            return;
        };
        match (random.u8(..24), socket.as_mut()) {
            (0..3, Some(socket)) => socket.prompt(&prompt).await,
            (3..5, Some(socket)) => socket.set_mode(random.choice(MODES).unwrap()).await,
            (5, Some(socket)) => socket.send(json!({"type": "interrupt"})).await,
            (6, Some(socket)) if random.u8(..4) == 0 => socket.send(json!({"type": "close"})).await,
            (7, _) => (*socket, *stream) = (None, None),
            (8..11, _) => *socket = Some(server.attach(&web.id, u64::MAX).await),
            (11..13, _) => *stream = Some(web.approver(server).await),
            (13..15, _) => drop(web.set_preset(server, random.choice(PRESETS).unwrap()).await),
            (15, _) => drop(server.post(&web.path("/abort"), json!({})).await),
            (16, _) => drop(server.post(&web.path("/save"), json!({})).await),
            _ => drop(server.post(&web.path("/prompt"), json!({"text": prompt})).await),
        }
    }

    /// Closes a session, and gives its whole transcript as the store has it.
    async fn transcript(&self, web: &WebSession) -> Vec<Value> {
        let mut closer = self.server.attach(&web.id, 0).await;
        closer.send(json!({"type": "close"})).await;
        closer.status("closed").await;
        self.server.post(&web.path("/save"), json!({})).await.expect(200);
        let mut replay = self.server.attach(&web.id, 0).await;
        replay.status("closed").await;
        assert_eq!(replay.socket.seen[1..], closer.socket.seen[1..]);
        replay.socket.seen.drain(1..).map(|mut frame| frame["event"].take()).collect()
    }
}

/// Each request's resolution, of which there must be exactly one.
fn resolutions(events: &[Value]) -> BTreeMap<String, Value> {
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    let (mut open, mut settled) = (HashSet::new(), BTreeMap::new());
    for event in events {
        if let Some(id) = event["request"]["id"].as_str() {
            assert!(open.insert(id) && !settled.contains_key(id), "{id} was used twice");
        } else if let Some(id) = event["requestId"].as_str() {
            assert!(open.remove(id), "{id} settled twice, or was never asked");
            settled.insert(id.to_owned(), event.clone());
        } else if event["type"] == "session_closed" {
            assert!(open.is_empty(), "{open:?} outlived the session");
        }
    }
    settled
}

fn check_allow(entry: &Value, allows_sent: &HashSet<String>) {
    let (file, mode) = (entry["input"]["file_path"].as_str().unwrap(), &entry["mode"]);
    assert!(!file.starts_with("denied") && mode != "plan", "{entry}");
    let has_grounds = match entry["requestId"].as_str() {
        Some(request) => entry["resolvedBy"] == "client" && allows_sent.contains(request),
        None => file.starts_with("plain") && (mode == "acceptEdits" || mode == "bypassPermissions"),
    };
    assert!(has_grounds, "{entry}");
}

/// Gives the number of files that were written.
async fn play(seed: u64) -> usize {
    let mut actors = Actors {
        server: Machine::new().config(CONFIG).serve().await,
        random: Rng::with_seed(seed),
        sessions: Vec::new(),
        files: 0,
        requests: Vec::new(),
        accepted: BTreeMap::new(),
        allows_sent: HashSet::new(),
    };
    for _ in 0..STEPS {
        match actors.random.u8(..40) {
            0 => actors.server.break_store(),
            1..5 => actors.server.mend_store(),
            5..7 => actors.create().await,
            7..20 => actors.answer().await,
            _ => actors.steer().await,
        }
    }
    actors.server.mend_store();

    let mut settled = BTreeMap::new();
    for subject in &actors.sessions {
        settled.append(&mut resolutions(&actors.transcript(&subject.web).await));
    }
    assert_eq!(actors.server.get("/v1/inbox").await.expect(200)["total"], 0);
    for (request, behavior) in &actors.accepted {
        assert_eq!(settled[request]["behavior"], *behavior, "{request}");
    }
    let mut allowed = HashSet::new();
    for entry in actors.server.decisions().await {
        if let Some(request) = entry["requestId"].as_str() {
            assert_eq!(
                settled.remove(request).expect("logged twice")["behavior"],
                entry["verdict"]
            );
        }
        if entry["verdict"] == "allow" {
            check_allow(&entry, &actors.allows_sent);
            allowed.insert(format!("?? {}", entry["input"]["file_path"].as_str().unwrap()));
        }
    }
    assert!(settled.is_empty(), "never logged: {settled:?}");
    let written = actors.server.git(&["status", "--porcelain"]);
    assert!(written.lines().all(|file| allowed.contains(file)), "{written} {allowed:?}");
    written.lines().count()
}

#[tokio::test]
async fn whatever_clients_and_the_store_do_each_request_settles_once_and_no_call_runs_unlogged() {
    let seeds = std::env::var("ASKFIRST_SEEDS").map_or(10, |seeds| seeds.parse().unwrap());
    let mut written = 0;
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        written += play(seed).await;
    }
    assert!(written > 0);
}
