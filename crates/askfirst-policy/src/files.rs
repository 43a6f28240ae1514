//! The judge's only view of the disk.

use std::path::{Component, Path, PathBuf};

/// What the judge needs to know about the disk.
pub trait FileSystem: Send + Sync {
    /// Resolves `.`, `..` and symlinks in an absolute path, which need not exist.
    /// `None` when it cannot be done, as in a loop of links.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;

    /// Whether git, started in this resolved folder, would take the folder for a repository.
    fn is_repository(&self, folder: &Path) -> bool;
}

/// Folds `.` and `..` and knows no links: for a workspace that is not on this machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextOnly;

impl FileSystem for TextOnly {
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        Some(fold(path))
    }

    fn is_repository(&self, _folder: &Path) -> bool {
        false
    }
}

/// The path with `.` and `..` removed by its text alone.
pub(crate) fn fold(path: &Path) -> PathBuf {
    let mut folded = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(folded.pop()),
            other => folded.push(other),
        }
    }
    folded
}

/// This machine's disk. It is the crate's only I/O, and it only looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostFileSystem;

/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;

impl FileSystem for HostFileSystem {
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let (mut resolved, mut links_left) = (PathBuf::new(), MAX_LINKS);
        follow(&mut resolved, path, &mut links_left)?;
        Some(resolved)
    }

    fn is_repository(&self, folder: &Path) -> bool {
        let has = |name| folder.join(name).symlink_metadata().is_ok();
        has(".git") || (has("HEAD") && (has("objects") || has("commondir")))
    }
}

/// Unlike `canonicalize`, this follows a dangling link, through which a write would create a file.
fn follow(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) -> Option<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            other => {
                resolved.push(other);
                if let Ok(target) = resolved.read_link() {
                    *links_left = links_left.checked_sub(1)?;
                    resolved.pop();
                    follow(resolved, &target, links_left)?;
                }
            }
        }
    }
    Some(())
}
