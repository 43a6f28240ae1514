use std::io::ErrorKind;
use std::net::TcpListener;
use std::sync::atomic::Ordering;
use std::time::Duration;

use askfirst_jobs::{Delivery, JobError, JobStore};
use askfirst_wire::{CreateJobRequest, JobStatus};
use serde_json::json;

use crate::fixture::{Fixture, job};

#[tokio::test(start_paused = true)]
async fn a_job_that_cannot_be_stored_is_not_accepted() {
    let fixture = Fixture::start(json!({}), None).await;
    *fixture.store.fail_once.lock() = Some(JobStatus::Queued);
    assert!(matches!(fixture.queue.submit(job("a")).await, Err(JobError::Store(_))));
    assert_eq!(fixture.queue.jobs().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_at_the_start_or_the_end_neither_loses_a_job_nor_runs_it_twice() {
    for status in [JobStatus::Running, JobStatus::Succeeded] {
        let mut fixture = Fixture::start(json!({}), None).await;
        *fixture.store.fail_once.lock() = Some(status);
        let done = fixture.run(CreateJobRequest { attempts: Some(2), ..job("a") }).await;
        assert_eq!(*fixture.store.fail_once.lock(), None);
        assert_eq!((done.status, done.attempt, done.usage.tokens), (JobStatus::Succeeded, 1, 100));
        assert_eq!(
            (fixture.prompts_run(), fixture.gateway.sessions().await.unwrap().len()),
            (1, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_job_keeps_nothing_of_its_request() {
    let mut fixture = Fixture::start(json!({}), None).await;
    let id = fixture.run(job("a")).await.id;
    assert_eq!(fixture.store.job(&id).unwrap().unwrap().request, CreateJobRequest::default());
}

#[tokio::test(start_paused = true)]
async fn an_idle_queue_looks_at_its_store_once_a_minute() {
    let fixture = Fixture::start(json!({}), None).await;
    tokio::time::sleep(Duration::from_secs(630)).await;
    assert_eq!(fixture.store.looks.load(Ordering::SeqCst), 11);
}

#[tokio::test(start_paused = true)]
async fn an_inherited_post_that_has_expired_or_lost_its_receiver_is_dropped_unsent() {
    let fixture = Fixture::start(json!({}), None).await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let expired = Delivery { lane: "l".into(), url, expires_at: 1, ..Delivery::default() };
    let unlisted = Delivery { configured: true, expires_at: u64::MAX, ..expired.clone() };
    fixture.store.inner.peer().post(&[expired, unlisted]).unwrap();

    tokio::time::sleep(Duration::from_secs(61)).await;
    assert!(!fixture.store.adopt().unwrap().adopted);
    assert_eq!(fixture.store.head("l").unwrap(), None);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
