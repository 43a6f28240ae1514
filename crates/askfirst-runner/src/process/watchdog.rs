//! Ending an agent and its descendants, even once the server has been killed.
//!
//! A killed server can do nothing, so a small shell waits on a pipe from it and acts when the pipe
//! closes. It leads the agent's process group, whose id therefore cannot be reused meanwhile.

use std::io;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Descendants inherit this variable, by which Linux can find those that left the process group.
const MARK: &str = "ASKFIRST_AGENT_PROCESS";

/// A line on the pipe says that the agent has exited, so that nothing needs time to clean up.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _ || { kill -s TERM 0; sleep 1; }
for _ in 1 2 3 4 5; do
    marked=$(grep -lsF -e "$1" /proc/[0-9]*/environ)
    [ -n "$marked" ] || break
    for file in $marked; do
        id=${file#/proc/}
        kill -s KILL "${id%/environ}"
    done
done
kill -s KILL 0
"#;

/// Goes off when dropped, and when the server dies.
#[derive(Debug)]
pub(super) struct Watchdog(Option<Child>);

impl Watchdog {
    /// Starts a watchdog, and puts the process that `agent` will start in its care.
    #[cfg(unix)]
    pub fn over(agent: &mut Command) -> io::Result<Self> {
        let mark = uuid::Uuid::new_v4().to_string();
        let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let shell = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "askfirst-watchdog", &format!("{MARK}={mark}")])
            .env_clear()
            .env("PATH", path)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = shell.id().and_then(|id| id.try_into().ok());
        agent.process_group(group.ok_or(io::ErrorKind::NotFound)?).env(MARK, mark);
        Ok(Self(Some(shell)))
    }

    #[cfg(not(unix))]
    pub fn over(_agent: &mut Command) -> io::Result<Self> {
        Ok(Self(None))
    }

    /// Sets it off, and waits until it has done its work.
    pub async fn finish(&mut self, agent_has_exited: bool) {
        let Some(shell) = &mut self.0 else { return };
        if let Some(mut pipe) = shell.stdin.take()
            && agent_has_exited
        {
            pipe.write_all(b"\n").await.ok();
        }
        shell.wait().await.ok();
    }
}
