//! The rules in `askfirst.toml` as they are at this moment, for the server, hooks and `check` alike.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use askfirst_gate::{Approval, Stamp};
use askfirst_policy::{Rule, RuleList, problem_at};
use askfirst_session::{Configured, RuleSource};
use askfirst_store::write_private;
use askfirst_wire::TeamApproval;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::places::Places;

/// A save that leaves the file's time and size as they were still shows within this time.
const REREAD_AFTER: Duration = Duration::from_millis(400);
/// Many editors empty a file before they write it. One that is empty for this long is meant to be.
const LONGEST_SAVE: Duration = Duration::from_millis(400);
/// The restrictions of each configuration file, by its path, as of when it was last valid.
const LAST_GOOD: &str = "last-good-rules.v1.json";

/// What goes on holding while the file is invalid.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Restrictions {
    rules: Vec<(RuleList, String)>,
    disabled_mcp_servers: Vec<String>,
    approvals: Vec<TeamApproval>,
}

/// What the file says at one moment.
#[derive(Default)]
pub struct Reading {
    /// The rules that hold.
    pub configured: Configured,
    /// The rest of the file, unless that is invalid or being saved.
    pub settings: Option<Config>,
}

/// Reads the file once. While it is invalid, the last good deny and ask rules hold and its allow
/// rules do not, and a notice gives the line. It is an error only if the file was never valid.
pub fn read(places: &Places) -> Result<Reading> {
    interpret(places, &Config::read(places).map_err(|error| error.to_string()), None)
}

type Text = Result<Option<String>, String>;

/// `before` is what held a moment ago, which outranks the copy in the data folder.
fn interpret(places: &Places, text: &Text, before: Option<&Configured>) -> Result<Reading> {
    let last_good =
        || before.map(Restrictions::of).or_else(|| kept(places).remove(&places.config()));
    let parsed = match text {
        Ok(None) => return Ok(Reading { settings: Some(Config::default()), ..Reading::default() }),
        Ok(Some(_)) if is_being_saved(places, text) => {
            return last_good().unwrap_or_default().into_reading(Vec::new());
        }
        Ok(Some(text)) => Config::parse(places, text).map_err(|error| locate(&error, text)),
        Err(problem) => Err(problem.clone()),
    };
    match parsed {
        Ok(mut config) => {
            let configured = Configured {
                disabled_mcp_servers: config.mcp.disabled(),
                rules: Arc::new(std::mem::take(&mut config.permissions).into_rules()),
                approvals: config.approvals.drain(..).map(Approval::from).collect(),
                notices: Vec::new(),
            };
            keep(places, Restrictions::of(&configured));
            Ok(Reading { configured, settings: Some(config) })
        }
        Err(problem) => {
            let problem = format!("cannot use {}: {problem}", places.config().display());
            let notice = format!(
                "askfirst {problem}. Until it is mended, its last good deny and ask rules hold, \
                 and its allow rules do not."
            );
            last_good().ok_or_else(|| anyhow!(problem))?.into_reading(vec![notice])
        }
    }
}

fn is_being_saved(places: &Places, text: &Text) -> bool {
    let age = || places.config().metadata().ok()?.modified().ok()?.elapsed().ok();
    matches!(text, Ok(Some(text)) if text.is_empty()) && age().is_some_and(|it| it < LONGEST_SAVE)
}

/// Gives the error on one line with its line number. TOML's own message takes several lines.
fn locate(error: &anyhow::Error, text: &str) -> String {
    let Some(error) = error.downcast_ref::<toml::de::Error>() else { return format!("{error:#}") };
    problem_at(text, error.span().map_or(0, |span| span.start), error.message())
}

fn kept(places: &Places) -> BTreeMap<PathBuf, Restrictions> {
    let json = std::fs::read(places.data_dir.join(LAST_GOOD)).unwrap_or_default();
    serde_json::from_slice(&json).unwrap_or_default()
}

