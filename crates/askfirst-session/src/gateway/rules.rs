//! Listing, adding and removing remembered rules.

mod suggestions;

use std::path::Path;
use std::sync::atomic::Ordering;

use askfirst_policy::{Rule, RuleList};
use askfirst_wire::{ConfiguredRule, NewRule, RememberedRule, RuleBatch, Scope};

use super::Gateway;
use crate::actor::Message;
use crate::core::outliving_the_caller;
use crate::{Session, SessionError, StoreError};

impl Gateway {
    /// The project rules, then the session rules, in the same order on every server.
    ///
    /// # Errors
    /// The store failed.
    pub async fn rules(&self) -> Result<Vec<RememberedRule>, SessionError> {
        let of_projects = self.core.store.rules().await?;
        let mut of_sessions = self.own_session_rules().await;
        of_sessions.extend(self.session_rules_elsewhere().await.into_iter().flat_map(|it| it.1));
        of_sessions.sort_by_cached_key(|rule| (rule.created_at, rule.session_id.clone()));
        Ok([of_projects, of_sessions].concat())
    }

    pub(super) async fn own_session_rules(&self) -> Vec<RememberedRule> {
        let mut rules = Vec::new();
        for session in self.sessions_with_rules() {
            rules.extend(session.request(Message::ListRules).await.unwrap_or_default());
        }
        rules
    }

    /// The rules of the configuration, as they are now.
    pub fn configured_rules(&self) -> Vec<ConfiguredRule> {
        let sets = self.core.rules.settings(&self.core.rules.configured()).rules;
        let rules = sets.iter().flat_map(|set| set.iter());
        rules.map(|(list, rule)| ConfiguredRule { rule: rule.to_string(), list }).collect()
    }

    /// What the [`RuleSource`](crate::RuleSource) wants the user to know.
    pub fn notices(&self) -> Vec<String> {
        self.core.rules.configured().notices.clone()
    }

    /// Lets pending requests settle that the [`RuleSource`](crate::RuleSource) has come to cover.
    /// New calls meet its rules without this.
    pub fn rules_changed(&self) {
        self.core.rules.changed();
    }

    /// Remembers a rule. Pending requests that it covers settle at once.
    ///
    /// # Errors
    /// The rule cannot be read, its scope lacks its `cwd` or session, or the store failed.
    pub async fn add_rule(&self, new: NewRule) -> Result<RememberedRule, SessionError> {
        let invalid = |message: &str| SessionError::Invalid(message.to_owned());
        let list = new.list.unwrap_or(RuleList::Allow);
        let rule =
            Rule::on_list(list, &new.rule).map_err(|error| invalid(&format!("rule: {error}")))?;
        let rules = vec![(list, rule)];
        let added = match (new.scope, new.cwd, new.session_id) {
            (Scope::Project, Some(cwd), None) if Path::new(&cwd).is_absolute() => {
                if new.person.is_none() {
                    require_folder(&cwd)?;
                }
                let core = self.core.clone();
                let add = async move { core.rules.add(cwd.as_ref(), new.person, &rules).await };
                outliving_the_caller(add).await?
            }
            (Scope::Session, None, Some(id)) => {
                self.session(&id).await?.request(|reply| Message::AddRules(rules, reply)).await?
            }
            (Scope::Project, ..) => {
                return Err(invalid("a project rule takes an absolute cwd, and no sessionId"));
            }
            (Scope::Session, ..) => {
                return Err(invalid("a session rule takes a sessionId, and no cwd"));
            }
        };
        added.into_iter().next().ok_or(SessionError::RuleNotFound)
    }

    /// Remembers many rules in one step, and gives them as they are stored.
    ///
    /// # Errors
    /// A rule cannot be read, `cwd` is no folder, or the store failed.
    pub async fn add_rules(&self, batch: RuleBatch) -> Result<Vec<RememberedRule>, SessionError> {
        let RuleBatch { rules, cwd, source } = batch;
        cwd.as_deref().map(require_folder).transpose()?;
        let rules =
            rules.iter().map(|it| Rule::on_list(it.list, &it.rule).map(|rule| (it.list, rule)));
        let rules: Vec<_> = rules
            .collect::<Result<_, _>>()
            .map_err(|error| SessionError::Invalid(format!("rules: {error}")))?;
        let (core, source) = (self.core.clone(), source.filter(|it| !it.is_empty()));
        outliving_the_caller(async move {
            core.rules
                .replace(cwd.as_deref().map(Path::new), source.as_deref().map(Path::new), &rules)
                .await
        })
        .await
    }

    /// Forgets a rule, and returns it.
    ///
    /// # Errors
    /// There is none with that id, or the store failed.
    pub async fn remove_rule(&self, id: &str) -> Result<RememberedRule, SessionError> {
        for session in self.sessions_with_rules() {
            if let Ok(rule) =
                session.request(|reply| Message::RemoveRule(id.to_owned(), reply)).await
            {
                return Ok(rule);
            }
        }
        for (server, rules) in self.session_rules_elsewhere().await {
            if rules.iter().any(|rule| rule.id == id) {
                return Err(StoreError::Elsewhere(server).into());
            }
        }
        let (core, id) = (self.core.clone(), id.to_owned());
        outliving_the_caller(async move { core.rules.remove(id).await }).await
    }

    fn sessions_with_rules(&self) -> Vec<Session> {
        let mut sessions = self.registry.all();
        sessions.retain(|session| session.shared.has_session_rules.load(Ordering::Relaxed));
        sessions
    }
}

/// A rule for a folder that does not exist would never hold.
fn require_folder(cwd: &str) -> Result<(), SessionError> {
    let mut folders = Path::new(cwd).ancestors().filter(|folder| folder.is_absolute());
    let problem = match folders.find(|folder| folder.is_dir()) {
        Some(folder) if folder == Path::new(cwd) => return Ok(()),
        Some(nearest) => format!("is not a folder; the nearest one is {}", nearest.display()),
        None => "is not an absolute path".into(),
    };
    Err(SessionError::Invalid(format!("cwd: {cwd} {problem}")))
}
