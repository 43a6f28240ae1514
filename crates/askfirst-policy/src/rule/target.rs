//! What a rule's text says that it is about.

use super::{Access, CommandPattern, MAX_RULE_BYTES, PathPattern};
use crate::wildcard::Wildcard;

/// The tools that take a pattern.
const KNOWN_TOOLS: &[&str] =
    &["Bash", "Read", "Glob", "Grep", "Edit", "Write", "MultiEdit", "NotebookEdit", "WebFetch"];

#[derive(Debug)]
pub(crate) enum Target {
    /// Every call of the tools with such a name.
    Tool(Wildcard),
    /// Every read, or every edit.
    AnyPath(Access, PathPattern),
    Paths(Access, Vec<PathPattern>),
    Command(CommandPattern),
    /// A host, or with a leading dot all hosts below it.
    Host(String),
}

impl Target {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_RULE_BYTES {
            return Err(format!("it is longer than {MAX_RULE_BYTES} bytes"));
        }
        let (tool, pattern) = match text.split_once('(') {
            Some((tool, rest)) => {
                (tool.trim_end(), rest.strip_suffix(')').ok_or("it does not end with `)`")?.trim())
            }
            None => (text, "*"),
        };
        if let Some(known) =
            KNOWN_TOOLS.iter().find(|it| it.eq_ignore_ascii_case(tool) && **it != tool)
        {
            return Err(format!("the tool's name is spelled {known}"));
        }
        match (tool, pattern) {
            (_, "") => Err(format!("its pattern is empty; {tool} alone means every call")),
            ("Read", "*") => Ok(Self::AnyPath(Access::Read, PathPattern::everything())),
            ("Edit" | "Write", "*") => Ok(Self::AnyPath(Access::Edit, PathPattern::everything())),
            (_, "*") | ("Bash", ":*" | "*:*" | "**") | ("WebFetch", "domain:*") => whole_tool(tool),
            ("Bash", _) => CommandPattern::parse(pattern).map(Self::Command),
            ("Read" | "Glob" | "Grep", _) => {
                Ok(Self::Paths(Access::Read, PathPattern::parse(pattern)?))
            }
            ("WebFetch", _) => host(pattern),
            _ if KNOWN_TOOLS.contains(&tool) => {
                Ok(Self::Paths(Access::Edit, PathPattern::parse(pattern)?))
            }
            _ => Err("only Bash, Read, Edit and WebFetch rules take a pattern".into()),
        }
    }

    /// The path patterns that it holds for this kind of access.
    pub(crate) fn paths(&self, wanted: Access) -> &[PathPattern] {
        match self {
            Self::AnyPath(access, pattern) if *access == wanted => std::slice::from_ref(pattern),
            Self::Paths(access, patterns) if *access == wanted => patterns,
            _ => &[],
        }
    }
}

fn whole_tool(tool: &str) -> Result<Target, String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
    };
    let Some(rest) = tool.strip_prefix("mcp__") else {
        return match is_name(tool) {
            true => Ok(Target::Tool(Wildcard::Literal(tool.into()))),
            false => Err("a rule is Tool or Tool(pattern), such as Bash(cargo test *)".into()),
        };
    };
    let (server, name) = rest.split_once("__").unwrap_or((rest, "*"));
    if !is_name(server) || !is_name(&name.replace('*', "_")) {
        return Err("an MCP rule is mcp__SERVER or mcp__SERVER__TOOL, with `*` only in TOOL".into());
    }
    Ok(Target::Tool(Wildcard::starred(&format!("mcp__{server}__{name}"))))
}

fn host(pattern: &str) -> Result<Target, String> {
    let expected = "a WebFetch pattern is domain:HOST or domain:*.HOST, with no scheme or path";
    let given = pattern.strip_prefix("domain:").ok_or(expected)?.trim();
    let (dot, name) = given.strip_prefix("*.").map_or(("", given), |name| (".", name));
    if name.starts_with('.') || name.contains(['*', '/', '\\', '@', '?', '#']) {
        return Err(expected.into());
    }
    let url = url::Url::parse(&format!("https://{name}")).map_err(|error| format!("{error}"))?;
    Ok(Target::Host(format!("{dot}{}", url.host_str().unwrap_or_default().trim_end_matches('.'))))
}
