//! Keeps the read-only paths that a mount alone cannot: the missing ones, and links.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, open};

use super::Plan;
use super::plan::{PLACEHOLDER_MODE, is_placeholder};

/// Removing a placeholder would also remove the mounts that other commands have on it. So every
/// command holds a shared lock on the workspace, and only the last to end clears up.
pub(super) struct Placeholders {
    workspace: File,
    folders: Vec<PathBuf>,
    links: Vec<(PathBuf, PathBuf)>,
}

impl Placeholders {
    /// To be called before the plan is made, so that what the plan finds stays there.
    pub(super) fn lock(workspace: &Path) -> io::Result<Self> {
        let workspace = File::open(workspace)?;
        for _ in 0..2000 {
            // Some network file systems have no locks; the mounts hold there all the same.
            if !matches!(workspace.try_lock_shared(), Err(TryLockError::WouldBlock)) {
                return Ok(Self { workspace, folders: Vec::new(), links: Vec::new() });
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Err(io::Error::other("another program holds a lock on the workspace folder"))
    }

    pub(super) fn create(&mut self, plan: &Plan) -> io::Result<()> {
        self.links.clone_from(&plan.links);
        self.folders.clone_from(&plan.placeholders);
        self.folders.iter().try_for_each(|folder| {
            match DirBuilder::new().mode(PLACEHOLDER_MODE).create(folder) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    Err(io::Error::new(error.kind(), format!("{}: {error}", folder.display())))
                }
                _ => Ok(()),
            }
        })
    }

    /// Puts back each link that the command removed or replaced, and names those. A replacement is
    /// set aside, not deleted.
    pub(super) fn restore_links(&mut self) -> Vec<PathBuf> {
        let mut changed = std::mem::take(&mut self.links);
        changed.retain(|(link, target)| fs::read_link(link).ok().as_ref() != Some(target));
        let restore = |(link, target): (PathBuf, PathBuf)| {
            let mut aside = link.clone().into_os_string();
            aside.push(format!(".from-sandbox-{:08x}", getrandom::u32().unwrap_or_default()));
            let _ = fs::rename(&link, aside);
            let _ = symlink(target, &link);
            link
        };
        changed.into_iter().map(restore).collect()
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.restore_links();
        let _ = self.workspace.unlock();
        if matches!(self.workspace.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        let removed: Vec<File> = self.folders.iter().rev().filter_map(|it| remove(it)).collect();
        // A child that is between fork and exec shares the lock, so closing would not release it.
        let _ = self.workspace.unlock();
        // Freeing a folder's block can wait for the disk, and happens when its last handle closes.
        let _ = std::thread::Builder::new().spawn(move || drop(removed));
    }
}

/// Returns a handle of the folder, if it was a placeholder.
fn remove(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let folder = File::from(open(path, flags, Mode::empty()).ok()?);
    folder.metadata().ok().filter(is_placeholder)?;
    if fs::remove_dir(path).is_err() {
        // Somebody has put a file in it, which makes it an ordinary folder.
        let _ = folder.set_permissions(Permissions::from_mode(0o755));
    }
    Some(folder)
}
