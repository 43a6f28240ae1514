//! Which MCP servers there are, and how each is reached.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

/// MCP servers by name: the `[mcp]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(with = "BTreeMap<String, McpConfig>")
)]
#[serde(try_from = "BTreeMap<String, McpConfig>")]
pub struct McpServers(pub(super) BTreeMap<String, Arc<McpConfig>>);

/// One MCP server.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "Table"))]
#[serde(try_from = "Table")]
pub struct McpConfig {
    /// How it is reached.
    pub transport: McpTransport,
    /// A disabled server is never started or called.
    pub enabled: bool,
}

/// How an MCP server is reached.
#[derive(Clone)]
pub enum McpTransport {
    /// A program that each session starts on the host, in its workspace.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables beside those that it inherits.
        env: BTreeMap<String, String>,
    },
    /// A service that speaks streamable HTTP.
    Http {
        /// Its address.
        url: Url,
        /// Sent with every request.
        headers: HeaderMap,
    },
}

/// What is wrong with the description of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidMcpConfig(String);

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Table {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    enabled: Option<bool>,
}

impl McpServers {
    /// The names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The names of the disabled servers, for the gateway to deny.
    pub fn disabled(&self) -> Vec<String> {
        self.0.iter().filter(|(_, config)| !config.enabled).map(|(name, _)| name.clone()).collect()
    }
}

impl TryFrom<BTreeMap<String, McpConfig>> for McpServers {
    type Error = InvalidMcpConfig;

    fn try_from(servers: BTreeMap<String, McpConfig>) -> Result<Self, InvalidMcpConfig> {
        // Otherwise `mcp__SERVER__TOOL` could be split in two ways, and judged as another server's.
        let is_plain = |name: &str| {
            name.chars().all(is_name_character)
                && !name.is_empty()
                && !name.contains("__")
                && !name.ends_with('_')
        };
        if let Some(name) = servers.keys().find(|name| !is_plain(name)) {
            return Err(InvalidMcpConfig(format!(
                "the MCP server name {name:?} must be letters, digits and `-`, with single `_` between them"
            )));
        }
        Ok(Self(servers.into_iter().map(|(name, config)| (name, Arc::new(config))).collect()))
    }
}

/// What model APIs accept in the name of a tool.
pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

impl McpConfig {
    /// An enabled server that speaks streamable HTTP.
    ///
    /// # Errors
    /// The URL is not http or https, or a header is not a valid one.
    pub fn http(url: &str, headers: &BTreeMap<String, String>) -> Result<Self, InvalidMcpConfig> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| InvalidMcpConfig("`url` is not an http or https URL".into()))?;
        let header = |(name, value): (&String, &String)| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            header.ok_or_else(|| {
                InvalidMcpConfig(format!("the header {name:?} has an invalid name or value"))
            })
        };
        let headers = headers.iter().map(header).collect::<Result<_, _>>()?;
        Ok(Self { transport: McpTransport::Http { url, headers }, enabled: true })
    }
}

impl TryFrom<Table> for McpConfig {
    type Error = InvalidMcpConfig;

    fn try_from(table: Table) -> Result<Self, InvalidMcpConfig> {
        let Table { command, args, env, url, headers, enabled } = table;
        let transport = match (command, url) {
            (Some(command), None) if headers.is_empty() => {
                McpTransport::Stdio { command, args, env }
            }
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                Self::http(&url, &headers)?.transport
            }
            _ => {
                let either = "an MCP server has either `command`, with `args` and `env`, or `url`, with `headers`";
                return Err(InvalidMcpConfig(either.into()));
            }
        };
        Ok(Self { transport, enabled: enabled.unwrap_or(true) })
    }
}

/// Arguments, variables, headers and the rest of a URL may be secrets.
impl std::fmt::Debug for McpTransport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stdio { command, .. } => formatter.debug_tuple("Stdio").field(command).finish(),
            Self::Http { url, .. } => formatter.debug_tuple("Http").field(&url.host_str()).finish(),
        }
    }
}
