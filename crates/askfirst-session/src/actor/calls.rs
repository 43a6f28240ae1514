//! Brings calls and answers to the gate's desk, and stages what comes of them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use askfirst_gate::{
    Answer, AnswerError, Answered, Answerer, Ask, Request, Ruling, Step as AtDesk, VoteError, Voter,
};
use askfirst_policy::{Action, Authority, Mode, Outcome as Judged, Rule, RuleError, RuleList};
use askfirst_wire::{
    Behavior, Decision, Outcome, PermissionRequest, Remember, RememberedRule, Scope, Tally,
};

use super::{Actor, Phase, Reply, Response, Step, Waiter};
use crate::{
    Call, Caller, Calls, Classification, Classifier, Denial, Fate, LogWrite, SessionError,
};

/// What an allow changes besides letting its call run.
#[derive(Default)]
struct Consequences {
    rules: Vec<(RuleList, Rule)>,
    scope: Scope,
    /// The authority that an approved plan leads to.
    authority: Option<Authority>,
}

impl Actor {
    /// Gives the desk the rules of this moment, and tells it whether anyone could answer.
    pub(super) async fn refresh(&mut self) -> Result<(), SessionError> {
        let own = self.record.config.person.as_ref().map(|name| self.core().approvers_of(name));
        let mut counts =
            [&self.shared.approvers, &self.shared.core.approvers].into_iter().chain(&own);
        let is_present = counts.any(|count| count.load(Ordering::SeqCst) > 0);
        self.desk.set_approver_present(is_present);
        self.desk.snapshot = self.shared.core.rules.snapshot(&self.workspace, self.sent_at).await?;
        Ok(())
    }

    pub(super) async fn submit(&mut self, ask: Ask<Waiter>) {
        let step = match self.objection(&ask).await {
            Some(denial) => AtDesk::Ruled(self.desk.refuse(ask, denial)),
            None => self.desk.submit(ask),
        };
        self.follow(step).await;
    }

    pub(super) async fn classified(&mut self, ticket: u64, classification: Classification) {
        let Some((ask, before)) = self.classifying.take(ticket) else { return };
        let step = match self.objection(&ask).await {
            Some(denial) => AtDesk::Ruled(self.desk.refuse(ask, denial)),
            None => self.desk.classified((ask, before), Some(classification)),
        };
        self.follow(step).await;
    }

    /// Why the session cannot take this call to the desk at all.
    async fn objection(&mut self, ask: &Ask<Waiter>) -> Option<Denial> {
        if self.run.is_over() {
            return Some(Denial::closed());
        }
        if self.run.phase == Phase::Aborting {
            return Some(Denial::aborted());
        }
        if let Some(why) = &self.run.barred {
            return Some(Denial::rejected(why.to_string()));
        }
        if let Err(error) = self.refresh().await {
            return Some(Denial::rejected(format!("The rules cannot be read: {error}")));
        }
        let limit = self.core().config.limits.pending;
        let would_wait = || {
            matches!(self.desk.judge(&ask.call, ask.way).outcome(), Judged::Ask | Judged::Classify)
        };
        (self.core().pending.load(Ordering::Relaxed) >= limit && would_wait()).then(|| {
            let why = format!("{limit} requests are pending already, which is the server's limit");
            Denial::by_policy(why, Outcome::Unavailable)
        })
    }

    async fn follow(&mut self, step: AtDesk<Waiter>) {
        match step {
            AtDesk::Held(request) => {
                self.core().pending.fetch_add(1, Ordering::Relaxed);
                let ticket = self.desk.waiter(request.number).map(|waiter| waiter.ticket);
                let card = card_of(&request).await;
                self.outbox.announce(&request, card, ticket);
            }
            AtDesk::Classify(doubtful) => match self.classifier().zip(self.handle_to_self()) {
                Some((classifier, session)) => {
                    self.classifying.start(doubtful, classifier, session)
                }
                None => {
                    let step = self.desk.classified(*doubtful, None);
                    Box::pin(self.follow(step)).await;
                }
            },
            AtDesk::Ruled(ruling) => self.stage(ruling),
        }
    }

    /// The classifier to consult, if any. An agent with a classifier of its own asks only about
    /// what a person must answer.
    pub(super) fn classifier(&self) -> Option<Arc<dyn Classifier>> {
        self.core().config.classifier.clone().filter(|_| !self.run.traits.own_classifier)
    }

    fn stage(&mut self, ruling: Ruling<Waiter>) {
        let waited = self.outbox.pending().len();
        self.outbox.rule(ruling);
        self.core().pending.fetch_sub(waited - self.outbox.pending().len(), Ordering::Relaxed);
    }

    pub(super) fn stage_all(&mut self, rulings: impl IntoIterator<Item = Ruling<Waiter>>) {
        rulings.into_iter().for_each(|ruling| self.stage(ruling));
        self.update_status();
    }

