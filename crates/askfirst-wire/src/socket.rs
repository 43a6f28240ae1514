//! The frames of a session's WebSocket.

use serde::{Deserialize, Serialize};

use crate::{Decision, Event, Mode, SessionInfo};

/// The version of the socket protocol.
pub const PROTOCOL_VERSION: u32 = 4;

/// A frame from the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum ServerFrame {
    /// Always first.
    Attached {
        /// [`PROTOCOL_VERSION`].
        protocol_version: u32,
        /// The session. The replay ends at its `lastSeq`.
        session: SessionInfo,
        /// The `afterSeq` that was asked for.
        replaying_from: u64,
    },
    /// A stored or live event.
    Event {
        /// The event.
        event: Event,
    },
    /// A command was refused. The socket stays open.
    ProtocolError {
        /// Why.
        message: String,
    },
}

/// A frame from a client. Commands are not acknowledged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum ClientCommand {
    /// Sends a prompt, in mid-turn too.
    UserMessage {
        /// The prompt.
        text: String,
    },
    /// Answers a request.
    PermissionDecision {
        /// The request's id.
        request_id: String,
        /// The answer.
        #[serde(flatten)]
        decision: Decision,
    },
    /// Stops the turn.
    Interrupt,
    /// Ends the session, which can still be listed and replayed.
    Close,
    /// Changes the authority.
    SetPermissionMode {
        /// The new mode.
        mode: Mode,
    },
    /// Changes the model.
    SetModel {
        /// The new model; absent for the default.
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// A reply about a deferred tool. The server defers none, so it is ignored.
    #[serde(alias = "tool_call_error")]
    ToolCallResult,
    /// Any other `type`.
    #[serde(other)]
    Unknown,
}
