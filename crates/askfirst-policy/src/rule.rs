//! One rule and its text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The list that a rule sits in, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RuleList {
    /// The call runs.
    Allow,
    /// A person decides.
    Ask,
    /// The call is refused.
    Deny,
}

impl RuleList {
    /// Every list, mildest first.
    pub const ALL: [Self; 3] = [Self::Allow, Self::Ask, Self::Deny];

    /// The name in settings and on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for RuleList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A rule, such as `Bash(cargo test *)` or `Read(./.env)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct Rule(String);

/// Text that is not a rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad rule {text:?}: {problem}")]
pub struct RuleError {
    text: String,
    problem: String,
}

impl Rule {
    /// The rule's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Reads one entry of `allowedTools` or `disallowedTools`, which may hold several rules
    /// between commas or spaces.
    pub fn parse_list(entry: &str) -> Result<Vec<Self>, RuleError> {
        entry.split([',', ' ']).filter(|text| !text.is_empty()).map(str::parse).collect()
    }

    pub(crate) fn names(&self, tool: &str) -> bool {
        let name = self.0.trim_end_matches("(*)");
        let server = name.strip_suffix("__*").unwrap_or(name);
        name == tool
            || (name == "Read" && matches!(tool, "Glob" | "Grep"))
            || (matches!(name, "Edit" | "Write")
                && matches!(tool, "Edit" | "Write" | "MultiEdit" | "NotebookEdit" | "Patch"))
            || (name.starts_with("mcp__")
                && tool.strip_prefix(server).is_some_and(|rest| rest.starts_with("__")))
    }
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        let name = text.strip_suffix("(*)").or(text.strip_suffix("__*")).unwrap_or(text);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            let problem = "only whole tool names are supported".into();
            return Err(RuleError { text: text.into(), problem });
        }
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.0
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
