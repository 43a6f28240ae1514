//! The parts of a repository that lie outside its `.git` folder.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::files::open_file;

/// The real git folders of a linked worktree or a submodule. A workspace can ship a `.git` file
/// that points anywhere, so a folder counts only if it points back.
pub(super) fn linked_folders(workspace: &Path) -> Vec<PathBuf> {
    let link = workspace.join(".git");
    let folder = read(&link).and_then(|text| resolve(workspace, text.strip_prefix("gitdir:")?));
    let Some(folder) = folder else { return Vec::new() };
    let named_in = |file: &str| resolve(&folder, &read(&folder.join(file))?);
    if named_in("gitdir") == Some(link) {
        let common = named_in("commondir")
            .filter(|common| folder.parent() == Some(&common.join("worktrees")));
        return vec![common.unwrap_or(folder)];
    }
    let config = read(&folder.join("config")).unwrap_or_default();
    let points_back = values(&config, "worktree")
        .any(|path| resolve(&folder, path).as_deref() == Some(workspace));
    if points_back { vec![folder] } else { Vec::new() }
}

/// The `.git` of each checked-out submodule. `git status` on the host runs what these configure.
pub(super) fn submodule_links(workspace: &Path) -> Vec<PathBuf> {
    let modules = read(&workspace.join(".gitmodules")).unwrap_or_default();
    let is_inside =
        |path: &&str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let links =
        values(&modules, "path").filter(is_inside).map(|path| workspace.join(path).join(".git"));
    links.filter(|link| link.symlink_metadata().is_ok()).collect()
}

fn values<'a>(config: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs
        .filter(move |(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim().trim_matches('"'))
}

fn resolve(base: &Path, path: &str) -> Option<PathBuf> {
    base.join(path.trim()).canonicalize().ok()
}

fn read(path: &Path) -> Option<String> {
    std::io::read_to_string(open_file(path).ok()?.take(1 << 20)).ok()
}
