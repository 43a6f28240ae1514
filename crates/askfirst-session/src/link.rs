//! An agent's side of a session. It can ask and report, and cannot answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use askfirst_policy::{Action, Authority, Mode, PathRules, Rule, RuleList, Stage, Verdict};
use askfirst_wire::{Event, EventBody};
use futures::FutureExt;
use tokio::sync::oneshot;

use crate::actor::{Ask, Message, Report};
use crate::basis::Basis;
use crate::{Call, Denial, Permit, Session, SessionError};

/// An agent's side of a session.
///
/// A call is put to the session as its future is made. Dropping the future withdraws its request.
#[derive(Clone)]
pub struct AgentLink {
    pub(crate) session: Session,
}

/// A call that passed [`AgentLink::screen`].
#[derive(Debug)]
pub enum Screened {
    /// Nothing of askfirst's stops it. It is logged as allowed by the agent's mode, unless the
    /// agent goes on to [`ask`](AgentLink::ask) with the same `tool_use_id`.
    LeftToAgent,
    /// A rule or guard held it, and it was allowed.
    Allowed(Permit),
}

impl AgentLink {
    /// Applies the whole order of judgement, for a caller that runs the tool itself.
    ///
    /// # Errors
    /// The call may not run.
    pub fn authorize(&self, call: Call) -> impl Future<Output = Result<Permit, Denial>> {
        let stage = Stage::Whole { sandbox: call.sandbox };
        self.permit(call, stage)
    }

    /// For another agent that is about to consult its own mode: applies only what denies or asks.
    ///
    /// # Errors
    /// The call may not run.
    pub fn screen(&self, call: Call) -> impl Future<Output = Result<Screened, Denial>> {
        self.submit(call, Stage::Screen)
    }

    /// For a call that another agent chose to ask about: no preset but full access covers it.
    ///
    /// # Errors
    /// The call may not run.
    pub fn ask(&self, call: Call) -> impl Future<Output = Result<Permit, Denial>> {
        self.permit(call, Stage::AgentAsks)
    }

    /// What [`authorize`](Self::authorize) would do now. It logs nothing and permits nothing.
    ///
    /// # Errors
    /// The rules cannot be read.
    pub async fn preview(&self, call: &Call) -> Result<Verdict, SessionError> {
        let action = Action::parse(&call.tool_name, &call.input);
        let stage = Stage::Whole { sandbox: call.sandbox };
        Ok(self.basis().await?.judge(stage, call.cwd.as_deref(), &action))
    }

    /// The path rules and guards in effect now.
    ///
    /// # Errors
    /// The rules cannot be read.
    pub async fn path_rules(&self) -> Result<PathRules, SessionError> {
        Ok(self.basis().await?.path_rules())
    }

    /// The session's authority now.
    pub fn authority(&self) -> Authority {
        self.session.shared.feed.lock().record.config.authority
    }

    /// Adds to the transcript. Events about permissions, status and closing are the session's
    /// own, and are dropped.
    pub fn emit(&self, event: EventBody) {
        self.report(Report::Event(Box::new(event)));
    }

    /// Says whether a turn is under way. Sending a prompt sets it; only this clears it.
    pub fn set_running(&self, running: bool) {
        self.report(Report::Running(running));
    }

    /// Says that the agent changed its own mode. The session follows only into `plan`, or from
    /// `auto` to `default`: an agent cannot widen its authority.
    pub fn report_mode(&self, mode: Mode) {
        self.report(Report::Mode(mode));
    }

    /// Adds deny and ask rules from the agent's own settings. Allow rules are dropped.
    pub fn tighten(&self, rules: Vec<(RuleList, Rule)>) {
        self.report(Report::Rules(rules));
    }

    /// Names folders that are the agent's own scratch: not guarded, and writable in plan mode.
    pub fn set_agent_files(&self, folders: Vec<PathBuf>) {
        self.report(Report::AgentFiles(folders));
    }

    /// Withdraws the oldest pending request that `matches`, for an agent that was answered elsewhere.
    pub fn withdraw_where(&self, matches: impl Fn(&Call) -> bool + Send + 'static) {
        self.session.send(Message::WithdrawWhere(Box::new(matches)));
    }

    /// Withdraws every pending request of a subagent, or with `None` of the main agent.
    pub fn withdraw_all_of(&self, agent_id: Option<String>) {
        self.session.send(Message::WithdrawAllOf(agent_id));
    }

    /// Waits until all that was reported so far is stored. It keeps a talkative agent in step.
    pub async fn flushed(&self) {
        let _ = self.session.request(Message::Flush).await;
    }

    /// The transcript so far without what `keep` rejects, for an agent that resumes.
    ///
    /// # Errors
    /// The store cannot be read.
    pub async fn history(&self, keep: impl Fn(&Event) -> bool) -> Result<Vec<Event>, SessionError> {
        let (mut events, info) = self.session.subscribe(0);
        let mut kept = Vec::new();
        for _ in 0..info.last_seq {
            kept.extend(Some(events.next().await?).filter(&keep));
        }
        Ok(kept)
    }

    fn report(&self, report: Report) {
        self.session.send(Message::Report(report));
    }

    async fn basis(&self) -> Result<Arc<Basis>, SessionError> {
        self.session.request(Message::Basis).await
    }

    fn permit(&self, call: Call, stage: Stage) -> impl Future<Output = Result<Permit, Denial>> {
        self.submit(call, stage).map(|screened| match screened? {
            Screened::Allowed(permit) => Ok(permit),
            Screened::LeftToAgent => Err(Denial::rejected("The call got no verdict")),
        })
    }

    /// Not `async`, so that the future of a call that waits keeps no room for the call.
    fn submit(
        &self,
        mut call: Call,
        stage: Stage,
    ) -> impl Future<Output = Result<Screened, Denial>> {
        if call.tool_use_id.is_empty() {
            call.tool_use_id = uuid::Uuid::new_v4().to_string();
        }
        let ticket = self.session.shared.tickets.fetch_add(1, Ordering::Relaxed);
        let action = Action::parse(&call.tool_name, &call.input);
        let (waiter, answer) = oneshot::channel();
        self.session.send(Message::Ask(Box::new(Ask { ticket, call, action, stage, waiter })));
        let withdrawal = WithdrawOnDrop { session: &self.session, ticket: Some(ticket) };
        answer.map(|answer| {
            withdrawal.cancel();
            answer.unwrap_or_else(|_| Err(Denial::closed()))
        })
    }
}

struct WithdrawOnDrop<'a> {
    session: &'a Session,
    ticket: Option<u64>,
}

impl WithdrawOnDrop<'_> {
    fn cancel(mut self) {
        self.ticket = None;
    }
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.session.send(Message::Withdraw(ticket));
        }
    }
}
