//! What the hook asks of the server.

use std::time::Duration;

use anyhow::{Context, Result};
use askfirst_gate::{Call, Entry, Judgement, Opens, Way};
use askfirst_policy::Reason;
use askfirst_runner::terminal::Reply;
use askfirst_session::LogWrite;
use askfirst_wire::{GateReply, GateRequest, GateWithdrawal, Needed, Outcome, RanCall};
use futures::future::join_all;

use super::Visit;
use super::before_call::lacks_rule;
use crate::cli::block_on;
use crate::inbox::Inbox;

/// The agent waits for the hook that clears a card, so a hung server must not hold it.
const CLEAR_TIMEOUT: Duration = Duration::from_secs(2);

impl Visit<'_> {
    /// Puts a call in the inbox that the agent's dialog can take too. `None` leaves it to that.
    pub(super) fn put_to_inbox(
        &self,
        call: &Call,
        judgement: &Judgement,
        opens: Opens,
        person_only: bool,
    ) -> Option<Reply> {
        let delays_prompt = opens == Opens::AfterReply;
        let request = GateRequest {
            person_only,
            delays_prompt,
            noted: self.team.is_some(),
            ..self.request(call)
        };
        match self.ask_gate(call, judgement, request).ok()? {
            GateReply::Deny { outcome, .. } if outcome != Outcome::Rejected => None,
            answered => Some(self.reply(call, answered)),
        }
    }

    /// Waits for the inbox, where no dialog of the agent can answer. The server logs how that ends.
    pub(super) fn hold(&self, call: &Call, judgement: &Judgement) -> Reply {
        let needs: Vec<_> = judgement.needs().iter().map(Needed::from).collect();
        let person_only = !lacks_rule(call, judgement);
        let request = GateRequest { person_only, needs: needs.clone(), ..self.request(call) };
        let failure = match self.ask_gate(call, judgement, request) {
            Ok(answered) => return self.reply(call, answered),
            Err(failure) => failure,
        };
        let obstacle = match &needs[..] {
            [] => format!(
                "{} cannot ask the user about it, and nor can askfirst",
                self.dialect.title()
            ),
            needs => {
                format!("It needs the approval of {}, who cannot be asked now", Needed::all(needs))
            }
        };
        let reason =
            format!("{}. {obstacle}: {failure:#}", judgement.reason().trim_end_matches('.'));
        let entry = Entry { reason: Some(reason.clone()), ..Entry::of(call, judgement) };
        let _ = self.log(LogWrite::of(&entry).as_slice());
        Reply::Deny { reason, stop: false }
    }

    fn request(&self, call: &Call) -> GateRequest {
        let workspace = &self.session.workspace;
        GateRequest {
            session: self.key(),
            cwd: call.cwd.as_ref().unwrap_or(workspace).display().to_string(),
            tool_name: call.tool_name.clone(),
            input: (*call.input).clone(),
            tool_use_id: Some(call.tool_use_id.clone()).filter(|id| !id.is_empty()),
            agent_id: call.agent_id.clone(),
            workspace: Some(workspace.display().to_string()),
            agent_asked: true,
            fixed_input: self.session.fixed_input,
            ..GateRequest::default()
        }
    }

    fn ask_gate(
        &self,
        call: &Call,
        judgement: &Judgement,
        request: GateRequest,
    ) -> Result<GateReply> {
        let mut request = GateRequest { sandboxed: judgement.verdict().sandboxed(), ..request };
        // A team's server cannot see this machine's links or guarded files. So a rule there may let
        // a call run only if nothing here holds it back.
        let is_uncovered =
            |it: Judgement| matches!(it.verdict().reason(), Reason::Uncovered { .. });
        request.person_only |=
            self.team.is_some() && !self.judge(call, Way::AgentAsks).is_ok_and(is_uncovered);
        let reply = block_on(self.inbox().ask(call, judgement, request))?;
        reply.context("its server is not running. `askfirst serve` starts it.")
    }

    fn inbox(&self) -> Inbox<'_> {
        Inbox { places: self.places, team: self.team }
    }

    /// Takes a call that was `allowed` in the terminal out of the inbox, or else all of this agent's.
    pub(super) fn clear_cards(&self, allowed: Option<&Call>) {
        if !self.inbox().has_cards() {
            return;
        }
        let ran = |call: &Call| RanCall {
            tool_name: call.tool_name.clone(),
            input: (*call.input).clone(),
        };
        let (session, agent_id) = (self.key(), self.session.subagent.clone());
        let withdrawal = GateWithdrawal { session, agent_id, ran: allowed.map(ran), person: None };
        let _ = block_on(async {
            let servers = self.inbox().servers()?;
            let cleared = join_all(servers.iter().map(|server| server.withdraw(&withdrawal)));
            Ok(tokio::time::timeout(CLEAR_TIMEOUT, cleared).await?)
        });
    }

    fn reply(&self, call: &Call, answered: GateReply) -> Reply {
        match answered {
            GateReply::Allow { updated_input } if updated_input == *call.input => {
                Reply::Approved { edit: None }
            }
            GateReply::Allow { updated_input } if self.session.fixed_input => {
                let wanted = serde_json::Value::from(updated_input);
                Reply::Deny {
                    reason: format!("The user wants this input instead: {wanted}"),
                    stop: false,
                }
            }
            GateReply::Allow { updated_input } => Reply::Approved { edit: Some(updated_input) },
            GateReply::Deny { message, interrupt, .. } => {
                Reply::Deny { reason: message, stop: interrupt }
            }
        }
    }
}
