//! A gateway with one session, whose agent is the test.

use askfirst_session::wire::CreateSessionRequest;
use askfirst_session::{Call, Denial, Gateway, GatewayConfig, Permit, Session};
use serde_json::json;
use tokio::task::JoinHandle;

pub async fn start(config: GatewayConfig) -> (Gateway, Session) {
    let gateway = Gateway::in_memory(config);
    let session = gateway.create(CreateSessionRequest::new(".")).await.unwrap();
    (gateway, session)
}

pub fn safe_call() -> Call {
    Call::new("Read", json!({"file_path": "Cargo.toml"}))
}

pub fn risky_call() -> Call {
    Call::new("Deploy", json!({}))
}

/// Makes a call wait, and gives its request's id and its verdict to come.
pub async fn hold(session: &Session, call: Call) -> (String, JoinHandle<Result<Permit, Denial>>) {
    let (mut events, link) = (session.events(), session.link());
    let verdict = tokio::spawn(async move { link.authorize(call).await });
    (events.next_request().await.unwrap().id.clone(), verdict)
}
