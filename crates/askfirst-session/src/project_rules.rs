//! The remembered rules of each workspace, cached for its sessions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use askfirst_policy::{Rule, RuleList, RuleSet};
use askfirst_wire::{RememberedRule, Scope};
use parking_lot::Mutex;

use crate::actor::{Mailbox, Message};
use crate::core::Core;
use crate::{SessionError, Store, StoreError, now_ms};

/// Another process on the same data folder may change the rules, and shows within this time.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Projects(Mutex<HashMap<PathBuf, Weak<Project>>>);

impl Projects {
    pub(crate) fn get(&self, workspace: &Path) -> Arc<Project> {
        let mut projects = self.0.lock();
        if let Some(project) = projects.get(workspace).and_then(Weak::upgrade) {
            return project;
        }
        if projects.len() == projects.capacity() {
            projects.retain(|_, project| project.strong_count() > 0);
        }
        let project =
            Arc::new(Project { key: workspace.to_string_lossy().into(), ..Project::default() });
        projects.insert(workspace.to_owned(), Arc::downgrade(&project));
        project
    }
}

#[derive(Default)]
pub(crate) struct Project {
    /// The workspace, as the store names it.
    pub(crate) key: String,
    cached: Mutex<Option<(Arc<RuleSet>, Instant)>>,
    /// The ids behind the cache. Holding it makes a reload or a change the only one.
    loaded: Mutex<(Vec<String>, Arc<RuleSet>)>,
    /// Sessions queue here for a reload, so that they do not each take a thread to wait on.
    reloading: tokio::sync::Mutex<()>,
    sessions: Mutex<Vec<Weak<Mailbox>>>,
}

/// A new project rule.
pub(crate) fn remembered(workspace: &str, list: RuleList, rule: &Rule) -> RememberedRule {
    RememberedRule {
        id: crate::short_random_id(),
        rule: rule.to_string(),
        list,
        scope: Scope::Project,
        cwd: workspace.to_owned(),
        session_id: None,
        created_at: now_ms(),
    }
}

impl Project {
    /// The session will be told of new rules.
    pub(crate) fn join(&self, session: Weak<Mailbox>) {
        let mut sessions = self.sessions.lock();
        if sessions.len() == sessions.capacity() {
            sessions.retain(|session| session.strong_count() > 0);
        }
        sessions.push(session);
    }

    /// Blocks.
    pub(crate) fn add(
        &self,
        store: &dyn Store,
        rules: &[(RuleList, Rule)],
    ) -> Result<Vec<RememberedRule>, StoreError> {
        let rules: Vec<_> =
            rules.iter().map(|(list, rule)| remembered(&self.key, *list, rule)).collect();
        let added = store.add_rules(&rules)?;
        self.invalidate();
        for session in self.sessions.lock().iter().filter_map(Weak::upgrade) {
            let _ = session.unbounded_send(Message::ProjectRulesAdded);
        }
        Ok(added)
    }

    pub(crate) fn fresh(&self) -> Option<Arc<RuleSet>> {
        let cached = self.cached.lock();
        cached.as_ref().filter(|(_, at)| at.elapsed() < FRESH_FOR).map(|(rules, _)| rules.clone())
    }

    pub(crate) async fn reload(
        self: &Arc<Self>,
        core: &Core,
    ) -> Result<Arc<RuleSet>, SessionError> {
        let _only_one = self.reloading.lock().await;
        if let Some(rules) = self.fresh() {
            return Ok(rules);
        }
        let project = self.clone();
        core.read(move |store| project.load(store)).await
    }

    /// Blocks. A rule that cannot be read is an error, since it may be a deny.
    pub(crate) fn load(&self, store: &dyn Store) -> Result<Arc<RuleSet>, StoreError> {
        let (ids, rules) = &mut *self.loaded.lock();
        if let Some(rules) = self.fresh() {
            return Ok(rules);
        }
        let stored = store.rules(Some(&self.key))?;
        if !stored.iter().map(|rule| &rule.id).eq(ids.iter()) {
            let parsed = stored.iter().map(|it| it.rule.parse().map(|rule| (it.list, rule)));
            *rules = Arc::new(parsed.collect::<Result<_, _>>().map_err(StoreError::failed)?);
            *ids = stored.into_iter().map(|rule| rule.id).collect();
        }
        *self.cached.lock() = Some((rules.clone(), Instant::now()));
        Ok(rules.clone())
    }

    /// Blocks. Call it after changing the stored rules.
    pub(crate) fn invalidate(&self) {
        let _no_reload_in_flight = self.loaded.lock();
        *self.cached.lock() = None;
    }
}
