//! Takes denied files out of what the own searches of Gemini CLI and opencode have found.
//!
//! Both print a summary, and then each file's name on a line of its own, with its matches below.

use std::ops::ControlFlow;
use std::path::Path;

use askfirst_session::Call;
use askfirst_session::gate::real_path;
use askfirst_session::policy::{FileSystem, HostFileSystem, PathRules, Search, Treatment};
use serde_json::Value;

/// The result without the denied files, or `None` if it can stand. It may block.
pub(super) fn filter(rules: &PathRules, call: &Call, result: &Value) -> Option<Value> {
    let start = Path::new(call.input.get("path")?.as_str()?);
    // A search of one file has been judged as a read of it.
    let root = Some(real_path(start)).filter(|root| root.is_dir())?;
    let may_show = |path: &Path| rules.may_show(&root, path);

    let (mut kept, mut is_kept, mut has_denied) = (Vec::new(), false, false);
    for line in result.as_str()?.lines() {
        if !is_below_a_name(line) {
            let name = line.strip_prefix("File: ").unwrap_or(line);
            let files = [name, name.strip_suffix(':').unwrap_or(name)].map(|it| start.join(it));
            let is_denied = !files.iter().all(|file| may_show(&real_path(file)));
            // The summary names no file, and goes too, as its count includes the denied ones.
            is_kept = !is_denied && files.iter().any(|file| file.symlink_metadata().is_ok());
            has_denied |= is_denied;
        }
        kept.extend(is_kept.then_some(line));
    }
    // Otherwise the mere form of the answer would tell whether a denied file holds the pattern.
    let reads_denied = || call.tool_name == "Grep" && has_denied_file(rules, call, &root);
    (has_denied || reads_denied()).then(|| match kept.is_empty() {
        true => "No matches found".into(),
        false => kept.join("\n").into(),
    })
}

/// A matching line starts with spaces, or with its number as in `L12:` or `L13-`.
fn is_below_a_name(line: &str) -> bool {
    let numbered = line.strip_prefix('L').and_then(|rest| rest.split_once([':', '-']));
    line.is_empty()
        || line == "---"
        || line.starts_with(' ')
        || numbered.is_some_and(|(number, _)| number.parse::<u64>().is_ok())
}

/// Whether the search reads a denied file. Like the search, it keeps to ignore files and the glob.
fn has_denied_file(rules: &PathRules, call: &Call, root: &Path) -> bool {
    let mut regions =
        [Treatment::Hidden, Treatment::AskToRead].into_iter().flat_map(|it| rules.regions(it));
    if !regions.any(|it| it.root.starts_with(root) || root.starts_with(&it.root)) {
        return false;
    }
    let (mut search, mut found) = (Search::default(), false);
    (search.root, search.cwd) = (root.into(), root.into());
    search.skips_ignored = call.input.get("no_ignore") != Some(&true.into());
    search.globs.extend(call.input.get("glob").and_then(Value::as_str).map(str::to_owned));
    search.globs.push("!.git".to_owned());
    HostFileSystem.search(&search, &mut |file| {
        found = !rules.may_show(root, file);
        if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}
