//! Which sessions are in memory, and how they get there.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use super::Gateway;
use crate::actor::{self, Message};
use crate::core::{blocking, outliving_the_caller};
use crate::{Session, SessionConfig, SessionError, SessionRecord, StoredSession, now_ms};

#[derive(Default)]
pub(super) struct Registry {
    live: RwLock<HashMap<String, Session>>,
    /// The ids that are entering or leaving, so that no session ever has two tasks.
    in_doorway: Mutex<Doorway>,
    doorway_freed: Notify,
}

#[derive(Default)]
struct Doorway {
    ids: HashSet<String>,
    is_stopping: bool,
}

/// One session's turn in the doorway. Other sessions pass meanwhile.
struct Turn<'a>(&'a Registry, &'a str);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.in_doorway.lock().ids.remove(self.1);
        self.0.doorway_freed.notify_waiters();
    }
}

/// What a new session starts with.
pub(super) struct NewSession {
    pub(super) config: SessionConfig,
    pub(super) title: Option<String>,
    pub(super) prompt: Option<String>,
    pub(super) start_agent: bool,
}

impl Registry {
    pub(super) fn all(&self) -> Vec<Session> {
        self.live.read().values().cloned().collect()
    }

    /// Lets no further session in, and gives those that are here.
    pub(super) async fn close(&self) -> Vec<Session> {
        self.in_doorway.lock().is_stopping = true;
        self.wait_until(|doorway| doorway.ids.is_empty()).await;
        self.all()
    }

    async fn take_turn<'a>(&'a self, id: &'a str) -> Turn<'a> {
        self.wait_until(|doorway| doorway.ids.insert(id.to_owned())).await;
        Turn(self, id)
    }

    async fn wait_until(&self, is_done: impl Fn(&mut Doorway) -> bool) {
        loop {
            let freed = self.doorway_freed.notified();
            if is_done(&mut self.in_doorway.lock()) {
                return;
            }
            freed.await;
        }
    }

    pub(super) fn get(&self, id: &str) -> Option<Session> {
        self.live.read().get(id).cloned()
    }

    fn make_room(&self, limit: usize) -> Result<(), SessionError> {
        let mut live = self.live.write();
        if live.len() >= limit {
            live.retain(|_, session| {
                let feed = session.shared.feed.lock();
                // An agent, a subscriber and a waiting caller each hold a handle.
                Arc::strong_count(&session.mailbox) > 1
                    || session.shared.has_session_rules.load(Ordering::Relaxed)
                    || feed.pending > 0
                    || !feed.unsaved.is_empty()
            });
        }
        match live.len() < limit {
            true => Ok(()),
            false => Err(SessionError::Unavailable(format!(
                "{limit} sessions are in use, which is the server's limit: close some"
            ))),
        }
    }
}

impl Gateway {
    /// Finds the session with this id in memory or in the store, or else creates the one that
    /// `describe` gives. With no id, the session gets a new one.
    pub(super) async fn find_or_create(
        &self,
        id: Option<String>,
        describe: impl FnOnce(&Self) -> Result<NewSession, SessionError> + Send + 'static,
    ) -> Result<Session, SessionError> {
        let (session, ready) = match id.as_ref().and_then(|id| self.registry.get(id)) {
            Some(session) => (session, None),
            None => outliving_the_caller(self.clone().enter(id, describe)).await?,
        };
        match ready {
            Some(ready) => ready.await.unwrap_or(Err(SessionError::Closed))?,
            // Another caller is bringing it back, and its dead requests may not be settled yet.
            None if !session.shared.is_settled.load(Ordering::Acquire) => {
                session.request(Message::Flush).await?;
            }
            None => {}
        }
        Ok(session)
    }

    async fn enter(
        self,
        id: Option<String>,
        describe: impl FnOnce(&Self) -> Result<NewSession, SessionError> + Send + 'static,
    ) -> Result<(Session, Option<Ready>), SessionError> {
        let (is_new, id) = (id.is_none(), id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
        let _turn = self.registry.take_turn(&id).await;
        if let Some(session) = self.registry.get(&id) {
            return Ok((session, None));
        }
        if self.registry.in_doorway.lock().is_stopping {
            return Err(SessionError::Unavailable("the server is stopping".to_owned()));
        }
        let (reply, ready) = tokio::sync::oneshot::channel();
        let make_room = || self.registry.make_room(self.core.config.limits.sessions);
        let found = if is_new { None } else { self.core.store.claim_session(id.clone()).await? };
        let (stored, barred, first) = match found {
            Some(mut stored) => {
                make_room()?;
                let stored_authority = stored.record.config.authority;
                let barred = self.core.readmit(&mut stored.record.config).err();
                (stored, barred, Message::Recover { stored_authority, reply })
            }
            None => {
                let gateway = self.clone();
                let NewSession { config, title, prompt, start_agent } =
                    blocking(move || describe(&gateway)).await?;
                make_room()?;
                let record = SessionRecord {
                    id: id.clone(),
                    created_at: now_ms(),
                    config,
                    title,
                    ..SessionRecord::default()
                };
                self.core.store.create_session(record.clone()).await?;
                (
                    StoredSession { record, ..StoredSession::default() },
                    None,
                    Message::Begin { prompt, start_agent, reply },
                )
            }
        };
        let session = actor::spawn(self.core.clone(), stored, barred);
        session.send(first);
        self.registry.live.write().insert(id.clone(), session.clone());
        Ok((session, Some(ready)))
    }

    pub(super) async fn remove(&self, session: &Session) -> Result<(), SessionError> {
        let _turn = self.registry.take_turn(session.id()).await;
        let is_current = |it: Session| Arc::ptr_eq(&it.mailbox, &session.mailbox);
        if !self.registry.get(session.id()).is_some_and(is_current) {
            return Err(SessionError::SessionNotFound);
        }
        self.core.store.remove_session(session.id().to_owned()).await?;
        self.registry.live.write().remove(session.id());
        Ok(())
    }
}

type Ready = tokio::sync::oneshot::Receiver<Result<(), SessionError>>;
