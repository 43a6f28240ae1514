//! A request of the host's own, with its own timeout, in an attended session.

use askfirst_session::wire::Outcome;
use askfirst_session::{Call, Gateway, GatewayConfig, WebSession};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gateway = Gateway::in_memory(GatewayConfig::default());
    let session = gateway.create_web(WebSession::new(".")).await?;
    let deploy = Call {
        person_only: true,
        timeout_ms: Some(50),
        ..Call::new("Deploy", json!({"target": "production"}))
    };

    let with_nobody_there = session.link().authorize(deploy.clone()).await;
    assert!(with_nobody_there.is_err_and(|denial| denial.outcome == Outcome::Unavailable));

    // Other requests now wait for ever. This one gives up.
    let _approver = session.approver();
    let unanswered = session.link().authorize(deploy).await;
    assert!(unanswered.is_err_and(|denial| denial.outcome == Outcome::TimedOut));
    Ok(())
}
