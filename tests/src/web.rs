//! A client of one `/api` session.

use scripted_model::Call;
use serde_json::{Value, json};

use crate::{EventStream, Response, Server, in_order};

/// A session as `/api` reaches it. Each method takes the server, which may have been restarted.
pub struct WebSession {
    /// The session's id.
    pub id: String,
}

impl WebSession {
    /// `POST /api/sessions`.
    pub async fn create(server: &Server, body: Value) -> Self {
        let snapshot = server.post("/api/sessions", body).await.expect(201);
        Self { id: snapshot["sessionId"].as_str().unwrap().to_owned() }
    }

    /// The session's route, followed by `rest`.
    pub fn path(&self, rest: &str) -> String {
        format!("/api/sessions/{}{rest}", self.id)
    }

    /// The snapshot.
    pub async fn snapshot(&self, server: &Server) -> Value {
        server.get(&self.path("")).await.expect(200)
    }

    /// Connects an approver.
    pub async fn approver(&self, server: &Server) -> EventStream {
        server.events(&self.path("/events?approvals=1")).await
    }

    /// Connects a viewer.
    pub async fn viewer(&self, server: &Server) -> EventStream {
        server.events(&self.path("/events")).await
    }

    /// Has the built-in runner make `calls`, one after another.
    pub async fn run(&self, server: &Server, calls: impl IntoIterator<Item = Call>) -> Response {
        server.post(&self.path("/prompt"), json!({"text": in_order(calls)})).await
    }

    /// Answers a pending approval.
    pub async fn answer(&self, server: &Server, approval: &Value, decision: &str) -> Response {
        let path = self.path(&format!("/approvals/{}", approval["requestId"].as_str().unwrap()));
        server.post(&path, json!({"decision": decision})).await
    }

    /// Asks for a preset.
    pub async fn set_preset(&self, server: &Server, preset: &str) -> Response {
        server.put(&self.path("/permission"), json!({"preset": preset})).await
    }
}

impl EventStream {
    /// Reads an `/api` stream on to a state with a pending approval, and gives the first.
    pub async fn approval(&mut self) -> Value {
        let frame = self.until(|frame| frame["state"]["pendingApprovals"][0].is_object()).await;
        frame.data["state"]["pendingApprovals"][0].clone()
    }

    /// Reads an `/api` stream on to the end of a run, and gives that frame.
    pub async fn run_end(&mut self) -> Value {
        self.until(|frame| frame["event"]["type"] == "turn_result").await;
        self.until(|frame| frame["state"]["isRunning"] == false).await.data
    }
}
