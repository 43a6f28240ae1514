//! A call arrives: it is allowed, denied or made to wait.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use askfirst_approval::{Ending, Settled};
use askfirst_policy::{Action, Outcome as Judged, Stage, Verdict};
use askfirst_wire::{
    DecidedBy, EventBody, Input, MAX_DEPTH, Outcome, PermissionRequest, ResolvedBy,
};
use serde_json::Value;

use super::card::first_options;
use super::outbox::{Listing, Ruling, Step, Subject};
use super::{Actor, Ask, Phase};
use crate::permit::Grant;
use crate::{Call, Denial, LogWrite, now_ms};

/// A call that waits for a person.
pub(super) struct Held {
    pub(super) ask: Box<Ask>,
    /// The verdict that the card was drawn from.
    pub(super) verdict: Verdict,
    pub(super) card: Arc<PermissionRequest>,
    pub(super) listing: Listing,
    /// The request's event comes after this `seq`.
    pub(super) announced_after: u64,
}

/// What an allow lets run.
pub(super) struct Allowance {
    pub(super) verdict: Verdict,
    pub(super) sandboxed: bool,
    pub(super) edit: Option<(Input, Action)>,
    pub(super) resolved_by: ResolvedBy,
    pub(super) outcome: Outcome,
}

impl Allowance {
    pub(super) fn by_policy(verdict: Verdict) -> Self {
        Self {
            sandboxed: verdict.sandboxed(),
            verdict,
            edit: None,
            resolved_by: ResolvedBy::Policy,
            outcome: Outcome::AllowedOnce,
        }
    }
}

impl Actor {
    pub(super) async fn judge(&mut self, mut ask: Box<Ask>) {
        if ask.stage == Stage::AgentAsks {
            self.outbox.push(Step::Log(LogWrite::Retract(ask.call.tool_use_id.clone())));
        }
        if ask.call.input.values().any(|value| is_deeper_than(value, MAX_DEPTH)) {
            ask.call.input = Arc::default();
            let denial =
                Denial::rejected(format!("The input nests more than {MAX_DEPTH} levels deep"));
            return self.deny(ask, None, denial, DecidedBy::default());
        }
        let verdict = match self.verdict_now(&mut ask).await {
            Ok(verdict) => verdict,
            Err(denial) => return self.deny(ask, None, denial, DecidedBy::default()),
        };
        match verdict.outcome() {
            outcome if ask.call.person_only && outcome != Judged::Deny => {
                self.hold(ask, verdict, None)
            }
            Judged::Classify if !self.traits.own_classifier => self.classify(ask, verdict),
            _ => self.act_on(ask, verdict, None),
        }
    }

    pub(super) async fn verdict_now(&mut self, ask: &mut Ask) -> Result<Verdict, Denial> {
        if self.is_over() {
            return Err(Denial::closed());
        }
        if self.phase == Phase::Aborting {
            return Err(Denial::aborted());
        }
        if let Some(why) = &self.barred {
            return Err(Denial::rejected(why.to_string()));
        }
        let refreshed = self.refresh_basis().await;
        refreshed
            .map_err(|error| Denial::rejected(format!("The rules cannot be read: {error}")))?;

        let judge_at = |stage| self.basis.judge(stage, ask.call.cwd.as_deref(), &ask.action);
        let verdict = judge_at(ask.stage);
        if ask.stage != Stage::Screen || verdict.outcome() != Judged::Ask {
            return Ok(verdict);
        }
        // An allow from us overrides the agent's mode, so its limits become ours to apply.
        let as_if_asked = judge_at(Stage::AgentAsks);
        ask.stage = Stage::AgentAsks;
        Ok(if as_if_asked.outcome() == Judged::Deny { as_if_asked } else { verdict })
    }

