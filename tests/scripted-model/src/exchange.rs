//! What the model is asked over HTTP, and what it can answer.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::Reply;

/// A request as the model received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path, without the query.
    pub path: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The body; null if it was not JSON.
    pub body: Value,
}

impl Request {
    /// Whether `text` stands anywhere in the body, which it is compared with as JSON.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }
}

/// What a test makes the model do in place of following the script.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Say this, in the request's own dialect.
    Reply(Reply),
    /// Send exactly this.
    Raw(Response),
    /// Never answer.
    Hang,
}

/// An HTTP response.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// Names and values of the headers.
    pub headers: Vec<(String, String)>,
    /// The body, in the pieces in which it is sent.
    pub chunks: Vec<String>,
    /// Keeps the body open for ever after the last piece.
    pub stalls: bool,
}

impl Response {
    /// A JSON body.
    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, vec![body.to_string()]).header("content-type", "application/json")
    }

    /// An error in a shape that the clients of every dialect can read.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::json(status, &json!({"type": "error", "error": {"type": kind, "message": message}}))
    }

    /// A stream of server-sent events, each already framed.
    pub fn events(frames: Vec<String>) -> Self {
        Self::new(200, frames).header("content-type", "text/event-stream")
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    fn new(status: u16, chunks: Vec<String>) -> Self {
        Self { status, headers: Vec::new(), chunks, stalls: false }
    }
}
