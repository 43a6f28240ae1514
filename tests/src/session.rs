//! A client of one `/v1` session.

use scripted_model::{ToolResult, tool_results};
use serde_json::{Value, json};

use crate::Socket;

/// A socket attached to a session. Each waiting method reads on from where the last one stopped.
pub struct Session {
    /// The session's id.
    pub id: String,
    /// The `attached` frame.
    pub attached: Value,
    /// The socket itself.
    pub socket: Socket,
}

impl Session {
    pub(crate) async fn attached(id: &str, mut socket: Socket) -> Self {
        let attached = socket.next().await.expect("the socket closed at once");
        assert_eq!(attached["type"], "attached");
        Self { id: id.to_owned(), attached, socket }
    }

    /// Sends a command.
    pub async fn send(&mut self, command: Value) {
        self.socket.send(command).await;
    }

    /// Sends a prompt.
    pub async fn prompt(&mut self, text: &str) {
        self.send(json!({"type": "user_message", "text": text})).await;
    }

    /// Asks for a permission mode, and does not wait for the answer.
    pub async fn set_mode(&mut self, mode: &str) {
        self.send(json!({"type": "set_permission_mode", "mode": mode})).await;
    }

    /// Answers `request` with `decision`, which holds `behavior` and its companions.
    pub async fn decide(&mut self, request: &Value, mut decision: Value) {
        decision["type"] = json!("permission_decision");
        decision["requestId"] = request["id"].clone();
        self.send(decision).await;
    }

    /// Allows `request` as it is.
    pub async fn allow(&mut self, request: &Value) {
        self.decide(request, json!({"behavior": "allow"})).await;
    }

    /// Denies `request`.
    pub async fn deny(&mut self, request: &Value, message: &str) {
        self.decide(request, json!({"behavior": "deny", "message": message})).await;
    }

    /// The next event that is `wanted`. An error that comes first fails the test.
    pub async fn event_where(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let is_wanted = |frame: &Value| frame["type"] == "event" && wanted(&frame["event"]);
        let is_error = |frame: &Value| {
            frame["type"] == "protocol_error" || frame["event"]["type"] == "session_error"
        };
        let mut frame = self.socket.until(|frame| is_wanted(frame) || is_error(frame)).await;
        assert!(is_wanted(&frame), "an error came first:\n{}", self.socket.transcript());
        frame["event"].take()
    }

    /// The next event of a type.
    pub async fn event(&mut self, kind: &str) -> Value {
        self.event_where(|event| event["type"] == kind).await
    }

    /// Waits until the status changes to `status`.
    pub async fn status(&mut self, status: &str) {
        self.event_where(|e| e["type"] == "status_changed" && e["status"] == status).await;
    }

    /// The next permission request. A turn that ends first fails the test.
    pub async fn request(&mut self) -> Value {
        let ends = |e: &Value| e["type"] == "permission_requested" || e["type"] == "turn_result";
        let mut event = self.event_where(ends).await;
        assert_ne!(event["type"], "turn_result", "nothing asked:\n{}", self.socket.transcript());
        event["request"].take()
    }

    /// The message of the next `protocol_error`.
    pub async fn protocol_error(&mut self) -> String {
        let frame = self.socket.until(|frame| frame["type"] == "protocol_error").await;
        frame["message"].as_str().unwrap().to_owned()
    }

    /// Waits for the end of a scripted turn, and gives what each call told the model.
    pub async fn results(&mut self) -> Vec<ToolResult> {
        let turn = self.event("turn_result").await;
        let results = turn["result"].as_str().and_then(tool_results);
        results.unwrap_or_else(|| panic!("the script did not end:\n{}", self.socket.transcript()))
    }

    /// The events of a type that have been read so far.
    pub fn seen(&self, kind: &str) -> Vec<&Value> {
        let events = self.socket.seen.iter().map(|frame| &frame["event"]);
        events.filter(|event| event["type"] == kind).collect()
    }

    /// The `seq` of the last event that has been read.
    pub fn last_seq(&self) -> u64 {
        self.socket.seen.iter().rev().find_map(|frame| frame["event"]["seq"].as_u64()).unwrap_or(0)
    }
}
