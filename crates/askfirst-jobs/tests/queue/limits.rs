use std::sync::Arc;

use askfirst_jobs::JobError;
use askfirst_session::{SessionConfig, SessionError};
use askfirst_wire::{CreateJobRequest, JobStatus, Status};
use serde_json::json;

use crate::fixture::{Fixture, job};

const DAY_MS: u64 = 86_400_000;

#[tokio::test(start_paused = true)]
async fn an_agent_that_ignores_its_interrupt_is_closed_five_seconds_later() {
    let mut fixture = Fixture::start(json!({"max_duration_ms": 60_000}), None).await;
    let done = fixture.run(job("hang")).await;
    assert_eq!(done.error.as_deref(), Some("job exceeded max duration (60000ms)"));
    assert_eq!((done.finished_at.unwrap() - done.started_at.unwrap() + 500) / 1_000, 65);
    let session = fixture.gateway.session(&done.session_id.unwrap()).await.unwrap();
    assert_eq!(session.info().status, Status::Closed);
}

#[tokio::test(start_paused = true)]
async fn a_paused_queue_goes_on_with_the_next_day() {
    let mut fixture = Fixture::start(json!({"daily_token_limit": 100}), None).await;
    let first = fixture.run(job("a")).await;
    let second = fixture.run(job("b")).await;
    let midnight = (first.finished_at.unwrap() / DAY_MS + 1) * DAY_MS;
    assert!((midnight..midnight + 61_000).contains(&second.started_at.unwrap()), "{second:?}");
    assert_eq!(fixture.queue.stats().await.unwrap().daily_tokens_used, 100);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_waits_for_its_retry_lets_a_younger_one_pass() {
    let mut fixture = Fixture::start(json!({}), None).await;
    fixture.queue.submit(CreateJobRequest { attempts: Some(3), ..job("crash") }).await.unwrap();
    assert_eq!(fixture.run(job("younger")).await.prompt, "younger");
    let failed = fixture.completion().await;
    assert_eq!((failed.status, failed.error.as_deref()), (JobStatus::Failed, Some("it crashed")));
    assert_eq!((failed.finished_at.unwrap() - failed.created_at + 500) / 1_000, 5 + 10);
    assert_eq!(fixture.prompts_run(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_hosts_policy_refuses_or_rewrites_a_jobs_session() {
    let policy = |config: &mut SessionConfig| match config.model.replace("approved".into()) {
        Some(model) if model == "banned" => Err("not that model".to_owned()),
        _ => Ok(()),
    };
    let mut fixture = Fixture::start(json!({}), Some(Arc::new(policy))).await;
    let mut banned = job("a");
    banned.session.as_mut().unwrap().model = Some("banned".into());
    let refusal = fixture.queue.submit(banned).await.unwrap_err();
    assert!(matches!(refusal, JobError::Session(SessionError::Forbidden(_))), "{refusal}");
    assert_eq!(fixture.run(job("a")).await.result.unwrap().result.as_deref(), Some("approved"));
}
