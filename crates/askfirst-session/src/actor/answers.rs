//! A person answers a request.

use askfirst_approval::{Answer, DecideError, Ending, Recheck, RequestId};
use askfirst_policy::{Action, Authority, Context, Mode, Outcome as Judged, Rule, RuleList};
use askfirst_wire::{Behavior, DecidedBy, Decision, Input, Outcome, Remember, ResolvedBy, Scope};

use super::calls::{Allowance, Held};
use super::outbox::Step;
use super::{Actor, Reply, Response};
use crate::basis::Basis;
use crate::{Denial, SessionError, now_ms};

/// What an allow changes besides letting its call run.
#[derive(Default)]
struct Consequences {
    rules: Vec<(RuleList, Rule)>,
    scope: Scope,
    /// The authority that an approved plan leads to.
    authority: Option<Authority>,
}

impl Actor {
    pub(super) async fn respond(
        &mut self,
        id: &str,
        response: Response,
        client: String,
        reply: Reply<()>,
    ) {
        self.sync_approvers();
        let by_client = DecidedBy { client: Some(client), ..DecidedBy::default() };
        let result = match (self.parse_request_id(id), response) {
            (None, _) => Err(SessionError::NotPending),
            (Some(id), Response::GrantTool) => self.grant_tool(id, by_client).await,
            (Some(id), Response::Decision(decision)) => match decision.behavior {
                Behavior::Allow => {
                    self.accept(id, *decision, Outcome::AllowedOnce, by_client).await
                }
                Behavior::Deny => self.reject(id, *decision, by_client).map(|()| Behavior::Deny),
            },
        };
        self.settling_after = None;
        match result {
            Ok(Behavior::Allow) => self.outbox.push(Step::ConfirmLogged(reply)),
            other => self.reply(reply, other.map(drop)),
        }
    }

    fn reject(
        &mut self,
        id: RequestId,
        decision: Decision,
        by: DecidedBy,
    ) -> Result<(), SessionError> {
        let settled = self.approvals.decide(now_ms(), id, Answer::Deny, |_| Recheck::Passed);
        let (ask, subject) = self.release(settled.map_err(refusal)?);
        let interrupt = decision.interrupt.unwrap_or(false);
        let message = decision.message.filter(|text| !text.trim().is_empty());
        let denial = Denial {
            message: message.unwrap_or_else(|| "Denied".to_owned()),
            resolved_by: ResolvedBy::Client,
            outcome: Outcome::Rejected,
            interrupt,
        };
        self.deny(ask, Some(subject), denial, by);
        if interrupt {
            self.interrupt();
        }
        Ok(())
    }

    async fn grant_tool(&mut self, id: RequestId, by: DecidedBy) -> Result<Behavior, SessionError> {
        let card = self.approvals.get(id).map(|pending| &pending.request.card);
        let card = card.filter(|card| card.allow_session).ok_or(SessionError::NotPending)?;
        let remember = Remember { rules: card.offered_rules.clone(), scope: Scope::Session };
        let decision = Decision { remember: Some(remember), ..Decision::allow() };
        self.accept(id, decision, Outcome::AllowedSession, by).await
    }

    async fn accept(
        &mut self,
        id: RequestId,
        decision: Decision,
        outcome: Outcome,
        by: DecidedBy,
    ) -> Result<Behavior, SessionError> {
        let held = &self.approvals.get(id).ok_or(SessionError::NotPending)?.request;
        let consequences = self.consequences(held, &decision)?;
        self.refresh_basis().await?;

        let mut checked = Err(DecidedBy::default());
        let settled = self.approvals.decide(now_ms(), id, Answer::Allow, |held| {
            match recheck(&self.basis, held, decision.updated_input, outcome) {
                Err(refused) => return Recheck::AnswerRefused(refused),
                Ok(result) => checked = result,
            }
            if checked.is_ok() { Recheck::Passed } else { Recheck::CallRefused }
        });
        let settled = settled.map_err(refusal)?;
        let is_allowed = settled.ending == Ending::Allowed;
        self.settling_after = Some(settled.request.announced_after);
        let (ask, subject) = self.release(settled);

        let has_new_rules = !consequences.rules.is_empty();
        let (error, grounds) = match checked {
            Ok(allowance) if is_allowed => match self.bring_about(consequences).await {
                Ok(()) => {
                    self.allow(ask, Some(subject), allowance, by);
                    if has_new_rules {
                        self.settle_covered().await;
                    }
                    return Ok(Behavior::Allow);
                }
                Err(error) => (error, DecidedBy::default()),
            },
            checked => {
                let grounds = checked.err().unwrap_or_default();
                (SessionError::Forbidden(grounds.reason.clone().unwrap_or_default()), grounds)
            }
        };
        let by = DecidedBy { client: by.client, ..grounds };
        self.deny(ask, Some(subject), Denial::rejected(error.to_string()), by);
        Err(error)
    }

