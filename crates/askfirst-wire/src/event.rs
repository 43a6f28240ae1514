//! A session's numbered events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::is_false;
use crate::{Behavior, Mode, Outcome, PermissionRequest, ResolvedBy, Status};

/// One entry of a session's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub body: EventBody,
    /// Starts at 1 and rises by 1, across restarts too. If events may have been lost, it skips ahead.
    pub seq: u64,
    /// When it happened.
    pub ts: u64,
}

/// What happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum EventBody {
    /// The agent says what it is.
    SystemInit(Box<SystemInit>),
    /// The status changed.
    StatusChanged {
        /// The new status.
        status: Status,
        /// Why, if no other event says: a turn that the server's stop cut off has no result.
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// A prompt, or the results of tool calls.
    UserMessage {
        /// The message.
        message: Message,
        /// The call that started the subagent which this belongs to.
        parent_tool_use_id: Option<String>,
        /// The agent's id for the message.
        #[serde(skip_serializing_if = "Option::is_none")]
        uuid: Option<String>,
        /// The agent wrote it, not the user.
        #[serde(default, skip_serializing_if = "is_false")]
        synthetic: bool,
    },
    /// The model's text or tool calls.
    AssistantMessage {
        /// The message.
        message: Message,
        /// The call that started the subagent which this belongs to.
        parent_tool_use_id: Option<String>,
        /// The agent's id for the message.
        uuid: String,
    },
    /// A piece of a message that is still being written.
    StreamDelta {
        /// A stream event in the shape of Anthropic's Messages API.
        event: Value,
        /// The call that started the subagent which this belongs to.
        parent_tool_use_id: Option<String>,
        /// The agent's id for the piece.
        uuid: String,
    },
    /// A turn ended.
    TurnResult(TurnResult),
    /// A call waits.
    PermissionRequested {
        /// The call.
        request: Arc<PermissionRequest>,
    },
    /// A request that waits has gained a vote or an edit.
    PermissionUpdated {
        /// The request as it now stands.
        request: Arc<PermissionRequest>,
    },
    /// A request settled.
    PermissionResolved(Resolution),
    /// The authority changed.
    PermissionModeChanged {
        /// The new mode.
        mode: Mode,
    },
    /// The model changed.
    ModelChanged {
        /// The new model; absent for the default.
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// What the agent offers.
    Capabilities {
        /// Each `{value, displayName, description?}`.
        models: Vec<Value>,
        /// Each `{name, description?, argumentHint?, aliases?}`.
        commands: Vec<Value>,
    },
    /// How full the model's context is.
    ContextUsage {
        /// `{categories, totalTokens, maxTokens, percentage, model?}`.
        usage: Value,
    },
    /// The state of the provider's rate limit.
    RateLimit {
        /// `{status, rateLimitType?, utilization?, resetsAt?, isUsingOverage?}`.
        info: Value,
    },
    /// Any other message from the agent.
    SdkEvent {
        /// The message, which has a `type`.
        payload: Value,
    },
    /// The agent failed.
    SessionError {
        /// Why.
        message: String,
    },
    /// The session ended.
    SessionClosed {
        /// Who ended it.
        reason: CloseReason,
    },
}

/// What an agent says of itself as a turn begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SystemInit {
    /// The agent's own id for the conversation, by which it resumes.
    pub sdk_session_id: String,
    /// Its model.
    pub model: String,
    /// Its workspace.
    pub cwd: String,
    /// Where its key came from.
    pub api_key_source: String,
    /// Its tools.
    pub tools: Vec<String>,
    /// Its skills.
    pub skills: Vec<String>,
    /// Its slash commands.
    pub slash_commands: Vec<String>,
    /// The session's mode.
    pub permission_mode: Mode,
    /// Its version, whichever agent it is.
    pub claude_code_version: String,
    /// Each `{name, status}`.
    pub mcp_servers: Vec<Value>,
}

/// A message in the shape of Anthropic's Messages API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Message {
    /// The model's id for it. Several events may carry parts of one message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// `user` or `assistant`.
    pub role: String,
    /// A string, or blocks: `text`, `thinking`, `tool_use`, `tool_result` and others.
    pub content: Value,
    /// The model that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why the model stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Token counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Value>,
}

impl Message {
    /// A prompt or tool results.
    pub fn user(content: impl Into<Value>) -> Self {
        Self { role: "user".to_owned(), content: content.into(), ..Self::default() }
    }

    /// The model's text or tool calls.
    pub fn assistant(content: impl Into<Value>) -> Self {
        Self { role: "assistant".to_owned(), content: content.into(), ..Self::default() }
    }
}

/// How a turn ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct TurnResult {
    /// `success`, `error_during_execution`, `error_max_turns` or `error_max_budget_usd`.
    pub subtype: String,
    /// Whether it failed.
    pub is_error: bool,
    /// How long it took.
    pub duration_ms: u64,
    /// How many model turns it took.
    pub num_turns: u32,
    /// What the session has cost so far.
    pub total_cost_usd: f64,
    /// The final text, on success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// What went wrong, otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<String>>,
    /// Token counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Value>,
}

impl TurnResult {
    /// The error of a turn that was interrupted, whichever agent ran it.
    pub const INTERRUPTED: &str = "The turn was interrupted";

    /// Whether it was interrupted.
    pub fn was_interrupted(&self) -> bool {
        self.errors.iter().flatten().any(|error| error == Self::INTERRUPTED)
    }
}

/// How a request settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Resolution {
    /// The request's id.
    pub request_id: String,
    /// Whether the call runs.
    pub behavior: Behavior,
    /// Who settled it.
    pub resolved_by: ResolvedBy,
    /// How it ended.
    pub outcome: Outcome,
    /// What the agent is told; on every deny.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The person who denied it also stopped the turn.
    #[serde(default, skip_serializing_if = "is_false")]
    pub interrupt: bool,
    /// The input that runs, if it was edited or answers a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated_input: Option<Arc<crate::Input>>,
    /// The person who gave the last answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<String>,
}

/// Who ended a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum CloseReason {
    /// A client's `close` command.
    Client,
    /// Deletion, the end of its job, or the agent's own exit.
    Server,
    /// The agent's failure.
    Error,
}
