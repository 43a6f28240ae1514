//! The plain files through which hooks write to the log, with or without a server.

mod enqueued;
mod heap;

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use askfirst_session::gate::Entry;
use askfirst_session::wire::DecisionRecord;
use askfirst_session::{LogWrite, StoreError};
use parking_lot::Mutex;

pub(crate) use self::enqueued::Enqueued;
pub(crate) use self::heap::Heap;
use self::heap::{lock_soon, lock_within, used_bytes};
use super::Outlast;
use crate::create_private_dir;
use crate::private_files::private_options;

/// One [`LogWrite`] to a line.
const LINES: &str = "hook-log.v2.jsonl";
/// The same, written over spaces that took their room while the disk still had some.
const RESERVE: &str = "hook-log.v2.reserve";
/// One final entry to a line, as version 0.1 wrote them.
const FORMER_LINES: &str = "hook-log.v1.jsonl";
const UNREADABLE: &str = "hook-log.unreadable";
/// Locked by the server that is collecting.
const COLLECTING: &str = "hook-log.v2.lock";
const TURN_PATIENCE_MS: u32 = 1000;
/// Room for a few hundred entries.
const RESERVE_BYTES: usize = 256 << 10;

/// How a writer takes a file's lock. A hook waits for it, and a server cannot.
type Lock = fn(&File) -> io::Result<()>;

/// What hooks have left for the log of a data folder. The store takes it in before each commit.
pub struct Spool {
    data_dir: PathBuf,
    lines: PathBuf,
    progress: Mutex<Progress>,
}

/// How the store's last collection ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It took in everything.
    Done,
    /// It took in one slice of several.
    Backlog,
    /// It failed, or there has been none yet.
    Stuck,
}

impl Spool {
    /// The spool of this data folder, which need not exist.
    pub fn of(data_dir: &Path) -> Self {
        let (lines, progress) = (data_dir.join(LINES), Mutex::new(Progress::Stuck));
        Self { data_dir: data_dir.to_owned(), lines, progress }
    }

    /// Leaves a call's entry for the log. If the call may change something, it is on disk first.
    ///
    /// # Errors
    /// As for [`append`](Self::append), or the sync failed.
    pub fn note(&self, entry: &Entry) -> Result<(), StoreError> {
        let writes = LogWrite::of(entry);
        if entry.may_change {
            self.append_synced(writes.as_slice())
        } else {
            self.append(writes.as_slice())
        }
    }

    /// Leaves `writes` for the log. They outlast a kill, but not yet a power cut.
    ///
    /// # Errors
    /// The data folder cannot be written, and the reserve for a full disk is used up too.
    pub fn append(&self, writes: &[LogWrite]) -> Result<(), StoreError> {
        self.write(writes, File::lock).map(drop).map_err(StoreError::failed)
    }

    /// Like [`append`](Self::append), but returns only once they are on disk.
    ///
    /// # Errors
    /// As for `append`, or the sync failed.
    pub fn append_synced(&self, writes: &[LogWrite]) -> Result<(), StoreError> {
        self.write(writes, File::lock).and_then(sync).map_err(StoreError::failed)
    }

    /// Keeps a server's writes that its database has not taken.
    pub(crate) fn append_for_server(&self, writes: &[LogWrite]) -> Result<(), StoreError> {
        self.write(writes, lock_soon).map(drop).map_err(StoreError::failed)
    }

