//! Which servers on a data folder are alive. Each holds a lock on a file of its own, which the
//! system releases however the process ends.
//!
//! The file is empty, unless its server has shown events that it could not store. Then it stays.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::create_private_dir;
use crate::private_files::private_options;

pub(crate) struct Owner {
    pub(crate) id: String,
    folder: PathBuf,
    held: File,
}

impl Owner {
    /// The caller holds the folder's start-up lock, so that no file is swept before it is locked.
    pub(super) fn register(data_dir: &Path) -> io::Result<Self> {
        let folder = data_dir.join("owners");
        create_private_dir(&folder)?;
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if !is_held(&path) && !is_marked(&path) {
                let _ = std::fs::remove_file(path);
            }
        }
        let id = hex::encode(getrandom::u64().map_err(io::Error::other)?.to_be_bytes());
        let held = private_options().open(folder.join(format!("{id}.lock")))?;
        held.lock()?;
        Ok(Self { id, folder, held })
    }

    /// Whether no other process has the folder open. The caller still holds the start-up lock.
    pub(super) fn is_alone(&self) -> io::Result<bool> {
        Ok(self.folder.read_dir()?.flatten().filter(|it| is_held(&it.path())).count() == 1)
    }

    /// Whether `owner` is another server that still runs.
    pub(crate) fn is_live_other(&self, owner: &str) -> bool {
        owner != self.id && is_held(&self.file_of(owner))
    }

    /// Giving the file a length takes no room, so this works on a full disk.
    pub(super) fn note_unsaved_events(&self) {
        let _ = self.held.set_len(1);
    }

    /// Whether that server ever had events that it could not store.
    pub(super) fn had_unsaved_events(&self, owner: &str) -> bool {
        is_marked(&self.file_of(owner))
    }

    fn file_of(&self, owner: &str) -> PathBuf {
        self.folder.join(format!("{owner}.lock"))
    }
}

fn is_marked(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// In doubt it is held: taking a live server's work is worse than leaving a dead one's.
fn is_held(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => {
            matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_)))
        }
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if !self.had_unsaved_events(&self.id) {
            let _ = std::fs::remove_file(self.file_of(&self.id));
        }
    }
}
