//! What a session's task is sent.

use std::path::PathBuf;
use std::time::Instant;

use askfirst_gate::{Ask, Judgement, Way};
use askfirst_policy::{Authority, Mode, Preset, Rule, RuleList};
use askfirst_wire::{CloseReason, Decision, EventBody, RememberedRule};
use futures::channel::mpsc;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::{AgentError, Call, Classification, Denial, Fate, Passed, SessionError, SessionState};

/// Each handle to a session holds it in an `Arc`, and the session's task ends with the last.
/// It is not tokio's channel, which takes room for 32 messages while it is empty.
pub(crate) type Mailbox = mpsc::UnboundedSender<Letter>;
/// A message, and when it was sent.
pub(crate) type Letter = (Message, Instant);
pub(crate) type Reply<T> = oneshot::Sender<Result<T, SessionError>>;

pub(crate) enum Message {
    /// The first message of a new session.
    Begin {
        prompt: Option<String>,
        start_agent: bool,
        reply: Reply<()>,
    },
    /// The first message of a restored one.
    Recover {
        stored_authority: Authority,
        reply: Reply<()>,
    },
    /// The server stops. The reply is the agent's task, to wait for.
    Suspend(Reply<Option<JoinHandle<()>>>),

    Ask(Box<Ask<Waiter>>),
    Withdraw(u64),
    WithdrawWhere(Box<dyn Fn(&Call) -> bool + Send>),
    /// Every pending request of this subagent, or with `None` of the main agent.
    WithdrawAllOf(Option<String>),
    Classified(u64, Classification),
    Report(Report),
    AgentEnded(Result<(), AgentError>),
    Preview(Box<Call>, Way, Reply<Judgement>),
    Flush(Reply<()>),

    Respond {
        request_id: String,
        response: Response,
        caller: crate::Caller,
        reply: Reply<askfirst_wire::Tally>,
    },
    Command(Command, Reply<()>),
    StartRun {
        text: String,
        request_id: Option<String>,
        reply: Reply<String>,
    },
    State(Reply<SessionState>),

    AddRules(Vec<(RuleList, Rule)>, Reply<Vec<RememberedRule>>),
    RemoveRule(String, Reply<RememberedRule>),
    ListRules(Reply<Vec<RememberedRule>>),
    RulesChanged,
}

/// Whoever waits for the end of a call.
pub(crate) struct Waiter {
    /// Names the call from before it has a request id, so that it can be withdrawn at any time.
    pub(crate) ticket: u64,
    pub(crate) sender: oneshot::Sender<Result<Passed, Denial>>,
}

pub(crate) enum Report {
    Event(Box<EventBody>),
    Fate(String, Fate),
    Running(bool),
    Mode(Mode),
    Rules(Vec<(RuleList, Rule)>),
    AgentFiles(Vec<PathBuf>),
    FixedInput,
    Died,
}

pub(crate) enum Response {
    Decision(Box<Decision>),
    GrantTool,
}

pub(crate) enum Command {
    Prompt(String),
    SetMode(Mode),
    SetPreset(Preset),
    SetModel(Option<String>),
    Interrupt,
    Save,
    Close(CloseReason),
}
