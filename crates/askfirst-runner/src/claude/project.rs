//! The repository that a session works in, and the part of its settings that is safe to take.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use askfirst_session::policy::{Rule, RuleList, read_plain_file};
use serde::Deserialize;
use serde_json::{Value, json};

const SHARED_SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
pub(super) const LARGEST_FILE: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(super) struct Project {
    /// The top of the git checkout, or the workspace if it is in none.
    pub root: PathBuf,
    workspace: PathBuf,
}

/// A project's deny and ask rules. They only tighten, so they hold whether or not it is trusted.
#[derive(Debug)]
pub(super) struct Restrictions {
    pub readable: Vec<(RuleList, Rule)>,
    /// Those in a syntax that only the CLI knows, such as `Artifact(publish)`, for it to apply.
    pub foreign: Value,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}, whose deny and ask rules must hold: {cause}")]
pub(super) struct UnreadableSettings {
    path: PathBuf,
    cause: io::Error,
}

#[derive(Default, Deserialize)]
struct Settings {
    permissions: Option<Permissions>,
}

#[derive(Default, Deserialize)]
struct Permissions {
    deny: Option<Vec<String>>,
    ask: Option<Vec<String>>,
}

impl Project {
    pub fn around(workspace: &Path) -> Self {
        let root = workspace.ancestors().find(|folder| folder.join(".git").exists());
        Self { root: root.unwrap_or(workspace).to_owned(), workspace: workspace.to_owned() }
    }

    /// From the root down to the workspace.
    pub fn folders(&self) -> Vec<&Path> {
        let inside = self.workspace.ancestors().take_while(|dir| dir.starts_with(&self.root));
        let mut folders: Vec<&Path> = inside.collect();
        folders.reverse();
        folders
    }

    /// A linked worktree has no copy of the uncommitted settings, so the main checkout's hold there.
    pub fn settings_files(&self) -> BTreeSet<PathBuf> {
        let repository = askfirst_session::gate::Project::around(&self.root, None);
        let in_folder = |folder: &Path| {
            let local = repository.in_main_checkout(folder).join(LOCAL_SETTINGS);
            [folder.join(SHARED_SETTINGS), folder.join(LOCAL_SETTINGS), local]
        };
        self.folders().into_iter().flat_map(in_folder).collect()
    }

    pub fn restrictions(&self) -> Result<Restrictions, UnreadableSettings> {
        let (mut deny, mut ask) = (Vec::new(), Vec::new());
        for path in self.settings_files() {
            let permissions =
                read_permissions(&path).map_err(|cause| UnreadableSettings { path, cause })?;
            deny.extend(permissions.deny.unwrap_or_default());
            ask.extend(permissions.ask.unwrap_or_default());
        }
        let mut readable = Vec::new();
        for (list, texts) in [(RuleList::Deny, &mut deny), (RuleList::Ask, &mut ask)] {
            texts.retain(|text| text.parse().map(|rule| readable.push((list, rule))).is_err());
        }
        Ok(Restrictions { readable, foreign: json!({"deny": deny, "ask": ask}) })
    }
}

fn read_permissions(path: &Path) -> io::Result<Permissions> {
    let text = match read_text(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            String::new()
        }
        other => other?,
    };
    let settings: Settings = match text.trim() {
        "" => Settings::default(),
        _ => serde_json::from_str(&text)?,
    };
    Ok(settings.permissions.unwrap_or_default())
}

pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_plain_file(path, LARGEST_FILE >> 20)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn restrictions(settings: &str) -> Result<Restrictions, UnreadableSettings> {
        let root = tempfile::tempdir().unwrap();
        for folder in [".git", ".claude", "sub"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        fs::write(root.path().join(SHARED_SETTINGS), settings).unwrap();
        Project::around(&root.path().join("sub")).restrictions()
    }

    #[test]
    fn deny_and_ask_rules_are_taken_from_the_top_of_the_checkout_and_allow_rules_are_not() {
        let settings = "\u{feff}{\"permissions\": {\r\n\"allow\": [\"Bash\"], \"ask\": [\"Write\"],\r\n\
                        \"deny\": [\"WebFetch\", \"Artifact(publish)\"]}, \"model\": 1}\r\n";
        let Restrictions { readable, foreign } = restrictions(settings).unwrap();
        let rule = |text: &str| text.parse::<Rule>().unwrap();
        assert_eq!(readable, [(RuleList::Deny, rule("WebFetch")), (RuleList::Ask, rule("Write"))]);
        assert_eq!(foreign, json!({"deny": ["Artifact(publish)"], "ask": []}));
    }

    #[test]
    fn an_empty_file_has_no_rules_and_a_broken_one_is_named_with_its_line() {
        assert_eq!(restrictions("\n").unwrap().readable, []);
        let message =
            restrictions("{\n\"permissions\": {\"deny\": \"Bash\"}}").unwrap_err().to_string();
        assert!(message.contains("settings.json") && message.contains("line 2"), "{message}");
    }
}
