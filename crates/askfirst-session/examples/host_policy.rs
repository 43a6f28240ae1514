//! A host that overrules whatever its clients ask for.

use std::sync::Arc;

use askfirst_session::policy::Mode;
use askfirst_session::wire::CreateSessionRequest;
use askfirst_session::{Gateway, GatewayConfig, SessionConfig};

fn never_more_than_edits(session: &mut SessionConfig) -> Result<(), String> {
    if session.authority.is_full_access() {
        session.authority = Mode::AcceptEdits.into();
    }
    session.allowed_tools.clear();
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gateway = Gateway::in_memory(GatewayConfig {
        host_policy: Some(Arc::new(never_more_than_edits)),
        ..GatewayConfig::default()
    });
    let greedy = CreateSessionRequest {
        permission_mode: Some(Mode::BypassPermissions),
        ..CreateSessionRequest::new(".")
    };
    let session = gateway.create(greedy).await?;
    assert_eq!(session.info().permission_mode, Mode::AcceptEdits);
    assert!(session.set_mode(Mode::BypassPermissions).await.is_err());
    Ok(())
}
