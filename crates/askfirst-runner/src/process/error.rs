//! Why an agent's program could not be used.

use std::io;
use std::process::ExitStatus;

/// Why an agent's program could not be used. Each message is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    /// The program was not found.
    #[error(
        "{agent} is not installed: found no program `{command}`. {install_hint} If it is \
         installed elsewhere, set `command` under [agents.{agent}] in askfirst.toml."
    )]
    NotInstalled {
        /// The agent's name.
        agent: String,
        /// What was looked for.
        command: String,
        /// How to get it.
        install_hint: String,
    },
    /// The program could not be started.
    #[error("cannot start {agent}: {cause}")]
    Spawn {
        /// The agent's name.
        agent: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The program ended or misbehaved.
    #[error("{agent} {problem}{}", aftermath(*.status, .stderr))]
    Failed {
        /// The agent's name.
        agent: String,
        /// What it did.
        problem: String,
        /// How it exited, if it did so by itself.
        status: Option<ExitStatus>,
        /// The end of its standard error.
        stderr: String,
    },
}

fn aftermath(status: Option<ExitStatus>, stderr: &str) -> String {
    let status = status.filter(|status| !status.success()).map(|status| format!(" ({status})"));
    let separator = if stderr.is_empty() { "" } else { ": " };
    format!("{}{separator}{stderr}", status.unwrap_or_default())
}
