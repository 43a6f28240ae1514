//! Bash: one command line, in the sandbox or on the host as its grant says.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use askfirst_policy::{Action, Input, Reason};
use askfirst_session::{AgentLink, Call, Grant};
use serde::Deserialize;

use crate::error::parse;
use crate::process::{Ending, Finished, Invocation, Leash, run_on_host};
use crate::sandbox::Scratch;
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

/// Where there is no sandbox, even `echo` reads the host's environment. A line that would pass as
/// having no effect therefore says that it wants the host, which takes a rule or a person.
pub(crate) async fn ask_for_host(link: &AgentLink, call: &mut Call) -> Result<(), ToolError> {
    if *link.preview(call).await?.reason() == Reason::NoEffect {
        call.set("dangerouslyDisableSandbox", true);
    }
    Ok(())
}

pub(crate) async fn run(
    tools: &Tools,
    scratch: Arc<Scratch>,
    grant: Grant,
) -> Result<String, ToolError> {
    let timeout = BashInput::read(grant.input())?.timeout.filter(|&timeout| timeout > 0);
    let timeout = Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS));
    let is_sandboxed = grant.sandboxed();
    let (_held, leash) = Leash::new().map_err(ToolError::NotStarted)?;

    // A thread of its own: the sandbox dies with the thread that started it, and clearing up must
    // go on when this future is dropped.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let tools = tools.clone();
    let work = move || _ = sender.send(execute(&tools, &grant, &scratch, timeout, leash));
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
    scratch: &Scratch,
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
    tools.bubblewrap().map_err(io::Error::other)?.run(grant, environment, scratch, &invocation)
}