    /// Puts a server's own writes behind a backlog.
    pub(crate) fn enqueue<'a>(
        &self,
        writes: impl IntoIterator<Item = &'a LogWrite>,
        outlast: Outlast,
    ) -> io::Result<Option<Enqueued>> {
        let text = lines_of(writes)?;
        if text.is_empty() {
            return Ok(None);
        }
        let mut file = self.append_lines(&text, lock_soon)?;
        let enqueued = Enqueued::ending_at(file.stream_position()?, self.lines.clone(), text);
        if outlast == Outlast::PowerCut {
            sync(file)?;
        }
        Ok(Some(enqueued))
    }

    /// The file that holds the lines which could not be read, if there were any.
    pub fn unreadable(&self) -> Option<PathBuf> {
        Some(self.data_dir.join(UNREADABLE)).filter(|path| path.exists())
    }

    /// Gives the file that took them.
    fn write(&self, writes: &[LogWrite], lock: Lock) -> io::Result<File> {
        let text = lines_of(writes)?;
        let appended = self.append_lines(&text, lock).inspect(|_| self.keep_reserve());
        appended.or_else(|error| self.use_reserve(&text, lock).map_err(|_| error))
    }

    fn append_lines(&self, text: &[u8], lock: Lock) -> io::Result<File> {
        let opened = File::options().append(true).open(&self.lines);
        let mut file = opened.or_else(|_| self.create_lines())?;
        lock(&file)?;
        let before = file.metadata()?.len();
        // One byte more takes no room, and tells the store to look into the reserve.
        file.write_all(text).inspect_err(|_| {
            let _ = file.set_len(before).and_then(|()| file.set_len(before + 1));
        })?;
        Ok(file)
    }

    /// The file is never removed, so its name is synced this once.
    fn create_lines(&self) -> io::Result<File> {
        create_private_dir(&self.data_dir)?;
        let file = private_options().append(true).open(&self.lines)?;
        // Not every system can sync a folder.
        let _ = File::open(&self.data_dir).and_then(|folder| folder.sync_all());
        Ok(file)
    }

    pub(super) fn keep_reserve(&self) {
        let path = self.data_dir.join(RESERVE);
        if path.metadata().map_or(0, |file| file.len()) < RESERVE_BYTES as u64 {
            let _ = private_options().append(true).open(path).and_then(|mut file| {
                file.lock()?;
                let missing = RESERVE_BYTES.saturating_sub(file.metadata()?.len() as usize);
                file.write_all(&vec![b' '; missing])
            });
        }
    }

    fn use_reserve(&self, text: &[u8], lock: Lock) -> io::Result<File> {
        let mut file = File::options().read(true).write(true).open(self.data_dir.join(RESERVE))?;
        lock(&file)?;
        let used = used_bytes(&file)?;
        file.seek(SeekFrom::Start(used))?;
        file.write_all(text).map(|()| file)
    }

    pub(crate) fn may_hold_entries(&self) -> bool {
        *self.progress.lock() != Progress::Done
            || self.lines.metadata().is_ok_and(|it| it.len() > 0)
    }

    pub(crate) fn has_backlog(&self) -> bool {
        *self.progress.lock() == Progress::Backlog
    }

    pub(crate) fn note_progress(&self, progress: Progress) {
        *self.progress.lock() = progress;
    }

    /// Each of its files that holds something, in the order of the log. No other server collects
    /// until the iterator is dropped.
    pub(crate) fn heaps(&self) -> impl Iterator<Item = io::Result<Heap>> {
        let turn = private_options().open(self.data_dir.join(COLLECTING));
        let turn = turn.and_then(|file| lock_within(&file, TURN_PATIENCE_MS).map(|()| file));
        let heaps = [FORMER_LINES, LINES, RESERVE].into_iter().map(move |name| {
            turn.as_ref().map_err(|error| io::Error::from(error.kind()))?;
            Heap::open(&self.data_dir, name)
        });
        heaps.filter(|heap| match heap {
            Ok(heap) => heap.end > 0,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        })
    }

    /// The heap's next writes after its first `taken` bytes, and how many bytes are taken with
    /// them. A line that cannot be read is set aside.
    pub(crate) fn slice(&self, heap: &Heap, taken: u64) -> io::Result<(Vec<LogWrite>, u64)> {
        // A count of the bytes taken would mean nothing after a power cut that lost some of them.
        heap.sync()?;
        let (text, mut writes) = (heap.lines_after(taken)?, Vec::new());
        for (line, write) in parse(heap.name, &text) {
            match write {
                Ok(write) => writes.push(write),
                Err(error) => self.set_aside(line, &error)?,
            }
        }
        Ok((writes, taken + text.len() as u64))
    }

    /// The calls that a session has opened at the end of a backlog. A hook asks about a call right
    /// after it has noted it, and cannot wait for all that came before.
    pub(crate) fn latest_open_calls(&self, session: Option<&str>) -> Vec<DecisionRecord> {
        let mut open = Vec::new();
        if let Some(session) = session.filter(|_| self.has_backlog())
            && let Ok(text) = Heap::open(&self.data_dir, LINES).and_then(|heap| heap.last_lines())
        {
            let writes = parse(LINES, &text).filter_map(|(_, write)| write.ok());
            writes.filter(|it| it.session_id() == session).for_each(|it| drop(it.apply(&mut open)));
        }
        open
    }

    fn set_aside(&self, line: &[u8], error: &serde_json::Error) -> io::Result<()> {
        let path = self.data_dir.join(UNREADABLE);
        tracing::warn!(
            "a hook's log entry cannot be read ({error}); it is kept in {}",
            path.display()
        );
        private_options().append(true).open(path)?.write_all(&[line, b"\n"].concat())
    }
}

fn lines_of<'a>(writes: impl IntoIterator<Item = &'a LogWrite>) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for write in writes {
        // The break comes first, so that a line which a kill cut short spoils no other.
        text.push(b'\n');
        serde_json::to_writer(&mut text, write)?;
    }
    Ok(text)
}

/// A power cut can leave zeros in place of lines that were not synced.
fn parse<'a>(
    file: &str,
    text: &'a [u8],
) -> impl Iterator<Item = (&'a [u8], serde_json::Result<LogWrite>)> {
    let lines = text.split(|byte| matches!(byte, b'\n' | 0)).filter(|it| !it.is_empty());
    lines.map(move |line| match file {
        FORMER_LINES => (line, serde_json::from_slice(line).map(LogWrite::Final)),
        _ => (line, serde_json::from_slice(line)),
    })
}

/// Other hooks need not wait for this one's sync.
fn sync(file: File) -> io::Result<()> {
    file.unlock()?;
    file.sync_data()
}
