//! Stores what the handlers staged, and only then publishes events, wakes waiters and replies.
//!
//! When the write fails, the gate turns every allow in it into a denial. The store is asked to
//! keep the denials elsewhere, and the rest waits in memory for the next write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use askfirst_gate::{Entry, Release, Request, RequestId, Ruling, Standing, release};
use askfirst_wire::{
    Behavior, Event, EventBody, InboxEntry, Input, PermissionRequest, Resolution, ResolvedBy,
    Status,
};

use super::{Actor, Message, Reply, Waiter};
use crate::store::UNSAVED_BYTES;
use crate::{
    AgentCommand, AgentError, Batch, Calls, Chunk, Denial, LastApproval, LogWrite, Mark,
    SessionError, SessionRecord, StoreError, now_ms,
};

/// A request's place in the inbox, once it is published there.
type Listing = Arc<OnceLock<u64>>;

#[derive(Default)]
pub(super) struct Outbox {
    steps: Vec<Step>,
    /// One for each [`Step::Ruled`], in order.
    rulings: Vec<Ruling<Waiter>>,
    pub(super) record_changed: bool,
    pub(super) durable: bool,
    /// Write even if nothing new is staged.
    pub(super) retry: bool,
    unsaved: Option<Box<Batch>>,
    /// The state after the last event that was published.
    pub(super) mark: Mark,
    /// The status as of the last staged event.
    status: Status,
    /// Why the status is about to change, if no other event will say.
    pub(super) status_detail: Option<&'static str>,
    /// The requests that are announced, and whose end is not staged yet.
    /// Each is boxed, as a map takes room for eleven values with its first.
    announced: BTreeMap<RequestId, Box<Announced>>,
    by_ticket: BTreeMap<u64, RequestId>,
    /// The newest request that was pending in the stored transcript.
    newest_stored: Option<RequestId>,
    /// The `tool_use_id` of each call that was left to the agent, and is not in the log yet.
    open_calls: BTreeSet<String>,
    pub(super) last_approval: Option<LastApproval>,
}

struct Announced {
    card: Arc<PermissionRequest>,
    listing: Listing,
    ticket: Option<u64>,
    /// The request's event comes after this `seq`.
    after: u64,
}

pub(super) enum Step {
    /// Empty once the event is on its way to the store.
    Event(Option<Box<EventBody>>),
    Requested(Arc<PermissionRequest>, Listing),
    Updated(Arc<PermissionRequest>, Listing),
    /// With the input that runs, if that was edited.
    Ruled(Option<Listing>, Option<Arc<Input>>),
    Log(Box<LogWrite>),
    Tell(AgentCommand),
    /// Tells a client whether its allow was logged.
    ConfirmLogged(Reply<askfirst_wire::Tally>),
    Then(Box<dyn FnOnce() + Send>),
}

