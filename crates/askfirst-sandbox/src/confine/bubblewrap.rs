//! Starts a command under a [`Plan`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde::{Deserialize, Serialize};

use super::arguments::Mounts;
use super::namespaces::{Namespaces, open_without_links};
use super::seccomp::{self, UnixSockets};
use super::switchboard::{self, Parent, Switchboard};
use crate::network::{Neighbours, Network, Serving};
use crate::plan::{Plan, View};
use crate::process::spawn::FIRST_PASSED;
use crate::process::{self, Running};
use crate::{Environment, Invocation, NoSandbox, Outputs};

const INIT: &str = include_str!("init.bash");

/// How long bubblewrap may take over its mounts.
const PATIENCE: Duration = Duration::from_secs(60);

/// A bubblewrap program, and what it and the system can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    bash: PathBuf,
    unix_sockets: UnixSockets,
    /// Whether mounts can be named by descriptor, as from version 0.10.
    takes_handles: bool,
    /// Whether askfirst can add mounts of its own once bubblewrap has made the sandbox.
    can_mount_late: bool,
}

/// A sandbox whose command has been told to go.
pub(super) struct Started {
    pub(super) running: Running,
    pub(super) network: Option<Arc<Network>>,
    pub(super) services: Services,
}

/// The threads that a sandbox needs, which end when this is dropped.
pub(super) struct Services {
    pub(super) switchboard: Option<Arc<Switchboard>>,
    _serving: Option<Serving>,
    _parent: Parent,
}

/// The first line that bubblewrap writes about the sandbox.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Status {
    child_pid: i32,
}

impl Bubblewrap {
    pub(super) fn new(
        environment: &Environment,
        unix_sockets: UnixSockets,
    ) -> Result<Self, NoSandbox> {
        let program = environment.program("bwrap").ok_or(NoSandbox::NoBubblewrap)?;
        let bash = environment.bash().ok_or(NoSandbox::NoBash)?;
        seccomp::program(unix_sockets).map_err(|_| NoSandbox::UnsupportedSystem)?;
        let help = Command::new(&program).env_clear().arg("--help").output();
        let takes_handles = open_without_links("/").is_ok()
            && help
                .is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--ro-bind-fd"));
        Ok(Self { program, bash, unix_sockets, takes_handles, can_mount_late: false })
    }

    pub(super) fn mounting_late(&self) -> Self {
        Self { can_mount_late: true, ..self.clone() }
    }

    pub(crate) fn program(&self) -> &Path {
        &self.program
    }

    /// With no `neighbours`, no connection leads out of the sandbox's own network.
    pub(super) fn start(
        &self,
        plan: &Plan,
        neighbours: Option<Neighbours>,
        invocation: &mut Invocation,
        outputs: &Outputs,
    ) -> io::Result<Started> {
        let (control, theirs) = UnixStream::pair()?;
        let (status, status_writer) = io::pipe()?;
        let mut passed: Vec<OwnedFd> = vec![theirs.into(), status_writer.into()];
        let mut command = Command::new(&self.program);
        // Cleared here and not by a flag, since the sandbox can read bubblewrap's own environment.
        command.env_clear().envs(&plan.environment).current_dir("/");
        command.args(["--json-status-fd", "4"]);
        if !plan.is_host() {
            let (filter, mut writer) = io::pipe()?;
            writer.write_all(&seccomp::program(self.unix_sockets).map_err(io::Error::other)?)?;
            passed.push(filter.into());
            command.args(["--seccomp", "5"]);
        }
        let mounts = Mounts::of(plan, self.can_mount_late)?;
        // Another session's command could swap a source for a link to something hidden.
        let opened: Vec<&Path> = mounts.sources().filter(|_| self.takes_handles).collect();
        command.args(mounts.arguments(&opened, FIRST_PASSED as usize + passed.len()));
        for source in opened {
            passed.push(open_without_links(source).map_err(|why| {
                let source = source.display();
                io::Error::other(format!("{source} changed while the sandbox was made: {why}"))
            })?);
        }
        command.arg("--chdir").arg(&invocation.cwd).arg("--").arg(&self.bash);
        command.args(["--norc", "-p", "-c", INIT, "askfirst", &plan.preparation]);
        command.args(&invocation.words);
        let pipes = process::connect(&mut command, invocation.input.take(), outputs)?;

        let is_supervised = self.unix_sockets == UnixSockets::Supervised && !plan.is_host();
        let (child, listener, parent) = switchboard::spawn(command, passed, is_supervised)?;
        let mut running = Running::new(child, pipes, control);
        let is_own = |view: &View| matches!(view, View::Own(_) | View::Devices);
        let own = plan.mounts.iter().filter(|(_, view)| is_own(view)).map(|it| it.0.clone());
        let switchboard = listener.map(|it| Switchboard::serve(it, own.collect())).transpose()?;
        let mut status = BufReader::new(status);
        let Some(first) = await_mounts(&mut running, &mut status) else {
            return Err(complaint(running));
        };
        let parent = parent.holding(status);
        running.first = Some(pidfd_open(first, PidfdFlags::empty())?);
        let namespaces = Namespaces::of(first);
        if !mounts.late.is_empty() {
            let namespaces = namespaces.as_ref().map_err(|why| io::Error::other(why.to_string()));
            namespaces.and_then(|it| it.mount(&mounts.late)).map_err(|why| {
                io::Error::other(format!("a guarded or denied path could not be mounted: {why}"))
            })?;
        }
        let serving = neighbours.and_then(|neighbours| {
            let warn = |why: &io::Error| tracing::warn!("a command has no network: {why}");
            namespaces.and_then(|it| Network::start(it, neighbours)).inspect_err(warn).ok()
        });
        let network = serving.as_ref().map(Serving::network);
        if let (Some(switchboard), Some(network)) = (&switchboard, &network) {
            switchboard.lead_to(network.clone());
        }
        running.control.write_all(b"\n")?;
        let services = Services { switchboard, _serving: serving, _parent: parent };
        Ok(Started { running, network, services })
    }
}

/// Gives the sandbox's first process, once that runs and waits.
fn await_mounts(running: &mut Running, status: &mut impl BufRead) -> Option<Pid> {
    running.control.set_read_timeout(Some(PATIENCE)).ok()?;
    running.control.read_exact(&mut [0]).ok()?;
    let Status { child_pid } = serde_json::from_str(&status.lines().next()?.ok()?).ok()?;
    Pid::from_raw(child_pid)
}

/// What bubblewrap said when it could not make the sandbox.
fn complaint(mut running: Running) -> io::Error {
    let _ = running.child.kill().and_then(|()| running.stop());
    running.drain(&mut Outputs::merged(&mut io::sink()));
    io::Error::other(running.tail().trim().to_owned())
}
