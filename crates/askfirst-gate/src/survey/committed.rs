//! The rules that a repository carries in `.askfirst.toml`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use askfirst_policy::{PROJECT_FILE, Permissions, RuleList, RuleSet, problem_at, read_plain_text};
use serde::Deserialize;

use crate::{Project, StoredRule};

const LARGEST_FILE_MIB: u64 = 1;

/// One such file, as it was when the disk was surveyed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    /// Where it is.
    pub path: PathBuf,
    /// It is at the root of the workspace's own checkout, so its allow rules can be trusted.
    pub is_own: bool,
    text: Result<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    #[serde(default)]
    permissions: Permissions,
}

impl Committed {
    /// Finds the files in the workspace and the folders above it, innermost first. It adds the main
    /// checkout's file, so that its rules hold in a worktree whose branch lacks it.
    pub(super) fn around(workspace: &Path, project: &Project) -> Vec<Self> {
        let main = Some(project.root()).filter(|root| !workspace.starts_with(root));
        let mut found: Vec<Self> =
            workspace.ancestors().chain(main).filter_map(Self::in_folder).collect();
        let root = project.checkout_of(workspace).filter(|_| project.is_repository());
        let is_own = |file: &&mut Self| root.is_none_or(|root| file.folder() == root);
        found.iter_mut().find(is_own).into_iter().for_each(|file| file.is_own = true);
        found
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let path = folder.join(PROJECT_FILE);
        // The sandbox holds the name with an empty folder while a command runs.
        path.metadata().ok().filter(|it| !it.is_dir())?;
        let text = read_plain_text(&path, LARGEST_FILE_MIB).map_err(|error| error.to_string());
        Some(Self { path, is_own: false, text })
    }

    /// The folder where its relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// All its rules, trusted or not.
    ///
    /// # Errors
    /// It is invalid. The sentence names the file and the line.
    pub fn rules(&self) -> Result<RuleSet, String> {
        let parse = |text: &String| {
            toml::from_str::<Content>(text).map_err(|error| {
                problem_at(text, error.span().map_or(0, |span| span.start), error.message())
            })
        };
        let content = self.text.as_ref().map_err(String::clone).and_then(parse);
        let content =
            content.map_err(|problem| format!("cannot use {}: {problem}", self.path.display()))?;
        Ok(content.permissions.into_rules())
    }

    /// The rules that hold. Trusting a file stores a copy of its rules, which are `trusted`.
    pub(crate) fn holding(&self, is_under_trusted_root: bool, trusted: &[&StoredRule]) -> RuleSet {
        let rules = match self.rules() {
            Ok(rules) => rules,
            Err(problem) => return RuleSet::unreadable(problem),
        };
        let now: HashSet<_> = rules.iter().map(|(list, rule)| (list, rule.as_str())).collect();
        let then: HashSet<_> = trusted.iter().map(|rule| (rule.list, rule.text.as_str())).collect();
        // A new deny or ask rule only tightens what was trusted.
        let is_as_trusted =
            then.is_subset(&now) && now.difference(&then).all(|(list, _)| *list != RuleList::Allow);
        let may_allow = self.is_own && (is_under_trusted_root || is_as_trusted);
        let kept = rules.iter().filter(|(list, _)| may_allow || *list != RuleList::Allow);
        kept.map(|(list, rule)| (list, rule.clone())).collect()
    }
}
