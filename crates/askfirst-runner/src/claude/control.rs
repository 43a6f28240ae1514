//! Control requests to the CLI, matched with their answers, and all else that is written to it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::process::JsonWriter;

/// The CLI's answer, or its words of refusal.
pub(super) type Answer = Result<Value, String>;

#[derive(Clone)]
pub(super) struct Control {
    writer: JsonWriter,
    waiting: Arc<Mutex<HashMap<String, oneshot::Sender<Answer>>>>,
}

impl Control {
    pub fn new(writer: JsonWriter) -> Self {
        Self { writer, waiting: Arc::default() }
    }

    /// Sends `request` at once. The answer comes only while the CLI's output is being read.
    pub fn request(&self, request: Value) -> impl Future<Output = Answer> + use<> {
        let id = uuid::Uuid::new_v4().to_string();
        let (sender, answer) = oneshot::channel();
        self.send(&json!({"type": "control_request", "request_id": id, "request": request}));
        self.waiting.lock().insert(id, sender);
        async move { answer.await.unwrap_or_else(|_| Err("it has stopped".to_owned())) }
    }

    /// Stops the turn, and drops the prompts that wait behind it.
    pub fn interrupt(&self) -> impl Future<Output = Answer> + use<> {
        self.request(json!({"subtype": "interrupt", "cancel_queued": true}))
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.lock().is_empty()
    }

    /// Takes the `response` of a `control_response` frame.
    pub fn settle(&self, mut response: Value) {
        let id = response["request_id"].as_str().unwrap_or_default();
        let Some(waiter) = self.waiting.lock().remove(id) else { return };
        let answer = match response["subtype"].as_str() {
            Some("success") => Ok(response["response"].take()),
            _ => Err(response["error"].as_str().unwrap_or("it gave no reason").to_owned()),
        };
        waiter.send(answer).ok();
    }

    /// Answers a control request of the CLI's.
    pub fn respond(&self, id: &str, answer: Answer) {
        let response = match answer {
            Ok(response) => json!({"subtype": "success", "request_id": id, "response": response}),
            Err(error) => json!({"subtype": "error", "request_id": id, "error": error}),
        };
        self.send(&json!({"type": "control_response", "response": response}));
    }

    pub fn send(&self, frame: &Value) {
        self.writer.send(frame);
    }
}