    /// Checks what can be checked while the request is still pending.
    fn consequences(&self, held: &Held, decision: &Decision) -> Result<Consequences, SessionError> {
        let mut consequences = Consequences::default();
        if let Some(remember) = &decision.remember {
            let rules = remember.rules.iter().map(|rule| Ok((RuleList::Allow, rule.parse()?)));
            let rules: Result<_, askfirst_policy::RuleError> = rules.collect();
            consequences.rules =
                rules.map_err(|error| SessionError::Invalid(format!("remember: {error}")))?;
            consequences.scope = remember.scope;
        }
        let is_plan = held.ask.action == Action::ExitPlan;
        let mode = match decision.mode {
            None => Mode::Default,
            Some(mode @ (Mode::Default | Mode::AcceptEdits)) if is_plan => mode,
            Some(_) => {
                let message =
                    "mode goes only with the approval of a plan, and is default or acceptEdits";
                return Err(SessionError::Invalid(message.to_owned()));
            }
        };
        if is_plan && self.basis.authority.mode() == Mode::Plan {
            self.check_authority(mode.into())?;
            consequences.authority = Some(mode.into());
        }
        Ok(consequences)
    }

    async fn bring_about(&mut self, consequences: Consequences) -> Result<(), SessionError> {
        let Consequences { rules, scope, authority } = consequences;
        if !rules.is_empty() {
            match scope {
                Scope::Session => drop(self.add_session_rules(rules)?),
                Scope::Project => self.add_project_rules(rules).await?,
            }
        }
        if let Some(authority) = authority {
            // The agent learns of this change from its permit.
            self.store_authority(authority).await?;
            self.apply_authority(authority);
        }
        Ok(())
    }
}

/// Judges an allow again as it settles. The outer error refuses the answer, and the inner one
/// the call.
fn recheck(
    basis: &Basis,
    held: &Held,
    updated_input: Option<Input>,
    outcome: Outcome,
) -> Result<Result<Allowance, DecidedBy>, SessionError> {
    let ask = &held.ask;
    let edit = edited_input(held, updated_input).map(|input| {
        let action = Action::parse(&ask.call.tool_name, &input);
        (input, action)
    });
    if edit.is_some() && held.card.fixed_input {
        let message = "this agent cannot run edited input: allow the call as it is, or deny it with a message";
        return Err(SessionError::Invalid(message.to_owned()));
    }
    let action = edit.as_ref().map_or(&ask.action, |(_, action)| action);
    let verdict = basis.with_context(ask.stage, ask.call.cwd.as_deref(), |context| {
        // `dontAsk` only stands in for a person, and here one has answered.
        let is_not_asking = context.authority.mode() == Mode::DontAsk;
        let authority = if is_not_asking { Mode::Default.into() } else { context.authority };
        askfirst_policy::judge(&Context { authority, ..*context }, action)
    });
    match (verdict.outcome(), &edit) {
        (Judged::Deny, Some(_)) => {
            Err(SessionError::Forbidden(format!("the edit is refused. {}", verdict.reason())))
        }
        (Judged::Deny, None) => Ok(Err(DecidedBy::from(&verdict))),
        (_, None) if verdict.paths() != held.verdict.paths() => Ok(Err(DecidedBy {
            reason: Some(
                "The path no longer leads to the file that was shown for approval.".to_owned(),
            ),
            ..DecidedBy::default()
        })),
        _ => {
            // A call that was shown as sandboxed stays so, whatever the authority has become.
            let sandboxed = verdict.sandboxed() || (edit.is_none() && held.verdict.sandboxed());
            Ok(Ok(Allowance { verdict, sandboxed, edit, resolved_by: ResolvedBy::Client, outcome }))
        }
    }
}

fn edited_input(held: &Held, updated: Option<Input>) -> Option<Input> {
    let original = &*held.ask.call.input;
    let mut updated = updated.filter(|input| !input.is_empty() && input != original)?;
    if held.ask.action == Action::Question {
        // A client may send the answers alone.
        updated = original.clone().into_iter().chain(updated).collect();
    }
    Some(updated)
}

fn refusal(error: DecideError<SessionError>) -> SessionError {
    match error {
        DecideError::NotPending => SessionError::NotPending,
        DecideError::NoApprover => SessionError::NoApprover,
        DecideError::Refused(error) => error,
    }
}
