//! Takes denied files out of what Claude Code's own Grep and Glob have found.

use std::path::Path;

use askfirst_session::gate::real_path;
use askfirst_session::policy::PathRules;
use askfirst_session::wire::Input;
use serde_json::Value;

/// The tools whose results are filtered.
pub const SEARCHES: [&str; 2] = ["Grep", "Glob"];

/// What a hook after the call says to have the model see `result`.
pub fn replacement(result: Value) -> Value {
    serde_json::json!({"hookEventName": "PostToolUse", "updatedToolOutput": result})
}

/// The result without the denied files, or `None` if it has none. It may block.
pub fn filter(rules: &PathRules, cwd: &Path, input: &Input, result: &Value) -> Option<Value> {
    let root = real_path(&cwd.join(input.get("path").and_then(Value::as_str).unwrap_or(".")));
    let is_hidden = |name: &str| {
        let path = cwd.join(name);
        path.symlink_metadata().is_ok() && !rules.may_show(&root, &real_path(&path))
    };
    let mut kept = result.clone();
    if let Some(names) = kept.get_mut("filenames").and_then(Value::as_array_mut) {
        let before = names.len();
        names.retain(|name| !name.as_str().is_some_and(is_hidden));
        let count = names.len();
        if count < before {
            kept["numFiles"] = count.into();
        }
    }
    if let Some(content) = result["content"].as_str() {
        // A line starts with its file's name, which may itself hold the marks that end it.
        let mut seen = std::collections::HashMap::new();
        let mut is_of_hidden = |line: &'_ str| {
            let mut names = line
                .match_indices([':', '-'])
                .map(|(end, _)| &line[..end])
                .take_while(|it| it.len() < 4096);
            names.any(|name| *seen.entry(name.to_owned()).or_insert_with(|| is_hidden(name)))
        };
        let lines: Vec<&str> = content.split('\n').filter(|line| !is_of_hidden(line)).collect();
        if lines.join("\n") != content {
            kept["content"] = lines.join("\n").into();
            for count in
                ["numLines", "numMatches", "numFiles"].iter().filter(|it| result.get(it).is_some())
            {
                kept[count] = recount(count, &lines, result["mode"] == "count").unwrap_or(0).into();
            }
        }
    }
    (kept != *result).then_some(kept)
}

/// A total that still held a denied file's matches would tell what that file holds.
fn recount(name: &str, lines: &[&str], counts: bool) -> Option<usize> {
    let matches = lines.iter().filter_map(|line| line.rsplit(':').next()?.parse::<usize>().ok());
    match (name, counts) {
        ("numMatches", true) => Some(matches.sum()),
        ("numFiles", true) => Some(matches.count()),
        ("numLines", _) => Some(lines.len()),
        _ => None,
    }
}
