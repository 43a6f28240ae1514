//! A file as it was when a change to it was prepared, and the write that holds it to that.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::Mode;
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::draft::Draft;
use super::folder::{Folder, LinkAppeared, split};
use crate::ToolError;

/// The largest file that can be changed. Its diff has to fit in a request.
pub(super) const LARGEST_FILE: usize = 8 << 20;

/// Makes the last check and the rename one step, as far as this server's own sessions go.
static REPLACING: Mutex<()> = Mutex::new(());

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The handles are kept open so that no other file can take over their inode numbers.
#[derive(Debug)]
pub(super) struct Target {
    path: PathBuf,
    /// The nearest folder above the file that existed.
    anchor: (PathBuf, Folder),
    /// The file and its hash, unless there was none.
    file: Option<(File, String)>,
}

impl Target {
    /// Also returns the file's content, if it exists.
    pub(super) fn observe(path: &Path) -> io::Result<(Self, Option<Vec<u8>>)> {
        let (parent, name) = split(path)?;
        let mut anchor = parent;
        let folder = loop {
            match (if_present(Folder::open(anchor))?, anchor.parent()) {
                (Some(folder), _) => break folder,
                (None, Some(above)) => anchor = above,
                (None, None) => return Err(io::ErrorKind::NotFound.into()),
            }
        };
        let file = if anchor == parent { if_present(folder.file(name))? } else { None };
        // A rename would get past the file's own permissions, so they are looked at here.
        if let Some(file) = &file
            && file.metadata()?.permissions().readonly()
        {
            return Err(io::Error::other("the file is read-only"));
        }
        let content = file.as_ref().map(read_whole).transpose()?;
        let file = file.zip(content.as_deref().map(sha256));
        Ok((Self { path: path.into(), anchor: (anchor.into(), folder), file }, content))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn sha256(&self) -> Option<&str> {
        self.file.as_ref().map(|(_, hash)| hash.as_str())
    }

    /// Fails unless the path still leads through the same folder to the same file and content.
    pub(super) fn check(&self) -> Result<(), ToolError> {
        let (now, _) = Self::observe(&self.path).map_err(|error| self.explain(error))?;
        let folder =
            if_present(Folder::open(&self.anchor.0)).map_err(|error| self.explain(error))?;
        if !folder.is_some_and(|folder| is_same(&folder.0, &self.anchor.1.0)) {
            return Err(self.changed("its folder was moved or replaced"));
        }
        match (&self.file, &now.file) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(self.changed("the file was created")),
            (Some(_), None) => Err(self.changed("the file was removed")),
            (Some((_, then)), Some((_, now))) if then != now => {
                Err(self.changed("the file changed"))
            }
            (Some((then, _)), Some((now, _))) if !is_same(then, now) => {
                Err(self.changed("the file was replaced"))
            }
            (Some(_), Some(_)) => Ok(()),
        }
    }

    /// Writes a new file beside the old one, checks again, and renames it into place.
    pub(super) fn replace(&self, content: &[u8]) -> Result<(), ToolError> {
        self.check()?;
        let (parent, name) = split(&self.path).map_err(|error| self.explain(error))?;
        let draft =
            self.create_folders(parent).and_then(|folder| self.write_draft(folder, content));
        let mut draft = draft.map_err(|error| self.explain(error))?;

        let _alone = REPLACING.lock();
        self.check()?;
        let placed = if self.file.is_some() { draft.replace(name) } else { draft.add(name) };
        placed.map_err(|error| match error {
            Errno::EXIST => self.changed("the file was created"),
            other => self.explain(other.into()),
        })
    }

    fn create_folders(&self, parent: &Path) -> io::Result<Folder> {
        let (anchor, folder) = &self.anchor;
        let mut missing = parent.iter().skip(anchor.iter().count());
        missing.try_fold(Folder(folder.0.try_clone()?), |folder, name| folder.enter_or_create(name))
    }

    fn write_draft(&self, folder: Folder, content: &[u8]) -> io::Result<Draft> {
        let mode = Mode::from_raw_mode(if self.file.is_some() { 0o600 } else { 0o666 });
        let draft = Draft::create(folder, mode)?;
        let mut file = &draft.file;
        file.write_all(content)?;
        self.file.iter().try_for_each(|(old, _)| draft.resemble(old))?;
        file.sync_all()?;
        Ok(draft)
    }

    fn changed(&self, what: &'static str) -> ToolError {
        ToolError::Changed { path: self.path.clone(), what }
    }

    fn explain(&self, error: io::Error) -> ToolError {
        if error.get_ref().is_some_and(|cause| cause.is::<LinkAppeared>()) {
            return self.changed("the file or a folder above it became a symbolic link");
        }
        ToolError::file(&self.path, error)
    }
}

fn if_present<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn is_same(one: &File, other: &File) -> bool {
    let identity = |file: &File| {
        file.metadata().ok().map(|metadata: Metadata| (metadata.dev(), metadata.ino()))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

pub(super) fn read_whole(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if file.metadata()?.len() > LARGEST_FILE as u64
        || file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut content)? > LARGEST_FILE
    {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the file is larger than 8 MiB"));
    }
    Ok(content)
}
