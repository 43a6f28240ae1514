//! Model `direct`: the prompt is the call.

use std::sync::Arc;

use askfirst_session::Call;
use askfirst_session::wire::{Input, Message, SystemInit, from_object};
use askfirst_tools::{BUILT_IN_TOOLS, ToolError};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::DIRECT;
use super::agent::Agent;
use super::turn::{Failure, Turn};

const USAGE: &str = r#"There is no model, so a prompt is a call: `!COMMAND` runs in the sandbox, `!!COMMAND` asks for the host, and `[{"tool": "Read", "input": {"file_path": "README.md"}}]` calls tools in order. To talk to a model, add a [model] table to askfirst.toml."#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    tool: String,
    #[serde(default)]
    input: Arc<Input>,
}

/// Runs every call, whatever became of the one before. The turn's result is the last one's output.
pub(super) async fn run(
    agent: &Agent,
    prompt: String,
    turn: &mut Turn<'_>,
) -> Result<String, Failure> {
    let tools = BUILT_IN_TOOLS.map(String::from).into();
    agent.introduce(SystemInit {
        model: DIRECT.into(),
        api_key_source: "none".into(),
        tools,
        ..SystemInit::default()
    });
    let script = script(prompt).map_err(Failure::Error)?;
    turn.requests = 1;
    let mut rest = &script[..];
    let mut last = String::new();
    while let Some(step) = next_step(&mut rest) {
        let id = format!("toolu_{}", uuid::Uuid::new_v4().simple());
        let result = agent.toolbox.call(announce(step, &id, turn)).await;
        if matches!(result, Err(ToolError::Input(_) | ToolError::UnknownTool(_))) {
            // These never reach the session, so nothing else would keep a flood of them in step.
            Box::pin(agent.link.flushed()).await;
        }
        if rest.trim_start().starts_with(']') {
            last = result.as_ref().map_or_else(ToString::to_string, Clone::clone);
        }
        turn.answer(id, result).await;
    }
    Ok(last)
}

/// Puts the step in the transcript as a model's call.
fn announce(Step { tool, input }: Step, id: &str, turn: &mut Turn) -> Call {
    let mut block = json!({"type": "tool_use", "id": id, "name": tool});
    block["input"] = Value::Object((*input).clone());
    turn.say(Message {
        model: Some(DIRECT.into()),
        ..Message::assistant(Value::Array(vec![block]))
    });
    turn.unanswered.push(id.to_owned());
    Call { tool_name: tool, input, tool_use_id: id.to_owned(), ..Call::default() }
}

/// The prompt as a JSON array in which every element is a [`Step`]. It stays text, which is far
/// smaller than its values.
fn script(prompt: String) -> Result<String, String> {
    let text = prompt.trim_start_matches('\u{feff}').trim();
    let bash = |input: Value| Ok(json!([{"tool": "Bash", "input": input}]).to_string());
    if let Some(command) = text.strip_prefix("!!") {
        return bash(json!({"command": command.trim_start(), "dangerouslyDisableSandbox": true}));
    }
    if let Some(command) = text.strip_prefix('!') {
        return bash(json!({"command": command.trim_start()}));
    }
    if !text.starts_with('[') {
        return Err(USAGE.into());
    }
    let steps: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|error| format!("The prompt is not a JSON array: {error}"))?;
    for (index, step) in steps.iter().enumerate() {
        from_object::<Step>(step.get().as_bytes()).map_err(|error| {
            format!("Call {} is not valid, so none was run: {error}", index + 1)
        })?;
    }
    Ok(text.to_owned())
}

/// `rest` starts with the `[` or `,` before a step, or with the final `]`.
fn next_step(rest: &mut &str) -> Option<Step> {
    let text = rest.trim_start().strip_prefix(['[', ','])?;
    let mut steps = serde_json::Deserializer::from_str(text).into_iter();
    let step = steps.next()?.ok()?;
    *rest = &text[steps.byte_offset()..];
    Some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(prompt: &str) -> Result<Value, String> {
        let script = script(prompt.into())?;
        let mut rest = &script[..];
        Ok(std::iter::from_fn(|| next_step(&mut rest))
            .map(|step| json!([step.tool, step.input]))
            .collect())
    }

    #[test]
    fn a_prompt_is_read_as_its_calls() {
        let cases = [
            (" ! ls -l\n", json!([["Bash", {"command": "ls -l"}]])),
            ("!!ls", json!([["Bash", {"command": "ls", "dangerouslyDisableSandbox": true}]])),
            ("[ ]", json!([])),
            (
                "\u{feff}[\r\n {\"tool\": \"A\"} ,\r\n {\"input\": {\"x\": \"],\"}, \"tool\": \"B\"}\r\n]\r\n",
                json!([["A", {}], ["B", {"x": "],"}]]),
            ),
        ];
        for (prompt, expected) in cases {
            assert_eq!(calls(prompt), Ok(expected), "{prompt}");
        }
    }

    #[test]
    fn a_prompt_with_a_fault_anywhere_runs_nothing_and_names_it() {
        let cases = [
            ("hello", "There is no model"),
            (r#"[{"tool": "A"},"#, "not a JSON array"),
            (r#"[{"tool": "A"}, ["B", {}]]"#, "Call 2 is not valid"),
            (r#"[{"tool": "A", "inptu": {}}]"#, "unknown field `inptu`"),
            (r#"[{"tool": "A", "input": "ls"}]"#, "Call 1 is not valid"),
            (r#"[{"tool": "A", "input": {"n": 1e999}}]"#, "number out of range"),
        ];
        for (prompt, problem) in cases {
            assert!(calls(prompt).unwrap_err().contains(problem), "{prompt}");
        }
    }
}
