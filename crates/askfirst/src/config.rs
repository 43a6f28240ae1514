//! `askfirst.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askfirst_gate::{Approval, Need};
use askfirst_http::PublicUrl;
use askfirst_jobs::{JobsConfig, WebhooksConfig};
use askfirst_model::ModelConfig;
use askfirst_policy::{Permissions, Preset, Rule};
use askfirst_runner::builtin::McpServers;
use askfirst_runner::process::AgentSettings;
use askfirst_session::MAX_TIMEOUT_MS;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::places::Places;

/// askfirst's configuration. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The folders under which an agent may be started. The default is the folder where the
    /// server starts, unless that holds the home folder.
    pub roots: Option<Vec<PathBuf>>,
    /// The folders where a repository's own agent settings may load.
    pub trusted_roots: Vec<PathBuf>,
    /// The one address besides loopback to accept, behind a TLS proxy or tunnel.
    #[serde(deserialize_with = "public_url", skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub public_url: Option<PublicUrl>,
    /// The PostgreSQL that several servers share. The default is SQLite in the data folder.
    pub database_url: Option<String>,
    /// The preset of a session that names none, and of `/api` sessions until one is saved.
    pub default_preset: Preset,
    /// The runner of a `/v1` session that names none: `claude` where it is installed, else `builtin`.
    pub default_runner: Option<String>,
    /// How long a request of an unattended session waits; 300,000 by default.
    #[serde(deserialize_with = "timeout")]
    #[schemars(range(max = MAX_TIMEOUT_MS))]
    pub approval_timeout_ms: Option<u64>,
    /// Forbids `bypassPermissions` and `danger-full-access`.
    pub disable_bypass: bool,
    /// Forbids `auto` mode.
    pub disable_auto_mode: bool,
    /// Rules for every session.
    pub permissions: Permissions,
    /// Calls that need several people.
    pub approvals: Vec<ApprovalEntry>,
    /// The sandbox that shell commands run in.
    pub sandbox: SandboxConfig,
    /// The model of the built-in runner and the classifier.
    pub model: Option<ModelConfig>,
    /// How each agent is started. A name that askfirst does not know is an ACP agent.
    pub agents: BTreeMap<String, AgentSettings>,
    /// The MCP servers of the built-in runner.
    pub mcp: McpServers,
    /// The limits of the job queue.
    pub jobs: JobsConfig,
    /// Where webhooks may point, and who hears of every session.
    pub webhooks: WebhooksConfig,
    /// Checkpoints, and their limits.
    pub undo: askfirst_undo::Settings,
}

/// The sandbox that shell commands run in.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Whether other agents' commands run in it. The built-in agent's always do.
    pub enabled: bool,
    /// Variables that pass into it besides the known ones.
    pub env: Vec<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, env: Vec::new() }
    }
}

/// Calls that only so many people of one role can allow.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalEntry {
    /// The calls, named as in `ask`.
    #[serde(deserialize_with = "some_rules")]
    #[schemars(with = "Vec<String>", length(min = 1))]
    rules: Vec<Rule>,
    /// How many people must allow each. The person whose agent asked has no vote.
    count: NonZeroUsize,
    /// The role that they must hold.
    #[serde(deserialize_with = "role")]
    role: String,
}

impl From<ApprovalEntry> for Approval {
    fn from(ApprovalEntry { rules, count, role }: ApprovalEntry) -> Self {
        Self::new(rules, Need { role, count: count.get() })
    }
}

impl Config {
    /// The text of the configuration. Only the default file may be absent.
    pub fn read(places: &Places) -> std::io::Result<Option<String>> {
        let path = places.config();
        let is_optional = || places.named_config.is_none() && !path.is_symlink();
        match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && is_optional() => Ok(None),
            text => text.map(Some),
        }
    }

    /// Reads the configuration.
    pub fn load(places: &Places) -> Result<Self> {
        let read = || Self::parse(places, &Self::read(places)?.unwrap_or_default());
        read().with_context(|| format!("cannot use {}", places.config().display()))
    }

    /// Reads the text of the configuration. An error shows its line.
    pub fn parse(places: &Places, text: &str) -> Result<Self> {
        let (mut config, path) = (toml::from_str::<Self>(text)?, places.config());
        let base = path.parent().unwrap_or(Path::new("/"));
        for root in config.roots.iter_mut().flatten().chain(&mut config.trusted_roots) {
            *root = match root.strip_prefix("~") {
                Ok(rest) => places
                    .home
                    .as_ref()
                    .context("a root starts with ~, and there is no home folder")?
                    .join(rest),
                Err(_) => base.join(&root),
            };
        }
        Ok(config)
    }
}

fn public_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PublicUrl>, D::Error> {
    String::deserialize(input)?.parse().map(Some).map_err(Error::custom)
}

fn some_rules<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Rule>, D::Error> {
    let rules = Some(Vec::deserialize(input)?).filter(|rules| !rules.is_empty());
    rules.ok_or_else(|| Error::custom("name at least one rule"))
}

fn role<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let role = String::deserialize(input)?;
    askfirst_session::people::check_name("the role", &role).map_err(Error::custom)?;
    Ok(role)
}

fn timeout<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let milliseconds = Some(u64::deserialize(input)?).filter(|ms| *ms <= MAX_TIMEOUT_MS);
    milliseconds.map(Some).ok_or_else(|| Error::custom(format!("the most is {MAX_TIMEOUT_MS}")))
}
