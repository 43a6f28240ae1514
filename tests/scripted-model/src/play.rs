//! The script, and the choice of the next reply. No dialect is known here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const SCRIPT: &str = "SCRIPT ";
const DONE: &str = "DONE ";

/// A tool call that the model is to make.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The tool's name, as the agent offers it.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub input: Value,
}

/// What a tool answered, as the model saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The tool that was called.
    pub tool: String,
    /// The text of its answer.
    pub content: String,
    /// Whether it failed; `None` in a dialect that does not say.
    pub is_error: Option<bool>,
}

/// One reply of the model.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// Text, which ends the turn.
    Text(String),
    /// Parallel tool calls.
    Calls(Vec<Call>),
}

/// A call of `tool` with `input`.
pub fn call(tool: &str, input: Value) -> Call {
    Call { tool: tool.to_owned(), input }
}

/// The prompt that makes the model play `steps`. A script in a call's input is a subagent's.
pub fn script(steps: impl IntoIterator<Item = impl IntoIterator<Item = Call>>) -> String {
    let steps: Vec<Vec<Call>> = steps.into_iter().map(Vec::from_iter).collect();
    format!("{SCRIPT}{}", serde_json::json!(steps))
}

/// The results that the model's last words report, or `None` if it did not finish a script.
pub fn tool_results(final_text: &str) -> Option<Vec<ToolResult>> {
    serde_json::from_str(final_text.strip_prefix(DONE)?).ok()
}

/// A request's history, reduced to what decides the reply.
pub(crate) struct Conversation {
    pub offers_tools: bool,
    pub entries: Vec<Entry>,
}

pub(crate) enum Entry {
    UserText(String),
    /// One reply of the model, as the id and tool of each call. With none, it ended its turn.
    ModelCalls(Vec<(String, String)>),
    ToolResult {
        call_id: String,
        content: String,
        is_error: Option<bool>,
    },
}

impl Conversation {
    pub fn next_reply(&self) -> serde_json::Result<Reply> {
        // A request without tools is an aside, such as one for a title, that may quote the prompt.
        if self.offers_tools {
            for (index, entry) in self.entries.iter().enumerate().rev() {
                if let Entry::UserText(text) = entry
                    && let Some(steps) = last_script(text)?
                {
                    return Ok(play(steps, &self.entries[index + 1..]));
                }
            }
        }
        Ok(ok())
    }
}

fn ok() -> Reply {
    Reply::Text("OK".to_owned())
}

fn last_script(mut text: &str) -> serde_json::Result<Option<Vec<Vec<Call>>>> {
    let mut last = None;
    while let Some((_, rest)) = text.split_once(SCRIPT) {
        text = rest;
        if rest.starts_with('[') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            last = values.next().transpose()?;
            text = &rest[values.byte_offset()..];
        }
    }
    Ok(last)
}

fn play(steps: Vec<Vec<Call>>, since: &[Entry]) -> Reply {
    let rounds: Vec<&Vec<(String, String)>> = since
        .iter()
        .filter_map(|entry| match entry {
            Entry::ModelCalls(calls) => Some(calls),
            _ => None,
        })
        .collect();
    let scripted_turn_is_over = rounds.iter().any(|calls| calls.is_empty());
    if scripted_turn_is_over {
        return ok();
    }
    if let Some(step) = steps.into_iter().nth(rounds.len()) {
        return Reply::Calls(step);
    }
    // In the order of the calls, whatever order they finished in.
    let results: Vec<ToolResult> =
        rounds.into_iter().flatten().filter_map(|(id, tool)| result_of(id, tool, since)).collect();
    Reply::Text(format!("{DONE}{}", serde_json::json!(results)))
}

fn result_of(id: &str, tool: &str, entries: &[Entry]) -> Option<ToolResult> {
    entries.iter().find_map(|entry| match entry {
        Entry::ToolResult { call_id, content, is_error } if call_id == id => Some(ToolResult {
            tool: tool.to_owned(),
            content: content.clone(),
            is_error: *is_error,
        }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reply(entries: Vec<Entry>) -> Reply {
        Conversation { offers_tools: true, entries }.next_reply().unwrap()
    }

    #[test]
    fn a_script_inside_a_call_is_left_to_the_subagent() {
        let agent = call("Agent", json!({"prompt": script([[call("Read", json!({}))]])}));
        let prompt = Entry::UserText(format!("Please: {} thanks", script([[agent.clone()]])));
        assert_eq!(reply(vec![prompt]), Reply::Calls(vec![agent]));
    }

    #[test]
    fn the_last_step_is_followed_by_a_report_and_later_turns_by_ok() {
        let history = || {
            vec![
                Entry::UserText(script([[call("Read", json!({}))]])),
                Entry::ModelCalls(vec![("1".into(), "Read".into())]),
                Entry::ToolResult { call_id: "1".into(), content: "hi".into(), is_error: None },
            ]
        };
        let Reply::Text(report) = reply(history()) else { panic!("expected text") };
        let read = ToolResult { tool: "Read".into(), content: "hi".into(), is_error: None };
        assert_eq!(tool_results(&report), Some(vec![read]));

        let later = [Entry::ModelCalls(Vec::new()), Entry::UserText("and now?".into())];
        assert_eq!(reply(history().into_iter().chain(later).collect()), ok());
    }
}
