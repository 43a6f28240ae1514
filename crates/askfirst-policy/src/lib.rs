//! askfirst's permission model: it reads a tool call and gives a verdict with its reason.
//!
//! The crate has no clock and no async, and it waits for nobody. It looks at the disk only through
//! the [`FileSystem`] that the caller passes in.
//!
//! ```
//! use askfirst_policy::{
//!     Action, Context, HostFileSystem, Outcome, RuleList, RuleSet, judge, offers,
//! };
//!
//! let mut rules = RuleSet::default();
//! rules.add(RuleList::Allow, "Bash(cargo test *)".parse()?);
//! rules.add(RuleList::Deny, "Bash(git push *)".parse()?);
//! let workspace = std::env::current_dir()?.canonicalize()?;
//! let context = Context { rules: &[&rules], ..Context::new(&workspace, &HostFileSystem) };
//! let shell = |line: &str| Action::Shell { command: line.into(), cwd: None, wants_host: false };
//!
//! assert_eq!(judge(&context, &shell("cd src && cargo test 2>&1")).outcome(), Outcome::Allow);
//! assert_eq!(judge(&context, &shell("sh -c 'git -C . push'")).outcome(), Outcome::Deny);
//!
//! let piped = shell("cargo fmt --all | tail -n 5");
//! assert_eq!(judge(&context, &piped).reason().to_string(), "No rule covers `cargo fmt --all`.");
//! assert_eq!(offers(&context, &piped), ["Bash(cargo fmt *)".parse()?]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | read a tool call from its name and JSON input | [`Action::parse`] |
//! | give it a [`Verdict`] | [`judge()`], with a [`Context`] that holds the [`Mode`] and the [`RuleSet`]s |
//! | learn where a line runs, and which folders it needs there | [`Verdict::place`] and [`Verdict::folders`], at [`Stage::Wrapped`] |
//! | propose rules for one call, or from a history | [`offers()`], [`suggest()`] |
//! | hide and protect paths in a sandbox or a search | [`PathRules`] |
//! | see what a shell line would run and write | [`Reading`] |

mod action;
mod authority;
mod context;
mod files;
mod folders;
mod guard;
mod judge;
mod names;
mod offers;
mod path_rules;
mod permissions;
mod places;
mod programs;
mod rule;
mod rule_set;
mod shell;
mod suggest;
mod verdict;
mod wildcard;

pub use action::{Action, Input};
pub use authority::{Authority, Beyond, Mode, Preset, QuestionBehavior, UnknownName};
pub use context::{Context, Stage};
pub use files::{
    FileSystem, HostFileSystem, Search, TextOnly, problem_at, read_plain_file, read_plain_text,
};
pub use folders::TOOLCHAINS;
pub use guard::{CREDENTIAL_STORES, GUARDED_NAMES, Guard, PROJECT_FILE};
pub use judge::judge;
pub use offers::{exact_offers, offers};
pub use path_rules::{PathRules, Region, Treatment};
pub use permissions::Permissions;
pub use rule::{Access, MAX_RULE_BYTES, Rule, RuleError, RuleList, is_private, quote_word};
pub use rule_set::RuleSet;
pub use shell::{MAX_LINE_BYTES, MAX_NESTING, Reading};
pub use suggest::{Answered, Suggestion, suggest};
pub use verdict::{Folder, Outcome, Place, Reason, Verdict};
