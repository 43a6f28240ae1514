//! What a session may do, seen as a preset or as a mode.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What runs without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Reads in the workspace.
    #[default]
    ReadOnly,
    /// Reads and writes in the workspace.
    WorkspaceWrite,
    /// Everything that no rule stops.
    DangerFullAccess,
}

/// What happens to a call that the preset does not cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Beyond {
    /// A person decides.
    Ask,
    /// It is refused until a person approves the plan.
    AwaitPlan,
    /// It is refused.
    Refuse,
    /// A classifier decides, and a person when it cannot.
    Classify,
}

/// The name of an [`Authority`] on `/v1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// Read only; ask about the rest.
    #[default]
    Default,
    /// Write in the workspace; ask about the rest.
    AcceptEdits,
    /// Full access.
    BypassPermissions,
    /// Read only; refuse the rest until a plan is approved.
    Plan,
    /// Read only; refuse the rest.
    DontAsk,
    /// Write in the workspace; classify the rest.
    Auto,
}

/// How an agent's questions are answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum QuestionBehavior {
    /// A person answers.
    #[default]
    Ask,
    /// Each question gets its first option.
    Auto,
    /// The agent is told to choose for itself.
    Deny,
}

/// A preset, and what happens beyond it. Modes and presets are two views of this one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Authority(Mode);

impl Authority {
    /// The `/v1` view.
    pub fn mode(self) -> Mode {
        self.0
    }

    /// The `/api` view.
    pub fn preset(self) -> Preset {
        match self.0 {
            Mode::Default | Mode::Plan | Mode::DontAsk => Preset::ReadOnly,
            Mode::AcceptEdits | Mode::Auto => Preset::WorkspaceWrite,
            Mode::BypassPermissions => Preset::DangerFullAccess,
        }
    }

    /// What happens to a call that the preset does not cover.
    pub fn beyond(self) -> Beyond {
        match self.0 {
            Mode::Default | Mode::AcceptEdits | Mode::BypassPermissions => Beyond::Ask,
            Mode::Plan => Beyond::AwaitPlan,
            Mode::DontAsk => Beyond::Refuse,
            Mode::Auto => Beyond::Classify,
        }
    }

    /// Whether this is the authority that the bypass ban and capability govern.
    pub fn is_full_access(self) -> bool {
        self.preset() == Preset::DangerFullAccess
    }
}

impl From<Mode> for Authority {
    fn from(mode: Mode) -> Self {
        Self(mode)
    }
}

impl From<Preset> for Authority {
    fn from(preset: Preset) -> Self {
        Self(match preset {
            Preset::ReadOnly => Mode::Default,
            Preset::WorkspaceWrite => Mode::AcceptEdits,
            Preset::DangerFullAccess => Mode::BypassPermissions,
        })
    }
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 6] = [
        Self::Default,
        Self::AcceptEdits,
        Self::BypassPermissions,
        Self::Plan,
        Self::DontAsk,
        Self::Auto,
    ];

    /// The name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::BypassPermissions => "bypassPermissions",
            Self::Plan => "plan",
            Self::DontAsk => "dontAsk",
            Self::Auto => "auto",
        }
    }
}

impl Preset {
    /// Every preset, narrowest first.
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::DangerFullAccess];

    /// The name on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        }
    }
}

/// Text that names no mode or preset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {kind} {given:?}; expected one of {expected}")]
pub struct UnknownName {
    kind: &'static str,
    given: String,
    expected: String,
}

fn by_name<T: Copy>(
    kind: &'static str,
    all: &[T],
    name: fn(T) -> &'static str,
    given: &str,
) -> Result<T, UnknownName> {
    all.iter().copied().find(|&value| name(value) == given).ok_or_else(|| UnknownName {
        kind,
        given: given.to_owned(),
        expected: all.iter().copied().map(name).collect::<Vec<_>>().join(", "),
    })
}

impl FromStr for Mode {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        by_name("mode", &Self::ALL, Self::name, text)
    }
}

impl FromStr for Preset {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        by_name("preset", &Self::ALL, Self::name, text)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_is_a_preset_and_what_happens_beyond_it() {
        let cases = [
            ("default", Preset::ReadOnly, Beyond::Ask),
            ("acceptEdits", Preset::WorkspaceWrite, Beyond::Ask),
            ("bypassPermissions", Preset::DangerFullAccess, Beyond::Ask),
            ("plan", Preset::ReadOnly, Beyond::AwaitPlan),
            ("dontAsk", Preset::ReadOnly, Beyond::Refuse),
            ("auto", Preset::WorkspaceWrite, Beyond::Classify),
        ];
        for (name, preset, beyond) in cases {
            let authority = Authority::from(name.parse::<Mode>().unwrap());
            assert_eq!((authority.preset(), authority.beyond()), (preset, beyond), "{name}");
            assert_eq!(serde_json::to_value(authority).unwrap(), name);
            assert_eq!(authority.mode().to_string(), name);
        }
    }

    #[test]
    fn setting_a_preset_asks_about_the_rest() {
        for preset in Preset::ALL {
            let authority = Authority::from(preset);
            assert_eq!((authority.preset(), authority.beyond()), (preset, Beyond::Ask));
            assert_eq!(serde_json::to_value(preset).unwrap(), preset.name());
        }
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        assert_eq!(
            "all".parse::<Preset>().unwrap_err().to_string(),
            r#"unknown preset "all"; expected one of read-only, workspace-write, danger-full-access"#
        );
    }
}
