//! Before a call: the rules, judged in this process, so that they hold while the server is down.

use anyhow::Result;
use askfirst_gate::{Call, Entry, Judgement, Opens, Standing, Way};
use askfirst_policy::{Outcome, Place, Reason};
use askfirst_runner::terminal::{Asking, Reply};
use askfirst_store::Spool;

use super::{Visit, id_of};

impl Visit<'_> {
    /// Judges the call and notes it for the log.
    pub(super) fn before(&mut self, call: &Call, asking: Asking) -> Reply {
        let mut call = Call { tool_use_id: id_of(call), ..call.clone() }.normalised();
        self.cover(&mut call);
        // Only an agent that sees its own line and shares its dialog can be left to ask about it.
        let tells_wrapper = call.sandbox && asking != Asking::SharedDialog;
        let way = if tells_wrapper { Way::AgentAsks } else { Way::Hook };
        let judgement = match self.cover_and_judge(&mut call, way) {
            Ok(judgement) => judgement,
            Err(error) => {
                let reason = format!("its rules cannot be read: {error:#}");
                // The user cannot answer in place of a team's rules.
                return match self.team {
                    Some(_) => Reply::Deny { reason, stop: false },
                    None => Reply::Ask(reason),
                };
            }
        };
        let reply = match (judgement.outcome(), asking) {
            // The agent's own dialog must never open for a call that needs several people.
            (Outcome::Ask, _) if !judgement.needs().is_empty() => self.hold(&call, &judgement),
            (Outcome::Ask, Asking::LenientDialog) if lacks_rule(&call, &judgement) => {
                self.note(&call, &judgement)
            }
            (Outcome::Ask | Outcome::Classify, Asking::InboxOnly | Asking::LenientDialog) => {
                self.hold(&call, &judgement)
            }
            (Outcome::Ask | Outcome::Classify, Asking::OwnDialog) => {
                let ask = self.note(&call, &judgement);
                self.put_to_inbox(
                    &call,
                    &judgement,
                    Opens::AfterReply,
                    !lacks_rule(&call, &judgement),
                )
                .unwrap_or(ask)
            }
            _ => self.note(&call, &judgement),
        };
        let reply = self.follow_edit(&call, reply);
        self.wraps = tells_wrapper
            && match reply {
                Reply::Deny { .. } => false,
                // For the host it needs no wrapper, and the dialog can show it as it is.
                Reply::Ask(_) => judgement.verdict().place() != Place::Host,
                _ => true,
            };
        if matches!(reply, Reply::Deny { .. }) {
            self.tickets().withdraw(&self.key(), |it| it.call == call.tool_use_id);
            self.cancel_checkpoint(&call.tool_use_id);
        } else if matches!(reply, Reply::Approved { .. }) {
            // What a person did while the call waited is not its work.
            self.checkpoint_before(&mut call, &judgement);
        }
        reply
    }

    /// Gives the verdict to the agent, which has the last word unless it is a denial.
    fn note(&mut self, call: &Call, judgement: &Judgement) -> Reply {
        let mut entry = Entry::of(call, judgement);
        if judgement.outcome() != Outcome::Deny {
            entry.standing = Standing::Open;
        }
        let logged = Spool::of(&self.places.data_dir).note(&entry);
        let failure =
            logged.as_ref().err().map(|it| format!("askfirst cannot log this call: {it}"));
        self.notices.extend(failure);
        match judgement.outcome() {
            Outcome::Deny => Reply::Deny { reason: judgement.reason(), stop: false },
            Outcome::Ask | Outcome::Classify => Reply::Ask(judgement.reason()),
            // An allow that cannot be logged is not given.
            Outcome::Allow if logged.is_ok() => Reply::Allow(judgement.reason()),
            Outcome::Allow | Outcome::NoOpinion => Reply::NoOpinion,
        }
    }

    /// Takes the checkpoint that the call needs, on which its verdict may depend.
    fn cover_and_judge(&mut self, call: &mut Call, way: Way) -> Result<Judgement> {
        let mut judgement = self.judge(call, way)?;
        self.notices.extend(self.file()?.configured.notices.clone());
        self.notices.extend(self.checkpoint_before(call, &judgement));
        if call.uncovered.is_some() {
            judgement = self.judge(call, way)?;
        }
        self.issue(call, &judgement)?;
        Ok(judgement)
    }
}

/// Whether a line asks only because nothing allows it, so that a session's rule may still do so.
pub(super) fn lacks_rule(call: &Call, judgement: &Judgement) -> bool {
    let is_uncovered =
        matches!(judgement.verdict().reason(), Reason::Uncovered { .. } | Reason::Beyond { .. });
    call.sandbox && call.uncovered.is_none() && judgement.needs().is_empty() && is_uncovered
}
