//! The agent's own prompt, shared with the inbox. The first answer wins.

use askfirst_gate::{Call, Opens, Runs, Way};
use askfirst_policy::{Mode, Outcome, Reason};
use askfirst_runner::terminal::Reply;
use askfirst_session::{Likeness, LogWrite};

use super::Visit;

impl Visit<'_> {
    /// With no answer from the rules or the inbox, the agent's own prompt stands.
    pub(super) fn prompt(&mut self, call: &Call, opens: Opens, has_heard_rules: bool) -> Reply {
        let mut call = call.clone();
        self.cover(&mut call);
        let Ok(judgement) = self.judge(&call, Way::Hook) else {
            self.note_prompt(&call, None);
            return Reply::NoOpinion;
        };
        // A call that needs several people gets this far only once they have allowed it.
        if !judgement.needs().is_empty() {
            return Reply::NoOpinion;
        }
        // The sandbox alone is no answer to an agent that was set to ask.
        if judgement.outcome() == Outcome::Allow
            && judgement.verdict().rule().is_some()
            && !has_heard_rules
        {
            return Reply::Allow(judgement.reason());
        }
        // If a rule of ours asked, or the agent asks in spite of an allow, only a person can
        // answer. Nor may a rule carry a change into plan mode.
        let lacks_rule = judgement.outcome() == Outcome::NoOpinion
            || matches!(judgement.verdict().reason(), Reason::Beyond { .. });
        let person_only = !lacks_rule || self.mode() == Mode::Plan;
        let shown =
            call.sandbox.then(|| self.reissue(&call, &call).ok()).flatten().unwrap_or(judgement);
        self.note_prompt(&call, shown.runs());
        let reply = self.put_to_inbox(&call, &shown, opens, person_only).unwrap_or_default();
        self.follow_edit(&call, reply)
    }

    pub(super) fn note_prompt(&self, call: &Call, runs: Option<Runs>) {
        let (session_id, call) = (self.session_id(), Likeness::of(call));
        let _ = self.log(&[LogWrite::Prompted { session_id, call, runs }]);
    }
}
