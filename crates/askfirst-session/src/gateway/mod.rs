//! The gateway: all sessions of one server.

mod admit;
mod cluster;
mod create;
mod gate;
mod log;
mod registry;
mod rules;
mod team;

use std::collections::HashMap;
use std::sync::Arc;

use askfirst_gate::real_path;
use askfirst_wire::{CloseReason, InboxPage, SessionInfo, Status};
use futures::StreamExt;

pub use self::create::WebSession;
use self::registry::Registry;
use crate::actor::Message;
use crate::core::{Core, blocking, outliving_the_caller};
use crate::{
    Approver, EXTERNAL_RUNNER, GatewayConfig, InboxSubscription, Mark, MemoryStore, Observer,
    Session, SessionError, Store, StoreError, StoredSession,
};

/// So many sessions of a dead server are taken over at once, and share their commits.
const RECOVERED_AT_ONCE: usize = 64;

/// All sessions of one server. It is cheap to clone, and needs a tokio runtime.
#[derive(Clone)]
pub struct Gateway {
    core: Arc<Core>,
    registry: Arc<Registry>,
}

impl Gateway {
    /// A gateway over `store`. Stored sessions load when they are first used.
    pub fn new(mut config: GatewayConfig, store: Arc<dyn Store>) -> Self {
        let lists = [&mut config.roots, &mut config.trusted_roots, &mut config.protected];
        for path in lists.into_iter().flatten().chain(&mut config.home) {
            *path = real_path(path);
        }
        let gateway = Self { core: Arc::new(Core::new(config, store)), registry: Arc::default() };
        gateway.follow_peers();
        gateway
    }

    /// A gateway that keeps its transcripts, log and rules in a [`MemoryStore`].
    pub fn in_memory(config: GatewayConfig) -> Self {
        Self::new(config, Arc::new(MemoryStore::default()))
    }

    /// The configuration, with its paths resolved.
    pub fn config(&self) -> &GatewayConfig {
        &self.core.config
    }

    /// Adds an observer of every session's events from now on.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        self.core.observers.write().push(observer);
    }

    /// Connects an approver of every session.
    pub fn approver(&self) -> Approver {
        let presence = self.core.circle.as_ref().map(|circle| circle.presence());
        Approver::join(&self.core.approvers).everywhere(presence)
    }

    /// A session, restored from the store if need be.
    ///
    /// # Errors
    /// There is none, another server holds it, or the store failed.
    pub async fn session(&self, id: &str) -> Result<Session, SessionError> {
        self.find_or_create(Some(id.to_owned()), |_| Err(SessionError::SessionNotFound)).await
    }

    /// Every session, oldest first, but for those that another server on the same data folder holds.
    ///
    /// # Errors
    /// The store failed.
    pub async fn sessions(&self) -> Result<Vec<SessionInfo>, SessionError> {
        self.hear_from_peers().await;
        let (gateway, stored) = (self.clone(), self.core.store.sessions().await?);
        blocking(move || {
            let live = gateway.registry.all();
            let live: HashMap<&str, &Session> = live.iter().map(|it| (it.id(), it)).collect();
            let pending = gateway.core.inbox.pending_elsewhere();
            let infos =
                stored.into_iter().map(|stored| match live.get(stored.record.id.as_str()) {
                    Some(session) => session.info(),
                    None if stored.is_elsewhere => {
                        let StoredSession { record, mark, .. } = stored;
                        let pending = pending.get(&record.id).copied().unwrap_or(0);
                        record.info(mark, pending, gateway.core.traits_of(&record.config))
                    }
                    None => gateway.info_at_rest(stored),
                });
            Ok(infos.collect())
        })
        .await
    }

    fn info_at_rest(&self, StoredSession { mut record, mark, .. }: StoredSession) -> SessionInfo {
        let _ = self.core.readmit(&mut record.config);
        let status = if mark.status.is_final() { mark.status } else { Status::Idle };
        record.info(Mark { status, ..mark }, 0, self.core.traits_of(&record.config))
    }

    /// Closes a session and removes its transcript. Its decisions stay in the log.
    ///
    /// # Errors
    /// As for [`session`](Self::session).
    pub async fn delete(&self, id: &str) -> Result<SessionInfo, SessionError> {
        let (gateway, session) = (self.clone(), self.session(id).await?);
        outliving_the_caller(async move {
            session.close(CloseReason::Server).await;
            gateway.remove(&session).await.map(|()| session.info())
        })
        .await
    }

    /// Settles the requests that a dead server left pending. Using a session does the same for
    /// its own, so this is only for the log's sake and need not be waited for.
    ///
    /// # Errors
    /// The store failed.
    pub async fn recover(&self) -> Result<(), SessionError> {
        let mut ids = self.core.store.interrupted_sessions().await?;
        let open = self.core.store.open_calls(None).await?.into_iter();
        ids.extend(open.filter(|it| it.runner != EXTERNAL_RUNNER).map(|it| it.session_id));
        let recover = |id: String| async move {
            match self.session(&id).await {
                Ok(_) | Err(SessionError::Store(StoreError::Elsewhere(_))) => {}
                Err(error) => tracing::warn!(session = id, "not recovered: {error}"),
            }
        };
        futures::stream::iter(ids).for_each_concurrent(RECOVERED_AT_ONCE, recover).await;
        Ok(())
    }

    /// Denies what is pending, stores everything and ends the agents. The sessions stay open in
    /// the store, so the next server has them back.
    pub async fn shutdown(&self) {
        let sessions = self.registry.close().await;
        let suspended: Vec<_> =
            sessions.iter().map(|session| session.request(Message::Suspend)).collect();
        for agent in suspended {
            if let Ok(Some(agent)) = agent.await {
                let _ = agent.await;
            }
        }
    }

    /// One page of what is pending: up to `limit`, at most 1,000, after a page's `next`.
    pub fn inbox(&self, after: Option<u64>, limit: Option<usize>) -> InboxPage {
        self.core.inbox.page(after, limit, None)
    }

    /// Follows the inbox. A subscriber is a viewer; see [`approver`](Self::approver).
    pub fn subscribe_inbox(&self) -> InboxSubscription {
        InboxSubscription::new(self.core.inbox.clone(), None)
    }
}
