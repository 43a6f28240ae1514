//! Upgrading a request to a WebSocket.

use http_body_util::BodyExt;
use hyper::upgrade::Upgraded;
use hyper::{Method, Request};
use hyper_tungstenite::WebSocketStream;
use hyper_tungstenite::tungstenite::Message;
use hyper_tungstenite::tungstenite::protocol::WebSocketConfig;
use hyper_util::rt::TokioIo;
use serde::Serialize;

use crate::MAX_BODY_BYTES;
use crate::exchange::Exchange;
use crate::refusal::Refusal;
use crate::reply::Answer;

/// Boxed, since a future keeps room for each place that its socket is moved to.
pub(crate) type Socket = Box<WebSocketStream<TokioIo<Upgraded>>>;

/// Most frames are short, and there may be thousands of sockets.
const READ_BUFFER_BYTES: usize = 512;

/// Accepts the upgrade and runs `converse` on the socket. Any other request gets a 404.
pub(crate) fn accept<F: Future<Output = ()> + Send>(
    exchange: Exchange,
    converse: impl FnOnce(Socket) -> F + Send + 'static,
) -> Answer {
    let mut request = Request::from_parts(exchange.request, ());
    if request.method() != Method::GET || !hyper_tungstenite::is_upgrade_request(&request) {
        return Err(Refusal::not_found());
    }
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(MAX_BODY_BYTES))
        .max_frame_size(Some(MAX_BODY_BYTES));
    let upgraded = hyper_tungstenite::upgrade(&mut request, Some(config));
    let (response, socket) =
        upgraded.map_err(|error| Refusal::bad_request("invalid_request", error))?;
    let socket = Box::pin(socket);
    tokio::spawn(async move {
        let Ok(socket) = socket.await.map(Box::new) else { return };
        converse(socket).await;
    });
    Ok(response.map(BodyExt::boxed_unsync))
}

pub(crate) fn frame(value: &impl Serialize) -> Message {
    Message::text(serde_json::to_string(value).unwrap_or_default())
}
