//! Programs on the host, which end with their call, their session or the server.

use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::{Child, Command};

use super::{Finished, Invocation, spawn};
use crate::Environment;

const SUPERVISOR: &str = include_str!("supervisor.bash");

/// A program that is yet to be started under the supervisor.
pub(crate) struct Supervised(pub(crate) Command);

impl Supervised {
    /// The caller adds the program and its arguments.
    pub(crate) fn new(bash: &Path, environment: &Environment, cwd: &Path) -> Self {
        let mut command = Command::new(bash);
        // With -p the supervisor itself takes no start-up file, option or function from outside.
        command.args(["--norc", "-p", "-c", SUPERVISOR, "askfirst"]);
        command.env_clear().envs(environment.variables()).current_dir(cwd);
        Self(command)
    }

    /// Closing the returned pipe kills the program and all that it started. The kernel closes it
    /// when the server dies.
    pub(crate) fn spawn(self) -> io::Result<(Child, PipeWriter)> {
        let (watched, lifeline) = io::pipe()?;
        Ok((spawn::detached(self.0, vec![watched.into()])?, lifeline))
    }
}

/// Blocks until every process of the command is gone.
pub(crate) fn run_on_host(
    environment: &Environment,
    invocation: &Invocation,
) -> io::Result<Finished> {
    let mut supervised = Supervised::new(invocation.bash, environment, invocation.cwd);
    supervised.0.arg(invocation.bash).args(invocation.arguments());
    let output = super::capture(&mut supervised.0)?;
    let (child, lifeline) = supervised.spawn()?;
    let mut lifeline = Some(lifeline);
    super::watch(child, output, invocation, |_| drop(lifeline.take()))
}
