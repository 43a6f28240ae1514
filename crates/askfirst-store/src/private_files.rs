//! Files and folders that only their owner can read.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use atomicwrites::{AtomicFile, OverwriteBehavior};

/// Creates a folder and its parents. The folder ends up with mode 0700, even if it was there.
///
/// # Errors
/// The folder cannot be made, or is open to others and cannot be closed.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = path.metadata()?.permissions().mode();
        if mode & 0o1000 != 0 {
            return Err(io::Error::other(
                "the folder is shared between users; name one of its own",
            ));
        }
        if mode & 0o077 != 0 {
            std::fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o077))?;
        }
    }
    Ok(())
}

pub(crate) fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn write(path: &Path, contents: &[u8], overwrite: OverwriteBehavior) -> io::Result<()> {
    let file = AtomicFile::new(path, overwrite);
    Ok(file.write_with_options(|file| file.write_all(contents), private_options())?)
}

/// Replaces a file in one step, with mode 0600, and returns once it is on disk.
///
/// # Errors
/// The write failed. Rarely, that is only the last sync, and the file has been replaced.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    write(path, contents, OverwriteBehavior::AllowOverwrite)
}

/// Reads a file that holds one secret, without the BOM or spacing that an editor adds.
///
/// # Errors
/// The file cannot be read, or is empty.
pub fn read_secret(path: &Path) -> io::Result<String> {
    let text = std::fs::read_to_string(path)?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(io::Error::other("the file is empty; delete it to get a new secret")),
        secret => Ok(secret.to_owned()),
    }
}

/// Reads a secret, first making it from 32 random bytes by `encode` if the file is absent.
/// Two processes that do so at once get the same secret.
///
/// # Errors
/// The file cannot be read or made.
pub fn read_or_create_secret(
    path: &Path,
    encode: impl FnOnce([u8; 32]) -> String,
) -> io::Result<String> {
    if !path.try_exists()? {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        let line = encode(bytes) + "\n";
        match write(path, line.as_bytes(), OverwriteBehavior::DisallowOverwrite) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    read_secret(path)
}
