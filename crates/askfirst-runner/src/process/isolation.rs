//! Hiding the server from an agent, with bubblewrap.
//!
//! This is no sandbox: the agent keeps the network and every other file. It only cannot answer its
//! own requests by reading the token from the data folder or from the server's memory.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, oneshot};

/// The whole file system, a process table of its own, and no terminal to type into.
const VIEW: &str = "--dev-bind / / --unshare-pid --proc /proc --new-session --die-with-parent";

/// What would let an agent that runs as root undo or see round the mounts.
const DROPPED_CAPABILITIES: &[&str] =
    &["CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_SYS_MODULE", "CAP_SYS_RAWIO"];

/// The bubblewrap that isolates agents here, or why there is none.
pub async fn check_isolation() -> Result<&'static Path, &'static str> {
    static BWRAP: OnceCell<Result<PathBuf, String>> = OnceCell::const_new();
    let found = BWRAP.get_or_init(|| async {
        probe().await.inspect_err(|why| tracing::warn!("agents can see the server's files: {why}"))
    });
    found.await.as_deref().map_err(String::as_str)
}

async fn probe() -> Result<PathBuf, String> {
    let bwrap = which::which("bwrap").ok().and_then(|found| std::path::absolute(found).ok());
    let bwrap = bwrap.ok_or("bubblewrap (bwrap) is not installed")?;
    let mut trial = wrapped(&bwrap, Path::new("/bin/sh"), &[]);
    let tried = trial.args(["-c", ":"]).current_dir("/").stdin(Stdio::null()).output().await;
    match tried.map_err(|error| format!("bubblewrap does not start: {error}"))? {
        output if output.status.success() => Ok(bwrap),
        output => Err(format!(
            "bubblewrap does not work here: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )),
    }
}

/// A command that runs `program`, with `hidden` out of its sight if that can be done here.
pub(super) async fn command(program: &Path, hidden: &[PathBuf]) -> Command {
    match check_isolation().await {
        Ok(bwrap) => wrapped(bwrap, program, hidden),
        Err(_) => Command::new(program),
    }
}

fn wrapped(bwrap: &Path, program: &Path, hidden: &[PathBuf]) -> Command {
    let mut command = Command::new(bwrap);
    command.args(VIEW.split(' '));
    for capability in DROPPED_CAPABILITIES {
        command.args(["--cap-drop", capability]);
    }
    let real: Vec<PathBuf> = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    for path in &real {
        if real.iter().any(|outer| outer != path && path.starts_with(outer)) {
            continue;
        }
        if path.is_dir() {
            command.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path);
        } else {
            command.args(["--ro-bind", "/dev/null"]).arg(path);
        }
    }
    command.arg("--").arg(program);
    command
}

/// Keeps the thread that started a process alive.
#[derive(Debug)]
pub(super) struct ParentThread {
    _ends_on_drop: oneshot::Sender<()>,
}

/// `--die-with-parent` watches the thread that spawned it, and a runtime's threads come and go.
pub(super) async fn spawn_on_own_thread(mut command: Command) -> io::Result<(Child, ParentThread)> {
    let runtime = Handle::current();
    let (report, spawned) = oneshot::channel();
    let (keep_alive, released) = oneshot::channel();
    std::thread::Builder::new().name("agent-parent".to_owned()).spawn(move || {
        let _entered = runtime.enter();
        report.send(command.spawn()).ok();
        futures::executor::block_on(released).ok();
    })?;
    let child = spawned.await.map_err(io::Error::other)??;
    Ok((child, ParentThread { _ends_on_drop: keep_alive }))
}
