//! How the other commands find the running server.
//!
//! Each server holds a lock on a file that names its address. An address without the lock is
//! never used, or the token would go to whatever took a dead server's port.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askfirst_client::Client;
use askfirst_store::{create_private_dir, read_secret};
use tempfile::NamedTempFile;

use crate::places::Places;

/// Names this server in the data folder until it is dropped.
pub struct Announcement {
    _held: NamedTempFile,
}

impl Announcement {
    /// Announces `address`, and removes what dead servers left.
    pub fn new(data_dir: &Path, address: SocketAddr) -> Result<Self> {
        let folder = data_dir.join("servers");
        create_private_dir(&folder)?;
        for (path, _) in announcements(data_dir).filter(|(path, _)| !is_held(path)) {
            let _ = std::fs::remove_file(path);
        }
        let mut file = tempfile::Builder::new().prefix("address-").tempfile_in(folder)?;
        file.as_file().lock()?;
        writeln!(file, "{address}")?;
        Ok(Self { _held: file })
    }
}

/// A file that is still empty is being written, and is left alone.
fn announcements(data_dir: &Path) -> impl Iterator<Item = (PathBuf, SocketAddr)> {
    data_dir.join("servers").read_dir().into_iter().flatten().filter_map(|entry| {
        let path = entry.ok()?.path();
        let address = std::fs::read_to_string(&path).ok()?.trim().parse().ok()?;
        Some((path, address))
    })
}

fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The address of the newest live server on the data folder.
pub fn running_server(data_dir: &Path) -> Option<SocketAddr> {
    let live = announcements(data_dir).filter(|(path, _)| is_held(path));
    live.max_by_key(|(path, _)| path.metadata().and_then(|it| it.modified()).ok())
        .map(|(_, address)| address)
}

/// A variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A client of the server that `ASKFIRST_URL` or the data folder names, if there is one. It shows
/// `ASKFIRST_TOKEN`, else the token in `token_file`.
pub fn client(places: &Places, token_file: &Path) -> Result<Option<Client>> {
    // With `--no-auth` there is no file, and no token is needed.
    let token =
        || variable("ASKFIRST_TOKEN").or_else(|| read_secret(token_file).ok()).unwrap_or_default();
    Ok(match variable("ASKFIRST_URL") {
        Some(url) => Some(Client::new(&url, token()).context("ASKFIRST_URL")?),
        None => running_server(&places.data_dir)
            .map(|address| Client::local(address, token()))
            .transpose()?,
    })
}

/// An approver's client of the running server.
pub fn approver(places: &Places) -> Result<Client> {
    client(places, &places.approver_token())?.with_context(|| {
        format!(
            "no server is running on {}: start one with `askfirst serve`, or set ASKFIRST_URL",
            places.data_dir.display()
        )
    })
}
