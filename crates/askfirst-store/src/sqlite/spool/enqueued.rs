//! A server's log entries in the spool, while the commit that they belong to may still fail.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// Dropping it takes the lines back, since the calls of a failed commit are denied.
#[must_use = "the lines are taken back unless they are kept"]
pub(crate) struct Enqueued {
    path: PathBuf,
    start: u64,
    text: Vec<u8>,
}

impl Enqueued {
    pub(super) fn ending_at(end: u64, path: PathBuf, text: Vec<u8>) -> Self {
        Self { path, start: end.saturating_sub(text.len() as u64), text }
    }

    /// The commit went through.
    pub(crate) fn keep(mut self) {
        self.text.clear();
    }

    /// Hooks may have added lines since, so these become empty lines in their place.
    fn blank_out(&self) -> io::Result<()> {
        let mut file = File::options().read(true).write(true).open(&self.path)?;
        let mut found = vec![0; self.text.len()];
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(&mut found)?;
        // Another server on this data folder may have emptied the file.
        if found == self.text {
            file.seek(SeekFrom::Start(self.start))?;
            file.write_all(&vec![b'\n'; found.len()])?;
        }
        Ok(())
    }
}

impl Drop for Enqueued {
    fn drop(&mut self) {
        if !self.text.is_empty()
            && let Err(error) = self.blank_out()
        {
            tracing::error!("the log may show a call as allowed that was then denied: {error}");
        }
    }
}
