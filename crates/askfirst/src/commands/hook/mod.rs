//! `askfirst hook claude`: Claude Code in the user's own terminal, behind askfirst.

mod before_call;
mod install;
mod prompt;

use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use askfirst_wire::{Input, from_object};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::block_on;
use crate::discovery::variable;
use crate::places::Places;

/// Enough to take most payloads in one read.
const USUAL_PAYLOAD_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Claude Code's hook: reads its payload on standard input and prints the reply
    Claude {
        /// Add the hook to your Claude Code settings
        #[arg(long, conflicts_with = "uninstall")]
        install: bool,
        /// Take it out again
        #[arg(long)]
        uninstall: bool,
    },
}

/// What Claude Code sends a hook about a tool call.
#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    #[serde(default)]
    session_id: String,
    cwd: PathBuf,
    #[serde(default)]
    permission_mode: String,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_input: Arc<Input>,
    tool_use_id: Option<String>,
    agent_id: Option<String>,
}

impl Payload {
    /// `cwd` follows the agent's `cd`, and rules must not move with it.
    fn workspace(&self) -> PathBuf {
        variable("CLAUDE_PROJECT_DIR").map_or_else(|| self.cwd.clone(), PathBuf::from)
    }

    fn gate_key(&self) -> String {
        format!("Claude Code {}", self.session_id)
    }

    fn is_planning(&self) -> bool {
        self.permission_mode == "plan"
    }
}

pub fn run(places: &Places, Agent::Claude { install, uninstall }: Agent) -> Result<()> {
    if install || uninstall {
        return install::run(places, install);
    }
    ensure!(
        !io::stdin().is_terminal(),
        "Claude Code runs this command; `askfirst hook claude --install` sets that up"
    );
    let mut json = Vec::with_capacity(USUAL_PAYLOAD_BYTES);
    io::stdin().read_to_end(&mut json)?;
    let payload: Payload =
        from_object(&json).context("standard input is not a Claude Code hook payload")?;
    let output = match payload.hook_event_name.as_str() {
        "PreToolUse" => before_call::judge_call(places, &payload),
        // With the server down or failing, Claude Code's own prompt stands.
        "PermissionRequest" => block_on(prompt::share(places, &payload)).unwrap_or(None),
        "PostToolUse" | "PostToolUseFailure" | "PostToolBatch" => {
            block_on(prompt::clear(places, &payload)).ok().and(None)
        }
        _ => None,
    };
    let reply = output.map_or(json!({}), |mut output: Value| {
        output["hookEventName"] = payload.hook_event_name.into();
        json!({ "hookSpecificOutput": output })
    });
    Ok(writeln!(io::stdout(), "{reply}")?)
}
