//! Keeps each workspace's snapshot current, and shares it between the sessions there.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use askfirst_gate::{Project, Reach, Settings, Snapshot, StoredRule, Survey, short_random_id};
use askfirst_policy::{Rule, RuleList};
use askfirst_wire::{RememberedRule, Scope};
use parking_lot::Mutex;

use crate::actor::{Mailbox, Message};
use crate::core::blocking;
use crate::{
    Configured, GatewayConfig, RuleSource, SessionConfig, SessionError, Store, StoreError, now_ms,
};

/// Another process may change the stored rules, and that shows within this time.
const FRESH_FOR: Duration = Duration::from_millis(400);

pub(crate) struct RuleBook {
    /// What the host fixed when it made the gateway.
    fixed: Settings,
    source: Option<Arc<dyn RuleSource>>,
    no_source: Arc<Configured>,
    store: Arc<dyn Store>,
    /// The stored rules, with the store's revision.
    stored: Mutex<Option<(u64, Arc<[StoredRule]>)>>,
    /// Rises when this process changes the stored rules, so that the next call sees the change.
    changes: AtomicU64,
    workspaces: Mutex<HashMap<Place, Weak<Workspace>>>,
}

/// All that tells one session's snapshot from another's.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Place {
    folder: PathBuf,
    person: Option<String>,
    is_remote: bool,
}

/// What one person's sessions in one folder share.
pub(crate) struct Workspace {
    place: Place,
    current: Mutex<(Arc<Snapshot>, Option<Inputs>)>,
    /// Sessions queue here, so that one of them reads the sources for all.
    rebuilding: tokio::sync::Semaphore,
    sessions: Mutex<Vec<Weak<Mailbox>>>,
}

/// What a snapshot was built from, and when that was last seen to hold.
struct Inputs {
    configured: Arc<Configured>,
    revision: u64,
    changes: u64,
    /// When all of it was read.
    checked_at: Instant,
    /// When the files were last seen to be unchanged.
    looked_at: Instant,
}

/// A new rule for the project around `folder`.
pub(crate) fn remembered(folder: &Path, list: RuleList, rule: &Rule) -> RememberedRule {
    RememberedRule {
        id: short_random_id(),
        rule: rule.to_string(),
        list,
        scope: Scope::Project,
        cwd: folder.to_string_lossy().into_owned(),
        reach: Reach::Project,
        source: None,
        person: None,
        session_id: None,
        created_at: now_ms(),
    }
}

impl Workspace {
    /// The last snapshot that was built. It may be stale or lack the stored rules, so judge only
    /// after [`RuleBook::snapshot`].
    pub(crate) fn last_snapshot(&self) -> Arc<Snapshot> {
        self.current.lock().0.clone()
    }
}

impl RuleBook {
    pub(crate) fn new(config: &GatewayConfig, store: Arc<dyn Store>) -> Self {
        Self {
            fixed: Settings {
                rules: vec![Arc::new(config.rules.clone())],
                approvals: Vec::new(),
                disabled_mcp_servers: config.disabled_mcp_servers.clone(),
                protected: config.protected.clone(),
                trusted_roots: config.trusted_roots.clone(),
                home: config.home.clone(),
            },
            source: config.rule_source.clone(),
            no_source: Arc::default(),
            store,
            stored: Mutex::default(),
            changes: AtomicU64::new(0),
            workspaces: Mutex::default(),
        }
    }

    pub(crate) fn configured(&self) -> Arc<Configured> {
        self.source.as_ref().map_or_else(|| self.no_source.clone(), |source| source.current())
    }

    pub(crate) fn settings(&self, configured: &Configured) -> Settings {
        let mut settings = self.fixed.clone();
        settings.rules.push(configured.rules.clone());
        settings.approvals.extend_from_slice(&configured.approvals);
        settings.disabled_mcp_servers.extend_from_slice(&configured.disabled_mcp_servers);
        settings
    }

    /// The session will be told of new rules.
    pub(crate) fn join(&self, config: &SessionConfig, session: Weak<Mailbox>) -> Arc<Workspace> {
        let (folder, person) = (config.workspace.clone(), config.person.clone());
        let workspace = self.workspace(Place { folder, person, is_remote: config.is_remote() });
        let mut sessions = workspace.sessions.lock();
        if sessions.len() == sessions.capacity() {
            sessions.retain(|session| session.strong_count() > 0);
        }
        sessions.push(session);
        drop(sessions);
        workspace
    }

    fn workspace(&self, place: Place) -> Arc<Workspace> {
        let mut workspaces = self.workspaces.lock();
        if let Some(workspace) = workspaces.get(&place).and_then(Weak::upgrade) {
            return workspace;
        }
        if workspaces.len() == workspaces.capacity() {
            workspaces.retain(|_, workspace| workspace.strong_count() > 0);
        }
        let of_place = if place.is_remote { Snapshot::of_remote } else { Snapshot::of_settings };
        let bare = Arc::new(of_place(self.fixed.clone(), &place.folder));
        let workspace = Arc::new(Workspace {
            place: place.clone(),
            current: Mutex::new((bare, None)),
            rebuilding: tokio::sync::Semaphore::new(1),
            sessions: Mutex::default(),
        });
        workspaces.insert(place, Arc::downgrade(&workspace));
        workspace
    }

    pub(crate) async fn snapshot_of(&self, folder: &Path) -> Result<Arc<Snapshot>, SessionError> {
        let workspace = self.workspace(Place { folder: folder.to_owned(), ..Place::default() });
        self.snapshot(&workspace, Instant::now()).await
    }

