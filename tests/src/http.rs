//! Plain requests, each on a connection of its own, with no header but those that a test sets.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderName};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};

use crate::{EventStream, Socket, within};

/// A request that is yet to be sent. It borrows nothing, so `tokio::spawn` can send it.
#[must_use]
pub struct Request {
    address: SocketAddr,
    inner: hyper::Request<Full<Bytes>>,
}

/// A whole response.
#[derive(Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body as text.
    pub text: String,
    /// The body as JSON; null if it is not.
    pub body: Value,
}

impl Request {
    pub(crate) fn new(address: SocketAddr, method: &str, path: &str) -> Self {
        let inner = hyper::Request::builder().method(method).uri(path).body(Full::default());
        Self { address, inner: inner.unwrap() }.header("host", &address.to_string())
    }

    /// Sets or replaces a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name: HeaderName = name.parse().unwrap();
        self.inner.headers_mut().insert(name, value.parse().unwrap());
        self
    }

    /// Takes a header away.
    pub fn without(mut self, name: &str) -> Self {
        self.inner.headers_mut().remove(name);
        self
    }

    /// Presents `token`.
    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.body(body.to_string())
    }

    /// Sets a body that claims to be JSON, whatever it holds.
    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        *self.inner.body_mut() = Full::new(body.into());
        self.header("content-type", "application/json")
    }

    /// Sends it and reads the whole answer. Dropping the future closes the connection.
    pub async fn send(self) -> Response {
        let what = self.to_string();
        self.try_send().await.unwrap_or_else(|| panic!("the connection broke under {what}"))
    }

    /// Like [`send`](Self::send), with `None` for a server that is gone.
    pub async fn try_send(self) -> Option<Response> {
        let (head, body) = self.open().await?.into_parts();
        let bytes = within("a response's body", body.collect()).await.ok()?.to_bytes();
        Some(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&bytes).into_owned(),
            body: serde_json::from_slice(&bytes).unwrap_or_default(),
        })
    }

    /// Sends it, and takes the answer as a stream of server-sent events.
    pub async fn events(self) -> EventStream {
        let response = self.open().await.expect("the connection broke");
        assert_eq!(response.status(), 200, "{response:?}");
        EventStream::new(response.into_body())
    }

    /// Sends it as a WebSocket upgrade. A refusal gives its status code.
    pub async fn upgrade(self) -> Result<Socket, u16> {
        self.try_upgrade().await.expect("the connection broke")
    }

    /// Like [`upgrade`](Self::upgrade), with `None` for a server that is gone.
    pub async fn try_upgrade(self) -> Option<Result<Socket, u16>> {
        let url = format!("ws://{}{}", self.address, self.inner.uri());
        let mut upgrade = url.into_client_request().unwrap();
        upgrade.headers_mut().extend(self.inner.headers().clone());
        let handshake = tokio_tungstenite::client_async(upgrade, self.connect().await?);
        match within("an upgrade", handshake).await {
            Ok((stream, _)) => Some(Ok(Socket::new(stream))),
            Err(tungstenite::Error::Http(refusal)) => Some(Err(refusal.status().as_u16())),
            Err(_) => None,
        }
    }

    async fn connect(&self) -> Option<TcpStream> {
        let stream = TcpStream::connect(self.address).await.ok()?;
        stream.set_nodelay(true).ok()?;
        Some(stream)
    }

    async fn open(self) -> Option<hyper::Response<Incoming>> {
        let io = TokioIo::new(self.connect().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(io).await.ok()?;
        tokio::spawn(connection);
        within(&format!("an answer to {self}"), sender.send_request(self.inner)).await.ok()
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.inner.method(), self.inner.uri())
    }
}

impl Response {
    /// Asserts the status, and gives the JSON body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.body
    }

    /// Asserts that `/api` refused with this status and code.
    #[track_caller]
    pub fn expect_code(self, status: u16, code: &str) {
        assert_eq!(self.expect(status)["code"], code);
    }

    /// Asserts that `/v1` refused with this status, and a message that holds `cause`.
    #[track_caller]
    pub fn expect_error(self, status: u16, cause: &str) {
        let body = self.expect(status);
        assert!(body["error"].as_str().unwrap().contains(cause), "{body} lacks {cause:?}");
    }
}
