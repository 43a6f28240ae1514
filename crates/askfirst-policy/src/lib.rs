//! askfirst's permission model: it reads a tool call and gives a verdict with its reason.
//!
//! The crate has no clock and no async, and it waits for nobody. It looks at the disk only through
//! the [`FileSystem`] that the caller passes in.

mod action;
mod authority;
mod context;
mod files;
mod guard;
mod judge;
mod names;
mod offers;
mod path_rules;
mod places;
mod rule;
mod rule_set;
mod shell;
mod verdict;
mod wildcard;

pub use action::{Action, Input};
pub use authority::{Authority, Beyond, Mode, Preset, QuestionBehavior, UnknownName};
pub use context::{Context, Stage};
pub use files::{FileSystem, HostFileSystem, TextOnly};
pub use guard::{CREDENTIAL_STORES, GUARDED_NAMES, Guard};
pub use judge::judge;
pub use offers::offers;
pub use path_rules::{PathRules, Region, Treatment};
pub use rule::{MAX_RULE_BYTES, Rule, RuleError, RuleList};
pub use rule_set::RuleSet;
pub use shell::{MAX_LINE_BYTES, MAX_NESTING, Reading};
pub use verdict::{Outcome, Reason, Verdict};
