//! Runs a command under a [`Plan`].

use std::fs;
use std::io::{self, PipeReader, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use askfirst_policy::Preset;
use askfirst_session::Grant;
use askfirst_session::wire::ResolvedBy;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use serde::Deserialize;

use super::janitor::Janitor;
use super::placeholders::Placeholders;
use super::seccomp::{self, UnixSockets};
use super::temp::TempFolder;
use super::{Confinement, Plan, View, switchboard};
use crate::process::spawn::{self, FIRST_PASSED};
use crate::process::{self, Ending, Finished, Invocation};
use crate::{Environment, NoSandbox};

/// Each mount costs more than the last, and bubblewrap takes 9000 arguments at most.
const MOST_MOUNTS: usize = 2000;

/// A bubblewrap program, and the filter that it is given.
#[derive(Debug)]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    filter: Vec<u8>,
    unix_sockets: UnixSockets,
    /// Whether mounts can be named by descriptor, as from version 0.10.
    takes_handles: bool,
    janitor: Arc<Janitor>,
}

/// What a session's commands share: their `/tmp`, which is made at its first use.
#[derive(Default)]
pub(crate) struct Scratch(Mutex<Option<Arc<TempFolder>>>);

/// A line that bubblewrap writes about the sandbox.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Status {
    child_pid: Option<i32>,
    /// Only there if the command was started.
    exit_code: Option<i32>,
}

impl Bubblewrap {
    pub(super) fn new(
        program: PathBuf,
        bash: PathBuf,
        unix_sockets: UnixSockets,
    ) -> Result<Self, NoSandbox> {
        let filter = seccomp::program(unix_sockets).map_err(|_| NoSandbox::UnsupportedSystem)?;
        let help = Command::new(&program).env_clear().arg("--help").output();
        let takes_handles = open_without_links("/".as_ref()).is_ok()
            && help
                .is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--ro-bind-fd"));
        Ok(Self {
            program,
            filter,
            unix_sockets,
            takes_handles,
            janitor: Arc::new(Janitor::new(bash)),
        })
    }

    pub(crate) fn program(&self) -> &Path {
        &self.program
    }

    /// Blocks until every process of the command is gone. The sandbox dies with the calling thread.
    pub(crate) fn run(
        &self,
        grant: &Grant,
        environment: &Environment,
        scratch: &Scratch,
        invocation: &Invocation,
    ) -> io::Result<Finished> {
        let may_write = grant.authority().preset() != Preset::ReadOnly;
        let temp = may_write.then(|| self.temp_folder(scratch, environment)).transpose()?;
        let confinement = Confinement {
            rules: &grant.path_rules(),
            environment,
            temp: temp.as_deref().map(TempFolder::path),
            seen_by_person: grant.resolved_by() == ResolvedBy::Client,
        };
        self.confine(confinement, invocation)
    }

    fn temp_folder(
        &self,
        scratch: &Scratch,
        environment: &Environment,
    ) -> io::Result<Arc<TempFolder>> {
        let mut folder = scratch.0.lock();
        // Systems clear old files out of their temp folder.
        if let Some(folder) = folder.as_ref().filter(|folder| folder.path().is_dir()) {
            return Ok(folder.clone());
        }
        Ok(folder.insert(Arc::new(TempFolder::new(environment, self.janitor.clone())?)).clone())
    }

    fn confine(&self, confinement: Confinement, invocation: &Invocation) -> io::Result<Finished> {
        let workspace = confinement.rules.workspace();
        let mut placeholders =
            confinement.temp.map(|_| Placeholders::lock(workspace)).transpose()?;
        let plan = Plan::new(confinement);
        if plan.mounts.len() > MOST_MOUNTS {
            let count = plan.mounts.len();
            return Err(io::Error::other(format!(
                "the path rules need {count} mounts, and {MOST_MOUNTS} is the most; name folders in place of files"
            )));
        }
        if *plan.view_of(&self.program) == View::Writable {
            return Err(io::Error::other(
                "the bubblewrap program is in a folder that commands may write to",
            ));
        }
        confinement.temp.map(|temp| clear_mount_points(&plan, temp)).transpose()?;
        for path in &plan.placeholders {
            self.janitor.watch_placeholder(path, workspace)?;
        }
        placeholders.as_mut().map(|placeholders| placeholders.create(&plan)).transpose()?;
        let (mut finished, _) = self.run_plan(&plan, invocation)?;
        for link in placeholders.iter_mut().flat_map(Placeholders::restore_links) {
            finished.output += &format!("\n{} is read-only and was put back.", link.display());
        }
        Ok(finished)
    }

