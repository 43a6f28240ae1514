//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::commands::{
    answer, check, copy_data, doctor, generate, hook, init, jobs, join, log, pending, people,
    rules, serve, undo, watch,
};
use crate::places::Places;

/// Lets a coding agent's safe calls run, refuses forbidden ones, and holds the rest for a person.
///
/// With no command, it serves.
#[derive(Parser)]
#[command(name = "askfirst", version)]
pub struct Cli {
    /// The data folder [default: the platform's]
    #[arg(long, global = true, env = "ASKFIRST_HOME", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The configuration [default: askfirst.toml in the data folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    serve: serve::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Put the agents on this machine behind askfirst, and import their rules
    Init(init::Args),
    /// Run the server
    Serve(serve::Args),
    /// Judge calls without a server, and say why
    Check(check::Args),
    /// List, add, remove, import and suggest rules
    Rules(rules::Args),
    /// Show the allow rules in this repository's .askfirst.toml, and trust them
    Trust(rules::trust::Args),
    /// List the requests that wait
    Pending(pending::Args),
    /// Allow a request
    Allow(answer::AllowArgs),
    /// Deny a request
    Deny(answer::DenyArgs),
    /// Answer requests with single keys as they come
    Watch,
    /// Show, export or prune the decision log
    Log(log::Args),
    /// Show what a session changed in its workspace
    Changes(undo::ChangesArgs),
    /// Take back what a session, or one of its calls, changed
    Undo(undo::UndoArgs),
    /// List, add or remove the people of a team
    People(people::Args),
    /// Tie this machine's hooks to a team's server
    Join(join::Args),
    /// Put an agent that you run yourself behind the same rules, inbox and log
    Hook(hook::Args),
    /// Queue, list, show and cancel unattended jobs
    Jobs(jobs::Args),
    /// Say which agents, model and sandbox work here
    Doctor,
    /// Copy the data folder into the empty PostgreSQL that database_url names
    CopyData,
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of askfirst.toml
    Schema,
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man {
        /// The folder
        folder: PathBuf,
    },
}

impl Cli {
    /// Runs the command that was asked for.
    pub fn run(self) -> Result<ExitCode> {
        let Self { data_dir, config, serve, command } = self;
        let places = || Places::find(data_dir.clone(), config.clone());
        anyhow::ensure!(
            command.is_none() || serve == serve::Args::default(),
            "--listen, --root and --no-auth go after `serve`"
        );
        match command.unwrap_or(Command::Serve(serve)) {
            Command::Init(args) => block_on(init::run(&places()?, args)),
            Command::Serve(args) => block_on(serve::run(&places()?, args)),
            Command::Check(args) => check::run(&places()?, args),
            Command::Trust(args) => block_on(rules::trust::run(&places()?, args)),
            Command::Rules(args) => block_on(rules::run(&places()?, args)),
            Command::Pending(args) => block_on(pending::run(&places()?, args)),
            Command::Allow(args) => block_on(answer::allow(&places()?, args)),
            Command::Deny(args) => block_on(answer::deny(&places()?, args)),
            Command::Watch => block_on(watch::run(&places()?)),
            Command::Log(args) => block_on(log::run(&places()?, args)),
            Command::Changes(args) => undo::changes(&places()?, args),
            Command::Undo(args) => undo::undo(&places()?, args),
            Command::Hook(args) => hook::run(&places()?, args),
            Command::Jobs(args) => block_on(jobs::run(&places()?, args)),
            Command::People(args) => block_on(people::run(&places()?, args)),
            Command::Join(args) => block_on(join::run(&places()?, args)),
            Command::Doctor => block_on(doctor::run(&places()?)),
            Command::CopyData => block_on(copy_data::run(&places()?)),
            Command::Completions { shell } => generate::completions(shell),
            Command::Schema => generate::schema(),
            Command::Man { folder } => generate::man_pages(&folder),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs `work` on a runtime with one thread. Whatever blocks goes to tokio's pool, and a call never
/// has to pass between threads.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The tasks that one look at the sockets has woken run to their ends before the next look.
    // Their writes then share a commit, and each client gets its events in one packet.
    const TASKS_BETWEEN_LOOKS: u32 = 1024;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().event_interval(TASKS_BETWEEN_LOOKS).build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    result
}
