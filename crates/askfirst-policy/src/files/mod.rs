//! The judge's only view of the disk.

mod git_index;
mod search;
mod settings;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};

pub use search::Search;
pub use settings::{problem_at, read_plain_file, read_plain_text};

/// What the judge needs to know about the disk.
pub trait FileSystem: Send + Sync {
    /// Resolves `.`, `..` and symlinks in an absolute path, which need not exist.
    /// `None` when it cannot be done, as in a loop of links.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;

    /// Resolves a `path` that may be relative to `base`. `base` must be resolved already.
    fn resolve_from(&self, base: &Path, path: &Path) -> Option<PathBuf> {
        self.resolve(&base.join(path))
    }

    /// Whether a path can lead anywhere but where its text says. If it can, the paths that deny
    /// and ask rules name are resolved too.
    fn has_links(&self) -> bool {
        true
    }

    /// Whether `.ENV` opens `.env` in this resolved folder, as on macOS and on the folders that it
    /// or Windows shares with Linux.
    fn ignores_case(&self, _folder: &Path) -> bool {
        false
    }

    /// Whether something is at this resolved path.
    fn exists(&self, path: &Path) -> bool;

    /// Whether git, started in this resolved folder, would take the folder for a repository.
    fn is_repository(&self, folder: &Path) -> bool;

    /// Whether this resolved folder has a repository in `.git`.
    fn is_checkout(&self, folder: &Path) -> bool {
        self.is_repository(folder)
    }

    /// Whether this resolved path is a folder.
    fn is_folder(&self, _path: &Path) -> bool {
        false
    }

    /// The names in this folder, or none if it is not a folder. `None` means that it cannot be
    /// read; a glob then counts as everything that it could match.
    fn names_in(&self, _folder: &Path) -> Option<Vec<OsString>> {
        None
    }

    /// Shows `visit` each file that the search would read.
    fn search(&self, _search: &Search, _visit: &mut dyn FnMut(&Path) -> ControlFlow<()>) {}

    /// The files that git tracks in the checkout at `root`, relative to it. `None` if that cannot
    /// be told.
    fn tracked(&self, _root: &Path) -> Option<Vec<PathBuf>> {
        None
    }
}

/// Folds `.` and `..` and knows no links: for a workspace that is not on this machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextOnly;

impl FileSystem for TextOnly {
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        Some(fold(path))
    }

    fn has_links(&self) -> bool {
        false
    }

    fn exists(&self, _path: &Path) -> bool {
        false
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

/// Linux takes no longer path.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

impl FileSystem for HostFileSystem {
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.resolve_from("".as_ref(), path)
    }

    fn resolve_from(&self, base: &Path, path: &Path) -> Option<PathBuf> {
        let (mut resolved, mut links_left) = (base.to_owned(), MAX_LINKS);
        follow(&mut resolved, path, &mut links_left)?;
        Some(resolved)
    }

    fn ignores_case(&self, folder: &Path) -> bool {
        // The name of a mount point is on the disk above it, so the sample comes from inside.
        let names = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        let mut respelled = names.filter_map(|name| {
            [name.to_ascii_uppercase(), name.to_ascii_lowercase()]
                .into_iter()
                .find(|it| *it != name)
        });
        // In an empty folder, the system's custom is all there is to go by.
        let custom = cfg!(any(target_os = "macos", windows));
        respelled.next().map_or(custom, |name| self.exists(&folder.join(name)))
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_repository(&self, folder: &Path) -> bool {
        let has = |name| folder.join(name).symlink_metadata().is_ok();
        self.is_checkout(folder) || (has("HEAD") && (has("objects") || has("commondir")))
    }

    fn is_checkout(&self, folder: &Path) -> bool {
        // The sandbox holds the name with an empty folder, which git passes over.
        let git = folder.join(".git");
        git.symlink_metadata().is_ok_and(|it| !it.is_dir() || self.exists(&git.join("HEAD")))
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn names_in(&self, folder: &Path) -> Option<Vec<OsString>> {
        Some(folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect())
    }

    fn search(&self, search: &Search, visit: &mut dyn FnMut(&Path) -> ControlFlow<()>) {
        search.walk(visit);
    }

    fn tracked(&self, root: &Path) -> Option<Vec<PathBuf>> {
        git_index::tracked(root)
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
                if resolved.as_os_str().len() > MAX_PATH_BYTES {
                    return None;
                }
                if let Ok(target) = resolved.read_link() {
                    // `/proc/self/cwd` and its kind lead elsewhere for the process that opens them.
                    if resolved.starts_with("/proc") {
                        return None;
                    }
                    *links_left = links_left.checked_sub(1)?;
                    resolved.pop();
                    follow(resolved, &target, links_left)?;
                }
            }
        }
    }
    Some(())
}
