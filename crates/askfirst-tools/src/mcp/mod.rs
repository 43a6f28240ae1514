//! A session's MCP servers. Each is connected when it is first needed, and again if it has died.

mod config;
mod connection;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use askfirst_policy::Input;
use futures::future::join_all;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

pub use config::{InvalidMcpConfig, McpConfig, McpServers, McpTransport};

use self::connection::Connection;
use crate::{Catalogue, Definition, Environment, ToolError};

/// How long a server that failed is left out of the catalogue, so that it does not delay every turn.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The longest tool name that every model API accepts.
const LONGEST_NAME: usize = 64;

/// Whether an MCP server's tools can be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum McpStatus {
    /// They can.
    Connected,
    /// The configuration turns it off.
    Disabled,
    /// It could not be reached, for this reason.
    Failed(String),
}

pub(crate) struct Clients(BTreeMap<String, Client>);

struct Client {
    config: Arc<McpConfig>,
    state: Mutex<State>,
}

enum State {
    Unused,
    Connected(Arc<Connection>),
    Failed(String, Instant),
}

impl Clients {
    pub(crate) fn new(servers: &McpServers) -> Self {
        let mut clients = Self(BTreeMap::new());
        clients.add(servers);
        clients
    }

    pub(crate) fn add(&mut self, servers: &McpServers) {
        for (name, config) in &servers.0 {
            self.0.entry(name.clone()).or_insert_with(|| Client {
                config: config.clone(),
                state: Mutex::new(State::Unused),
            });
        }
    }

    pub(crate) fn has(&self, server: &str) -> bool {
        self.0.contains_key(server)
    }

    pub(crate) async fn catalogue(&self, environment: &Environment, workspace: &Path) -> Catalogue {
        let connections =
            self.0.values().map(|client| client.connect(environment, workspace, RETRY_AFTER));
        let mut catalogue = Catalogue { tools: Vec::new(), mcp_servers: Vec::new() };
        for ((server, client), connection) in self.0.iter().zip(join_all(connections).await) {
            let status = match connection {
                Ok(connection) => {
                    catalogue.tools.extend(definitions(server, &connection));
                    McpStatus::Connected
                }
                Err(_) if !client.config.enabled => McpStatus::Disabled,
                Err(problem) => {
                    tracing::warn!("MCP server {server}: {problem:?}");
                    McpStatus::Failed(problem)
                }
            };
            catalogue.mcp_servers.push((server.clone(), status));
        }
        catalogue
    }

    pub(crate) async fn connect(
        &self,
        server: &str,
        environment: &Environment,
        workspace: &Path,
    ) -> Result<(), ToolError> {
        let connection = self.client(server)?.connect(environment, workspace, Duration::ZERO).await;
        connection.map(drop).map_err(|problem| failure(server, problem))
    }

    /// A call is sent once: if the server dies meanwhile, nobody knows whether it took effect.
    pub(crate) async fn call(
        &self,
        server: &str,
        tool: &str,
        input: &Input,
    ) -> Result<String, ToolError> {
        let connection = match &*self.client(server)?.state.lock().await {
            State::Connected(connection) => connection.clone(),
            _ => return Err(failure(server, "it is not connected")),
        };
        let tool = connection
            .tools
            .get(tool)
            .ok_or_else(|| ToolError::UnknownTool(full_name(server, tool)))?;
        match connection.call(tool, input).await.map_err(|problem| failure(server, problem))? {
            (refusal, true) => Err(ToolError::Failed(refusal)),
            (output, false) => Ok(output),
        }
    }

    fn client(&self, server: &str) -> Result<&Client, ToolError> {
        self.0.get(server).ok_or_else(|| failure(server, "there is none of this name"))
    }
}

impl Client {
    async fn connect(
        &self,
        environment: &Environment,
        workspace: &Path,
        retry_after: Duration,
    ) -> Result<Arc<Connection>, String> {
        if !self.config.enabled {
            return Err("it is disabled".into());
        }
        // Held while connecting, so that calls made together start one server between them.
        let mut state = self.state.lock().await;
        match &*state {
            State::Connected(connection) if connection.is_open() => return Ok(connection.clone()),
            State::Failed(problem, at) if at.elapsed() < retry_after => return Err(problem.clone()),
            _ => {}
        }
        let opened =
            Connection::open(&self.config.transport, environment, workspace).await.map(Arc::new);
        *state = opened
            .clone()
            .map_or_else(|problem| State::Failed(problem, Instant::now()), State::Connected);
        opened
    }
}

fn definitions(server: &str, connection: &Connection) -> Vec<Definition> {
    let all = connection.tools.iter().map(|(name, tool)| Definition {
        name: full_name(server, name),
        description: tool.description.as_deref().unwrap_or_default().to_owned(),
        input_schema: Value::Object((*tool.input_schema).clone()),
    });
    let (offered, too_long): (Vec<_>, Vec<_>) =
        all.partition(|tool| tool.name.len() <= LONGEST_NAME);
    for tool in too_long {
        tracing::warn!(
            "{} is not offered to the model: its name is over {LONGEST_NAME} characters",
            tool.name
        );
    }
    offered
}

fn full_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

fn failure(server: &str, problem: impl Into<String>) -> ToolError {
    ToolError::Mcp { server: server.into(), problem: problem.into() }
}
