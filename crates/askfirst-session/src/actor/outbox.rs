//! Stores what the handlers staged, and only then publishes events, wakes waiters and replies.
//!
//! When the write fails, every allow in it becomes a deny, and the rest waits in memory for the
//! next write.

use std::sync::{Arc, OnceLock};

use askfirst_wire::{
    Behavior, DecisionRecord, Event, EventBody, InboxEntry, Outcome, PermissionRequest, Resolution,
};

use super::message::Waiter;
use super::{Actor, Reply};
use crate::permit::Grant;
use crate::{
    AgentCommand, AgentError, Batch, Chunk, Denial, LastApproval, LogWrite, Mark, Permit, Screened,
    SessionError, SessionRecord, StoreError, now_ms,
};

/// A session fails once this much of its transcript could not be stored.
const UNSAVED_BYTES: usize = 64 * 1024 * 1024;

/// A request's place in the inbox, once it is published there.
pub(super) type Listing = Arc<OnceLock<u64>>;

#[derive(Default)]
pub(super) struct Outbox {
    steps: Vec<Step>,
    pub(super) record_changed: bool,
    pub(super) durable: bool,
    /// Write even if nothing new is staged.
    pub(super) retry: bool,
    unsaved: Option<Box<Batch>>,
}

pub(super) enum Step {
    Event(EventBody),
    Requested(Arc<PermissionRequest>, Listing),
    Ruling(Box<Ruling>),
    Log(LogWrite),
    Tell(AgentCommand),
    /// Tells a client whether its allow was logged.
    ConfirmLogged(Reply<()>),
    Then(Box<dyn FnOnce() + Send>),
}

/// The request that a ruling settles.
pub(super) struct Subject {
    pub(super) request_id: String,
    pub(super) listing: Option<Listing>,
    pub(super) waited_ms: u64,
}

/// A verdict on its way to the log and then to its waiter.
pub(super) struct Ruling {
    entry: DecisionRecord,
    subject: Option<Subject>,
    outcome: Outcome,
    /// The grant with the epoch that it was made in; `Ok(None)` leaves the call to the agent.
    result: Result<Option<(Box<Grant>, u64)>, Denial>,
    waiter: Option<Waiter>,
}

impl Ruling {
    pub(super) fn allowed(
        entry: DecisionRecord,
        subject: Option<Subject>,
        grant: (Box<Grant>, u64),
        outcome: Outcome,
        waiter: Waiter,
    ) -> Self {
        Self { subject, outcome, result: Ok(Some(grant)), ..Self::left_to_agent(entry, waiter) }
    }

    pub(super) fn left_to_agent(mut entry: DecisionRecord, waiter: Waiter) -> Self {
        entry.verdict = Behavior::Allow;
        Self {
            entry,
            subject: None,
            outcome: Outcome::AllowedOnce,
            result: Ok(None),
            waiter: Some(waiter),
        }
    }

    pub(super) fn denied(
        entry: DecisionRecord,
        subject: Option<Subject>,
        denial: Denial,
        waiter: Option<Waiter>,
    ) -> Self {
        let mut ruling = Self { entry, subject, outcome: denial.outcome, result: Ok(None), waiter };
        ruling.deny(denial);
        ruling
    }

    /// The agent says that its own prompt let the call run. The log says so too, but its word is no
    /// decision of ours, so the waiter gets no permit.
    pub(super) fn allowed_by_agent(
        entry: DecisionRecord,
        subject: Subject,
        waiter: Waiter,
    ) -> Self {
        let denial = Denial::by_policy("Allowed in the agent's own prompt", Outcome::Cancelled);
        let mut ruling = Self::denied(entry, Some(subject), denial, Some(waiter));
        (ruling.entry.verdict, ruling.outcome) = (Behavior::Allow, Outcome::AllowedOnce);
        ruling
    }

    fn deny(&mut self, denial: Denial) {
        self.entry.verdict = Behavior::Deny;
        self.entry.resolved_by = denial.resolved_by;
        self.entry.decided_by.reason = Some(denial.message.clone());
        self.outcome = denial.outcome;
        self.result = Err(denial);
    }

    fn resolution(&self) -> Option<Resolution> {
        Some(Resolution {
            request_id: self.subject.as_ref()?.request_id.clone(),
            behavior: self.entry.verdict,
            resolved_by: self.entry.resolved_by,
            outcome: self.outcome,
            message: self.result.as_ref().err().map(|denial| denial.message.clone()),
        })
    }

