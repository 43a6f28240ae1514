//! Reading and changing an agent's own files.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use askfirst_session::policy::{FileSystem, HostFileSystem, read_plain_text};

use crate::process::AgentProgram;

const LARGEST_FILE_MIB: u64 = 4;
const BOM: &str = "\u{feff}";

/// A change to one file, not yet made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The file.
    pub path: PathBuf,
    /// What it holds now, if it exists.
    pub before: Option<String>,
    /// What it is to hold. With `None` it goes.
    pub after: Option<String>,
}

impl Edit {
    /// Changes a file of the user's. `change` sees no byte order mark, and an absent file as empty.
    pub(crate) fn within(
        path: PathBuf,
        change: impl FnOnce(&str) -> Result<String, String>,
    ) -> io::Result<Option<Self>> {
        let before = saved(&path)?;
        let whole = before.as_deref().unwrap_or_default();
        let (mark, text) = whole.split_at(if whole.starts_with(BOM) { BOM.len() } else { 0 });
        let changed = change(text).map_err(|why| about(&path, why))?;
        let after = (changed != text).then(|| format!("{mark}{changed}"));
        Ok(after.map(|after| Self { path, before, after: Some(after) }))
    }

    /// Writes or removes a file that is askfirst's alone.
    pub(crate) fn whole(path: PathBuf, after: Option<String>) -> io::Result<Option<Self>> {
        let before = saved(&path)?;
        Ok((before != after).then_some(Self { path, before, after }))
    }

    /// Makes the change in one step.
    pub fn apply(&self) -> io::Result<()> {
        self.replace().map_err(|why| about(&self.path, why))
    }

    fn replace(&self) -> io::Result<()> {
        let Some(text) = &self.after else {
            std::fs::remove_file(&self.path)?;
            // An agent complains of an extension's folder with nothing in it.
            let is_ours =
                |folder: &&Path| folder.ancestors().take(2).any(|it| it.ends_with("askfirst"));
            let folders = self.path.ancestors().skip(1).take_while(is_ours);
            folders.for_each(|folder| drop(std::fs::remove_dir(folder)));
            return Ok(());
        };
        // The file is often a link into a dotfiles repository, and must stay one.
        let path = HostFileSystem.resolve(&std::path::absolute(&self.path)?);
        let path = path.ok_or_else(|| io::Error::other("its path is a loop of links"))?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(metadata) = path.metadata() {
            file.as_file().set_permissions(metadata.permissions())?;
        }
        #[cfg(unix)]
        if text.starts_with("#!") {
            file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        }
        file.as_file().sync_all()?;
        Ok(file.persist(&path).map(drop)?)
    }
}

/// A settings file's text, which is empty if there is none.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    Ok(saved(path)?.unwrap_or_default().trim_start_matches(BOM).to_owned())
}

/// A file of JSON that may have comments. An absent one is null.
#[cfg(feature = "acp")]
pub(crate) fn commented_json(path: &Path) -> io::Result<serde_json::Value> {
    let parsed = jsonc_parser::parse_to_serde_value(&read(path)?, &Default::default());
    parsed.map_err(|why| about(path, why))
}

fn saved(path: &Path) -> io::Result<Option<String>> {
    match path.metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        // The sandbox keeps a guarded name that is free from being taken, with an empty folder.
        Ok(found) if found.is_dir() => Ok(None),
        _ => read_plain_text(path, LARGEST_FILE_MIB).map(Some).map_err(|why| about(path, why)),
    }
}

/// An error that names its file.
pub(crate) fn about(path: &Path, why: impl Display) -> io::Error {
    io::Error::other(format!("{}: {why}", path.display()))
}

/// The folder that `variable` names for this agent, or else `usual` in its home.
pub(crate) fn folder(agent: &AgentProgram, variable: &str, usual: &str) -> io::Result<PathBuf> {
    let set = |name| agent.variable(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = || set("HOME").or_else(std::env::home_dir);
    let found = set(variable).or_else(|| Some(home()?.join(usual)));
    found.ok_or_else(|| io::Error::other("there is no home folder"))
}
