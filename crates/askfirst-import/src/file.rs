//! A file of rules, in whichever agent's format.

use std::fmt;
use std::path::{Path, PathBuf};

use askfirst_policy::{Permissions, Rule, RuleList, RuleSet, problem_at, read_plain_text};
use serde::{Deserialize, Serialize};

use crate::{claude, codex, gemini, json, opencode};

const LARGEST_FILE_MIB: u64 = 16;

/// What a file holds.
#[derive(Debug, Default)]
pub struct RuleFile {
    /// Its rules.
    pub rules: RuleSet,
    /// Its entries that are no rule here, or not the same one.
    pub left_out: Vec<LeftOut>,
}

/// An entry that has no equivalent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The entry, much as the file has it.
    pub entry: String,
    /// Why.
    pub reason: String,
}

/// A file that cannot be read whole. Part of it would allow too much.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {problem}", path.display())]
pub struct ImportError {
    path: PathBuf,
    problem: String,
}

#[derive(Deserialize)]
struct OwnFile {
    permissions: Permissions,
}

impl RuleFile {
    /// Tells the format by the file's name and content: askfirst's TOML, Claude Code's settings,
    /// Codex's `.rules`, Gemini CLI's policies or settings, or opencode's configuration. `home`
    /// tells Claude Code's user settings from a project's.
    ///
    /// # Errors
    /// The file cannot be read, or is in none of these formats.
    pub fn read(path: &Path, home: Option<&Path>) -> Result<Self, ImportError> {
        let file = read_plain_text(path, LARGEST_FILE_MIB)
            .map_err(|error| error.to_string())
            .and_then(|text| Self::parse(path, home, text.trim_start_matches('\u{feff}')));
        file.map_err(|problem| ImportError { path: path.into(), problem })
    }

    fn parse(path: &Path, home: Option<&Path>, text: &str) -> Result<Self, String> {
        let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
        let is_in = |folder: &str| path.parent().is_some_and(|it| it.ends_with(folder));
        if matches!(extension, "json" | "jsonc") || text.trim_start().starts_with(['{', '/']) {
            let Some(settings) = json::object(text)? else { return Ok(Self::default()) };
            let is_named = path.file_stem().is_some_and(|it| it == "opencode");
            return match () {
                () if is_named || opencode::has_written(&settings) => {
                    opencode::read(text, &settings)
                }
                () if is_in(".gemini") => gemini::read_settings(text, &settings),
                () => {
                    let is_users =
                        home.is_some_and(|home| path == home.join(".claude/settings.json"));
                    claude::read(text, &settings, is_users)
                }
            };
        }
        if extension == "rules" || extension != "toml" && text.contains("_rule(") {
            return codex::read(text);
        }
        let table: toml::Table = text.parse().map_err(|error| in_one_line(&error, text))?;
        if table.contains_key("permissions") {
            let file: OwnFile = toml::from_str(text).map_err(|error| in_one_line(&error, text))?;
            Ok(Self { rules: file.permissions.into_rules(), left_out: Vec::new() })
        } else if table.is_empty()
            || table.contains_key("rule")
            || table.contains_key("safety_checker")
        {
            gemini::read_policies(text)
        } else {
            Err("it has neither askfirst's [permissions] nor Gemini CLI's [[rule]]".into())
        }
    }

    /// Adds the rule with this text, or else leaves out the `entry` that it stands for.
    pub(crate) fn add(&mut self, list: RuleList, text: &str, entry: &str) {
        match Rule::on_list(list, text) {
            Ok(rule) => self.rules.add(list, rule),
            Err(error) => self.leave_out(entry, error.problem()),
        }
    }

    pub(crate) fn leave_out(&mut self, entry: &str, reason: &str) {
        let left_out = LeftOut { entry: entry.into(), reason: reason.into() };
        if self.left_out.last() != Some(&left_out) {
            self.left_out.push(left_out);
        }
    }
}

pub(crate) fn in_one_line(error: &toml::de::Error, text: &str) -> String {
    problem_at(text, error.span().map_or(0, |span| span.start), error.message())
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Left out {:.200}: {}", self.entry, self.reason)
    }
}
