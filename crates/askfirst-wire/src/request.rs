//! A call that waits for a person.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Input;
use crate::json::is_false;

/// A call that waits for a person, with all that they need to answer it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest {
    /// Unique across sessions and restarts.
    pub id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The tool's input.
    pub input: Arc<Input>,
    /// The agent's id for the call.
    pub tool_use_id: String,
    /// A one-line summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The agent's name for the tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// The agent's own account of the call. It is not checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Why the call was held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision_reason: Option<String>,
    /// The subagent that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// When it began to wait.
    pub created_at: u64,
    /// When it will be denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
    /// What an allow would do.
    pub operation: Operation,
    /// The real paths that a file tool would touch, with symlinks resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The parts of a shell line that no rule covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncovered: Vec<Span>,
    /// The narrowest allow rules that together would cover the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offered_rules: Vec<String>,
    /// The agent cannot run edited input, so an edit is refused.
    #[serde(default, skip_serializing_if = "is_false")]
    pub fixed_input: bool,
    /// The tool may be granted for the rest of the session.
    #[serde(default, skip_serializing_if = "is_false")]
    pub allow_session: bool,
}

/// A range of bytes in UTF-8 text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

/// What allowing a request would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Operation {
    /// Replace a file's contents.
    FileWrite {
        /// The file's real path.
        target_path: String,
        /// The hash of what it holds now; `null` for a new file.
        before_sha256: Option<String>,
        /// The hash of what it would hold.
        after_sha256: String,
        /// The change, as a unified diff.
        diff: String,
    },
    /// Run a shell line on the host, as the user.
    ShellUnrestricted {
        /// The whole line.
        command: String,
        /// Where it starts.
        cwd: String,
    },
    /// Call an MCP tool.
    McpTool {
        /// The server's name.
        server: String,
        /// The tool's name on that server.
        tool: String,
    },
    /// Answer the agent's questions.
    Question,
    /// Anything else: the tool's name and input say what.
    #[default]
    Tool,
}
