//! A tool call as an agent presents it, and its refusal.

use std::path::PathBuf;
use std::sync::Arc;

use askfirst_wire::{Input, Operation, Outcome, ResolvedBy};

/// A tool call, with Claude Code's tool names and input fields whichever agent makes it.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The tool's name.
    pub tool_name: String,
    /// The tool's input. The request, the log entry and the permit all share it.
    pub input: Arc<Input>,
    /// The agent's id for the call. Empty gets a fresh one.
    pub tool_use_id: String,
    /// The absolute base of the call's relative paths, when that is not the workspace.
    pub cwd: Option<PathBuf>,
    /// Whether the caller can run a shell line in a sandbox.
    pub sandbox: bool,
    /// What an allow would do, where the caller knows more than the input says, such as a diff.
    pub operation: Option<Operation>,
    /// The agent's name for the tool.
    pub display_name: Option<String>,
    /// The agent's own account of the call.
    pub description: Option<String>,
    /// The subagent that makes the call.
    pub agent_id: Option<String>,
    /// No preset or allow rule lets it run: unless it is denied, a person decides.
    pub person_only: bool,
    /// A deadline of this call's own, which holds in an attended session too.
    pub timeout_ms: Option<u64>,
}

impl Call {
    /// A call of `tool_name`. An `input` that is not an object counts as `{}`.
    pub fn new(tool_name: impl Into<String>, input: impl Into<serde_json::Value>) -> Self {
        let input = match input.into() {
            serde_json::Value::Object(input) => input,
            _ => Input::new(),
        };
        Self { tool_name: tool_name.into(), input: Arc::new(input), ..Self::default() }
    }

    /// Sets one field of the input.
    pub fn set(&mut self, field: &str, value: impl Into<serde_json::Value>) {
        Arc::make_mut(&mut self.input).insert(field.to_owned(), value.into());
    }
}

/// Why a call may not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Denial {
    /// What to tell the model.
    pub message: String,
    /// Who said so.
    pub resolved_by: ResolvedBy,
    /// How the request ended.
    pub outcome: Outcome,
    /// The turn is being stopped too.
    pub interrupt: bool,
}

impl Denial {
    pub(crate) fn by_policy(message: impl Into<String>, outcome: Outcome) -> Self {
        Self { message: message.into(), resolved_by: ResolvedBy::Policy, outcome, interrupt: false }
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::by_policy(message, Outcome::Rejected)
    }

    pub(crate) fn aborted() -> Self {
        Self { interrupt: true, ..Self::by_policy("Turn aborted", Outcome::Cancelled) }
    }

    pub(crate) fn closed() -> Self {
        Self { interrupt: true, ..Self::by_policy("Session closed", Outcome::Cancelled) }
    }
}
