//! A running `askfirst serve`.

use std::net::SocketAddr;
use std::ops::Deref;
use std::process::{ExitStatus, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::{
    Call, EventStream, Machine, Request, Response, Session, Socket, in_order, processes, within,
};

/// The real server. It lends its [`Machine`]'s methods, and is killed when dropped.
pub struct Server {
    machine: Machine,
    child: Child,
    log: NamedTempFile,
    /// The first line that it printed.
    pub banner: String,
    /// Where it listens.
    pub address: SocketAddr,
    /// The approver token; empty with `--no-auth`.
    pub token: String,
}

impl Server {
    pub(crate) async fn start(machine: Machine, arguments: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut command = machine.command(&["serve"]);
        if !arguments.contains(&"--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        command.args(arguments).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut child = command.spawn().unwrap();

        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let Some(banner) = within("the server to start", lines.next_line()).await.unwrap() else {
            panic!("the server did not start:\n{}", machine.read(log.path()).unwrap());
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        let address = address_in(&banner).unwrap_or_else(|| panic!("no address in {banner:?}"));
        let given = machine.variable("ASKFIRST_TOKEN").map(str::to_owned);
        let token = given.or_else(|| machine.read(machine.data().join("token")));
        let token = token.unwrap_or_default().trim().to_owned();
        Self { machine, child, log, banner, address, token }
    }

    /// `http://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id().expect("the server has ended")
    }

    /// The token that opens only the gate.
    pub fn agent_token(&self) -> String {
        self.read(self.data().join("agent-token")).unwrap().trim().to_owned()
    }

    /// What it has written to standard error.
    pub fn log(&self) -> String {
        self.read(self.log.path()).unwrap_or_default()
    }

    /// A request with the approver token, to adjust and then send.
    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(self.address, method, path).bearer(&self.token)
    }

    /// `GET path`.
    pub async fn get(&self, path: &str) -> Response {
        self.request("GET", path).send().await
    }

    /// `POST path`.
    pub async fn post(&self, path: &str, body: Value) -> Response {
        self.request("POST", path).json(&body).send().await
    }

    /// `PUT path`.
    pub async fn put(&self, path: &str, body: Value) -> Response {
        self.request("PUT", path).json(&body).send().await
    }

    /// `DELETE path`.
    pub async fn delete(&self, path: &str) -> Response {
        self.request("DELETE", path).send().await
    }

    /// Opens a stream of server-sent events.
    pub async fn events(&self, path: &str) -> EventStream {
        self.request("GET", path).events().await
    }

    /// Opens a WebSocket.
    pub async fn socket(&self, path: &str) -> Socket {
        let socket = self.request("GET", path).upgrade().await;
        socket.unwrap_or_else(|status| panic!("the upgrade of {path} got {status}"))
    }

    /// `POST /v1/sessions`, in the checkout unless `body` has a `cwd`.
    pub async fn create_session(&self, mut body: Value) -> Response {
        if body.get("cwd").is_none() {
            body["cwd"] = json!(self.checkout());
        }
        self.post("/v1/sessions", body).await
    }

    /// Creates a `/v1` session and attaches to it.
    pub async fn session(&self, body: Value) -> Session {
        let created = self.create_session(body).await.expect(201);
        self.attach(created["session"]["id"].as_str().unwrap(), 0).await
    }

    /// Creates a session in which the built-in runner makes `calls`, and attaches to it.
    pub async fn direct(&self, calls: impl IntoIterator<Item = Call>, mut body: Value) -> Session {
        (body["runner"], body["model"]) = (json!("builtin"), json!("direct"));
        body["prompt"] = json!(in_order(calls));
        self.session(body).await
    }

    /// Answers a `/v1` session's request by REST.
    pub async fn resolve(&self, session: &str, request: &Value, decision: Value) -> Response {
        let id = request["id"].as_str().unwrap();
        self.post(&format!("/v1/sessions/{session}/permissions/{id}"), decision).await
    }

    /// The whole decision log, oldest first.
    pub async fn decisions(&self) -> Vec<Value> {
        let (mut all, mut path) = (Vec::new(), "/v1/decisions?limit=1000".to_owned());
        loop {
            let mut page = self.get(&path).await.expect(200);
            all.append(page["decisions"].as_array_mut().unwrap());
            let Some(next) = page["next"].as_u64() else { break };
            path = format!("/v1/decisions?limit=1000&before={next}");
        }
        all.reverse();
        all
    }

    /// Attaches to a session, to hear its events after `after_seq`.
    pub async fn attach(&self, id: &str, after_seq: u64) -> Session {
        let socket = self.socket(&format!("/v1/sessions/{id}/ws?afterSeq={after_seq}")).await;
        Session::attached(id, socket).await
    }

    /// Sends SIGTERM, and waits for its end.
    pub async fn stop(&mut self) -> ExitStatus {
        self.end_by(Signal::TERM).await
    }

    /// Sends SIGKILL, and waits for its end.
    pub async fn kill(&mut self) {
        self.end_by(Signal::KILL).await;
    }

    /// Kills it unless it has ended, and starts it again on the same folders and a new port.
    pub async fn restart(&mut self) {
        self.kill().await;
        *self = self.machine.serve().await;
    }

    async fn end_by(&mut self, signal: Signal) -> ExitStatus {
        if let Some(id) = self.child.id() {
            processes::signal(id, signal);
        }
        within("the server to end", self.child.wait()).await.unwrap()
    }
}

fn address_in(banner: &str) -> Option<SocketAddr> {
    let (_, rest) = banner.split_once("http://")?;
    rest.split(['/', '#', ' ']).next()?.parse().ok()
}

impl Deref for Server {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the server's log ---\n{}", self.log());
        }
    }
}
