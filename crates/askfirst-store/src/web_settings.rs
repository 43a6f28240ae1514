//! `web-ui/settings.json`: the preset of new `/api` sessions.

use std::io;
use std::path::{Path, PathBuf};

use askfirst_session::policy::Preset;
use askfirst_session::wire::from_object;
use askfirst_session::{StoreError, WebSettings};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{create_private_dir, write_private};

const VERSION: u32 = 1;

/// The Web default, in a data folder. It is read each time, since another server may share it.
pub struct WebSettingsFile {
    path: PathBuf,
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Saved {
    /// Version 1 is written without it, so that the file has the shape of the route's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    permission_preset: Preset,
}

impl WebSettingsFile {
    /// The settings of this data folder.
    pub fn in_folder(data_dir: &Path) -> Self {
        Self { path: data_dir.join("web-ui").join("settings.json"), writing: Mutex::default() }
    }

    fn failure(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError::failed(format!("{}: {cause}", self.path.display()))
    }

    fn replace(&self, contents: &[u8]) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), create_private_dir)?;
        let before = std::fs::read(&self.path).ok();
        write_private(&self.path, contents).inspect_err(|_| {
            // The error may have come after the rename, and a failed write must change nothing.
            if std::fs::read(&self.path).ok() != before {
                let _ = match &before {
                    Some(before) => write_private(&self.path, before),
                    None => std::fs::remove_file(&self.path),
                };
            }
        })
    }
}

impl WebSettings for WebSettingsFile {
    fn load(&self) -> Result<Option<Preset>, StoreError> {
        let text = match std::fs::read_to_string(&self.path) {
            // A dangling link is a setting that cannot be read, not an absent one.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !self.path.is_symlink() => {
                return Ok(None);
            }
            text => text.map_err(|error| self.failure(error))?,
        };
        let json = text.trim_start_matches('\u{feff}').as_bytes();
        let saved: Saved = from_object(json).map_err(|error| self.failure(error))?;
        match saved.version.unwrap_or(VERSION) {
            VERSION => Ok(Some(saved.permission_preset)),
            other => {
                Err(self.failure(format!("version {other} is not one that this askfirst reads")))
            }
        }
    }

    fn save(&self, preset: Preset) -> Result<(), StoreError> {
        let saved = Saved { version: None, permission_preset: preset };
        let json = serde_json::to_string_pretty(&saved).map_err(StoreError::failed)? + "\n";
        let _one_at_a_time = self.writing.lock();
        self.replace(json.as_bytes()).map_err(|error| self.failure(error))
    }
}
