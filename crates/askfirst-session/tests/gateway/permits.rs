//! When a permit exists, and when it holds.

use askfirst_session::policy::Mode;
use askfirst_session::wire::{Behavior, CloseReason, Decision, DecisionQuery, EventBody, Outcome};
use askfirst_session::{Call, GatewayConfig, SessionError, WebSession};

use crate::fixture::{hold, risky_call, safe_call, start};

#[tokio::test]
async fn the_decision_is_in_the_log_before_the_permit_exists() {
    let (gateway, session) = start(GatewayConfig::default()).await;
    let _permit = session.link().authorize(safe_call()).await.unwrap();
    let log = gateway.decisions(DecisionQuery::default()).await.unwrap().decisions;
    assert_eq!((log.len(), log[0].verdict), (1, Behavior::Allow));
}

#[tokio::test]
async fn a_permit_is_void_after_an_abort_a_change_of_authority_or_a_close() {
    let (_gateway, session) = start(GatewayConfig::default()).await;
    let permit = async || session.link().authorize(safe_call()).await.unwrap();

    let before_abort = permit().await;
    session.interrupt().await.unwrap();
    assert!(before_abort.redeem().is_err());

    let before_change = permit().await;
    session.set_mode(Mode::AcceptEdits).await.unwrap();
    assert!(before_change.redeem().is_err());

    let (untouched, before_close) = (permit().await, permit().await);
    assert!(untouched.redeem().is_ok());
    session.close(CloseReason::Client).await;
    assert!(before_close.redeem().is_err());
    assert!(session.link().authorize(safe_call()).await.is_err());
}

#[tokio::test]
async fn an_agent_can_neither_announce_a_resolution_nor_widen_its_mode() {
    let (_gateway, session) = start(GatewayConfig::default()).await;
    let (link, before) = (session.link(), session.info());
    link.emit(EventBody::PermissionModeChanged { mode: Mode::BypassPermissions });
    link.report_mode(Mode::AcceptEdits);
    link.flushed().await;
    assert_eq!(session.info(), before);

    link.report_mode(Mode::Plan);
    link.flushed().await;
    assert_eq!(session.info().permission_mode, Mode::Plan);
}

#[tokio::test]
async fn a_custom_request_expires_in_an_attended_session_where_others_go_on_waiting() {
    let (gateway, _) = start(GatewayConfig { approval_timeout_ms: 0, ..Default::default() }).await;
    let session = gateway.create_web(WebSession::new(".")).await.unwrap();
    let _approver = session.approver();
    let (patient, verdict) = hold(&session, risky_call()).await;
    let (hasty, expiry) = hold(&session, Call { timeout_ms: Some(1), ..risky_call() }).await;

    assert_eq!(expiry.await.unwrap().unwrap_err().outcome, Outcome::TimedOut);
    let late = session.decide(&hasty, Decision::allow(), "test").await;
    assert_eq!(late, Err(SessionError::NotPending));
    session.decide(&patient, Decision::allow(), "test").await.unwrap();
    assert!(verdict.await.unwrap().is_ok());
}

#[cfg(unix)]
#[tokio::test]
async fn an_allow_does_not_follow_a_link_that_was_turned_during_the_wait() {
    let (_gateway, session) = start(GatewayConfig::default()).await;
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link");
    std::os::unix::fs::symlink("shown", &link).unwrap();
    let write = Call::new("Write", serde_json::json!({"file_path": link, "content": ""}));
    let (request, verdict) = hold(&session, write).await;

    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("other", &link).unwrap();
    assert!(session.decide(&request, Decision::allow(), "test").await.is_err());
    assert!(verdict.await.unwrap().unwrap_err().message.contains("no longer leads"));
}
