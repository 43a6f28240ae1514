//! Reaches a path one folder at a time, through handles.
//!
//! A judged path is resolved, so it has no link in it. One met here appeared after the verdict, and
//! is never followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Component, Path};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, mkdirat, openat, statat};
use rustix::io::Errno;

/// Passing through a folder needs no right to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// A path that has had a symbolic link put in it.
#[derive(Debug, thiserror::Error)]
#[error("the path now goes through a symbolic link that was not there when it was judged")]
pub(super) struct LinkAppeared;

/// An open folder.
#[derive(Debug)]
pub(super) struct Folder(pub(super) File);

impl Folder {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let root = openat(CWD, "/", PASS_THROUGH | OFlags::DIRECTORY | NO_LINK, Mode::empty())?;
        path.components().try_fold(Self(root.into()), |folder, component| match component {
            Component::RootDir => Ok(folder),
            Component::Normal(name) => folder.enter(name),
            _ => Err(io::Error::other("the path is not resolved")),
        })
    }

    pub(super) fn enter(&self, name: &OsStr) -> io::Result<Self> {
        self.entry(name, PASS_THROUGH | OFlags::DIRECTORY).map(Self)
    }

    pub(super) fn enter_or_create(&self, name: &OsStr) -> io::Result<Self> {
        match mkdirat(&self.0, name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => self.enter(name),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens a regular file for reading. Opening a device or a pipe could block or have effects.
    pub(super) fn file(&self, name: &OsStr) -> io::Result<File> {
        let not_regular = || io::Error::other("not a regular file");
        match FileType::from_raw_mode(self.stat(name)?.st_mode) {
            FileType::RegularFile => {}
            FileType::Symlink => return Err(io::Error::other(LinkAppeared)),
            FileType::Directory => return Err(io::Error::other("this is a folder, not a file")),
            _ => return Err(not_regular()),
        }
        let file = self.entry(name, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
    }

    pub(super) fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    fn entry(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let is_link = |stat: Stat| FileType::from_raw_mode(stat.st_mode) == FileType::Symlink;
        match openat(&self.0, name, flags | NO_LINK, Mode::empty()) {
            Ok(opened) => Ok(opened.into()),
            Err(_) if self.stat(name).is_ok_and(is_link) => Err(io::Error::other(LinkAppeared)),
            Err(error) => Err(error.into()),
        }
    }
}

pub(super) fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent()
        .zip(path.file_name())
        .ok_or_else(|| io::Error::other("this is a folder, not a file"))
}

/// Opens the regular file at a resolved path, for reading.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    let (folder, name) = split(path)?;
    // The tools run inside the server, whose environment can hold the approver token.
    if path.starts_with("/proc") && (name == "environ" || name == "mem") {
        return Err(io::Error::other("the environment and memory of processes are not shown"));
    }
    Folder::open(folder)?.file(name)
}