    /// The rules that hold in `workspace`, with every change that was made before `since`. So one
    /// look at the files serves all the calls that were already waiting for it.
    pub(crate) async fn snapshot(
        &self,
        workspace: &Workspace,
        since: Instant,
    ) -> Result<Arc<Snapshot>, SessionError> {
        match self.if_current(workspace, since) {
            Some(snapshot) => Ok(snapshot),
            None => Box::pin(self.rebuild(workspace, since)).await,
        }
    }

    fn if_current(&self, workspace: &Workspace, since: Instant) -> Option<Arc<Snapshot>> {
        let (snapshot, inputs) = &mut *workspace.current.lock();
        let (inputs, now) = (inputs.as_mut()?, Instant::now());
        if now - inputs.checked_at >= FRESH_FOR
            || inputs.changes != self.changes.load(Ordering::SeqCst)
        {
            return None;
        }
        if inputs.looked_at <= since {
            let is_unchanged = Arc::ptr_eq(&inputs.configured, &self.configured())
                && snapshot.survey().is_current();
            inputs.looked_at = is_unchanged.then_some(now)?;
        }
        Some(snapshot.clone())
    }

    async fn rebuild(
        &self,
        workspace: &Workspace,
        since: Instant,
    ) -> Result<Arc<Snapshot>, SessionError> {
        let _only_one = workspace.rebuilding.acquire().await;
        if let Some(snapshot) = self.if_current(workspace, since) {
            return Ok(snapshot);
        }
        let (changes, checked_at) = (self.changes.load(Ordering::SeqCst), Instant::now());
        let (configured, (revision, stored)) = (self.configured(), self.stored().await?);
        let has_same_rules = workspace.current.lock().1.as_ref().is_some_and(|before| {
            before.revision == revision && Arc::ptr_eq(&before.configured, &configured)
        });
        let (settings, before) = (self.settings(&configured), workspace.last_snapshot());
        let Place { folder, person, is_remote } = workspace.place.clone();
        let snapshot = blocking(move || {
            let stored =
                stored.iter().filter(|rule| rule.person.is_none() || rule.person == person);
            let folders: BTreeSet<&Path> = stored.clone().map(|rule| &*rule.folder).collect();
            let survey = match is_remote {
                true => Survey::remote(&folder, folders),
                false => Survey::take(&folder, settings.home.as_deref(), folders),
            };
            if has_same_rules && survey == *before.survey() {
                return Ok(before);
            }
            Ok(Arc::new(Snapshot::build(settings, survey, stored).map_err(StoreError::failed)?))
        })
        .await?;
        let inputs = Inputs { configured, revision, changes, checked_at, looked_at: checked_at };
        *workspace.current.lock() = (snapshot.clone(), Some(inputs));
        Ok(snapshot)
    }

    async fn stored(&self) -> Result<(u64, Arc<[StoredRule]>), StoreError> {
        let revision = self.store.rules_revision().await?;
        if let Some(known) = self.stored.lock().clone().filter(|(known, _)| *known == revision) {
            return Ok(known);
        }
        let rules = self.store.rules().await?.into_iter().map(StoredRule::from).collect();
        Ok(self.stored.lock().insert((revision, rules)).clone())
    }

    /// Remembers rules for the project around `folder`, where their relative paths start. Those of
    /// a `person` hold for that person's agents alone, which may work on another machine.
    pub(crate) async fn add(
        &self,
        folder: &Path,
        person: Option<String>,
        rules: &[(RuleList, Rule)],
    ) -> Result<Vec<RememberedRule>, SessionError> {
        let folder = match person {
            Some(_) => folder.to_owned(),
            None => {
                let folder = askfirst_gate::real_path(folder);
                Project::around(&folder, self.fixed.home.as_deref()).in_main_checkout(&folder)
            }
        };
        let own = |rule| RememberedRule { person: person.clone(), ..rule };
        let rules =
            rules.iter().map(|(list, rule)| own(remembered(&folder, *list, rule))).collect();
        let added = self.store.add_rules(rules, None).await?;
        self.changed();
        Ok(added)
    }

    /// Remembers rules for the project around `folder`, or for all, in place of those from `source`.
    pub(crate) async fn replace(
        &self,
        folder: Option<&Path>,
        source: Option<&Path>,
        rules: &[(RuleList, Rule)],
    ) -> Result<Vec<RememberedRule>, SessionError> {
        let folder = folder.map(askfirst_gate::real_path);
        let project = folder.as_ref().map(|it| Project::around(it, self.fixed.home.as_deref()));
        let lasting =
            |path: &Path| project.as_ref().map_or(path.into(), |it| it.in_main_checkout(path));
        let reach = if folder.is_some() { Reach::Project } else { Reach::Everywhere };
        let folder = folder.as_deref().map(lasting).unwrap_or_default();
        let source = source.map(|path| lasting(path).to_string_lossy().into_owned());
        let rules = rules.iter().map(|(list, rule)| RememberedRule {
            reach,
            source: source.clone(),
            ..remembered(&folder, *list, rule)
        });
        let replacing =
            source.clone().map(|source| (folder.to_string_lossy().into_owned(), source));
        let added = self.store.add_rules(rules.collect(), replacing).await?;
        self.changed();
        Ok(added)
    }

    pub(crate) async fn remove(&self, id: String) -> Result<RememberedRule, SessionError> {
        let removed = self.store.remove_rule(id).await?.ok_or(SessionError::RuleNotFound)?;
        self.changed();
        Ok(removed)
    }

    /// Has every session look again at what it holds.
    pub(crate) fn changed(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
        for workspace in self.workspaces.lock().values().filter_map(Weak::upgrade) {
            for session in workspace.sessions.lock().iter().filter_map(Weak::upgrade) {
                let _ = session.unbounded_send((Message::RulesChanged, Instant::now()));
            }
        }
    }
}
