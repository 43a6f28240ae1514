//! The handle through which people and programs watch and steer one session.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Instant;

use askfirst_policy::{Mode, Preset};
use askfirst_wire::{
    CloseReason, Decision, Outcome, PermissionRequest, Person, SessionInfo, Tally,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::actor::{Command, Mailbox, Message, Reply, Response};
use crate::checkpoints::Running;
use crate::cluster::Presence;
use crate::core::Core;
use crate::feed::Feed;
use crate::{AgentLink, SessionError, Subscription};

/// A handle to a session. A command is carried out even if its caller stops waiting.
#[derive(Clone)]
pub struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) mailbox: Arc<Mailbox>,
}

/// What handles read without a message to the session's task.
pub(crate) struct Shared {
    pub(crate) id: String,
    pub(crate) core: Arc<Core>,
    pub(crate) feed: Mutex<Feed>,
    pub(crate) approvers: Arc<AtomicUsize>,
    pub(crate) tickets: AtomicU64,
    /// It holds rules that live only in memory.
    pub(crate) has_session_rules: AtomicBool,
    /// Nothing that an earlier server left pending is still open.
    pub(crate) is_settled: AtomicBool,
    pub(crate) running: Running,
}

/// One consistent look at a session.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionState {
    /// The session.
    pub info: SessionInfo,
    /// Its pending requests, oldest first.
    pub pending: Vec<Arc<PermissionRequest>>,
    /// How its latest request ended, since the server started.
    pub last_approval: Option<LastApproval>,
    /// Whether a turn is under way.
    pub is_running: bool,
    /// How many runs have ended since the server started, so that a quick one is not missed.
    pub finished_runs: u64,
    /// Whether part of the transcript is not stored yet.
    pub has_pending_save: bool,
}

/// How a request ended, without its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastApproval {
    /// The request's id.
    pub request_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// How it ended.
    pub outcome: Outcome,
    /// When.
    pub resolved_at: u64,
}

/// Who answers a request. Text alone names a client of the host's, which may answer anything but
/// cannot vote.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Caller {
    /// What they answer through, for the log.
    pub client: String,
    /// The member of the team.
    pub person: Option<Person>,
}

impl<T: AsRef<str> + ?Sized> From<&T> for Caller {
    fn from(client: &T) -> Self {
        Self { client: client.as_ref().to_owned(), person: None }
    }
}

/// Counts as a connected approver until it is dropped.
#[must_use = "it counts only while it is held"]
pub struct Approver {
    count: Arc<AtomicUsize>,
    _presence: Option<Presence>,
}

impl Approver {
    pub(crate) fn join(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::SeqCst);
        Self { count: count.clone(), _presence: None }
    }

    /// Makes this approver count on the other servers too.
    pub(crate) fn everywhere(mut self, presence: Option<Presence>) -> Self {
        self._presence = presence;
        self
    }
}

impl Drop for Approver {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Session {
    /// The session's id.
    pub fn id(&self) -> &str {
        &self.shared.id
    }

    /// The session as of its last stored event.
    pub fn info(&self) -> SessionInfo {
        self.shared.feed.lock().info()
    }

    /// The session with its pending requests.
    ///
    /// # Errors
    /// The server is stopping.
    pub async fn state(&self) -> Result<SessionState, SessionError> {
        self.request(Message::State).await
    }

    /// Follows the events from now on. A subscriber is a viewer; see [`approver`](Self::approver).
    pub fn events(&self) -> Subscription {
        self.subscribe(u64::MAX).0
    }

    /// Follows the events after `after_seq`, and gives the session as it is at that moment.
    pub fn subscribe(&self, after_seq: u64) -> (Subscription, SessionInfo) {
        Subscription::new(self.clone(), after_seq)
    }

    /// Connects an approver, which an attended session needs for asking and deciding.
    pub fn approver(&self) -> Approver {
        Approver::join(&self.shared.approvers)
    }

    /// The agent's side, for a host that runs its own agent or has a request of its own.
    pub fn link(&self) -> AgentLink {
        AgentLink { session: self.clone() }
    }

