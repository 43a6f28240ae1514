//! Paths that the restricted presets always take to a person.

use std::path::Path;

/// Files and folders under the home folder that hold credentials.
pub const CREDENTIAL_STORES: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".docker/config.json",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".vault-token",
    "Library/Keychains",
];

/// Names, at any depth, of files and folders that run code later or set an agent's permissions.
pub const GUARDED_NAMES: &[&str] = &[
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".claude.json",
    ".codex",
    ".cursor",
    ".envrc",
    ".gemini",
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".husky",
    ".idea",
    ".mcp.json",
    ".pre-commit-config.yaml",
    ".profile",
    ".vscode",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Why a path is guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// It is one of the [`CREDENTIAL_STORES`].
    Credentials,
    /// It is under one of the [`GUARDED_NAMES`].
    RunsLater,
}

pub(crate) fn is_credential(path: &Path, home: Option<&Path>) -> bool {
    let rest = home.and_then(|home| path.strip_prefix(home).ok());
    rest.is_some_and(|rest| CREDENTIAL_STORES.iter().any(|store| rest.starts_with(store)))
}

/// Names above the workspace do not count: a checkout may itself live under `.claude/`.
pub(crate) fn runs_later(path: &Path, workspace: &Path) -> bool {
    let rest = path.strip_prefix(workspace).unwrap_or(path);
    rest.iter().any(|segment| GUARDED_NAMES.iter().any(|name| segment.eq_ignore_ascii_case(name)))
}
