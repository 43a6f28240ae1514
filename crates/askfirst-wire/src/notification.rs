//! What server-wide receivers are told of every session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CloseReason, PermissionRequest, SessionInfo};

/// The body of a post to a `json` receiver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// What happened.
    #[serde(flatten)]
    pub body: NotificationBody,
    /// The session's id.
    pub session_id: String,
    /// The session just after the event.
    pub session: SessionInfo,
    /// The event's place in the session's transcript.
    pub seq: u64,
    /// When it happened.
    pub ts: u64,
}

/// What a notification reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum NotificationBody {
    /// A call waits.
    PermissionRequested {
        /// The call.
        request: Arc<PermissionRequest>,
        /// Its title, else the tool's name.
        preview: String,
    },
    /// A turn ended.
    TurnCompleted {
        /// How.
        result: TurnSummary,
        /// The final text, or the errors one to a line.
        #[serde(skip_serializing_if = "Option::is_none")]
        preview: Option<String>,
    },
    /// The agent failed.
    SessionError {
        /// Why.
        preview: String,
    },
    /// The session ended.
    SessionClosed {
        /// Who ended it.
        reason: CloseReason,
    },
}

/// The figures of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TurnSummary {
    /// Whether it failed.
    pub is_error: bool,
    /// How long it took.
    pub duration_ms: u64,
    /// How many model turns it took.
    pub num_turns: u32,
    /// What the session has cost so far.
    pub total_cost_usd: f64,
}
