//! The task that owns one session.
//!
//! It handles one message at a time, so no two verdicts or changes interleave. Handlers only
//! stage what they do; `outbox` stores it, and only then tells anyone.

mod agent;
mod calls;
mod classifying;
mod commands;
mod message;
mod outbox;
mod own_rules;
mod recovery;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use askfirst_gate::{Asker, Desk};
use askfirst_wire::{EventBody, Status};
use futures::StreamExt;
use futures::channel::mpsc;
use parking_lot::Mutex;

use self::agent::{Phase, Run};
use self::classifying::Classifying;
pub(crate) use self::message::{
    Command, Letter, Mailbox, Message, Reply, Report, Response, Waiter,
};
use self::outbox::{Outbox, Step};
use self::own_rules::OwnRules;
use crate::checkpoints::Running;
use crate::core::Core;
use crate::feed::Feed;
use crate::rule_book::Workspace;
use crate::session::Shared;
use crate::{Session, SessionError, SessionRecord, SessionState, StoredSession, now_ms};

/// How many messages may share one write.
const MESSAGES_PER_WRITE: usize = 256;

struct Actor {
    shared: Arc<Shared>,
    /// Weak, so that the task ends with its last handle.
    mailbox: Weak<Mailbox>,
    record: Arc<SessionRecord>,
    /// The session's place at the gate, which decides every call.
    desk: Desk<Waiter>,
    workspace: Arc<Workspace>,
    own_rules: OwnRules,
    classifying: Classifying,
    run: Run,
    outbox: Outbox,
    /// When the message at hand was sent. It is judged by rules that are at least that new.
    sent_at: Instant,
}

/// Starts the task of a session that the store has granted. `barred` says why today's
/// configuration does not let it run.
pub(crate) fn spawn(
    core: Arc<Core>,
    stored: StoredSession,
    barred: Option<SessionError>,
) -> Session {
    let StoredSession { record, mark, .. } = stored;
    let record = Arc::new(record);
    let (config, traits) = (&record.config, core.traits_of(&record.config));
    let (sender, receiver) = mpsc::unbounded();
    let mailbox = Arc::new(sender);
    let workspace = core.rules.join(config, Arc::downgrade(&mailbox));
    let shared = Arc::new(Shared {
        id: record.id.clone(),
        core,
        feed: Mutex::new(Feed::new(record.clone(), mark, traits)),
        approvers: Arc::default(),
        tickets: AtomicU64::new(0),
        has_session_rules: AtomicBool::new(false),
        is_settled: AtomicBool::new(mark.pending_from.is_none()),
        running: Running::default(),
    });
    let asker = Asker {
        session: record.id.clone(),
        person: config.person.clone(),
        agent: config.runner.clone(),
        authority: config.authority,
        questions: config.questions,
        fixed_input: traits.fixed_input,
        ..Asker::default()
    };
    let mut actor = Box::new(Actor {
        shared: shared.clone(),
        mailbox: Arc::downgrade(&mailbox),
        desk: Desk::new(workspace.last_snapshot(), asker, config.waiting()),
        workspace,
        own_rules: OwnRules::default(),
        classifying: Classifying::default(),
        run: Run::new(traits, mark.status, barred),
        outbox: Outbox::after(mark),
        record,
        sent_at: Instant::now(),
    });
    actor.apply_own_rules();
    tokio::spawn(actor.run(receiver));
    Session { shared, mailbox }
}

impl Actor {
    async fn run(mut self: Box<Self>, mut mailbox: mpsc::UnboundedReceiver<Letter>) {
        loop {
            let first = match self.desk.next_deadline() {
                None => Ok(mailbox.next().await),
                Some(deadline) => {
                    let wait = deadline.saturating_sub(now_ms());
                    tokio::time::timeout(Duration::from_millis(wait), mailbox.next()).await
                }
            };
            let first = match first {
                Ok(None) => return,
                Ok(first) => first,
                Err(_deadline) => None,
            };
            // Boxed, so that a session that waits does not hold the handlers' state.
            Box::pin(self.turn(first, &mut mailbox)).await;
        }
    }

    async fn turn(&mut self, first: Option<Letter>, mailbox: &mut mpsc::UnboundedReceiver<Letter>) {
        let expired = self.desk.expire();
        if !expired.is_empty() {
            self.stage_all(expired);
        }
        let queued = std::iter::from_fn(|| mailbox.try_recv().ok());
        for (message, sent_at) in first.into_iter().chain(queued).take(MESSAGES_PER_WRITE) {
            self.sent_at = sent_at;
            self.handle(message).await;
        }
        // A failure has been turned into denials and a pending save.
        let _ = self.flush().await;
    }

