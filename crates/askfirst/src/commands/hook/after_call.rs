//! The events after a call, which say what became of it.

use std::time::Duration;

use askfirst_session::{Call, Calls, Fate, Likeness, LogWrite};

use super::wrapped::is_shell;
use super::{Visit, id_of};

impl Visit<'_> {
    /// Closes the entry of a call that ran. If its card is still in the inbox, the user allowed it
    /// in the terminal.
    pub(super) fn ran(&mut self, call: &Call, time: Option<Duration>) {
        if is_shell(call) {
            self.check_ticket_was_used(call);
        }
        self.checkpoint_after(&id_of(call), time);
        self.close(Calls::Like(Likeness::of(call)), Fate::Ran);
        self.clear_cards(Some(call));
    }

    pub(super) fn refused(&self, id: &str) {
        self.cancel_checkpoint(id);
        self.tickets().withdraw(&self.key(), |it| it.call == id && !it.is_late);
        self.close(Calls::One(id.to_owned()), Fate::Refused);
    }

    pub(super) fn moved_on(&self, ended: &[String], others: Fate) {
        ended.iter().for_each(|id| self.refused(id));
        self.abandon_checkpoints();
        self.close(Calls::Of(self.session.subagent.clone()), others);
        self.clear_cards(None);
    }

    pub(super) fn ended(&self) {
        self.abandon_checkpoints();
        self.tickets().end_session(&self.key());
        self.close(Calls::All, Fate::Unknown);
    }

    /// An entry that cannot be closed now stays open, and is closed later with its fate unknown.
    fn close(&self, calls: Calls, fate: Fate) {
        let _ = self.log(&[LogWrite::Close { session_id: self.session_id(), calls, fate }]);
    }
}
