//! The tool calls that most tests script.

use std::path::Path;

use scripted_model::{Call, call};
use serde_json::json;

/// Runs a shell line.
pub fn bash(command: &str) -> Call {
    call("Bash", json!({"command": command}))
}

/// Reads a file.
pub fn read(path: impl AsRef<Path>) -> Call {
    call("Read", json!({"file_path": path.as_ref()}))
}

/// Writes a file.
pub fn write(path: impl AsRef<Path>, content: &str) -> Call {
    call("Write", json!({"file_path": path.as_ref(), "content": content}))
}

/// Asks the user to choose one of `labels`.
pub fn question(text: &str, labels: &[&str]) -> Call {
    let options: Vec<_> = labels.iter().map(|l| json!({"label": l, "description": l})).collect();
    let question =
        json!({"question": text, "header": "Choice", "multiSelect": false, "options": options});
    call("AskUserQuestion", json!({"questions": [question]}))
}

/// The prompt that makes the built-in runner, with no model, make `calls` one after another.
pub fn in_order(calls: impl IntoIterator<Item = Call>) -> String {
    json!(Vec::from_iter(calls)).to_string()
}
