//! The types of `/api`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json::is_false;
use crate::{Input, Operation, Outcome, PermissionRequest, Preset, SessionInfo, Status};

/// The body of every `/api` refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ApiError {
    /// The cause, for a program.
    pub code: String,
    /// The cause, for a person.
    pub message: String,
}

/// The body of `GET` and `PUT /api/settings/general`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GeneralSettings {
    /// The preset of new `/api` sessions.
    pub permission_preset: Preset,
}

/// The body of `POST /api/sessions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NewSession {
    /// The workspace; the server's first root by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cwd: Option<String>,
    /// Which agent runs it; `builtin` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The agent's model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Requests wait with no approver connected, and have no deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_waiting: Option<bool>,
}

/// The body of `PUT /api/sessions/:id/permission`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SetPreset {
    /// The new preset.
    pub preset: Preset,
}

/// The body of `POST /api/sessions/:id/prompt`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Prompt {
    /// The prompt.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub text: String,
    /// Makes a retry safe: a repeat starts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(length(max = 256)))]
    pub request_id: Option<String>,
}

/// The answer to a [`Prompt`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RunAccepted {
    /// The run's id.
    pub run_id: String,
}

/// The body of `POST /api/sessions/:id/approvals/:requestId`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ApprovalAnswer {
    /// The answer.
    pub decision: ApprovalDecision,
    /// Refused when set: only `/v1` takes edits and answers to questions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<()>"))]
    pub updated_input: Option<Input>,
}

/// An answer under `/api`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalDecision {
    /// Run this call.
    AllowedOnce,
    /// Run it, and later calls of this MCP tool in this session.
    AllowedSession,
    /// Do not run it.
    Rejected,
}

/// A session as `/api` shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The session's id.
    pub session_id: String,
    /// The first half of each frame's id. A cursor of another stream gets a snapshot.
    pub stream_id: String,
    /// The workspace.
    pub cwd: String,
    /// What changes as it runs.
    pub state: State,
    /// How its latest request ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_approval: Option<LastApproval>,
}

/// What changes as a session runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The latest messages, oldest first.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<crate::Message>"))]
    pub messages: Vec<Box<RawValue>>,
    /// How many earlier messages are left out. The `/v1` socket replays them all.
    pub earlier_messages: usize,
    /// Whether a run is under way.
    pub is_running: bool,
    /// Whether part of the transcript could not be stored.
    pub has_pending_save: bool,
    /// Its authority.
    pub permission_preset: Preset,
    /// What waits, oldest first.
    pub pending_approvals: Vec<PendingApproval>,
}

/// A call that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PendingApproval {
    /// The request's id.
    pub request_id: String,
    /// The session's id.
    pub session_id: String,
    /// The agent's id for the call.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The tool's input.
    pub input: Arc<Input>,
    /// Why the call was held.
    pub reason: String,
    /// When it began to wait.
    pub created_at: u64,
    /// When it will be denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
    /// Whether `allowed-session` is accepted.
    #[serde(default, skip_serializing_if = "is_false")]
    pub allow_session: bool,
    /// What an allow would do.
    pub operation: Operation,
}

impl PendingApproval {
    /// The `/api` view of a request.
    pub fn of(session_id: &str, request: &PermissionRequest) -> Self {
        Self {
            request_id: request.id.clone(),
            session_id: session_id.to_owned(),
            tool_call_id: request.tool_use_id.clone(),
            tool_name: request.tool_name.clone(),
            input: request.input.clone(),
            reason: request.decision_reason.clone().unwrap_or_default(),
            created_at: request.created_at,
            expires_at: request.expires_at,
            allow_session: request.allow_session,
            operation: request.operation.clone(),
        }
    }
}

/// How a request ended, without its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LastApproval {
    /// How it ended.
    pub outcome: Outcome,
    /// When.
    pub resolved_at: u64,
    /// Which request.
    pub request: RequestRef,
}

/// Names a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RequestRef {
    /// The session's id.
    pub session_id: String,
    /// The request's id.
    pub request_id: String,
    /// The tool's name.
    pub tool_name: String,
}

/// The answer to `GET /api/sessions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summaries {
    /// Every session, oldest first.
    pub sessions: Vec<Summary>,
}

/// A session in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The session's id.
    pub session_id: String,
    /// The workspace.
    pub cwd: String,
    /// Which agent runs it.
    pub runner: String,
    /// The start of its first prompt; absent in a draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What it is doing.
    pub status: Status,
    /// Its authority.
    pub permission_preset: Preset,
    /// When it was created.
    pub created_at: u64,
}

impl From<SessionInfo> for Summary {
    fn from(info: SessionInfo) -> Self {
        Self {
            session_id: info.id,
            cwd: info.cwd,
            runner: info.runner,
            title: info.title,
            status: info.status,
            permission_preset: askfirst_policy::Authority::from(info.permission_mode).preset(),
            created_at: info.created_at,
        }
    }
}

/// A frame of `GET /api/sessions/:id/events`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Frame<'a> {
    /// Replaces whatever the client held.
    #[serde(rename = "session.snapshot")]
    Snapshot {
        /// The session.
        snapshot: &'a Snapshot,
    },
    /// The state changed.
    #[serde(rename = "session.state")]
    State {
        /// The new state.
        state: &'a State,
        /// How the latest request ended.
        #[serde(skip_serializing_if = "Option::is_none")]
        last_approval: Option<&'a LastApproval>,
    },
    /// A prompt was accepted.
    #[serde(rename = "run.accepted")]
    RunAccepted {
        /// The run's id.
        run_id: &'a str,
    },
    /// An event of the transcript, as `/v1` has it.
    #[serde(rename = "loop.event")]
    LoopEvent {
        /// The event.
        #[cfg_attr(feature = "schema", schemars(with = "crate::Event"))]
        event: &'a RawValue,
    },
}
