//! One file of the spool, as the store reads it.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::RESERVE;

/// A few hundred entries, which take a few milliseconds to store.
const SLICE_BYTES: u64 = 128 << 10;
/// How much of a backlog is given back to the disk at a time, which takes about a millisecond.
const SHED_BYTES: u64 = 1 << 20;
const FINGERPRINT_BYTES: u64 = 4096;
/// A hook holds the lock for microseconds. One that was suspended with it must not stop the server.
const LOCK_PATIENCE_MS: u32 = 10;

/// The lines that a file held when it was opened. Hooks may add more meanwhile.
pub(crate) struct Heap {
    pub(crate) name: &'static str,
    file: File,
    /// Where those lines end.
    pub(crate) end: u64,
}

impl Heap {
    pub(super) fn open(data_dir: &Path, name: &'static str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(data_dir.join(name))?;
        let mut heap = Self { name, file, end: 0 };
        lock_soon(&heap.file)?;
        heap.end = heap.present_end()?;
        heap.file.unlock().map(|()| heap)
    }

    fn present_end(&self) -> io::Result<u64> {
        if self.name == RESERVE { used_bytes(&self.file) } else { Ok(self.file.metadata()?.len()) }
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Tells the file whose first `bytes` were taken from one that was emptied and has grown again.
    pub(crate) fn fingerprint(&self, bytes: u64) -> io::Result<Vec<u8>> {
        let (start, mut last) = (bytes.saturating_sub(FINGERPRINT_BYTES), Vec::new());
        self.reader_from(start)?.take(bytes - start).read_to_end(&mut last)?;
        Ok(Sha256::digest(last).to_vec())
    }

    pub(crate) fn still_has(&self, bytes: u64, fingerprint: &[u8]) -> bool {
        self.fingerprint(bytes).is_ok_and(|it| it == fingerprint)
    }

    /// One slice, which goes on to the end of its last line.
    pub(super) fn lines_after(&self, start: u64) -> io::Result<Vec<u8>> {
        let rest = self.reader_from(start)?.take(self.end.saturating_sub(start));
        let (mut rest, mut text) = (BufReader::new(rest), Vec::new());
        rest.by_ref().take(SLICE_BYTES).read_to_end(&mut text)?;
        rest.read_until(b'\n', &mut text).map(|_| text)
    }

    /// The last slice. Its first line may lack its start.
    pub(super) fn last_lines(&self) -> io::Result<Vec<u8>> {
        self.lines_after(self.end.saturating_sub(SLICE_BYTES))
    }

    fn reader_from(&self, start: u64) -> io::Result<&File> {
        (&self.file).seek(SeekFrom::Start(start)).map(|_| &self.file)
    }

    /// Whether to [`shed`](Self::shed) after the slice from `start` to `end`. The reserve keeps its
    /// room, and the last slice may be too short to hold its own fingerprint.
    pub(crate) fn is_due_to_shed(&self, start: u64, end: u64) -> bool {
        self.name != RESERVE && end < self.end && start / SHED_BYTES < end / SHED_BYTES
    }

    /// Gives the disk back the room of the first `bytes`, which the database must have synced. They
    /// then read as zeros. To free a whole backlog in [`clear`](Self::clear) would hold up calls,
    /// and that is left to systems which cannot make a hole in a file.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(crate) fn shed(&self, bytes: u64) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags, fallocate};
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.file, hole, 0, bytes);
        }
    }

    /// Empties the file, unless a hook has added to it. True if it did.
    pub(crate) fn clear(&self) -> io::Result<bool> {
        lock_soon(&self.file)?;
        let is_unchanged = self.present_end()? == self.end;
        match self.name {
            _ if !is_unchanged => return self.file.unlock().map(|()| false),
            RESERVE => self.reader_from(0)?.write_all(&vec![b' '; self.end as usize])?,
            _ => self.file.set_len(0)?,
        }
        self.file.unlock().and_then(|()| self.sync()).map(|()| true)
    }
}

pub(super) fn lock_soon(file: &File) -> io::Result<()> {
    lock_within(file, LOCK_PATIENCE_MS)
}

pub(super) fn lock_within(file: &File, milliseconds: u32) -> io::Result<()> {
    for _ in 0..milliseconds {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            other => return Ok(other?),
        }
    }
    Ok(file.try_lock()?)
}

/// How much of the reserve is used. The spaces at its end are room that is still free.
pub(super) fn used_bytes(mut reserve: &File) -> io::Result<u64> {
    let mut text = Vec::new();
    reserve.rewind()?;
    reserve.read_to_end(&mut text)?;
    Ok(text.trim_ascii_end().len() as u64)
}
