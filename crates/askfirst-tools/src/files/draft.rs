//! A file's new content, written beside it and then put in its place in one step.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{
    AtFlags, CWD, Mode, OFlags, RenameFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr, linkat,
    openat, renameat, renameat_with, unlinkat,
};
use rustix::io::Errno;

use super::folder::Folder;

/// Linux allows no more, for one extended attribute or for the list of their names.
const LARGEST_ATTRIBUTE: usize = 64 << 10;
/// These attributes vouch for the old content, so they must not pass to the new.
const OF_THE_CONTENT: &[&[u8]] = &[b"security.capability", b"security.evm", b"security.ima"];

/// Where the system allows, it has no name while it is written, so a crash leaves nothing behind.
pub(super) struct Draft {
    pub(super) file: File,
    folder: Folder,
    /// The name that it has in the folder, or would take on the way to its place.
    name: String,
    is_named: bool,
}

impl Draft {
    pub(super) fn create(folder: Folder, mode: Mode) -> io::Result<Self> {
        let name = format!(".askfirst-{:016x}.tmp", getrandom::u64().map_err(io::Error::other)?);
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        #[cfg(target_os = "linux")]
        if let Ok(file) = openat(&folder.0, ".", flags | OFlags::TMPFILE, mode) {
            return Ok(Self { file: file.into(), folder, name, is_named: false });
        }
        let file = openat(&folder.0, &name, flags | OFlags::CREATE | OFlags::EXCL, mode)?;
        Ok(Self { file: file.into(), folder, name, is_named: true })
    }

    /// Takes over the owner, mode and extended attributes of `old`, as far as this user may.
    pub(super) fn resemble(&self, old: &File) -> io::Result<()> {
        let metadata = old.metadata()?;
        // Only root can give a file away; anyone may keep a group that they are in.
        let _ = fchown(&self.file, Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(&self.file, None, Some(metadata.gid())));
        let (mut names, mut value) = (vec![0; LARGEST_ATTRIBUTE], vec![0; LARGEST_ATTRIBUTE]);
        let length = flistxattr(old, &mut names[..]).unwrap_or(0);
        let names = names[..length].split(|byte| *byte == 0);
        for name in names.filter(|name| !name.is_empty() && !OF_THE_CONTENT.contains(name)) {
            let _ = fgetxattr(old, name, &mut value[..]).and_then(|length| {
                fsetxattr(&self.file, name, &value[..length], XattrFlags::empty())
            });
        }
        self.file.set_permissions(metadata.permissions())
    }

    /// Takes the place of the file `name`.
    pub(super) fn replace(&mut self, name: &OsStr) -> Result<(), Errno> {
        if !self.is_named {
            self.link(self.name.as_ref())?;
            self.is_named = true;
        }
        renameat(&self.folder.0, &self.name, &self.folder.0, name)?;
        self.is_named = false;
        Ok(())
    }

    /// Becomes the file `name`, unless there is one.
    pub(super) fn add(&mut self, name: &OsStr) -> Result<(), Errno> {
        if !self.is_named {
            return self.link(name);
        }
        let folder = &self.folder.0;
        match renameat_with(folder, &self.name, folder, name, RenameFlags::NOREPLACE) {
            // Network file systems lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => self.replace(name),
            result => result.map(|()| self.is_named = false),
        }
    }

    fn link(&self, name: &OsStr) -> Result<(), Errno> {
        let handle = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        linkat(CWD, handle, &self.folder.0, name, AtFlags::SYMLINK_FOLLOW)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = unlinkat(&self.folder.0, &self.name, AtFlags::empty());
        }
    }
}
