//! Shell lines of an agent whose shell is [the wrapper](crate::commands::exec).

use anyhow::Result;
use askfirst_gate::{Call, Judgement, Way};
use askfirst_policy::{Action, Outcome};
use askfirst_runner::process::read_host_marker;
use askfirst_runner::sandbox::Reach;
use askfirst_runner::terminal::Reply;
use serde_json::Value;

use super::{Sources, Visit, id_of, install};
use crate::commands::exec::{self, Ticket, Tickets};

const BYPASSED: &str = "A command did not go through askfirst's sandbox, so the rest of this \
    session is judged without it.";

impl Visit<'_> {
    /// Lets a shell line count on the sandbox, if that is on, works, and is in force.
    pub(super) fn cover(&self, call: &mut Call) {
        let Self { places, dialect, session, .. } = *self;
        let is_wrapped = |program: std::path::PathBuf| {
            dialect.is_wrapped(
                &install::own(dialect),
                &session.workspace,
                &program,
                &places.data_dir,
            )
        };
        call.sandbox = is_shell(call)
            && !session.bars_wrapper
            && std::env::current_exe().and_then(|it| it.canonicalize()).is_ok_and(is_wrapped)
            && !self.tickets().is_bypassed(&self.key())
            // A fault in the configuration leaves the sandbox on.
            && self.settings().is_none_or(|it| it.sandbox.enabled)
            && exec::sandbox(places, Vec::new()).program().is_ok();
        if call.sandbox {
            read_host_marker(call);
        }
    }

    /// Tells the wrapper where the line is to run.
    pub(super) fn issue(&self, call: &Call, judgement: &Judgement) -> Result<()> {
        if let Some(mut ticket) = self.ticket(call, judgement)? {
            ticket.terms.seen_by_person = matches!(judgement.outcome(), Outcome::Ask);
            self.tickets().issue(&ticket)?;
        }
        Ok(())
    }

    /// A person is being asked about `asked`, so it runs only if they allow it, and then as
    /// `allowed`. Gives the verdict that says where.
    pub(super) fn reissue(&self, asked: &Call, allowed: &Call) -> Result<Judgement> {
        let judgement = self.judge(allowed, Way::AgentAsks)?;
        let earlier = self.tickets().withdraw(&self.key(), |it| it.is_like(asked));
        if let Some(mut ticket) = self.ticket(allowed, &judgement)? {
            ticket.call = earlier.map_or_else(|| id_of(allowed), |it| it.call);
            ticket.terms.seen_by_person = true;
            self.tickets().issue(&ticket)?;
        }
        Ok(judgement)
    }

    /// An edited line needs a ticket of its own.
    pub(super) fn follow_edit(&mut self, call: &Call, reply: Reply) -> Reply {
        let Reply::Approved { edit: Some(input) } = &reply else { return reply };
        // The rules may have changed during the wait.
        self.sources = Sources::default();
        let edited = Call { input: input.clone().into(), ..call.clone() };
        match call.sandbox.then(|| self.reissue(call, &edited)) {
            Some(Err(why)) => Reply::Deny {
                reason: format!("The edited line cannot be run: {why:#}"),
                stop: false,
            },
            _ => reply,
        }
    }

    /// A call that has run and left its ticket behind did not go through the wrapper, unless it
    /// was started in the background and is yet to come for it.
    pub(super) fn check_ticket_was_used(&mut self, call: &Call) {
        let is_late =
            call.tool_name != "Bash" || call.input.get("run_in_background") == Some(&true.into());
        let (tickets, key) = (self.tickets(), self.key());
        let (id, line) = (id_of(call), call.input.get("command").and_then(Value::as_str));
        if tickets.was_used(&key, line.unwrap_or_default()) {
            return;
        }
        if is_late {
            tickets.mark_late(&key, &id);
        } else if tickets
            .withdraw(&key, |it| it.call == id)
            .is_some_and(|it| it.terms.reach < Reach::Host)
        {
            let _ = tickets.mark_bypassed(&key);
            self.notices.push(BYPASSED.to_owned());
        }
    }

    pub(super) fn filter_search(&self, call: &Call, result: &Value) -> Reply {
        // Where the agent's own rules cannot be read, askfirst's still hold.
        let rules = self
            .judge(&Call { sandbox: true, ..call.clone() }, Way::Hook)
            .or_else(|_| self.judge(call, Way::Hook))
            .map(|it| it.path_rules());
        let kept = rules.ok().and_then(|rules| self.dialect.without_denied(&rules, call, result));
        kept.map_or(Reply::NoOpinion, Reply::Found)
    }

    pub(super) fn tickets(&self) -> Tickets {
        Tickets::of(&self.places.data_dir)
    }

    fn ticket(&self, call: &Call, judgement: &Judgement) -> Result<Option<Ticket>> {
        if !call.sandbox || judgement.outcome() == Outcome::Deny {
            return Ok(None);
        }
        let ticket = Ticket::new(self.places, self.origin(call)?, call, judgement);
        let variables = self.settings().map(|it| it.sandbox.env.clone()).unwrap_or_default();
        Ok(ticket.map(|ticket| ticket.with_variables(variables)))
    }
}

pub(super) fn is_shell(call: &Call) -> bool {
    matches!(Action::parse(&call.tool_name, &call.input), Action::Shell { .. })
}
