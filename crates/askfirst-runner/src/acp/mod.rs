//! Any agent that speaks the Agent Client Protocol.
//!
//! Such an agent asks only what its own settings make it ask. For those that askfirst knows, a
//! [`Profile`] holds the settings that make it ask about everything.

mod connection;
mod conversation;
mod gemini;
mod models;
mod opencode;
mod permissions;
mod profile;
mod searches;
mod standard;

use std::path::Path;
use std::sync::Arc;

use askfirst_session::{
    AgentError, AgentLink, BoxFuture, Commands, Launch, Runner, RunnerTraits, SessionConfig,
};

use crate::process::{AgentProgram, AgentSettings, ServerSecrets, Shell, Wrapper};
use crate::relay::{self, Relay};
use conversation::Shared;
pub(crate) use gemini::Terminal as GeminiTerminal;
pub(crate) use opencode::Terminal as OpencodeTerminal;
use profile::{Profile, Start};

/// The agents with ready settings, by the name of their program.
const READY: &[(&str, &dyn Profile)] =
    &[("gemini", &gemini::Gemini), ("opencode", &opencode::Opencode)];

/// Runs sessions on an agent that speaks ACP on its standard input and output.
#[derive(Clone)]
pub struct AcpRunner {
    program: AgentProgram,
    profile: &'static dyn Profile,
    wrapper: Option<Wrapper>,
}

impl AcpRunner {
    /// The agents that need no `[agents.NAME]` table.
    pub fn ready_names() -> impl Iterator<Item = &'static str> {
        READY.iter().map(|(name, _)| *name)
    }

    /// A runner with the settings of `[agents.NAME]`. Ready settings apply when `name`, or the
    /// file name of the command, is one of the [`ready_names`](Self::ready_names).
    pub fn new(name: &str, settings: AgentSettings, secrets: ServerSecrets) -> Self {
        let file = settings.command.as_deref().and_then(|command| Path::new(command).file_stem());
        let ready = READY.iter().find(|(ready, _)| *ready == name || file == Some(ready.as_ref()));
        let profile = ready.map_or(&standard::Standard as &dyn Profile, |(_, profile)| *profile);
        let (name, install_hint) = (name.to_owned(), profile.install_hint().to_owned());
        Self {
            program: AgentProgram { name, install_hint, settings, secrets },
            profile,
            wrapper: None,
        }
    }

    /// Runs the agent's shell commands in the sandbox, where there is one.
    #[must_use]
    pub fn with_wrapper(self, wrapper: Option<Wrapper>) -> Self {
        Self { wrapper, ..self }
    }

    async fn serve(self, mut relay: Relay, mut commands: Commands) -> Result<(), AgentError> {
        let Self { program, profile, wrapper } = self;
        let unprepared = |why| AgentError(format!("cannot set {} up: {why}", program.name));
        let scratch = tempfile::Builder::new().prefix("askfirst-agent-").tempdir();
        let scratch = scratch.map_err(unprepared)?;
        if let Some(dialect) = profile.shell() {
            relay.shell =
                Shell::open(wrapper.as_ref(), &relay.link, dialect).await.map_err(unprepared)?;
        }
        let workspace = &relay.launch.config.workspace;
        let has_denied_files = relay.denied_under(workspace).await.is_none_or(|it| !it.is_empty());
        let start = Start {
            shell: relay.shell.as_ref().map(Shell::program),
            has_denied_files,
            program: &program,
            workspace: &relay.launch.config.workspace,
            scratch: scratch.path(),
            trusted: relay.trusts_project(),
            link: &relay.link,
        };
        let setup = profile.set_up(&start).map_err(unprepared)?;
        let started = program.spawn(&relay.launch.config.workspace, |command| {
            let given = &program.settings.args;
            command.args(setup.arguments.iter().filter(|argument| !given.contains(argument)));
            command.envs(setup.variables);
        });
        let (mut process, pipes) = started.await.map_err(AgentError::new)?;
        let shared = Arc::new(Shared::new(relay, profile, setup.guards, scratch));
        let outcome = tokio::select! {
            biased;
            outcome = connection::run(shared.clone(), pipes, &mut commands) => outcome,
            () = process.exited() => Err(crate::process::DIED.to_owned()),
        };
        process.finish(outcome, &shared.relay.link).await
    }
}

impl Runner for AcpRunner {
    fn traits(&self) -> RunnerTraits {
        RunnerTraits { fixed_input: true, ..RunnerTraits::default() }
    }

    fn check_installed(&self) -> Result<(), AgentError> {
        self.program.locate().map(drop).map_err(AgentError::new)
    }

    fn check_config(&self, config: &SessionConfig) -> Result<(), AgentError> {
        if config.fork_session {
            return Err(AgentError(format!("{} takes no forkSession", self.program.name)));
        }
        relay::check_limits(&self.program.name, config)
    }

    fn run(
        &self,
        launch: Launch,
        link: AgentLink,
        commands: Commands,
    ) -> BoxFuture<'static, Result<(), AgentError>> {
        Box::pin(self.clone().serve(Relay::new(launch, link), commands))
    }
}