impl Outbox {
    pub(super) fn after(mark: Mark) -> Self {
        // The first write also makes it last that this server has taken the session.
        Self { mark, status: mark.status, durable: true, ..Self::default() }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub(super) fn emit(&mut self, event: EventBody) {
        self.push(Step::Event(Some(Box::new(event))));
    }

    pub(super) fn log(&mut self, write: LogWrite) {
        self.push(Step::Log(Box::new(write)));
    }

    pub(super) fn set_status(&mut self, status: Status) {
        if std::mem::replace(&mut self.status, status) != status {
            let detail = self.status_detail.take().map(str::to_owned);
            self.emit(EventBody::StatusChanged { status, detail });
        }
    }

    pub(super) fn announce(
        &mut self,
        request: &Request,
        card: PermissionRequest,
        ticket: Option<u64>,
    ) {
        let (card, listing) = (Arc::new(card), Listing::default());
        self.push(Step::Requested(card.clone(), listing.clone()));
        self.by_ticket.extend(ticket.map(|ticket| (ticket, request.number)));
        let announced = Announced { card, listing, ticket, after: self.mark.last_seq };
        self.announced.insert(request.number, Box::new(announced));
    }

    /// Shows a request's new vote or edit.
    pub(super) fn update(&mut self, request: &Request, card: PermissionRequest) {
        if let Some(announced) = self.announced.get_mut(&request.number) {
            announced.card = Arc::new(card);
            self.steps.push(Step::Updated(announced.card.clone(), announced.listing.clone()));
        }
    }

    pub(super) fn rule(&mut self, ruling: Ruling<Waiter>) {
        let mut listing = None;
        if let Some(request) = ruling.request() {
            match self.announced.remove(&request.number) {
                Some(announced) => {
                    announced.ticket.map(|ticket| self.by_ticket.remove(&ticket));
                    listing = Some(announced.listing);
                }
                // It was settled as it was made, so it never reaches the inbox.
                None => {
                    let request = Arc::new(PermissionRequest::from(&**request));
                    self.emit(EventBody::PermissionRequested { request });
                }
            }
        }
        let Entry { standing, tool_use_id, may_change, .. } = ruling.entry();
        self.durable |= may_change;
        match standing {
            Standing::Open => self.open_calls.insert(tool_use_id.clone()),
            _ => self.open_calls.remove(tool_use_id),
        };
        self.push(Step::Ruled(listing, ruling.edited_input().cloned()));
        self.rulings.push(ruling);
    }

    /// Whether any of these calls was still open.
    pub(super) fn forget_open(&mut self, calls: &Calls) -> bool {
        match calls {
            Calls::One(id) => self.open_calls.remove(id),
            _ => !std::mem::take(&mut self.open_calls).is_empty(),
        }
    }

    /// The requests that wait, oldest first.
    pub(super) fn pending(&self) -> impl ExactSizeIterator<Item = &Arc<PermissionRequest>> {
        self.announced.values().map(|announced| &announced.card)
    }

    pub(super) fn card(&self, number: RequestId) -> Option<&PermissionRequest> {
        Some(&self.announced.get(&number)?.card)
    }

    pub(super) fn request_of(&self, ticket: u64) -> Option<RequestId> {
        self.by_ticket.get(&ticket).copied()
    }

    pub(super) fn has_pending_save(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Moves the events out of `steps`, and numbers them.
    fn take_events(&self, steps: &mut [Step], rulings: &[Ruling<Waiter>]) -> Vec<Event> {
        let (mut rulings, ts) = (rulings.iter(), now_ms());
        let bodies = steps.iter_mut().filter_map(|step| match step {
            Step::Event(body) => body.take().map(|body| *body),
            Step::Requested(request, _) => {
                Some(EventBody::PermissionRequested { request: request.clone() })
            }
            Step::Updated(request, _) => {
                Some(EventBody::PermissionUpdated { request: request.clone() })
            }
            Step::Ruled(_, edit) => {
                let ruling = rulings.next()?;
                resolution(ruling.entry(), ruling.denial(), edit.as_ref())
                    .map(EventBody::PermissionResolved)
            }
            Step::Log(_) | Step::Tell(_) | Step::ConfirmLogged(_) | Step::Then(_) => None,
        });
        bodies.zip(self.mark.last_seq + 1..).map(|(body, seq)| Event { body, seq, ts }).collect()
    }

    fn chunk_of(&self, events: &[Event]) -> Option<(Chunk, Mark)> {
        let last = events.last()?;
        let pending_from = self.announced.values().next().map(|oldest| oldest.after);
        let mark = Mark { last_seq: last.seq, last_ts: last.ts, status: self.status, pending_from };
        Some((Chunk::of(events)?, mark))
    }
}

impl Actor {
    pub(super) async fn flush(&mut self) -> Result<(), StoreError> {
        let mut steps = std::mem::take(&mut self.outbox.steps);
        let rulings = std::mem::take(&mut self.outbox.rulings);
        let mut events = self.outbox.take_events(&mut steps, &rulings);
        let log = log_writes(&steps, rulings.iter().map(|it| LogWrite::of(it.entry())));
        let mut written = self.outbox.chunk_of(&events);

        let (released, result) = release(rulings, self.write(written.clone(), log)).await;
        if let Err(error) = &result {
            tracing::error!(session = self.record.id, "{error}");
            correct_resolutions(&mut events, &released);
            written = self.outbox.chunk_of(&events);
            let owed = self.log_denials_later(&released).await;
            let unsaved = self.outbox.unsaved.get_or_insert_default();
            unsaved.chunks.extend(written.clone());
            unsaved.log.extend(log_writes(&steps, owed));
        }

        let bytes = written.as_ref().map_or(0, |(chunk, _)| chunk.text.len());
        // Listed first, so that whoever hears of a request can find it in the inbox.
        self.update_inbox(&steps, &released, bytes);
        self.publish(written, &events);
        let mut released = released.into_iter();
        for step in steps {
            match step {
                Step::Ruled(..) => released.next().into_iter().for_each(|it| self.wake(it)),
                Step::Tell(command) => {
                    self.run.agent.iter().zip([command]).for_each(|(agent, it)| agent.tell(it));
                }
                Step::ConfirmLogged(reply) => {
                    let settled = result.clone().map(|()| askfirst_wire::Tally::Settled);
                    let _ = reply.send(settled.map_err(Into::into));
                }
                Step::Then(then) => then(),
                Step::Event(_) | Step::Requested(..) | Step::Updated(..) | Step::Log(_) => {}
            }
        }
        if let Err(error) = &result {
            self.fail_if_too_much_is_unsaved(error);
        }
        result
    }

    /// Stores this with whatever is unsaved. After a failure, only the latter is still kept.
    async fn write(
        &mut self,
        written: Option<(Chunk, Mark)>,
        log: Vec<LogWrite>,
    ) -> Result<(), StoreError> {
        let outbox = &mut self.outbox;
        let is_retry = std::mem::take(&mut outbox.retry) && outbox.has_pending_save();
        if written.is_none() && log.is_empty() && !outbox.record_changed && !is_retry {
            return Ok(());
        }
        let mut batch = outbox.unsaved.take().map(|batch| *batch).unwrap_or_default();
        let earlier = (batch.chunks.len(), batch.log.len());
        batch.session_id.clone_from(&self.record.id);
        batch.durable |= std::mem::take(&mut outbox.durable)
            || written.as_ref().is_some_and(|(_, it)| it.last_seq > outbox.mark.end_of_block());
        batch.record = outbox.record_changed.then(|| Box::new((*self.record).clone()));
        batch.chunks.extend(written);
        batch.log.extend(log);
        let stored = self.shared.core.journal.write(batch).await;
        if stored.is_ok() {
            outbox.record_changed = false;
            outbox.newest_stored = outbox.announced.keys().next_back().copied();
        }
        stored.map_err(|(mut batch, error)| {
            batch.chunks.truncate(earlier.0);
            batch.log.truncate(earlier.1);
            outbox.unsaved = Some(Box::new(batch));
            error
        })
    }

    /// Has the store keep the denials of a failed write, and gives for each what the log is still
    /// owed. A request that is stored as pending stays here: if this server dies, the next logs it.
    async fn log_denials_later(&mut self, released: &[Release<Waiter>]) -> Vec<Option<LogWrite>> {
        let newest_stored = self.outbox.newest_stored;
        let is_stored = |end: &Release<Waiter>| {
            end.request.as_ref().is_some_and(|it| Some(it.number) <= newest_stored)
        };
        let others = released.iter().filter(|end| !is_stored(end));
        let others: Vec<_> = others.filter_map(|end| LogWrite::of(&end.entry)).collect();
        let store = &self.shared.core.store;
        let are_kept = others.is_empty() || store.log_later(others).await.is_ok();
        let owed = |end| (is_stored(end) || !are_kept).then(|| LogWrite::of(&end.entry))?;
        released.iter().map(owed).collect()
    }

    /// Stores a record that is not in effect yet. A failure leaves nothing to retry.
    pub(super) async fn store_record(&mut self, record: SessionRecord) -> Result<(), SessionError> {
        let session_id = record.id.clone();
        let batch =
            Batch { session_id, record: Some(Box::new(record)), durable: true, ..Batch::default() };
        self.core().journal.write(batch).await.map_err(|(_, error)| error.into())
    }

    fn update_inbox(&self, steps: &[Step], released: &[Release<Waiter>], bytes: usize) {
        let (inbox, mut released) = (&self.core().inbox, released.iter());
        for step in steps {
            match step {
                Step::Requested(request, listing) => {
                    let entry = InboxEntry {
                        session_id: self.record.id.clone(),
                        person: self.record.config.person.clone(),
                        runner: self.record.config.runner.clone(),
                        cwd: self.record.config.workspace.to_string_lossy().into_owned(),
                        title: self.record.title.clone(),
                        request: request.clone(),
                    };
                    listing.get_or_init(|| inbox.add(entry, bytes));
                }
                Step::Updated(request, listing) => {
                    listing
                        .get()
                        .into_iter()
                        .for_each(|place| inbox.update(*place, request.clone()));
                }
                Step::Ruled(listing, edit) => {
                    let place = listing.as_ref().and_then(|listing| listing.get());
                    if let Some((end, place)) = released.next().zip(place) {
                        inbox.remove(*place, || {
                            resolution(&end.entry, end.answer.as_ref().err(), edit.as_ref())
                        });
                    }
                }
                _ => {}
            }
        }
    }

    fn publish(&mut self, written: Option<(Chunk, Mark)>, events: &[Event]) {
        let mut feed = self.shared.feed.lock();
        feed.record = self.record.clone();
        feed.pending = self.outbox.announced.len();
        let unsaved = self.outbox.unsaved.iter().flat_map(|batch| &batch.chunks);
        feed.unsaved = unsaved.map(|(chunk, _)| chunk.clone()).collect();
        let Some((chunk, mark)) = written else { return };
        (self.outbox.mark, feed.mark) = (mark, mark);
        feed.publish(&chunk);
        drop(feed);

        let observers = self.shared.core.observers.read();
        if !observers.is_empty() {
            let info = self.record.info(mark, self.outbox.announced.len(), self.run.traits);
            for event in events {
                observers.iter().for_each(|observer| observer.event(&info, event));
            }
        }
    }

    fn wake(&mut self, Release { entry, waiter, answer, .. }: Release<Waiter>) {
        if let Entry { request_id: Some(request_id), tool_name, outcome, ts, .. } = entry {
            let last = LastApproval { request_id, tool_name, outcome, resolved_at: ts };
            self.outbox.last_approval = Some(last);
        }
        let _ = waiter.sender.send(answer);
    }

    fn fail_if_too_much_is_unsaved(&mut self, error: &StoreError) {
        let chunks = self.outbox.unsaved.iter().flat_map(|batch| &batch.chunks);
        if chunks.map(|(chunk, _)| chunk.text.len()).sum::<usize>() > UNSAVED_BYTES
            && let Some(session) = self.handle_to_self().filter(|_| !self.run.is_over())
        {
            let cause = AgentError::new(format!("the transcript cannot be saved: {error}"));
            session.send(Message::AgentEnded(Err(cause)));
        }
    }
}

/// What the log is owed, in order. `of_rulings` has one item for each ruling.
fn log_writes(
    steps: &[Step],
    of_rulings: impl IntoIterator<Item = Option<LogWrite>>,
) -> Vec<LogWrite> {
    let mut of_rulings = of_rulings.into_iter();
    let writes = steps.iter().filter_map(|step| match step {
        Step::Ruled(..) => of_rulings.next()?,
        Step::Log(write) => Some((**write).clone()),
        _ => None,
    });
    writes.collect()
}

/// After a failed write, the gate has turned each allow into a denial.
fn correct_resolutions(events: &mut [Event], released: &[Release<Waiter>]) {
    let ends =
        released.iter().filter_map(|end| resolution(&end.entry, end.answer.as_ref().err(), None));
    let mut ends: BTreeMap<_, _> = ends.map(|end| (end.request_id.clone(), end)).collect();
    for event in events {
        if let EventBody::PermissionResolved(drafted) = &mut event.body
            && let Some(end) = ends.remove(&drafted.request_id)
        {
            *drafted = end;
        }
    }
}

fn resolution(
    entry: &Entry,
    denial: Option<&Denial>,
    edit: Option<&Arc<Input>>,
) -> Option<Resolution> {
    Some(Resolution {
        request_id: entry.request_id.clone()?,
        behavior: if entry.is_allowed() { Behavior::Allow } else { Behavior::Deny },
        resolved_by: entry.decider.resolved_by(),
        outcome: entry.outcome,
        answered_by: entry.answered_by.clone(),
        message: denial.map(|denial| denial.message.clone()),
        interrupt: denial.is_some_and(|it| it.interrupt && it.resolved_by == ResolvedBy::Client),
        updated_input: edit.filter(|_| entry.is_allowed()).cloned(),
    })
}
