//! How a call is shown: to a person as a request, and in the log as an entry.

use std::sync::Arc;

use askfirst_approval::RequestId;
use askfirst_policy::{Action, Verdict};
use askfirst_wire::{
    Behavior, DecidedBy, DecisionRecord, Input, Operation, PermissionRequest, ResolvedBy, Span,
};
use serde_json::Value;

use super::outbox::Subject;
use super::{Actor, Ask};
use crate::{input_for_log, now_ms};

const TITLE_UNITS: usize = 80;

impl Actor {
    pub(super) fn request_id(&self, id: RequestId) -> String {
        format!("{}{}", self.request_prefix, id.0)
    }

    pub(super) fn parse_request_id(&self, text: &str) -> Option<RequestId> {
        text.strip_prefix(&self.request_prefix)?.parse().ok().map(RequestId)
    }

    /// The request, without its id and deadline.
    pub(super) fn card(
        &self,
        ask: &Ask,
        verdict: &Verdict,
        doubt: Option<String>,
    ) -> PermissionRequest {
        let Ask { call, action, .. } = ask;
        let offers = self.basis.offers(ask.stage, call.cwd.as_deref(), action);
        let offered_rules: Vec<String> = offers.iter().map(ToString::to_string).collect();
        let paths: Vec<String> =
            verdict.paths().iter().map(|path| path.display().to_string()).collect();
        let reason = verdict.reason();
        PermissionRequest {
            id: String::new(),
            tool_name: call.tool_name.clone(),
            input: call.input.clone(),
            tool_use_id: call.tool_use_id.clone(),
            title: Some(title(ask, &paths)),
            display_name: call.display_name.clone(),
            description: call.description.clone(),
            decision_reason: Some(match doubt {
                Some(doubt) => format!("{reason} The classifier did not decide: {doubt}"),
                None => reason.to_string(),
            }),
            agent_id: call.agent_id.clone(),
            created_at: now_ms(),
            expires_at: None,
            operation: call.operation.clone().unwrap_or_else(|| self.operation(ask, verdict)),
            paths,
            uncovered: verdict
                .uncovered()
                .iter()
                .map(|it| Span { start: it.start, end: it.end })
                .collect(),
            fixed_input: self.traits.fixed_input && *action != Action::Question,
            allow_session: matches!(action, Action::Mcp { .. })
                && offered_rules == std::slice::from_ref(&call.tool_name),
            offered_rules,
        }
    }

    fn operation(&self, ask: &Ask, verdict: &Verdict) -> Operation {
        match &ask.action {
            Action::Shell { command, cwd, .. } if !verdict.sandboxed() => {
                let mut start = self.basis.workspace.clone();
                start.extend([&ask.call.cwd, cwd].into_iter().flatten());
                Operation::ShellUnrestricted {
                    command: command.clone(),
                    cwd: start.display().to_string(),
                }
            }
            Action::Mcp { server, tool } => {
                Operation::McpTool { server: server.clone(), tool: tool.clone() }
            }
            Action::Question => Operation::Question,
            _ => Operation::Tool,
        }
    }

    /// An entry that says "denied by policy" until a ruling says otherwise.
    pub(super) fn log_entry(
        &self,
        ask: &Ask,
        subject: Option<&Subject>,
        by: DecidedBy,
    ) -> DecisionRecord {
        let Ask { call, action, .. } = ask;
        self.log_entry_of(
            &call.tool_name,
            input_for_log(action, &call.input),
            &call.tool_use_id,
            subject,
            by,
        )
    }

    pub(super) fn log_entry_of(
        &self,
        tool_name: &str,
        input: Arc<Input>,
        tool_use_id: &str,
        subject: Option<&Subject>,
        decided_by: DecidedBy,
    ) -> DecisionRecord {
        DecisionRecord {
            id: 0,
            ts: now_ms(),
            session_id: self.record.id.clone(),
            runner: self.record.config.runner.clone(),
            cwd: self.project.key.clone(),
            mode: self.basis.authority.mode(),
            tool_name: tool_name.to_owned(),
            input,
            edited: false,
            tool_use_id: tool_use_id.to_owned(),
            request_id: subject.map(|subject| subject.request_id.clone()),
            verdict: Behavior::Deny,
            resolved_by: ResolvedBy::Policy,
            decided_by,
            waited_ms: subject.map_or(0, |subject| subject.waited_ms),
        }
    }
}

fn title(ask: &Ask, paths: &[String]) -> String {
    let tool = &ask.call.tool_name;
    let first_question = || ask.call.input.get("questions")?.get(0)?.get("question")?.as_str();
    let subject = match &ask.action {
        Action::Shell { command, .. } => Some(command.as_str()),
        Action::Fetch { url, .. } => Some(url.as_str()),
        Action::Question => first_question(),
        _ => paths.first().map(String::as_str),
    };
    match subject {
        Some(subject) => format!("{tool}: {}", shorten(subject)),
        None => shorten(tool),
    }
}

/// Text over 80 UTF-16 units becomes its first 77 and an ellipsis.
pub(crate) fn shorten(text: &str) -> String {
    if text.encode_utf16().nth(TITLE_UNITS).is_none() {
        return text.to_owned();
    }
    let mut units = 0;
    let kept = text.chars().take_while(|character| {
        units += character.len_utf16();
        units <= TITLE_UNITS - 3
    });
    kept.chain(['…']).collect()
}

/// The input of a question, with each question's first option as its answer.
pub(super) fn first_options(input: &Input) -> Input {
    let questions = input.get("questions").and_then(Value::as_array).into_iter().flatten();
    let answers = questions.filter_map(|question| {
        let label = question.get("options")?.get(0)?.get("label")?;
        Some((question.get("question")?.as_str()?.to_owned(), label.clone()))
    });
    let mut answered = input.clone();
    answered.insert("answers".to_owned(), Value::Object(answers.collect()));
    answered
}
