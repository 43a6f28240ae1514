//! The `/api` stream: cursors, replay and runs.

use askfirst_tests::{EventStream, Frame, Machine, WebSession, json, read};

async fn first_type(mut stream: EventStream) -> String {
    stream.next().await.unwrap().data["type"].as_str().unwrap().to_owned()
}

fn id(frame: &Frame) -> &str {
    frame.id.as_deref().unwrap()
}

#[tokio::test]
async fn a_cursor_in_the_buffer_replays_and_any_other_gets_a_snapshot() {
    let server = Machine::new().serve().await;
    server.write("notes", "");
    let session = WebSession::create(&server, json!({})).await;
    let mut live = session.viewer(&server).await;
    let run = session.run(&server, [read("notes")]).await.expect(202);
    live.run_end().await;
    let frames = live.seen.clone();
    let stream = frames[0].data["snapshot"]["streamId"].as_str().unwrap();
    assert!(
        frames
            .iter()
            .zip(0..)
            .all(|(it, seq)| id(it) == format!("{stream}:{seq}") && it.name.is_none())
    );
    assert!(
        frames.iter().any(|it| it.data == json!({"type": "run.accepted", "runId": run["runId"]}))
    );

    let from =
        |cursor: &str| server.request("GET", &session.path(&format!("/events?cursor={cursor}")));
    let by_query = from(id(&frames[2])).events().await;
    let by_header = from(id(&frames[0])).header("last-event-id", id(&frames[2])).events().await;
    for mut replay in [by_query, by_header] {
        replay.run_end().await;
        assert_eq!(replay.seen, frames[3..]);
    }
    for cursor in ["other:1", "junk", &format!("{stream}:9999")] {
        assert_eq!(first_type(from(cursor).events().await).await, "session.snapshot");
    }

    session.run(&server, vec![read("notes"); 600]).await.expect(202);
    server.attach(&session.id, 0).await.event_where(|event| event["seq"] == 1200).await;
    assert_eq!(first_type(from(id(&frames[2])).events().await).await, "session.snapshot");
}

#[tokio::test]
async fn a_repeated_request_id_starts_nothing() {
    let mut server = Machine::new().serve().await;
    let session = WebSession::create(&server, json!({})).await;
    let mut viewer = session.viewer(&server).await;
    let prompt = json!({"text": "[]", "requestId": "once"});
    let run = server.post(&session.path("/prompt"), prompt.clone()).await.expect(202);
    let messages = viewer.run_end().await["state"]["messages"].take();

    server.restart().await;
    assert_eq!(server.post(&session.path("/prompt"), prompt).await.expect(202), run);
    assert_eq!(session.snapshot(&server).await["state"]["messages"], messages);
}
