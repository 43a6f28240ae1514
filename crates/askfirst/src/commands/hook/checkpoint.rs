//! Checkpoints around the calls of an agent in the user's own terminal. It knows no agent's dialect.

use std::time::Duration;

use askfirst_gate::{Call, Judgement};
use askfirst_policy::Outcome;
use askfirst_session::Writing;
use askfirst_undo::{Checkpoints, Settings};

use super::Visit;
use crate::wiring::checkpoints;

/// How much later than a call's end its hook may come to run.
const HOOK_DELAY: Duration = Duration::from_secs(2);

impl Visit<'_> {
    /// Takes the checkpoint before a call that may write. If that fails, `call` comes to say why
    /// and must be judged again, and the user may be due a notice.
    pub(super) fn checkpoint_before(
        &self,
        call: &mut Call,
        judgement: &Judgement,
    ) -> Option<String> {
        let writing =
            Writing::of(call, judgement).filter(|_| judgement.outcome() != Outcome::Deny)?;
        let failure = checkpoints::begin(&self.checkpoints(), &writing).err()?;
        call.uncovered = Some(failure.to_string());
        failure.is_news.then(|| format!("askfirst cannot undo what this session does: {failure}."))
    }

    /// Takes the checkpoint after a call. Where the agent says how long it `ran_for`, what a person
    /// edited while its prompt was open is left out.
    pub(super) fn checkpoint_after(&self, call: &str, ran_for: Option<Duration>) {
        let session = &self.session_id();
        if self.markers().is_running(session, call) {
            let checkpoints = self.checkpoints();
            // The next checkpoint finds the changes, as those of a call that reported no end.
            let _ = match ran_for {
                Some(time) => checkpoints.end_after(session, call, time.saturating_add(HOOK_DELAY)),
                None => checkpoints.end(session, call),
            };
        }
    }

    /// Forgets a call that did not run, if it is still waiting for its second checkpoint.
    pub(super) fn cancel_checkpoint(&self, call: &str) {
        let _ = self.markers().cancel(&self.session_id(), call);
    }

    /// Ends the checkpoints of calls that reported no end. The agent has gone on, so later changes
    /// are not theirs.
    pub(super) fn abandon_checkpoints(&self) {
        if self.markers().has_running_calls(&self.session_id()) {
            let _ = self.checkpoints().abandon(&self.session_id());
        }
    }

    fn checkpoints(&self) -> Checkpoints {
        checkpoints::of(self.places, self.settings())
    }

    /// Enough to look a call up, without reading the configuration for each call that only read.
    fn markers(&self) -> Checkpoints {
        checkpoints::with_settings(self.places, Settings::default())
    }
}
