//! The protocol's connection, over an agent's pipes.

use std::io;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{RequestPermissionRequest, SessionNotification};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, Lines, UntypedMessage, on_receive_notification, on_receive_request,
};
use askfirst_session::Commands;
use futures::{Sink, Stream, sink, stream};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};

use super::conversation::{Acp, Shared};
use crate::process::{JsonReader, Pipes};

/// Serves the session until it says stop, or gives what went wrong. Either closes the agent's input.
pub(super) async fn run(
    shared: Arc<Shared>,
    pipes: Pipes,
    commands: &mut Commands,
) -> Result<(), String> {
    let transport = Lines::new(outgoing(pipes.stdin), incoming(pipes.stdout, shared.clone()));
    let (for_updates, for_requests) = (shared.clone(), shared.clone());
    let connection = Client
        .v1()
        .on_receive_notification(
            async move |notification: SessionNotification, _: ConnectionTo<Agent>| {
                for_updates.take(notification.update).await;
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest,
                        responder,
                        agent: ConnectionTo<Agent>| {
                // Apart, since nothing else is read while a handler runs.
                agent.spawn(for_requests.clone().answer(request, responder, agent.clone()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            // askfirst offers no files and no terminal.
            async |_: UntypedMessage, responder: Responder<Value>, _: ConnectionTo<Agent>| {
                responder.respond_with_error(Error::method_not_found())
            },
            on_receive_request!(),
        )
        .connect_with(transport, async |agent: ConnectionTo<Agent>| {
            if let Err(problem) = shared.relay.serve(&Acp::new(&shared, agent), commands).await {
                shared.fail(problem);
            }
            Ok(())
        });
    let outcome = tokio::select! {
        biased;
        problem = shared.failure() => return Err(problem),
        outcome = connection => outcome.map_err(|error| format!("broke the protocol ({error})")),
    };
    futures::FutureExt::now_or_never(shared.failure()).map_or(outcome, Err)
}

/// That an agent has gone shows when its output is read, not here.
fn outgoing(stdin: ChildStdin) -> impl Sink<String, Error = io::Error> + Send + 'static {
    sink::unfold(stdin, |mut stdin, line: String| async move {
        stdin.write_all(format!("{line}\n").as_bytes()).await.ok();
        Ok(stdin)
    })
}

/// The library would skip a line that is not JSON, and read one of any length.
fn incoming(
    stdout: ChildStdout,
    shared: Arc<Shared>,
) -> impl Stream<Item = io::Result<String>> + Send + 'static {
    stream::unfold((JsonReader::new(stdout), shared, 1), |(mut frames, shared, count)| async move {
        shared.relay.keep_pace(count).await;
        match frames.next().await {
            Ok(frame) => Some((Ok(frame.to_string()), (frames, shared, count + 1))),
            Err(problem) => {
                shared.fail(problem.to_string());
                std::future::pending().await
            }
        }
    })
}
