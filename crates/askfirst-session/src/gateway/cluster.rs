//! The gateway's part among several servers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use askfirst_wire::{GateWithdrawal, RememberedRule};
use tokio::sync::mpsc;

use super::Gateway;
use super::team::session_of;
use crate::actor::{Command, Message};
use crate::cluster::{Channel, Circle, News, Peers, Question, ServerId, Word};
use crate::inbox::Place;
use crate::{Approver, SessionError, StoreError};

/// How long a dead server's heir has to say how its requests ended. The rest just leave the inbox.
const HEIR_PATIENCE: Duration = Duration::from_secs(2);

impl Gateway {
    /// This server's connection to the other servers, if they share its store.
    pub fn peers(&self) -> Option<&Arc<dyn Peers>> {
        self.core.circle.as_ref().map(|circle| &circle.peers)
    }

    /// Waits until the [`inbox`](Self::inbox) shows all that any server has told a client so far.
    pub async fn hear_from_peers(&self) {
        if let Some(circle) = &self.core.circle {
            circle.ask(Question::Anything).await;
        }
    }

    /// Refuses a request that waits on another server.
    ///
    /// # Errors
    /// [`StoreError::Elsewhere`], with that server.
    pub fn check_waits_here(&self, request_id: &str) -> Result<(), SessionError> {
        let holder = self.core.inbox.holder_of(request_id);
        holder.map_or(Ok(()), |server| Err(StoreError::Elsewhere(server).into()))
    }

    /// Refuses a session that is on another server. One that does not exist passes.
    ///
    /// # Errors
    /// [`StoreError::Elsewhere`], or the store that the servers share failed.
    pub async fn check_runs_here(&self, id: &str) -> Result<(), SessionError> {
        if self.core.circle.is_none() {
            return Ok(());
        }
        match self.session(id).await {
            Ok(_) | Err(SessionError::SessionNotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Refuses a withdrawal whose session is on another server.
    ///
    /// # Errors
    /// As for [`check_runs_here`](Self::check_runs_here).
    pub async fn check_withdraws_here(
        &self,
        withdrawal: &GateWithdrawal,
    ) -> Result<(), SessionError> {
        let id = Self::gate_session_id(&withdrawal.session);
        self.check_runs_here(&session_of(withdrawal.person.as_deref(), id)).await
    }

    /// The rules of the sessions on other servers, by server.
    pub(super) async fn session_rules_elsewhere(&self) -> Vec<(ServerId, Vec<RememberedRule>)> {
        match &self.core.circle {
            Some(circle) => circle.ask(Question::SessionRules).await,
            None => Vec::new(),
        }
    }

    pub(super) fn follow_peers(&self) {
        if let Some(circle) = self.core.circle.clone() {
            let news = circle.peers.subscribe(Channel::Gateway);
            circle.say(None, &Word::Hello);
            let follower = Follower { gateway: self.clone(), circle, approvers: HashMap::new() };
            tokio::spawn(follower.run(news));
        }
    }

    async fn take_over(&self) {
        if let Err(error) = self.recover().await {
            tracing::error!("cannot settle what another server left pending: {error}");
        }
    }
}

struct Follower {
    gateway: Gateway,
    circle: Arc<Circle>,
    /// One for each server that has an approver of every session.
    approvers: HashMap<ServerId, Approver>,
}

impl Follower {
    async fn run(mut self, mut news: mpsc::UnboundedReceiver<News>) {
        while let Some(news) = news.recv().await {
            match news {
                News::Message(from, json) => match serde_json::from_slice(&json) {
                    Ok(word) => self.hear(from, word, json.len()),
                    Err(error) => tracing::warn!("server {from} cannot be understood: {error}"),
                },
                News::Connected => {
                    self.circle.say(None, &Word::Hello);
                    self.say_all_again();
                }
                News::Gone(server) => self.bury(server),
                News::Mended => self.save_all(),
                // After a cut, the next call finds out at once whether the rules can still be read.
                News::RulesChanged | News::Cut => self.gateway.rules_changed(),
                News::Reconnected(_) => {}
            }
        }
    }

    fn hear(&mut self, from: ServerId, word: Word, bytes: usize) {
        let core = &self.gateway.core;
        match word {
            Word::Hello => self.say_all_again(),
            Word::Listed(number, entry) => {
                core.inbox.mirror(Place { number, holder: from }, entry, bytes)
            }
            Word::Settled(number, resolution) => {
                core.inbox.unmirror(Place { number, holder: from }, resolution)
            }
            Word::Holds(places) => core.inbox.keep_only(from, &places),
            Word::Recovered(resolution) => core.inbox.unmirror_by_id(resolution),
            Word::HasApprover(true) => {
                drop(self.approvers.insert(from, Approver::join(&core.approvers)))
            }
            Word::HasApprover(false) => drop(self.approvers.remove(&from)),
            Word::Ask(number, question) => {
                let (gateway, circle) = (self.gateway.clone(), self.circle.clone());
                tokio::spawn(async move {
                    let rules = match question {
                        Question::Anything => Vec::new(),
                        Question::SessionRules => gateway.own_session_rules().await,
                    };
                    circle.say(Some(from), &Word::Answer(number, rules));
                });
            }
            Word::Answer(number, rules) => self.circle.take_answer(number, (from, rules)),
        }
    }

    fn say_all_again(&self) {
        self.gateway.core.inbox.say_all_again();
        self.circle.count_approvers(0);
    }

    fn bury(&mut self, server: ServerId) {
        self.approvers.remove(&server);
        let gateway = self.gateway.clone();
        tokio::spawn(async move {
            gateway.take_over().await;
            tokio::time::sleep(HEIR_PATIENCE).await;
            gateway.core.inbox.keep_only(server, &[]);
        });
    }

    /// Stores what the sessions could not, and settles what could not be taken over.
    fn save_all(&self) {
        for session in self.gateway.registry.all() {
            drop(session.request(|reply| Message::Command(Command::Save, reply)));
        }
        let gateway = self.gateway.clone();
        tokio::spawn(async move {
            gateway.catch_up().await;
            gateway.take_over().await;
        });
    }
}
