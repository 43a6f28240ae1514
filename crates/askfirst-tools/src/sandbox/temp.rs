//! A session's `/tmp`.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::janitor::Janitor;
use crate::Environment;

/// A private folder on the host, which is removed once this is dropped.
#[derive(Debug)]
pub(crate) struct TempFolder {
    path: PathBuf,
    janitor: Arc<Janitor>,
}

impl TempFolder {
    pub(super) fn new(environment: &Environment, janitor: Arc<Janitor>) -> io::Result<Self> {
        let parent = environment.get("TMPDIR").map(Path::new).filter(|parent| parent.is_dir());
        let mut builder = tempfile::Builder::new();
        builder.prefix("askfirst-").rand_bytes(12).permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(parent.unwrap_or("/tmp".as_ref()))?;
        janitor.watch_temp(folder.path())?;
        Ok(Self { path: folder.keep(), janitor })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Err(error) = self.janitor.remove_temp(&self.path) {
            tracing::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}
