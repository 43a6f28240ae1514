//! Bash: one command line, in the sandbox or on the host as its grant says.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use askfirst_policy::{Action, Input, Preset};
use askfirst_session::Grant;
use askfirst_session::wire::ResolvedBy;
use parking_lot::Mutex;
use serde::Deserialize;
use tempfile::TempDir;

use crate::error::parse;
use crate::process::{Ending, Finished, Invocation, Leash, run_on_host};
use crate::sandbox::Confinement;
use crate::{NoSandbox, ToolError, Tools};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 3_600_000;

const SANDBOX_NOTE: &str = "(This ran in the sandbox. If that is why it failed, ask for the host with dangerouslyDisableSandbox.)";

#[derive(Deserialize)]
struct BashInput {
    description: Option<String>,
    timeout: Option<u64>,
    run_in_background: Option<bool>,
}

impl BashInput {
    fn read(input: &Input) -> Result<Self, ToolError> {
        let input: Self = parse(input)?;
        if input.run_in_background == Some(true) {
            return Err(ToolError::Input(
                "run_in_background is not supported: every process ends with its call".into(),
            ));
        }
        if input.timeout.is_some_and(|timeout| timeout > LONGEST_TIMEOUT_MS) {
            return Err(ToolError::Input(format!(
                "timeout is at most {LONGEST_TIMEOUT_MS} milliseconds"
            )));
        }
        Ok(input)
    }
}

/// Returns the agent's description of the command.
pub(crate) fn check(input: &Input) -> Result<Option<String>, ToolError> {
    BashInput::read(input).map(|input| input.description)
}

/// A session's `/tmp`, made at its first use and kept from one command to the next.
#[derive(Default)]
pub(crate) struct TempFolder(Mutex<Option<Arc<TempDir>>>);

impl TempFolder {
    fn get(&self, tools: &Tools) -> io::Result<Arc<TempDir>> {
        let mut folder = self.0.lock();
        // Systems clear old files out of their temp folder.
        if let Some(folder) = folder.as_ref().filter(|folder| folder.path().is_dir()) {
            return Ok(folder.clone());
        }
        let parent =
            tools.environment().get("TMPDIR").map(Path::new).filter(|parent| parent.is_dir());
        let mut builder = tempfile::Builder::new();
        builder.prefix("askfirst-").permissions(Permissions::from_mode(0o700));
        Ok(folder.insert(Arc::new(builder.tempdir_in(parent.unwrap_or("/tmp".as_ref()))?)).clone())
    }
}

pub(crate) async fn run(
    tools: &Tools,
    temp: &TempFolder,
    grant: Grant,
) -> Result<String, ToolError> {
    let timeout = BashInput::read(grant.input())?.timeout.filter(|&timeout| timeout > 0);
    let timeout = Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS));
    let is_sandboxed = grant.sandboxed();
    let may_write = is_sandboxed && grant.authority().preset() != Preset::ReadOnly;
    let temp = may_write.then(|| temp.get(tools)).transpose().map_err(ToolError::NotStarted)?;
    let (_held, leash) = Leash::new().map_err(ToolError::NotStarted)?;

    // A thread of its own: the sandbox dies with the thread that started it, and clearing up must
    // go on when this future is dropped.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let tools = tools.clone();
    let work = move || {
        let finished = execute(&tools, &grant, temp.as_deref().map(TempDir::path), timeout, leash);
        drop(temp);
        let _ = sender.send(finished);
    };
    std::thread::Builder::new().name("shell".into()).spawn(work).map_err(ToolError::NotStarted)?;
    let Finished { ending, output } =
        receiver.await.map_err(|_| ToolError::Stopped)?.map_err(ToolError::NotStarted)?;

    let output = output.trim_end_matches('\n');
    if ending == Ending::Exited(0) {
        return Ok(if output.is_empty() { "(no output)" } else { output }.to_owned());
    }
    let lines =
        [output, &ending.to_string(), if is_sandboxed { SANDBOX_NOTE } else { "" }].join("\n");
    Err(ToolError::Failed(lines.trim_matches('\n').to_owned()))
}

fn execute(
    tools: &Tools,
    grant: &Grant,
    temp: Option<&Path>,
    timeout: Duration,
    leash: Leash,
) -> io::Result<Finished> {
    let Action::Shell { command, cwd, .. } = grant.action() else {
        return Err(io::Error::other("the call is not a command"));
    };
    let environment = tools.environment();
    let bash = environment.bash().ok_or_else(|| io::Error::other(NoSandbox::NoBash))?;
    let cwd = cwd
        .as_ref()
        .map_or_else(|| grant.workspace().to_owned(), |cwd| grant.workspace().join(cwd));
    // The workspace's path is resolved, so a link in it now could lead anywhere.
    if !grant.workspace().canonicalize().is_ok_and(|real| real == grant.workspace()) {
        return Err(io::Error::other("the workspace folder was moved or removed"));
    }
    let invocation = Invocation { bash: &bash, script: command, cwd: &cwd, timeout, leash };
    if !grant.sandboxed() {
        return run_on_host(environment, &invocation);
    }
    let seen_by_person = grant.resolved_by() == ResolvedBy::Client;
    let confinement = Confinement { rules: &grant.path_rules(), environment, temp, seen_by_person };
    tools.bubblewrap().map_err(io::Error::other)?.run(confinement, &invocation)
}
