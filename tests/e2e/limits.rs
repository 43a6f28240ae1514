//! Input past a stated limit is refused at once, and a client that stalls holds up no other.

use askfirst_tests::{Machine, json, read, write};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[tokio::test]
async fn a_body_over_8_mib_is_refused_without_being_sent_and_one_just_below_is_read() {
    let server = Machine::new().serve().await;
    let mut client = TcpStream::connect(server.address).await.unwrap();
    let head = format!(
        "POST /api/sessions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: 8388609\r\n\r\n",
        server.token
    );
    client.write_all(head.as_bytes()).await.unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("body_too_large"), "{answer}");

    let padded = format!("{{}}{}", " ".repeat(8_388_606));
    server.request("POST", "/api/sessions").body(padded).send().await.expect(201);
}

#[tokio::test]
async fn json_that_nests_too_deep_is_refused_in_a_body_and_in_a_frame() {
    let server = Machine::new().serve().await;
    let deep = format!(r#"{{"type": "close", "meta": {}"#, r#"{"a":"#.repeat(100_000));
    let refused = server.request("POST", "/v1/sessions").body(deep.clone()).send().await;
    refused.expect_error(400, "64 levels");
    let mut session = server.session(json!({"runner": "builtin"})).await;
    session.socket.send_text(&deep).await;
    assert!(session.protocol_error().await.contains("64 levels"));
}

#[tokio::test]
async fn a_socket_that_is_never_read_holds_up_neither_its_session_nor_another_client() {
    let server = Machine::new().serve().await;
    server.write("large", &format!("{}\n", "x".repeat(99)).repeat(400));
    let calls = vec![read("large"); 500].into_iter().chain([write("a", "")]);
    let stalled = server.direct(calls, json!({})).await;

    let mut inbox = server.events("/v1/inbox/events").await;
    inbox.until(|frame| frame["total"] == 1 || frame["type"] == "permission_requested").await;
    let mut other = server.attach(&stalled.id, 0).await;
    let request = other.request().await;
    other.allow(&request).await;
    other.event("turn_result").await;
    assert!(server.path("a").exists());
}
