//! Glob: the files whose paths match a pattern, newest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::Path;

use serde::Deserialize;

use super::folder::{Folder, split};
use super::walk::{self, Scope};
use crate::ToolError;
use crate::blocking::Wanted;

const MOST_FILES: usize = 200;

#[derive(Debug, Deserialize)]
pub(super) struct GlobInput {
    pattern: String,
}

pub(super) fn glob(scope: &Scope, input: &GlobInput, wanted: &Wanted) -> Result<String, ToolError> {
    let pattern = below_root(&input.pattern);
    let matcher = walk::glob(pattern)?;
    let start = scope.root.join(fixed_start(pattern));
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
    let files = scope.files(
        |walk| _ = walk.standard_filters(false).max_depth(depth),
        move |path| path.starts_with(&start) || start.starts_with(path),
        wanted,
    )?;

    let (mut newest, mut count) = (BinaryHeap::new(), 0);
    for path in
        files.filter(|path| path.strip_prefix(&scope.root).is_ok_and(|rest| matcher.is_match(rest)))
    {
        let Ok(stat) = split(&path).and_then(|(folder, name)| Folder::open(folder)?.stat(name))
        else {
            continue;
        };
        count += 1;
        newest.push((Reverse(stat.st_mtime), path));
        if newest.len() > MOST_FILES {
            newest.pop();
        }
    }
    let mut lines: Vec<String> =
        newest.into_sorted_vec().iter().map(|(_, path)| scope.name(path)).collect();
    match count {
        0 => lines.push("No files found.".into()),
        1..=MOST_FILES => {}
        _ => {
            lines.push(format!("[{MOST_FILES} of {count} files. Narrow the pattern or the path.]"))
        }
    }
    Ok(lines.join("\n"))
}

/// The whole folders that a pattern starts with.
fn fixed_start(pattern: &str) -> &str {
    let plain = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
    &plain[..plain.rfind('/').map_or(0, |slash| slash + 1)]
}

/// A start that leaves the searched folder was judged as part of the root.
fn below_root(pattern: &str) -> &str {
    let start = fixed_start(pattern);
    let leaves = start.starts_with(['/', '~']) || Path::new(start).iter().any(|name| name == "..");
    if leaves { &pattern[start.len()..] } else { pattern.trim_start_matches("./") }
}
