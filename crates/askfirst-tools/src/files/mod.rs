//! Read, Glob, Grep, Write and Edit. Each uses the path that was judged, never the one in its input.

mod change;
mod draft;
mod folder;
mod glob;
mod grep;
mod read;
mod target;
mod walk;
mod write;

use std::path::{Path, PathBuf};

use askfirst_session::Grant;

pub(crate) use folder::open_file;
pub(crate) use write::PreparedWrite;

use crate::ToolError;
use crate::blocking::Wanted;
use crate::error::parse;

/// Carries out a Read, Glob or Grep.
pub(crate) fn look(grant: &Grant, wanted: &Wanted) -> Result<String, ToolError> {
    let (path, input) = (only(grant.paths())?, grant.input());
    let scope = || walk::Scope { root: path.into(), rules: grant.path_rules() };
    match grant.tool_name() {
        "Glob" => glob::glob(&scope(), &parse(input)?, wanted),
        "Grep" => grep::grep(&scope(), &parse(input)?, wanted),
        _ => read::read(path, &parse(input)?, wanted).map_err(|error| ToolError::file(path, error)),
    }
}

fn only(paths: &[PathBuf]) -> Result<&Path, ToolError> {
    match paths {
        [path] => Ok(path),
        _ => Err(ToolError::Input("the path cannot be resolved; its links may form a loop".into())),
    }
}
