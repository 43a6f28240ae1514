//! Runs one command to its end, on a thread that does nothing else.

mod excerpt;
mod host;
pub(crate) mod spawn;

use std::fmt;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub(crate) use excerpt::Excerpt;
pub(crate) use host::{Supervised, run_on_host};

/// How often to look for an exit that did not close the output, because something else holds it.
const EXIT_CHECK: Duration = Duration::from_millis(200);

/// The most that a pipe can be made to hold.
const PIPE_CAPACITY: u64 = 1 << 20;

/// Stops a command when its other end is dropped.
pub(crate) struct Leash(PipeReader);

impl Leash {
    pub(crate) fn new() -> io::Result<(PipeWriter, Self)> {
        io::pipe().map(|(reader, held)| (held, Self(reader)))
    }
}

/// One command line.
pub(crate) struct Invocation<'a> {
    pub(crate) bash: &'a Path,
    pub(crate) script: &'a str,
    pub(crate) cwd: &'a Path,
    pub(crate) timeout: Duration,
    pub(crate) leash: Leash,
}

impl Invocation<'_> {
    pub(crate) fn arguments(&self) -> [&str; 5] {
        ["--norc", "-c", "--", self.script, "bash"]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Abandoned,
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(formatter, "Exit code {code}"),
            Self::TimedOut(limit) => write!(formatter, "Timed out after {limit:?} and was killed"),
            Self::Abandoned => formatter.write_str("Stopped"),
        }
    }
}

pub(crate) struct Finished {
    pub(crate) ending: Ending,
    /// Standard output and standard error, as they were interleaved.
    pub(crate) output: String,
}

/// Gives a command no input, and one pipe for both of its outputs.
pub(crate) fn capture(command: &mut Command) -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    Ok(reader)
}

/// Collects the output until the child exits, times out or is abandoned. `stop` must end the child
/// and all that it started; it is called unless the child has been seen to exit.
pub(crate) fn watch(
    mut child: Child,
    mut output: PipeReader,
    invocation: &Invocation,
    stop: impl FnOnce(&Child),
) -> io::Result<Finished> {
    let mut excerpt = Excerpt::default();
    let cut_short = collect(&mut child, &mut output, invocation, &mut excerpt);
    if !matches!(cut_short, Ok(None)) {
        stop(&child);
    }
    let status = child.wait()?;
    // This ends with an error when the pipe is empty and something out of reach still holds it.
    let _ = io::copy(&mut output.take(PIPE_CAPACITY), &mut excerpt);
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok(Finished { ending: cut_short?.unwrap_or(Ending::Exited(code)), output: excerpt.into_text() })
}

/// Returns `None` when the child has exited. It keeps the output open for as long as it lives.
fn collect(
    child: &mut Child,
    output: &mut PipeReader,
    invocation: &Invocation,
    excerpt: &mut Excerpt,
) -> io::Result<Option<Ending>> {
    let deadline = Instant::now() + invocation.timeout;
    let mut buffer = vec![0; 1 << 16];
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Ok(Some(Ending::TimedOut(invocation.timeout)));
        }
        let wait = Timespec::try_from(left.min(EXIT_CHECK)).map_err(io::Error::other)?;
        let mut sources =
            [PollFd::new(&invocation.leash.0, PollFlags::IN), PollFd::new(output, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&wait)))?;
        if !sources[0].revents().is_empty() {
            return Ok(Some(Ending::Abandoned));
        }
        match output.read(&mut buffer) {
            Ok(0) => return Ok(None),
            Ok(count) => excerpt.push(&buffer[..count]),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            Err(_) if child.try_wait()?.is_some() => return Ok(None),
            Err(_) => {}
        }
    }
}