    /// Also returns whether a connection was made for the command.
    pub(super) fn run_plan(
        &self,
        plan: &Plan,
        invocation: &Invocation,
    ) -> io::Result<(Finished, bool)> {
        if self.unix_sockets == UnixSockets::Refused {
            return Ok((self.launch(plan, invocation)?, false));
        }
        let own =
            plan.mounts.iter().filter(|(_, view)| matches!(view, View::Temp(_) | View::Devices));
        let own = own.map(|(path, _)| path.clone()).collect();
        switchboard::attend(own, || self.launch(plan, invocation))
    }

    fn launch(&self, plan: &Plan, invocation: &Invocation) -> io::Result<Finished> {
        let (filter, mut filter_writer) = io::pipe()?;
        filter_writer.write_all(&self.filter)?;
        drop(filter_writer);
        let (status, status_writer) = io::pipe()?;

        let mut passed: Vec<OwnedFd> = vec![filter.into(), status_writer.into()];
        // Another session's command could swap a source for a link to something hidden.
        let opened: Vec<&Path> = plan.sources().filter(|_| self.takes_handles).collect();
        let arguments = plan.arguments_by_handle(&opened, FIRST_PASSED as usize + passed.len());
        for source in opened {
            passed.push(open_without_links(source)?);
        }

        let mut command = Command::new(&self.program);
        // Cleared here and not by a flag, since the sandbox can read bubblewrap's own environment.
        command.env_clear().envs(&plan.environment).current_dir("/").args(arguments);
        command.args(["--seccomp", "3", "--json-status-fd", "4", "--chdir"]).arg(invocation.cwd);
        command.arg("--").arg(invocation.bash).args(invocation.arguments());
        let output = process::capture(&mut command)?;
        let child = spawn::detached(command, passed)?;
        let finished = process::watch(child, output, invocation, kill_group)?;

        let statuses = read_statuses(status);
        statuses.iter().filter_map(|status| status.child_pid).for_each(await_exit);
        let has_started = statuses.iter().any(|status| status.exit_code.is_some());
        if matches!(finished.ending, Ending::Exited(1)) && !has_started {
            return Err(io::Error::other(finished.output.trim().to_owned()));
        }
        Ok(finished)
    }
}

fn open_without_links(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).map_err(|error| {
        io::Error::other(format!("{} changed while the sandbox was made: {error}", path.display()))
    })
}

/// The sandbox's first process never leaves the group, and the kernel kills the rest with it.
fn kill_group(child: &Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}

fn read_statuses(pipe: PipeReader) -> Vec<Status> {
    let lines = serde_json::Deserializer::from_reader(io::BufReader::new(pipe)).into_iter();
    lines.map_while(Result::ok).collect()
}

/// The sandbox's first process is the last to go. Until it has, placeholders must stay.
fn await_exit(pid: i32) {
    let process = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    if let Some(process) = process {
        let longest = Timespec { tv_sec: 10, tv_nsec: 0 };
        let _ = rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&longest))
        });
    }
}

/// Bubblewrap makes mount points in the temp folder, where an earlier command could have left a
/// link for it to follow.
fn clear_mount_points(plan: &Plan, temp: &Path) -> io::Result<()> {
    let inside = plan.mounts.keys().filter_map(|mount| mount.strip_prefix("/tmp").ok());
    let top = inside.filter(|name| name.iter().count() == 1).map(|name| temp.join(name));
    top.filter(|point| point.is_symlink()).try_for_each(fs::remove_file)
}