/// Stores the last good restrictions. If that fails, the old copy is deleted, since it may lack a
/// deny rule.
fn keep(places: &Places, restrictions: Restrictions) {
    let (mut all, path) = (kept(places), places.data_dir.join(LAST_GOOD));
    if all.get(&places.config()) != Some(&restrictions) {
        all.insert(places.config(), restrictions);
        if !serde_json::to_vec(&all).is_ok_and(|json| write_private(&path, &json).is_ok()) {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Restrictions {
    fn of(configured: &Configured) -> Self {
        let rules = configured.rules.iter().filter(|(list, _)| *list != RuleList::Allow);
        Self {
            rules: rules.map(|(list, rule)| (list, rule.to_string())).collect(),
            disabled_mcp_servers: configured.disabled_mcp_servers.clone(),
            approvals: configured.approvals.iter().map(TeamApproval::from).collect(),
        }
    }

    fn into_reading(self, notices: Vec<String>) -> Result<Reading> {
        let rules = self.rules.iter().map(|(list, text)| Rule::stored(text).map(|it| (*list, it)));
        let rules = Arc::new(rules.collect::<Result<_, _>>()?);
        let approvals = self.approvals.iter().map(Approval::try_from).collect::<Result<_, _>>()?;
        let disabled_mcp_servers = self.disabled_mcp_servers;
        let configured = Configured { rules, disabled_mcp_servers, approvals, notices };
        Ok(Reading { configured, settings: None })
    }
}

/// The file as a running server follows it.
pub struct ConfigFile {
    places: Places,
    path: PathBuf,
    /// The settings that the server was started with.
    at_start: toml::Table,
    seen: Mutex<Seen>,
}

struct Seen {
    stamp: Option<Stamp>,
    read_at: Instant,
    /// `None` while the file is being saved.
    text: Option<Text>,
    configured: Arc<Configured>,
}

impl ConfigFile {
    /// Begins to follow a file that is valid now.
    pub fn follow(places: &Places) -> Result<Self> {
        let (path, text) = (places.config(), Config::read(places)?);
        let at_start = text.as_deref().unwrap_or_default().parse()?;
        let text = Ok(text);
        let configured = Arc::new(interpret(places, &text, None)?.configured);
        let seen = Seen { stamp: None, read_at: Instant::now(), text: None, configured };
        Ok(Self { places: places.clone(), path, at_start, seen: Mutex::new(seen) })
    }

    /// Only `[permissions]` and `[[approvals]]` take effect at once.
    fn notice_of_restart(&self, text: &Text) -> Option<String> {
        let now: toml::Table = text.as_ref().ok()?.as_deref().unwrap_or_default().parse().ok()?;
        let keys =
            self.at_start.keys().chain(now.keys().filter(|it| !self.at_start.contains_key(*it)));
        let changed = keys.filter(|key| {
            !["permissions", "approvals"].contains(&key.as_str())
                && self.at_start.get(*key) != now.get(*key)
        });
        let changed: Vec<_> = changed.map(|key| format!("`{key}`")).collect();
        (!changed.is_empty()).then(|| {
            let (keys, path) = (changed.join(", "), self.path.display());
            format!("Restart the server for the change of {keys} in {path} to take effect.")
        })
    }
}

impl RuleSource for ConfigFile {
    fn current(&self) -> Arc<Configured> {
        let (mut seen, stamp) = (self.seen.lock(), Stamp::of(&self.path));
        if stamp == seen.stamp && seen.text.is_some() && seen.read_at.elapsed() < REREAD_AFTER {
            return seen.configured.clone();
        }
        (seen.stamp, seen.read_at) = (stamp, Instant::now());
        let text = Config::read(&self.places).map_err(|error| error.to_string());
        let is_settled = !is_being_saved(&self.places, &text);
        if seen.text.as_ref() != Some(&text)
            && let Ok(Reading { mut configured, .. }) =
                interpret(&self.places, &text, Some(&seen.configured))
        {
            if configured.notices.is_empty() && is_settled {
                configured.notices.extend(self.notice_of_restart(&text));
            }
            let new = configured.notices.iter().filter(|it| !seen.configured.notices.contains(it));
            new.for_each(|notice| tracing::warn!("{notice}"));
            (seen.text, seen.configured) = (is_settled.then_some(text), Arc::new(configured));
        }
        seen.configured.clone()
    }
}