    fn log_write(&self) -> LogWrite {
        match self.result {
            Ok(None) => LogWrite::Provisional(self.entry.clone()),
            _ => LogWrite::Final(self.entry.clone()),
        }
    }
}

impl Outbox {
    pub(super) fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub(super) fn extend(&mut self, steps: impl IntoIterator<Item = Step>) {
        self.steps.extend(steps);
    }

    pub(super) fn has_pending_save(&self) -> bool {
        self.unsaved.is_some()
    }
}

/// The staged steps as they go to the store.
#[derive(Default)]
struct Draft {
    events: Vec<Event>,
    log: Vec<LogWrite>,
}

impl Actor {
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        let mut steps = std::mem::take(&mut self.outbox.steps);
        let Draft { mut events, log } = self.draft(&mut steps);
        let mut written = self.chunk_of(&events);
        let is_new = written.is_some() || !log.is_empty() || self.outbox.record_changed;
        let is_retry = std::mem::take(&mut self.outbox.retry) && self.outbox.has_pending_save();

        let mut result = Ok(());
        if is_new || is_retry {
            let mut batch = self.outbox.unsaved.take().map(|batch| *batch).unwrap_or_default();
            let earlier = (batch.chunks.len(), batch.log.len());
            batch.session_id.clone_from(&self.record.id);
            batch.durable |= std::mem::take(&mut self.outbox.durable);
            batch.record = self.outbox.record_changed.then(|| Box::new((*self.record).clone()));
            batch.chunks.extend(written.clone());
            batch.log.extend(log);
            match self.core().journal.write(batch).await {
                Ok(()) => self.outbox.record_changed = false,
                Err((mut batch, error)) => {
                    tracing::error!(session = self.record.id, "{error}");
                    batch.chunks.truncate(earlier.0);
                    batch.log.truncate(earlier.1);
                    batch.log.extend(revoke_allows(&mut steps, &mut events, &error));
                    written = self.chunk_of(&events);
                    batch.chunks.extend(written.clone());
                    self.outbox.unsaved = Some(Box::new(batch));
                    result = Err(error);
                }
            }
        }
        let bytes = written.as_ref().map_or(0, |(chunk, _)| chunk.text.len());
        // Listed first, so that whoever hears of a request can find it in the inbox.
        self.update_inbox(&steps, bytes);
        self.publish(written, &events);
        for step in steps {
            self.deliver(step, &result);
        }
        if let Err(error) = &result {
            self.fail_if_too_much_is_unsaved(error);
        }
        result
    }

    /// Stores a record that is not in effect yet. A failure leaves nothing to retry.
    pub(super) async fn store_record(&mut self, record: SessionRecord) -> Result<(), SessionError> {
        let session_id = record.id.clone();
        let batch =
            Batch { session_id, record: Some(Box::new(record)), durable: true, ..Batch::default() };
        self.core().journal.write(batch).await.map_err(|(_, error)| error.into())
    }

    /// Numbers the events. Their bodies move out of `steps`.
    fn draft(&self, steps: &mut Vec<Step>) -> Draft {
        let (mut draft, ts) = (Draft::default(), now_ms());
        for step in std::mem::replace(steps, Vec::with_capacity(steps.len())) {
            let body = match step {
                Step::Event(body) => Some(body),
                step => {
                    let body = match &step {
                        Step::Requested(request, _) => {
                            Some(EventBody::PermissionRequested { request: request.clone() })
                        }
                        Step::Ruling(ruling) => {
                            ruling.resolution().map(EventBody::PermissionResolved)
                        }
                        _ => None,
                    };
                    draft.log.extend(log_write(&step));
                    steps.push(step);
                    body
                }
            };
            let seq = self.mark.last_seq + 1 + draft.events.len() as u64;
            draft.events.extend(body.map(|body| Event { body, seq, ts }));
        }
        draft
    }

    fn chunk_of(&self, events: &[Event]) -> Option<(Chunk, Mark)> {
        let last = events.last()?;
        let oldest =
            self.approvals.iter().next().map(|(_, pending)| pending.request.announced_after);
        // A request may have left the machine while its resolution is not staged yet.
        let pending_from = oldest.into_iter().chain(self.settling_after).min();
        let mark = Mark { last_seq: last.seq, last_ts: last.ts, status: self.status, pending_from };
        Some((Chunk::of(events)?, mark))
    }

    fn update_inbox(&self, steps: &[Step], bytes: usize) {
        let inbox = &self.core().inbox;
        for step in steps {
            match step {
                Step::Requested(request, listing) => {
                    let entry = InboxEntry {
                        session_id: self.record.id.clone(),
                        runner: self.record.config.runner.clone(),
                        cwd: self.project.key.clone(),
                        title: self.record.title.clone(),
                        request: request.clone(),
                    };
                    listing.get_or_init(|| inbox.add(entry, bytes));
                }
                Step::Ruling(ruling) => {
                    let place = ruling.subject.as_ref().and_then(|it| it.listing.as_ref()?.get());
                    if let Some(place) = place {
                        inbox.remove(*place, || ruling.resolution());
                    }
                }
                _ => {}
            }
        }
    }

    fn publish(&mut self, written: Option<(Chunk, Mark)>, events: &[Event]) {
        let mut feed = self.shared.feed.lock();
        feed.record = self.record.clone();
        feed.pending = self.approvals.len();
        let unsaved = self.outbox.unsaved.iter().flat_map(|batch| &batch.chunks);
        feed.unsaved = unsaved.map(|(chunk, _)| chunk.clone()).collect();
        let Some((chunk, mark)) = written else { return };
        (self.mark, feed.mark) = (mark, mark);
        feed.publish(&chunk);
        drop(feed);

        let observers = self.shared.core.observers.read();
        if !observers.is_empty() {
            let info = self.record.info(mark, self.approvals.len());
            for event in events {
                observers.iter().for_each(|observer| observer.event(&info, event));
            }
        }
    }

    fn deliver(&mut self, step: Step, stored: &Result<(), StoreError>) {
        match step {
            Step::Ruling(ruling) => {
                let Ruling { entry, subject, outcome, result, waiter } = *ruling;
                if !matches!(result, Ok(None)) {
                    self.core().decision_observers.read().iter().for_each(|tell| tell(&entry));
                }
                if let Some(Subject { request_id, .. }) = subject {
                    let (tool_name, resolved_at) = (entry.tool_name, entry.ts);
                    self.last_approval =
                        Some(LastApproval { request_id, tool_name, outcome, resolved_at });
                }
                let answer = result.map(|grant| match grant {
                    Some((grant, epoch)) => {
                        Screened::Allowed(Permit::new(grant, epoch, self.epoch.clone()))
                    }
                    None => Screened::LeftToAgent,
                });
                if let Some(waiter) = waiter {
                    let _ = waiter.send(answer);
                }
            }
            Step::Tell(command) => {
                self.agent.iter().zip([command]).for_each(|(agent, it)| agent.tell(it))
            }
            Step::ConfirmLogged(reply) => drop(reply.send(stored.clone().map_err(Into::into))),
            Step::Then(then) => then(),
            Step::Event(_) | Step::Requested(..) | Step::Log(_) => {}
        }
    }

    fn fail_if_too_much_is_unsaved(&mut self, error: &StoreError) {
        let chunks = self.outbox.unsaved.iter().flat_map(|batch| &batch.chunks);
        if chunks.map(|(chunk, _)| chunk.text.len()).sum::<usize>() > UNSAVED_BYTES
            && let Some(session) = self.handle_to_self().filter(|_| !self.is_over())
        {
            let cause = AgentError::new(format!("the transcript cannot be saved: {error}"));
            session.send(super::Message::AgentEnded(Err(cause)));
        }
    }
}

fn log_write(step: &Step) -> Option<LogWrite> {
    match step {
        Step::Ruling(ruling) => Some(ruling.log_write()),
        Step::Log(write) => Some(write.clone()),
        _ => None,
    }
}

/// Turns each allow into a deny, in its event too, and returns what the log is now owed.
fn revoke_allows(steps: &mut [Step], events: &mut [Event], error: &StoreError) -> Vec<LogWrite> {
    let mut resolutions = events.iter_mut().filter_map(|event| match &mut event.body {
        EventBody::PermissionResolved(resolution) => Some(resolution),
        _ => None,
    });
    for step in steps.iter_mut() {
        let Step::Ruling(ruling) = step else { continue };
        if ruling.result.is_ok() {
            ruling.deny(Denial::rejected(format!(
                "Denied, because the decision cannot be logged: {error}"
            )));
        }
        if let Some(resolution) = ruling.resolution()
            && let Some(event) = resolutions.next()
        {
            *event = resolution;
        }
    }
    steps.iter().filter_map(log_write).collect()
}
