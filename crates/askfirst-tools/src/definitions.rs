//! How the built-in tools are described to a model.

use serde_json::{Value, json};

/// The names of the tools that every session has.
pub const BUILT_IN_TOOLS: [&str; 8] =
    ["Read", "Write", "Edit", "Glob", "Grep", "Bash", "AskUserQuestion", "ExitPlanMode"];

/// A tool, as a model is told of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Value,
}

pub(crate) fn built_in() -> [Definition; 8] {
    [read(), write(), edit(), glob(), grep(), bash(), ask_user_question(), exit_plan_mode()]
}

fn tool(name: &str, description: &str, required: &[&str], properties: Value) -> Definition {
    Definition {
        name: name.into(),
        description: description.into(),
        input_schema: object(required, properties),
    }
}

fn object(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn file_path() -> Value {
    field("string", "Absolute, or relative to the workspace")
}

fn read() -> Definition {
    let properties = json!({
        "file_path": file_path(),
        "offset": field("integer", "The first line to show, counted from 1"),
        "limit": field("integer", "How many lines to show; 2000 by default"),
    });
    tool(
        "Read",
        "Shows a text file. Each line comes after its number and a tab.",
        &["file_path"],
        properties,
    )
}

fn write() -> Definition {
    let description = "Creates a file and the folders above it, or replaces all of a file. To change a part, use Edit.";
    let properties =
        json!({"file_path": file_path(), "content": field("string", "All of the file")});
    tool("Write", description, &["file_path", "content"], properties)
}

fn edit() -> Definition {
    let properties = json!({
        "file_path": file_path(),
        "old_string": field("string", "The exact text to replace, without the line numbers that Read adds"),
        "new_string": field("string", "What to put in its place"),
        "replace_all": field("boolean", "Replace every occurrence; otherwise there must be just one"),
    });
    tool("Edit", "Replaces text in a file.", &["file_path", "old_string", "new_string"], properties)
}

fn glob() -> Definition {
    let properties = json!({
        "pattern": field("string", "Such as `src/**/*.{ts,tsx}`; `*` stays within one folder"),
        "path": field("string", "The folder to search; the workspace by default"),
    });
    tool(
        "Glob",
        "Lists the files whose paths match a pattern, newest first.",
        &["pattern"],
        properties,
    )
}

fn grep() -> Definition {
    let properties = json!({
        "pattern": field("string", "A regular expression, as ripgrep reads it"),
        "path": field("string", "The file or folder to search; the workspace by default"),
        "glob": field("string", "Only files that match, such as `*.rs`"),
        "type": field("string", "Only files of a type, such as `rust` or `py`"),
        "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"], "description": "`content` shows the lines; the default lists the files"},
        "-i": field("boolean", "Ignore case"),
        "-n": field("boolean", "Show line numbers; on by default"),
        "-A": field("integer", "Lines to show after each match"),
        "-B": field("integer", "Lines to show before each match"),
        "-C": field("integer", "Lines to show around each match"),
        "multiline": field("boolean", "Let a match span lines"),
        "head_limit": field("integer", "How many results to show; 250 by default"),
        "offset": field("integer", "How many results to skip"),
    });
    tool(
        "Grep",
        "Searches the text of files, leaving out those that git ignores.",
        &["pattern"],
        properties,
    )
}

fn bash() -> Definition {
    let description = "Runs a bash command line in the workspace, with no input. Each call is a new shell, and \
        all its processes end with it. Unless the session has full access, it runs in a sandbox: no \
        network, no home folder, and no writes but those that the mode allows, to the workspace and \
        /tmp. There `.git` and agents' settings are read-only, and those that do not exist show as \
        empty folders. For a command that needs more, such as `git commit` or a download, set \
        dangerouslyDisableSandbox, and the user is asked.";
    let properties = json!({
        "command": field("string", "The command line"),
        "description": field("string", "What it does, in a few words, for the user"),
        "timeout": field("integer", "In milliseconds; 120000 by default"),
        "dangerouslyDisableSandbox": field("boolean", "Ask to run on the host"),
    });
    tool("Bash", description, &["command"], properties)
}

fn ask_user_question() -> Definition {
    let option = json!({"label": field("string", "A few words"), "description": field("string", "What it means")});
    let question = json!({
        "question": field("string", "The whole question"),
        "header": field("string", "Its topic, in a word or two"),
        "options": {"type": "array", "items": object(&["label"], option), "description": "The recommended one first"},
        "multiSelect": field("boolean", "Several may be chosen"),
    });
    let properties = json!({"questions": {"type": "array", "items": object(&["question", "header", "options"], question)}});
    tool(
        "AskUserQuestion",
        "Asks the user to choose, and waits. They may also answer in their own words.",
        &["questions"],
        properties,
    )
}

fn exit_plan_mode() -> Definition {
    let description = "In plan mode, shows the user your finished plan. Once they approve it, you may make changes.";
    tool(
        "ExitPlanMode",
        description,
        &["plan"],
        json!({"plan": field("string", "The plan, in Markdown")}),
    )
}
