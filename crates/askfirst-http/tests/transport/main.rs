//! The transport's limits, and what it does as time passes on a paused clock.
#![cfg(test)]

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use askfirst_http::{Access, HttpConfig, HttpService};
use askfirst_session::wire::{Decision, EventBody, Outcome};
use askfirst_session::{Call, Gateway, GatewayConfig, MemoryStore, Session, WebSession};
use http_body_util::BodyExt;
use hyper::Request;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};
use tower_service::Service;

async fn service() -> (HttpService, Session) {
    let gateway = Gateway::in_memory(GatewayConfig::default());
    let session = gateway.create_web(WebSession::new(".")).await.unwrap();
    let config = HttpConfig::new(Access::Open, Arc::new(MemoryStore::default()));
    (HttpService::new(gateway, HttpConfig { max_connections: 2, ..config }), session)
}

async fn listen(service: HttpService) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(askfirst_http::serve(listener, service, std::future::pending()));
    address
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut client = TcpStream::connect(address).await.unwrap();
    client.write_all(text.as_bytes()).await.unwrap();
    client
}

async fn approver_stream(service: &mut HttpService, session: &Session) -> askfirst_http::Body {
    let request = Request::get(format!("/api/sessions/{}/events?approvals=1", session.id()));
    let request = request.header("host", "localhost").body(String::new()).unwrap();
    service.call(request).await.unwrap().into_body()
}

async fn next_text(body: &mut askfirst_http::Body) -> Option<String> {
    let bytes = body.frame().await?.unwrap().into_data().unwrap();
    Some(String::from_utf8(bytes.to_vec()).unwrap())
}

async fn say(session: &Session, times: usize, bytes: usize) {
    for _ in 0..times {
        session.link().emit(EventBody::SdkEvent { payload: json!({"type": "x".repeat(bytes)}) });
    }
    session.link().flushed().await;
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_gets_a_heartbeat_every_15_seconds() {
    let (mut service, session) = service().await;
    let mut stream = approver_stream(&mut service, &session).await;
    assert!(next_text(&mut stream).await.unwrap().contains("session.snapshot"));
    for _ in 0..2 {
        let start = Instant::now();
        assert_eq!(next_text(&mut stream).await.unwrap(), ": heartbeat\n\n");
        assert_eq!(start.elapsed(), Duration::from_secs(15));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_outlasts_a_week_with_nobody_connected() {
    let (mut service, session) = service().await;
    let (stream, mut events) = (approver_stream(&mut service, &session).await, session.events());
    let link = session.link();
    let verdict = tokio::spawn(async move { link.authorize(Call::new("Deploy", json!({}))).await });
    let request = events.next_request().await.unwrap();
    drop(stream);
    tokio::time::advance(Duration::from_secs(7 * 24 * 3600)).await;

    let mut stream = approver_stream(&mut service, &session).await;
    assert!(next_text(&mut stream).await.unwrap().contains(&request.id));
    session.decide(&request.id, Decision::allow(), "test").await.unwrap();
    assert!(verdict.await.unwrap().is_ok());
}

#[tokio::test]
async fn a_reader_that_falls_out_of_the_replay_buffer_is_dropped() {
    let (mut service, session) = service().await;
    let mut slow = approver_stream(&mut service, &session).await;
    say(&session, 2000, 1).await;
    approver_stream(&mut service, &session).await;
    assert!(next_text(&mut slow).await.unwrap().contains("session.snapshot"));
    assert_eq!(next_text(&mut slow).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_takes_no_byte_is_dropped_and_no_longer_counts_as_an_approver() {
    let (service, session) = service().await;
    let path = format!("/api/sessions/{}/events?approvals=1", session.id());
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let mut stalled = send(listen(service).await, &request).await;
    stalled.read_u8().await.unwrap();
    say(&session, 15, 1_000_000).await;

    let probe = Call { timeout_ms: Some(0), ..Call::new("Deploy", json!({})) };
    let start = Instant::now();
    while session.link().authorize(probe.clone()).await.unwrap_err().outcome != Outcome::Unavailable
    {
        assert!(start.elapsed() < Duration::from_secs(600), "the reader is still connected");
        sleep(Duration::from_secs(10)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_head_or_a_body_that_never_ends_loses_its_connection() {
    let address = listen(service().await.0).await;
    let head = "POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n";
    for (sent, seconds, status) in
        [(head.to_owned(), 15, ""), (format!("{head}\r\n{{"), 60, "HTTP/1.1 408")]
    {
        let (mut client, start, mut answer) =
            (send(address, &sent).await, Instant::now(), String::new());
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(status) && start.elapsed().as_secs() >= seconds, "{answer}");
    }
}

#[tokio::test]
async fn one_connection_past_the_limit_gets_a_503_and_the_others_go_on() {
    let address = listen(service().await.0).await;
    let mut held = [send(address, "").await, send(address, "").await];
    let mut answer = String::new();
    send(address, "").await.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("2 connections"), "{answer}");

    held[0].write_all(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n").await.unwrap();
    held[0].read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains("200 OK"), "{answer}");
}
