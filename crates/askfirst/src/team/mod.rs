//! A laptop's tie to its team's server, and the team's rules as they were last fetched.

mod ask;
mod log;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use askfirst_client::Client;
use askfirst_gate::{Approval, Settings, StoredRule};
use askfirst_policy::{PROJECT_FILE, Rule, RuleList, RuleSet};
use askfirst_store::{create_private_dir, write_private};
use askfirst_wire::TeamRules;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::places::Places;

const TIE: &str = "team.v1.json";
const RULES: &str = "team-rules.v1.json";
/// Its time of change says when the server is next to be asked.
const NEXT_TRY: &str = "team-next-try";

/// The team's rules are fetched before a call if they are older than this.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// The agent waits for each exchange with the server.
const PATIENCE: Duration = Duration::from_secs(2);
/// A server that does not answer at all is left alone for this long, or it would slow every call.
const REST_AFTER_SILENCE: Duration = Duration::from_secs(20);

/// What `askfirst join` has stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Team {
    pub url: String,
    /// It can ask and cannot answer, so an agent that finds it gains nothing.
    pub agent_token: String,
    /// What the laptop logged before this stays its own.
    pub joined_at: u64,
    #[serde(skip)]
    pub data_dir: PathBuf,
}

impl Team {
    /// `None` unless this machine has joined one.
    pub fn of(places: &Places) -> Result<Option<Self>> {
        let team: Option<Self> = read(places.data_dir.join(TIE))?;
        Ok(team.map(|team| Self { data_dir: places.data_dir.clone(), ..team }))
    }

    /// Stores the tie. The rules are written first, so that the tie never exists without them.
    pub fn join(&self, rules: &TeamRules) -> Result<()> {
        create_private_dir(&self.data_dir)?;
        self.write(RULES, rules)?;
        self.write(TIE, self)
    }

    pub fn leave(self) -> Result<()> {
        fs::remove_file(self.data_dir.join(TIE))?;
        for name in [RULES, NEXT_TRY, log::SENT] {
            let _ = fs::remove_file(self.data_dir.join(name));
        }
        Ok(())
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.url, &self.agent_token)?)
    }

    /// Adds the team's rules to `settings`, and gives those that are remembered for a folder. Each
    /// is a source of its own, so that nothing of the user's can make an exception to it.
    pub fn add_rules(&self, settings: &mut Settings) -> Result<Vec<StoredRule>> {
        let rules: Option<TeamRules> = read(self.data_dir.join(RULES))?;
        let rules = rules.context("the team's rules are missing: run `askfirst join`")?;
        let mut configured = RuleSet::default();
        for entry in &rules.configured {
            match Rule::stored(&entry.rule) {
                Ok(rule) => configured.add(entry.list, rule),
                Err(_) if entry.list == RuleList::Allow => {}
                Err(error) => {
                    return Err(error).context("a rule of the team's needs a newer askfirst");
                }
            }
        }
        settings.rules.push(configured.into());
        for approval in &rules.approvals {
            settings.approvals.push(Approval::try_from(approval)?);
        }
        settings.disabled_mcp_servers.extend(rules.disabled_mcp_servers);
        let of_team = |rule: StoredRule| StoredRule {
            source: Some(format!("{} {}", self.url, rule.source.as_deref().unwrap_or_default())),
            ..rule
        };
        // The server's copy of a file that was trusted there is no rule by itself.
        let is_rule = |rule: &StoredRule| rule.source.as_deref() != Some(PROJECT_FILE);
        Ok(rules
            .remembered
            .into_iter()
            .map(StoredRule::from)
            .filter(is_rule)
            .map(of_team)
            .collect())
    }

    /// Fetches the rules and sends the log on.
    pub async fn sync(&self) -> Result<TeamRules> {
        let client = self.client()?;
        let rules = client.team_rules().await?;
        if read(self.data_dir.join(RULES)).ok().flatten().as_ref() != Some(&rules) {
            self.write(RULES, &rules)?;
        }
        self.send_log(&client).await.map(|()| rules)
    }

    /// Before a call: syncs unless that has just been done. Offline, the last rules hold.
    pub fn keep_fresh(&self) {
        if !self.is_resting(Duration::ZERO) {
            self.briefly(self.sync());
        }
    }

    /// After a call: sends the log on. What cannot be sent now goes with a later call.
    pub fn catch_up(&self) {
        if !self.is_resting(FRESH_FOR) {
            self.briefly(self.sync());
        }
    }

    /// Whether the next try is more than `margin` away. A clock that was set back rests no longer.
    fn is_resting(&self, margin: Duration) -> bool {
        let next_try = self.data_dir.join(NEXT_TRY).metadata().and_then(|file| file.modified());
        let left = next_try.ok().and_then(|time| time.duration_since(SystemTime::now()).ok());
        left.is_some_and(|left| margin < left && left <= REST_AFTER_SILENCE)
    }

    fn briefly<T>(&self, exchange: impl Future<Output = Result<T>>) {
        let started = SystemTime::now();
        let rest = match crate::cli::block_on(async {
            Ok(tokio::time::timeout(PATIENCE, exchange).await)
        }) {
            Ok(Ok(Ok(_))) => FRESH_FOR,
            Ok(Err(_silence)) => REST_AFTER_SILENCE,
            // A refusal costs no time, so the next call may try again.
            Ok(Ok(Err(_))) | Err(_) => return,
        };
        let _ = File::create(self.data_dir.join(NEXT_TRY))
            .and_then(|it| it.set_modified(started + rest));
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.data_dir.join(name);
        write_private(&path, &serde_json::to_vec(value)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn read<T: DeserializeOwned>(path: PathBuf) -> Result<Option<T>> {
    let parsed = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        json => {
            json.map_err(Into::into).and_then(|json| anyhow::Ok(serde_json::from_slice(&json)?))
        }
    };
    parsed.map(Some).with_context(|| format!("cannot use {}", path.display()))
}
