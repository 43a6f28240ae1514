//! An endpoint that writes raw bytes, so that it can misbehave as real ones do.

use askfirst_model::{Api, Message, ModelClient, ModelConfig, ModelError, Reply, Request};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

pub const KEY: &str = "sk-test-0123456789";
pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";

pub struct Received {
    pub head: String,
    pub body: Value,
}

pub struct Endpoint {
    pub client: ModelClient,
    pub received: mpsc::UnboundedReceiver<Received>,
}

impl Endpoint {
    /// Gives each answer to one request.
    pub async fn answering(api: Api, answers: Vec<String>) -> Self {
        let (listener, config) = listen(api).await;
        let (sender, received) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            for answer in answers {
                let (mut socket, request) = accept(&listener).await;
                let _ = sender.send(request);
                socket.write_all(answer.as_bytes()).await.unwrap();
            }
        });
        Self { client: ModelClient::with_key(config, Some(format!("{KEY}\n"))), received }
    }

    pub async fn ask(&self) -> Result<Reply, ModelError> {
        let messages = [Message::user_text("hi")];
        self.client.complete(&Request { messages: &messages, ..Request::default() }).await
    }
}

pub async fn listen(api: Api) -> (TcpListener, ModelConfig) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let config = ModelConfig::new(api, "m").at(&url).unwrap();
    (listener, ModelConfig { api_key_env: Some("MY_KEY".into()), ..config })
}

pub async fn accept(listener: &TcpListener) -> (BufReader<TcpStream>, Received) {
    let mut socket = BufReader::new(listener.accept().await.unwrap().0);
    let mut head = String::new();
    while socket.read_line(&mut head).await.unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await.unwrap();
    (socket, Received { head, body: serde_json::from_slice(&body).unwrap() })
}

pub fn stream(payloads: &[Value]) -> String {
    payloads.iter().fold(STREAM_HEAD.to_owned(), |text, json| format!("{text}data: {json}\n\n"))
}

pub fn whole(status: u16, headers: &str, body: &Value) -> String {
    let head = "connection: close\r\ncontent-type: application/json";
    format!("HTTP/1.1 {status} X\r\n{headers}{head}\r\n\r\n{body}")
}

pub fn chunk(delta: &Value, finish_reason: &str) -> Value {
    json!({"model": "m1", "choices": [{"delta": delta, "finish_reason": finish_reason}]})
}

/// A chat completion that says `text`.
pub fn says(text: &str) -> String {
    stream(&[chunk(&json!({"content": text}), "stop")])
}