    /// `doubt` is why the classifier passed the call on.
    pub(super) fn act_on(&mut self, ask: Box<Ask>, verdict: Verdict, doubt: Option<String>) {
        let decided_by = DecidedBy::from(&verdict);
        // Clients see every question, even one that policy answers.
        let is_answered = matches!(verdict.outcome(), Judged::Allow | Judged::Deny);
        let subject = (ask.action == Action::Question && is_answered).then(|| {
            let id = self.approvals.next_id();
            let card =
                PermissionRequest { id: self.request_id(id), ..self.card(&ask, &verdict, None) };
            self.announce_settled(card)
        });
        match verdict.outcome() {
            Judged::Allow => {
                let is_question = ask.action == Action::Question;
                let edit = is_question.then(|| (first_options(&ask.call.input), Action::Question));
                self.allow(
                    ask,
                    subject,
                    Allowance { edit, ..Allowance::by_policy(verdict) },
                    decided_by,
                );
            }
            Judged::Deny => {
                self.deny(ask, subject, Denial::rejected(verdict.reason().to_string()), decided_by);
            }
            Judged::NoOpinion => {
                let ruling =
                    Ruling::left_to_agent(self.log_entry(&ask, None, decided_by), ask.waiter);
                self.outbox.push(Step::Ruling(Box::new(ruling)));
            }
            Judged::Ask | Judged::Classify => self.hold(ask, verdict, doubt),
        }
    }

    fn hold(&mut self, ask: Box<Ask>, verdict: Verdict, doubt: Option<String>) {
        let limit = self.core().config.limits.pending;
        if self.core().pending.load(Ordering::Relaxed) >= limit {
            let message =
                format!("{limit} requests are pending already, which is the server's limit");
            let denial = Denial::by_policy(message, Outcome::Unavailable);
            return self.deny(ask, None, denial, DecidedBy::default());
        }
        let mut card = self.card(&ask, &verdict, doubt);
        self.sync_approvers();
        let (now, ticket, timeout_ms) = (card.created_at, ask.ticket, ask.call.timeout_ms);
        let (listing, announced_after) = (Listing::default(), self.mark.last_seq);
        let opened = self.approvals.request(now, timeout_ms, |opened| {
            card.id = format!("{}{}", self.request_prefix, opened.id.0);
            card.expires_at = opened.deadline;
            Box::new(Held { ask, verdict, card: Arc::new(card), listing, announced_after })
        });
        match opened.map(|opened| (opened.id, self.approvals.get(opened.id))) {
            Ok((id, pending)) => {
                let held = pending.map(|it| (it.request.card.clone(), it.request.listing.clone()));
                self.outbox.extend(held.map(|(card, listing)| Step::Requested(card, listing)));
                self.requests_by_ticket.insert(ticket, id);
                self.core().pending.fetch_add(1, Ordering::Relaxed);
            }
            Err(settled) => {
                let Held { ask, card, .. } = *settled.request;
                let subject = self.announce_settled(Arc::unwrap_or_clone(card));
                self.deny(ask, Some(subject), denial_for(settled.ending), DecidedBy::default());
            }
        }
    }

    /// Shows a request that is settled as it is made, and so never reaches the inbox.
    fn announce_settled(&mut self, card: PermissionRequest) -> Subject {
        let subject = Subject { request_id: card.id.clone(), listing: None, waited_ms: 0 };
        self.emit(EventBody::PermissionRequested { request: Arc::new(card) });
        subject
    }

    pub(super) fn withdraw(&mut self, ticket: u64) {
        let id = self.requests_by_ticket.get(&ticket);
        let withdrawn = id.and_then(|id| self.approvals.withdraw(now_ms(), *id));
        self.settle_unanswered(withdrawn);
        if let Some(in_flight) = self.classifying.remove(&ticket) {
            self.deny(
                in_flight.cancel(),
                None,
                denial_for(Ending::Withdrawn),
                DecidedBy::default(),
            );
        }
    }

    pub(super) fn withdraw_all_of(&mut self, agent_id: Option<String>) {
        let asks = self.approvals.iter().map(|(_, pending)| &pending.request.ask);
        let tickets: Vec<u64> =
            asks.filter(|ask| ask.call.agent_id == agent_id).map(|ask| ask.ticket).collect();
        tickets.into_iter().for_each(|ticket| self.withdraw(ticket));
    }

