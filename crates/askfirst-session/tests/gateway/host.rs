//! The traits that a host implements.

use std::sync::Arc;

use askfirst_session::policy::{Mode, Preset};
use askfirst_session::wire::{CreateSessionRequest, EventBody, GateReply, GateRequest, Status};
use askfirst_session::{
    AgentError, AgentLink, BoxFuture, Case, Classification, Classifier, Commands, Gateway,
    GatewayConfig, Launch, Runner, SessionConfig, SessionError, WebSession,
};

use crate::fixture::{hold, risky_call, start};

#[tokio::test]
async fn the_host_has_the_last_word_through_every_way_in() {
    let strict = |session: &mut SessionConfig| {
        session.authority = Mode::Default.into();
        session.disallowed_tools.push("Deploy".parse().unwrap());
        session.model.is_none().then_some(()).ok_or("no choice of model".to_owned())
    };
    let (gateway, _) =
        start(GatewayConfig { host_policy: Some(Arc::new(strict)), ..Default::default() }).await;
    let by_v1 = CreateSessionRequest {
        permission_mode: Some(Mode::BypassPermissions),
        allowed_tools: Some(vec!["Deploy".into()]),
        ..CreateSessionRequest::new(".")
    };
    let by_api = WebSession { preset: Preset::DangerFullAccess, ..WebSession::new(".") };
    for session in [gateway.create(by_v1).await, gateway.create_web(by_api).await] {
        let session = session.unwrap();
        assert_eq!(session.info().permission_mode, Mode::Default);
        assert!(session.link().authorize(risky_call()).await.is_err());
        assert!(session.set_preset(Preset::WorkspaceWrite).await.is_err());
        let refused = session.set_model(Some("large".into())).await;
        assert_eq!(refused, Err(SessionError::Forbidden("no choice of model".into())));
    }
    let by_gate = GateRequest {
        session: "key".into(),
        cwd: "/".into(),
        tool_name: "Deploy".into(),
        ..Default::default()
    };
    assert!(matches!(gateway.gate(by_gate).await, Ok(GateReply::Deny { .. })));
}

struct Crashing;

impl Classifier for Crashing {
    fn classify(&self, _: Case) -> BoxFuture<'_, Classification> {
        Box::pin(async { panic!("a fault in the classifier") })
    }
}

impl Runner for Crashing {
    fn run(
        &self,
        _: Launch,
        _: AgentLink,
        mut commands: Commands,
    ) -> BoxFuture<'static, Result<(), AgentError>> {
        Box::pin(async move {
            commands.recv().await;
            panic!("a fault in the adapter")
        })
    }
}

#[tokio::test]
async fn a_classifier_that_crashes_leaves_the_call_to_a_person() {
    let config = GatewayConfig { classifier: Some(Arc::new(Crashing)), ..Default::default() };
    let (gateway, session) = start(config).await;
    session.set_mode(Mode::Auto).await.unwrap();
    let (request, _verdict) = hold(&session, risky_call()).await;
    assert_eq!(gateway.inbox(None, None).requests[0].request.id, request);
}

#[tokio::test]
async fn a_runner_that_crashes_fails_its_session_and_denies_what_waits() {
    let gateway = Gateway::in_memory(GatewayConfig {
        roots: vec![".".into()],
        runners: [("crashing".to_owned(), Arc::new(Crashing) as Arc<dyn Runner>)].into(),
        default_runner: "crashing".into(),
        ..Default::default()
    });
    let session = gateway.create(CreateSessionRequest::new(".")).await.unwrap();
    let (_, verdict) = hold(&session, risky_call()).await;
    let mut events = session.events();
    session.prompt("Go").await.unwrap();

    assert!(verdict.await.unwrap().is_err());
    while !matches!(events.next().await.unwrap().body, EventBody::SessionError { .. }) {}
    assert_eq!(session.info().status, Status::Failed);
}