    /// Logs calls that were left to the agent, once it is done with them.
    pub(super) fn close_calls(&mut self, calls: Calls, fate: Fate) {
        if self.outbox.forget_open(&calls) {
            let session_id = self.record.id.clone();
            self.outbox.log(LogWrite::Close { session_id, calls, fate });
        }
    }

    pub(super) fn withdraw(&mut self, ticket: u64) {
        let waiting = self.outbox.request_of(ticket).and_then(|it| self.desk.withdraw(it));
        let classifying = self.classifying.take(ticket).map(|(ask, _)| {
            self.desk.refuse(ask, Denial::by_policy("Withdrawn by the agent", Outcome::Cancelled))
        });
        self.stage_all(waiting.into_iter().chain(classifying));
    }

    pub(super) fn cancel_classifications(&mut self, denial: &Denial) {
        while let Some((ask, _)) = self.classifying.take_oldest() {
            self.stage(self.desk.refuse(ask, denial.clone()));
        }
    }

    /// Ends the oldest matching request, because the agent's own prompt has let its call run.
    pub(super) fn allowed_elsewhere(&mut self, matches: &dyn Fn(&Call) -> bool) {
        let found = self.desk.pending().find(|it| matches(&it.call)).map(|it| it.number);
        let ruling = found.and_then(|number| self.desk.answered_elsewhere(number, true));
        self.stage_all(ruling);
    }

    /// Ends the requests of a subagent, or with `None` of the main agent, because it has gone on
    /// without running them.
    pub(super) fn denied_elsewhere(&mut self, agent_id: Option<String>) {
        let own = self.desk.pending().filter(|request| request.call.agent_id == agent_id);
        for number in own.map(|request| request.number).collect::<Vec<_>>() {
            let ruling = self.desk.answered_elsewhere(number, false);
            self.stage_all(ruling);
        }
    }

    pub(super) async fn respond(
        &mut self,
        id: &str,
        response: Response,
        caller: Caller,
        reply: Reply<Tally>,
    ) {
        match self.answer(id, response, caller).await {
            Ok(Some(Behavior::Allow)) => self.outbox.push(Step::ConfirmLogged(reply)),
            other => {
                self.reply(reply, other.map(|it| it.map_or(Tally::Counted, |_| Tally::Settled)))
            }
        }
    }

    /// Whether the caller may answer at all. Whether their allow counts is the gate's to say.
    async fn admit(&mut self, request: &Request, caller: &Caller) -> Result<(), SessionError> {
        let roles = request.ballot.iter().flat_map(|ballot| ballot.needs()).map(|need| &need.role);
        let asker = self.record.config.person.as_deref();
        if caller.person.as_ref().is_some_and(|person| !person.may_see(asker, roles.clone())) {
            return Err(match request.ballot {
                Some(_) => {
                    refusal(AnswerError::Vote(VoteError::LacksRole(roles.cloned().collect())))
                }
                None => SessionError::NotPending,
            });
        }
        if request.ballot.as_ref().is_some_and(|ballot| !ballot.votes().is_empty()) {
            let team: Vec<Voter> =
                self.core().people.list().await?.into_iter().map(Into::into).collect();
            self.desk.retain_votes(request.number, |voter| team.contains(voter));
        }
        Ok(())
    }

    /// Gives how the request ended, or `None` if it waits for more votes.
    async fn answer(
        &mut self,
        id: &str,
        response: Response,
        caller: Caller,
    ) -> Result<Option<Behavior>, SessionError> {
        let request = self.desk.find(id).ok_or(SessionError::NotPending)?.clone();
        self.admit(&request, &caller).await?;
        let (decision, outcome) = match response {
            Response::Decision(decision) => (*decision, Outcome::AllowedOnce),
            Response::GrantTool => (self.grant_of_tool(&request)?, Outcome::AllowedSession),
        };
        let (behavior, refreshed) = (decision.behavior, self.refresh().await);
        let stop = behavior == Behavior::Deny && decision.interrupt == Some(true);
        let (client, person) = (caller.client, caller.person.map(Voter::from));
        let by = Answerer { client, person, saw: decision.input_hash.clone() };
        let (consequences, answer) = match behavior {
            Behavior::Allow => (
                refreshed.and_then(|()| self.consequences(&request, &decision))?,
                decision.updated_input.map_or(Answer::Allow, Answer::Edit),
            ),
            Behavior::Deny => (
                Consequences::default(),
                Answer::Deny { message: decision.message.unwrap_or_default(), stop },
            ),
        };
        let cleared = match self.desk.answer(request.number, answer, by).map_err(refusal)? {
            Answered::Cleared(cleared) => cleared,
            Answered::Counted(request) => {
                self.outbox.update(&request, card_of(&request).await);
                return Ok(None);
            }
            Answered::Ruled(ruling) => {
                let why = ruling.entry().reason.clone().unwrap_or_default();
                self.stage(ruling);
                if stop {
                    self.interrupt();
                }
                let is_as_answered = behavior == Behavior::Deny;
                return is_as_answered
                    .then_some(Some(behavior))
                    .ok_or(SessionError::Forbidden(why));
            }
        };
        let has_new_rules = !consequences.rules.is_empty();
        if let Err(error) = self.bring_about(&request, consequences).await {
            self.stage(cleared.refuse(Denial::rejected(error.to_string())));
            return Err(error);
        }
        self.stage(self.desk.allow(cleared, outcome));
        if has_new_rules {
            self.settle_covered().await;
        }
        Ok(Some(Behavior::Allow))
    }

