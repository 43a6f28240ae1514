//! The task that owns one session.
//!
//! It handles one message at a time, so no two verdicts or changes interleave. Handlers only
//! stage what they do; `outbox` stores it, and only then tells anyone.

mod agent;
mod answers;
mod calls;
mod card;
mod classify;
mod commands;
mod message;
mod outbox;
mod recovery;
mod rules;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use askfirst_approval::{Approvals, RequestId};
use askfirst_policy::{Rule, RuleList};
use askfirst_wire::{EventBody, RememberedRule, Status};
use futures::StreamExt;
use futures::channel::mpsc;
use parking_lot::Mutex;

use self::agent::Agent;
use self::calls::Held;
pub(crate) use self::message::{Ask, Command, Mailbox, Message, Reply, Report, Response};
use self::outbox::{Outbox, Step};
use crate::basis::Basis;
use crate::core::Core;
use crate::feed::Feed;
use crate::project_rules::Project;
use crate::session::Shared;
use crate::{
    EXTERNAL_RUNNER, LastApproval, Mark, RunnerTraits, Session, SessionError, SessionRecord,
    SessionState, StoredSession, now_ms,
};

/// How many messages may share one write.
const MESSAGES_PER_WRITE: usize = 256;

struct Actor {
    shared: Arc<Shared>,
    /// Weak, so that the task ends with its last handle.
    mailbox: Weak<Mailbox>,
    record: Arc<SessionRecord>,
    /// The state after the last event that was published.
    mark: Mark,
    outbox: Outbox,

    basis: Arc<Basis>,
    project: Arc<Project>,
    remembered: Vec<(RememberedRule, Rule)>,
    agent_rules: Vec<(RuleList, Rule)>,

    approvals: Approvals<Box<Held>>,
    /// Random, so that an answer from before a restart cannot hit a new request.
    request_prefix: String,
    requests_by_ticket: BTreeMap<u64, RequestId>,
    /// The `announced_after` of a request whose answer is being carried out.
    settling_after: Option<u64>,
    classifying: BTreeMap<u64, classify::InFlight>,
    prompts: VecDeque<String>,
    last_approval: Option<LastApproval>,
    /// Permits of an earlier value are void.
    epoch: Arc<AtomicU64>,

    agent: Option<Agent>,
    traits: RunnerTraits,
    /// Why today's configuration does not let this restored session run.
    barred: Option<SessionError>,
    phase: Phase,
    finished_runs: u64,
    /// The status as of the last staged event.
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// The first prompt is sent, and the agent has not spoken yet.
    Starting,
    Running,
    /// Interrupted, and the agent has not stopped yet.
    Aborting,
    /// The server is stopping. The session will be back, idle.
    Suspended,
    Ended(Status),
}

/// Starts the task of a session that the store has granted.
pub(crate) fn spawn(
    core: Arc<Core>,
    stored: StoredSession,
    barred: Option<SessionError>,
) -> Session {
    let StoredSession { record, mark } = stored;
    let record = Arc::new(record);
    let config = &record.config;
    let (sender, receiver) = mpsc::unbounded();
    let mailbox = Arc::new(sender);
    let shared = Arc::new(Shared {
        id: record.id.clone(),
        core: core.clone(),
        feed: Mutex::new(Feed::new(record.clone(), mark)),
        approvers: Arc::default(),
        tickets: AtomicU64::new(0),
        has_session_rules: AtomicBool::new(false),
        is_settled: AtomicBool::new(mark.pending_from.is_none()),
    });
    let mut actor = Box::new(Actor {
        shared: shared.clone(),
        mailbox: Arc::downgrade(&mailbox),
        mark,
        outbox: Outbox::default(),
        project: core.projects.get(&config.workspace),
        remembered: Vec::new(),
        agent_rules: Vec::new(),
        approvals: Approvals::new(config.waiting()),
        request_prefix: crate::short_random_id() + "-",
        requests_by_ticket: BTreeMap::new(),
        settling_after: None,
        classifying: BTreeMap::new(),
        prompts: VecDeque::new(),
        last_approval: None,
        epoch: Arc::default(),
        agent: None,
        traits: core.config.runners.get(&config.runner).map(|it| it.traits()).unwrap_or_default(),
        barred,
        finished_runs: 0,
        phase: if mark.status.is_final() { Phase::Ended(mark.status) } else { Phase::Idle },
        status: mark.status,
        basis: Arc::new(Basis {
            core,
            authority: config.authority,
            questions: config.questions,
            workspace: config.workspace.clone(),
            remote: config.runner == EXTERNAL_RUNNER && !config.workspace.is_dir(),
            project_rules: Arc::default(),
            session_rules: Arc::default(),
            agent_files: Vec::new(),
        }),
        record,
    });
    actor.project.join(Arc::downgrade(&mailbox));
    actor.rebuild_session_rules();
    tokio::spawn(actor.run(receiver));
    Session { shared, mailbox }
}

