//! A WebSocket that carries JSON.

use futures::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::wait::PATIENCE;

/// An open WebSocket. Dropping it cuts the connection.
pub struct Socket {
    /// The stream itself, for frames that are not JSON text.
    pub stream: WebSocketStream<TcpStream>,
    /// Every frame that has been read.
    pub seen: Vec<Value>,
}

impl Socket {
    pub(crate) fn new(stream: WebSocketStream<TcpStream>) -> Self {
        Self { stream, seen: Vec::new() }
    }

    /// Sends one frame.
    pub async fn send(&mut self, frame: Value) {
        self.send_text(&frame.to_string()).await;
    }

    /// Sends one text frame, whatever it holds.
    pub async fn send_text(&mut self, text: &str) {
        self.stream.send(Message::text(text)).await.unwrap();
    }

    /// The next frame, or `None` once the socket has closed.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let Ok(message) = tokio::time::timeout(PATIENCE, self.stream.next()).await else {
                panic!("no frame came after:\n{}", self.transcript());
            };
            if let Message::Text(text) = message?.ok()? {
                let frame: Value = serde_json::from_str(&text).unwrap();
                self.seen.push(frame.clone());
                return Some(frame);
            }
        }
    }

    /// Reads on to the first frame that is `wanted`.
    pub async fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        while let Some(frame) = self.next().await {
            if wanted(&frame) {
                return frame;
            }
        }
        panic!("the socket closed after:\n{}", self.transcript())
    }

    /// What has been read, for a failure's message: a shortened line for each frame but deltas.
    pub fn transcript(&self) -> String {
        let telling = self.seen.iter().filter(|frame| frame["event"]["type"] != "stream_delta");
        telling.map(|frame| format!("{:.600}\n", frame.to_string())).collect()
    }
}