    fn grant_of_tool(&self, request: &Request) -> Result<Decision, SessionError> {
        let card = self.outbox.card(request.number).filter(|card| card.allow_session);
        let rules = card.ok_or(SessionError::NotPending)?.offered_rules.clone();
        let remember = Some(Remember { rules, scope: Scope::Session });
        Ok(Decision { remember, ..Decision::allow() })
    }

    /// Checks what can be checked while the request is still pending.
    fn consequences(
        &self,
        request: &Request,
        decision: &Decision,
    ) -> Result<Consequences, SessionError> {
        let mut consequences = Consequences::default();
        if let Some(remember) = &decision.remember {
            if request.ballot.is_some() && !remember.rules.is_empty() {
                let why = "remember: a call that needs several people cannot be remembered";
                return Err(SessionError::Invalid(why.to_owned()));
            }
            let rules = remember
                .rules
                .iter()
                .map(|text| Ok((RuleList::Allow, Rule::on_list(RuleList::Allow, text)?)));
            let rules: Result<_, RuleError> = rules.collect();
            consequences.rules =
                rules.map_err(|error| SessionError::Invalid(format!("remember: {error}")))?;
            consequences.scope = remember.scope;
        }
        let is_plan = *request.judgement.action() == Action::ExitPlan;
        let mode = match decision.mode {
            None => Mode::Default,
            Some(mode @ (Mode::Default | Mode::AcceptEdits)) if is_plan => mode,
            Some(_) => {
                let message =
                    "mode goes only with the approval of a plan, and is default or acceptEdits";
                return Err(SessionError::Invalid(message.to_owned()));
            }
        };
        if is_plan && self.desk.asker().authority.mode() == Mode::Plan {
            self.check_authority(mode.into())?;
            consequences.authority = Some(mode.into());
        }
        Ok(consequences)
    }

    async fn bring_about(
        &mut self,
        request: &Request,
        Consequences { rules, scope, authority }: Consequences,
    ) -> Result<(), SessionError> {
        match scope {
            _ if rules.is_empty() => {}
            Scope::Session => drop(self.add_session_rules(rules)?),
            Scope::Project => {
                let (folder, person) = (request.judgement.workspace(), &self.record.config.person);
                self.shared.core.rules.add(folder, person.clone(), &rules).await?;
            }
        }
        if let Some(authority) = authority {
            // The agent learns of this change from its permit.
            self.store_authority(authority).await?;
            self.apply_authority(authority);
        }
        Ok(())
    }

    pub(super) fn add_session_rules(
        &mut self,
        rules: Vec<(RuleList, Rule)>,
    ) -> Result<Vec<RememberedRule>, SessionError> {
        self.check_open()?;
        let remember = |(list, rule)| self.own_rules.remember(&self.record, list, rule);
        let added = rules.into_iter().map(remember).collect();
        self.apply_own_rules();
        Ok(added)
    }

    /// Allows each pending request that a rule has come to cover.
    pub(super) async fn settle_covered(&mut self) {
        if self.outbox.pending().len() > 0 && self.refresh().await.is_ok() {
            let covered = self.desk.settle_covered();
            self.stage_all(covered);
        }
    }
}

/// The one place where a diff is made, for every agent and every way of showing it.
async fn card_of(request: &Arc<Request>) -> PermissionRequest {
    let (card, request) = (PermissionRequest::from(&**request), request.clone());
    if request.needs_preview()
        && let Ok(preview) = tokio::task::spawn_blocking(move || request.preview()).await
    {
        return card.with_preview(preview);
    }
    card
}

fn refusal(error: AnswerError) -> SessionError {
    match error {
        AnswerError::NotPending => SessionError::NotPending,
        AnswerError::NoApprover => SessionError::NoApprover,
        AnswerError::FixedInput => SessionError::Invalid(error.to_string()),
        AnswerError::Vote(VoteError::Twice) | AnswerError::Outdated => {
            SessionError::Conflict(error.to_string())
        }
        AnswerError::EditRefused(_) | AnswerError::NeedsVotes | AnswerError::Vote(_) => {
            SessionError::Forbidden(error.to_string())
        }
    }
}
