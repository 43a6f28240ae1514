//! Path rules and guards as data, for the sandbox and for searches.

use std::path::{Path, PathBuf};

use crate::{CREDENTIAL_STORES, Context, guard};

/// What the sandbox does with a path. `Hidden` beats the others, and `ReadOnly` beats `Writable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Under a Read deny, the server's own files, or a credential store.
    Hidden,
    /// Under an Edit deny.
    ReadOnly,
    /// Under a Read ask: hidden, unless a person saw the command.
    AskToRead,
    /// Under an Edit ask: read-only, unless a person saw the command.
    AskToEdit,
    /// Under a Read allow: shown though it is outside the workspace.
    Readable,
    /// Under an Edit allow, with the `workspace-write` preset.
    Writable,
}

/// Where to look for the paths that get a [`Treatment`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// A resolved path, which need not exist.
    pub root: PathBuf,
    /// How many levels below `root` a match can start: `Some(0)` is `root` itself, and `None` is
    /// any depth. All that is under a match gets the same treatment.
    pub depth: Option<usize>,
}

/// A session's path rules and guards. Every path given to it must be resolved.
#[derive(Clone, Debug)]
pub struct PathRules {
    workspace: PathBuf,
    home: Option<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl PathRules {
    /// The rules and guards in effect in this context.
    pub fn of(context: &Context) -> Self {
        let home = context.home.filter(|_| !context.authority.is_full_access());
        let stores = home.iter().flat_map(|home| CREDENTIAL_STORES.iter().map(|s| home.join(s)));
        Self {
            workspace: context.workspace.into(),
            home: context.home.map(PathBuf::from),
            hidden: context.protected.iter().cloned().chain(stores).collect(),
        }
    }

    /// The session's folder.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The places that hold every path with this treatment.
    pub fn regions(&self, treatment: Treatment) -> Vec<Region> {
        let roots = self.hidden.iter().filter(|_| treatment == Treatment::Hidden);
        roots.map(|root| Region { root: root.clone(), depth: Some(0) }).collect()
    }

    /// Whether this path, or a folder above it, gets this treatment.
    pub fn applies(&self, treatment: Treatment, path: &Path) -> bool {
        treatment == Treatment::Hidden && self.hidden.iter().any(|root| path.starts_with(root))
    }

    /// Whether this path is under one of the [`GUARDED_NAMES`](crate::GUARDED_NAMES).
    pub fn is_guarded(&self, path: &Path) -> bool {
        guard::runs_later(path, &self.workspace)
    }

    /// Whether an allowed Glob or Grep that starts at `root` may show `path`. It may not when the
    /// path is denied, or when reading it would ask and `root` did not ask for the same reason.
    pub fn may_show(&self, root: &Path, path: &Path) -> bool {
        self.hidden.iter().all(|hidden| !path.starts_with(hidden) || root.starts_with(hidden))
    }
}