impl Actor {
    async fn run(mut self: Box<Self>, mut mailbox: mpsc::UnboundedReceiver<Message>) {
        loop {
            let first = match self.approvals.next_deadline() {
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

    async fn turn(
        &mut self,
        first: Option<Message>,
        mailbox: &mut mpsc::UnboundedReceiver<Message>,
    ) {
        let expired = self.approvals.expire(now_ms());
        if !expired.is_empty() {
            self.settle_unanswered(expired);
        }
        let queued = std::iter::from_fn(|| mailbox.try_recv().ok());
        for message in first.into_iter().chain(queued).take(MESSAGES_PER_WRITE) {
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
            Message::Ask(ask) => self.judge(ask).await,
            Message::Classified(ticket, verdict) => self.classified(ticket, verdict).await,
            Message::Withdraw(ticket) => self.withdraw(ticket),
            Message::WithdrawWhere(matches) => self.withdraw_where(&*matches),
            Message::WithdrawAllOf(agent_id) => self.withdraw_all_of(agent_id),
            Message::Report(report) => self.take_report(report).await,
            Message::AgentEnded(result) => self.agent_ended(result),
            Message::Respond { request_id, response, client, reply } => {
                self.respond(&request_id, response, client, reply).await;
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
                let result = self.remove_session_rule(&id);
                self.reply(reply, result);
            }
            Message::ListRules(reply) => {
                let rules = self.remembered.iter().map(|(rule, _)| rule.clone()).collect();
                self.reply(reply, Ok(rules));
            }
            Message::ProjectRulesAdded => self.settle_covered().await,
            Message::Basis(reply) => {
                let basis = self.refresh_basis().await.map(|()| self.basis.clone());
                let _ = reply.send(basis);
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
        self.outbox.push(Step::Event(event));
    }

    /// Replies once all that is staged has been published.
    fn reply<T: Send + 'static>(&mut self, reply: Reply<T>, result: Result<T, SessionError>) {
        self.outbox.push(Step::Then(Box::new(move || drop(reply.send(result)))));
    }

    fn void_permits(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
    }

    fn sync_approvers(&mut self) {
        let counts = [&self.shared.approvers, &self.core().approvers];
        let present = counts.iter().any(|count| count.load(Ordering::SeqCst) > 0);
        self.approvals.set_approver_present(present);
    }

    fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Starting | Phase::Running | Phase::Aborting)
    }

    fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Suspended | Phase::Ended(_))
    }

    fn update_status(&mut self) {
        let status = match self.phase {
            Phase::Ended(status) => status,
            _ if !self.approvals.is_empty() => Status::AwaitingApproval,
            Phase::Starting => Status::Starting,
            Phase::Running | Phase::Aborting => Status::Running,
            Phase::Idle | Phase::Suspended => Status::Idle,
        };
        if std::mem::replace(&mut self.status, status) != status {
            self.emit(EventBody::StatusChanged { status });
        }
    }

    fn state(&self) -> SessionState {
        SessionState {
            info: self.record.info(self.mark, self.approvals.len()),
            pending: self.approvals.iter().map(|(_, it)| it.request.card.clone()).collect(),
            last_approval: self.last_approval.clone(),
            is_running: self.is_running(),
            finished_runs: self.finished_runs,
            has_pending_save: self.outbox.has_pending_save(),
        }
    }
}