    /// Answers a request, or votes on one that needs several people.
    ///
    /// # Errors
    /// [`SessionError::NotPending`] for the loser of a race. A refused edit or rule leaves the
    /// request pending; an allow that is overruled or cannot be logged denies it.
    pub async fn decide(
        &self,
        request_id: &str,
        decision: Decision,
        caller: impl Into<Caller>,
    ) -> Result<Tally, SessionError> {
        self.respond(request_id, Response::Decision(Box::new(decision)), caller.into()).await
    }

    /// Allows a request that offers `allowSession`, and its tool for the rest of the session.
    ///
    /// # Errors
    /// As for [`decide`](Self::decide); `NotPending` too if the request does not offer it.
    pub async fn grant_tool(
        &self,
        request_id: &str,
        caller: impl Into<Caller>,
    ) -> Result<Tally, SessionError> {
        self.respond(request_id, Response::GrantTool, caller.into()).await
    }

    /// Sends a prompt, in mid-turn too.
    ///
    /// # Errors
    /// The session has ended, or its agent cannot be started.
    pub async fn prompt(&self, text: impl Into<String>) -> Result<(), SessionError> {
        self.command(Command::Prompt(text.into())).await
    }

    /// Sends a prompt to an idle session and returns the run's id, which is also the `uuid` of its
    /// `user_message`. A `request_id` that was seen lately starts nothing and gives the same id.
    ///
    /// # Errors
    /// As for [`prompt`](Self::prompt), and the session is busy or has a pending save.
    pub async fn start_run(
        &self,
        text: impl Into<String>,
        request_id: Option<String>,
    ) -> Result<String, SessionError> {
        self.request(|reply| Message::StartRun { text: text.into(), request_id, reply }).await
    }

    /// Changes the authority, in mid-turn too. It is stored before it takes effect.
    ///
    /// # Errors
    /// The server, the host or the agent refuses the mode, or it cannot be stored.
    pub async fn set_mode(&self, mode: Mode) -> Result<(), SessionError> {
        self.command(Command::SetMode(mode)).await
    }

    /// Changes the authority of an idle session.
    ///
    /// # Errors
    /// As for [`set_mode`](Self::set_mode), and the session is busy or has a pending save.
    pub async fn set_preset(&self, preset: Preset) -> Result<(), SessionError> {
        self.command(Command::SetPreset(preset)).await
    }

    /// Changes the model; `None` is the agent's default.
    ///
    /// # Errors
    /// The host or the agent refuses the model.
    pub async fn set_model(&self, model: Option<String>) -> Result<(), SessionError> {
        self.command(Command::SetModel(model)).await
    }

    /// Denies what is pending, voids all permits and stops the turn. The session stays usable.
    ///
    /// # Errors
    /// The session has ended.
    pub async fn interrupt(&self) -> Result<(), SessionError> {
        self.command(Command::Interrupt).await
    }

    /// Tries again to store what a failed write left in memory.
    ///
    /// # Errors
    /// The store failed again.
    pub async fn save(&self) -> Result<(), SessionError> {
        self.command(Command::Save).await
    }

    /// Denies what is pending and ends the agent. The session can still be listed and replayed.
    /// Closing again does nothing.
    pub async fn close(&self, reason: CloseReason) {
        let _ = self.command(Command::Close(reason)).await;
    }

    async fn respond(
        &self,
        id: &str,
        response: Response,
        caller: Caller,
    ) -> Result<Tally, SessionError> {
        let request_id = id.to_owned();
        self.request(|reply| Message::Respond { request_id, response, caller, reply }).await
    }

    async fn command(&self, command: Command) -> Result<(), SessionError> {
        self.request(|reply| Message::Command(command, reply)).await
    }

    pub(crate) fn send(&self, message: Message) {
        // Once the task is gone, dropping the message wakes whoever waits for its reply.
        let _ = self.mailbox.unbounded_send((message, Instant::now()));
    }

    pub(crate) fn request<T, F: FnOnce(Reply<T>) -> Message>(
        &self,
        message: F,
    ) -> impl Future<Output = Result<T, SessionError>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply));
        async { answer.await.unwrap_or(Err(SessionError::Closed)) }
    }
}
