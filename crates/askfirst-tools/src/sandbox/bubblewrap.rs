//! Runs a command under a [`Plan`].

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, PipeReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use serde::Deserialize;

use super::placeholders::Placeholders;
use super::{Confinement, NoSandbox, Plan, View, seccomp, spawn};
use crate::process::{self, Ending, Finished, Invocation};

/// Each mount costs more than the last, and bubblewrap takes 9000 arguments at most.
const MOST_MOUNTS: usize = 2000;

/// A bubblewrap program, and the filter that it is given.
#[derive(Debug)]
pub(crate) struct Bubblewrap {
    program: PathBuf,
    filter: Vec<u8>,
}

/// A line that bubblewrap writes about the sandbox.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Status {
    child_pid: Option<i32>,
    /// Only there if the command was started.
    exit_code: Option<i32>,
}

impl Plan {
    /// The arguments that make bubblewrap apply this plan, without the filter and the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let flags = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
        let mut arguments: Vec<&OsStr> = flags.map(OsStr::new).into();
        for (path, view) in &self.mounts {
            let (flag, source): (&str, Option<&Path>) = match view {
                View::ReadOnly => ("--ro-bind", Some(path)),
                View::Writable => ("--bind", Some(path)),
                View::Temp(folder) => ("--bind", Some(folder)),
                View::Empty => ("--tmpfs", None),
                // A bind mount allows no devices, so this cannot be opened.
                View::Unreadable => ("--ro-bind", Some("/dev/null".as_ref())),
                View::Link(target) => ("--symlink", Some(target)),
                View::Devices => ("--dev", None),
                View::Processes => ("--proc", None),
            };
            arguments.push(flag.as_ref());
            arguments.extend(source.map(Path::as_os_str));
            arguments.push(path.as_ref());
        }
        // Last, because the mount points inside them had to be made first. Root needs no
        // capability to write kernel settings, so `/proc` is among them.
        for (path, view) in &self.mounts {
            if matches!(view, View::Empty | View::Processes) {
                arguments.extend([OsStr::new("--remount-ro"), path.as_ref()]);
            }
        }
        arguments.into_iter().map(OsString::from).collect()
    }
}

impl Bubblewrap {
    pub(super) fn new(program: PathBuf) -> Result<Self, NoSandbox> {
        let filter = seccomp::program().map_err(|_| NoSandbox::UnsupportedSystem)?;
        Ok(Self { program, filter })
    }

    pub(crate) fn program(&self) -> &Path {
        &self.program
    }

    /// Blocks until every process of the command is gone. The sandbox dies with the calling thread.
    pub(crate) fn run(
        &self,
        confinement: Confinement,
        invocation: &Invocation,
    ) -> io::Result<Finished> {
        let lock = |_| Placeholders::lock(confinement.rules.workspace());
        let mut placeholders = confinement.temp.map(lock).transpose()?;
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
        placeholders.as_mut().map(|placeholders| placeholders.create(&plan)).transpose()?;
        let mut finished = self.run_plan(&plan, invocation)?;
        for link in placeholders.iter_mut().flat_map(Placeholders::restore_links) {
            finished.output += &format!("\n{} is read-only and was put back.", link.display());
        }
        Ok(finished)
    }

    pub(super) fn run_plan(&self, plan: &Plan, invocation: &Invocation) -> io::Result<Finished> {
        let (filter, mut filter_writer) = io::pipe()?;
        filter_writer.write_all(&self.filter)?;
        drop(filter_writer);
        let (status, status_writer) = io::pipe()?;

        let mut command = Command::new(&self.program);
        // Cleared here and not by a flag, since the sandbox can read bubblewrap's own environment.
        command.env_clear().envs(&plan.environment).current_dir("/").args(plan.arguments());
        command.args(["--seccomp", "3", "--json-status-fd", "4", "--chdir"]).arg(invocation.cwd);
        command.arg("--").arg(invocation.bash).args(invocation.arguments());
        let output = process::capture(&mut command)?;
        let child = spawn::detached(command, vec![filter.into(), status_writer.into()])?;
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