    pub(super) fn withdraw_where(&mut self, matches: &dyn Fn(&Call) -> bool) {
        let found =
            self.approvals.iter().find(|(_, it)| matches(&it.request.ask.call)).map(|(id, _)| id);
        if let Some(settled) = found.and_then(|id| self.approvals.withdraw(now_ms(), id)) {
            let (ask, subject) = self.release(settled);
            let entry = self.log_entry(&ask, Some(&subject), DecidedBy::default());
            let ruling = Ruling::allowed_by_agent(entry, subject, ask.waiter);
            self.outbox.push(Step::Ruling(Box::new(ruling)));
        }
    }

    /// Denies requests that ended with no answer.
    pub(super) fn settle_unanswered(
        &mut self,
        settled: impl IntoIterator<Item = Settled<Box<Held>>>,
    ) {
        for settled in settled {
            let denial = denial_for(settled.ending);
            let (ask, subject) = self.release(settled);
            self.deny(ask, Some(subject), denial, DecidedBy::default());
        }
        self.update_status();
    }

    /// Forgets a request that the machine has settled.
    pub(super) fn release(&mut self, settled: Settled<Box<Held>>) -> (Box<Ask>, Subject) {
        let Held { ask, card, listing, .. } = *settled.request;
        self.requests_by_ticket.remove(&ask.ticket);
        self.core().pending.fetch_sub(1, Ordering::Relaxed);
        let request_id = card.id.clone();
        (ask, Subject { request_id, listing: Some(listing), waited_ms: settled.waited_ms })
    }

    pub(super) fn deny(
        &mut self,
        ask: Box<Ask>,
        subject: Option<Subject>,
        denial: Denial,
        decided_by: DecidedBy,
    ) {
        let entry = self.log_entry(&ask, subject.as_ref(), decided_by);
        let ruling = Ruling::denied(entry, subject, denial, Some(ask.waiter));
        self.outbox.push(Step::Ruling(Box::new(ruling)));
    }

    pub(super) fn allow(
        &mut self,
        mut ask: Box<Ask>,
        subject: Option<Subject>,
        allowance: Allowance,
        decided_by: DecidedBy,
    ) {
        let edited = allowance.edit.is_some();
        if let Some((input, action)) = allowance.edit {
            (ask.call.input, ask.action) = (Arc::new(input), action);
        }
        let mut entry = self.log_entry(&ask, subject.as_ref(), decided_by);
        (entry.edited, entry.resolved_by) = (edited, allowance.resolved_by);
        let Ask { call, action, waiter, .. } = *ask;
        let grant = Box::new(Grant {
            tool_name: call.tool_name,
            input: call.input,
            edited,
            action,
            paths: allowance.verdict.paths().to_vec(),
            sandboxed: allowance.sandboxed,
            resolved_by: allowance.resolved_by,
            basis: self.basis.clone(),
        });
        let epoch = self.epoch.load(Ordering::SeqCst);
        let ruling = Ruling::allowed(entry, subject, (grant, epoch), allowance.outcome, waiter);
        self.outbox.push(Step::Ruling(Box::new(ruling)));
    }
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let below = |inner| levels == 0 || is_deeper_than(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(below),
        Value::Object(fields) => fields.values().any(below),
        _ => false,
    }
}

pub(super) fn denial_for(ending: Ending) -> Denial {
    match ending {
        Ending::Expired => Denial {
            resolved_by: ResolvedBy::Timeout,
            ..Denial::by_policy("Approval timed out", Outcome::TimedOut)
        },
        Ending::Unavailable => Denial::by_policy(
            "This call needs approval, and no approver is connected",
            Outcome::Unavailable,
        ),
        Ending::Withdrawn => Denial::by_policy("Withdrawn by the agent", Outcome::Cancelled),
        Ending::Aborted => Denial::aborted(),
        Ending::Closed => Denial::closed(),
        Ending::Allowed | Ending::Covered | Ending::Denied | Ending::Overruled => {
            Denial::rejected("Denied")
        }
    }
}