    async fn handle(&mut self, message: Message) {
        match message {
            Message::Begin { prompt, start_agent, reply } => {
                let result = self.begin(prompt, start_agent);
                self.reply(reply, result);
            }
            Message::Recover { stored_authority, reply } => {
                let result = self.recover(stored_authority).await;
                self.reply(reply, result);
            }
            Message::Ask(ask) => self.submit(*ask).await,
            Message::Classified(ticket, verdict) => self.classified(ticket, verdict).await,
            Message::Withdraw(ticket) => self.withdraw(ticket),
            Message::WithdrawWhere(matches) => self.allowed_elsewhere(&*matches),
            Message::WithdrawAllOf(agent_id) => self.denied_elsewhere(agent_id),
            Message::Report(report) => self.take_report(report).await,
            Message::AgentEnded(result) => self.agent_ended(result),
            Message::Respond { request_id, response, caller, reply } => {
                self.respond(&request_id, response, caller, reply).await;
            }
            Message::Command(command, reply) => {
                let result = self.command(command).await;
                self.reply(reply, result);
            }
            Message::StartRun { text, request_id, reply } => {
                let result = self.start_run(text, request_id);
                self.reply(reply, result);
            }
            Message::AddRules(rules, reply) => {
                let result = self.add_session_rules(rules);
                self.settle_covered().await;
                self.reply(reply, result);
            }
            Message::RemoveRule(id, reply) => {
                let result = self.own_rules.forget(&id);
                self.apply_own_rules();
                self.reply(reply, result);
            }
            Message::ListRules(reply) => {
                let rules = self.own_rules.remembered();
                self.reply(reply, Ok(rules));
            }
            Message::RulesChanged => self.settle_covered().await,
            Message::Preview(call, way, reply) => {
                let refreshed = self.refresh().await;
                let _ = reply.send(refreshed.map(|()| self.desk.judge(&call, way)));
            }
            Message::State(reply) => {
                let _ = self.flush().await;
                let _ = reply.send(Ok(self.state()));
            }
            Message::Flush(reply) => self.reply(reply, Ok(())),
            Message::Suspend(reply) => {
                let agent = self.suspend();
                self.reply(reply, Ok(agent));
            }
        }
        self.update_status();
    }

    fn core(&self) -> &Arc<Core> {
        &self.shared.core
    }

    fn handle_to_self(&self) -> Option<Session> {
        Some(Session { shared: self.shared.clone(), mailbox: self.mailbox.upgrade()? })
    }

    fn record_mut(&mut self) -> &mut SessionRecord {
        self.outbox.record_changed = true;
        Arc::make_mut(&mut self.record)
    }

    fn emit(&mut self, event: EventBody) {
        self.outbox.emit(event);
    }

    /// Replies once all that is staged has been published.
    fn reply<T: Send + 'static>(&mut self, reply: Reply<T>, result: Result<T, SessionError>) {
        self.outbox.push(Step::Then(Box::new(move || drop(reply.send(result)))));
    }

    /// Hands the gate the rules that hold for this session alone.
    fn apply_own_rules(&mut self) {
        let rules = self.own_rules.sets(&self.record.config);
        self.desk.change_asker(|asker| asker.rules = rules);
        let has_rules = self.own_rules.has_remembered();
        self.shared.has_session_rules.store(has_rules, std::sync::atomic::Ordering::Relaxed);
    }

    fn update_status(&mut self) {
        let status = match self.run.phase {
            Phase::Ended(status) => status,
            _ if self.outbox.pending().len() > 0 => Status::AwaitingApproval,
            Phase::Starting => Status::Starting,
            Phase::Running | Phase::Aborting => Status::Running,
            Phase::Idle | Phase::Suspended => Status::Idle,
        };
        self.outbox.set_status(status);
    }

    fn state(&self) -> SessionState {
        SessionState {
            info: self.record.info(self.outbox.mark, self.outbox.pending().len(), self.run.traits),
            pending: self.outbox.pending().cloned().collect(),
            last_approval: self.outbox.last_approval.clone(),
            is_running: self.run.is_running(),
            finished_runs: self.run.finished,
            has_pending_save: self.outbox.has_pending_save(),
        }
    }
}
