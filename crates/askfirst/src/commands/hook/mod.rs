//! `askfirst hook AGENT`: an agent in the user's own terminal, behind askfirst.
//!
//! Nothing here knows an agent's words. Those are its [`Dialect`]'s.

mod after_call;
mod before_call;
mod checkpoint;
mod inbox;
pub mod install;
mod prompt;
mod sources;
mod wrapped;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, Result, ensure};
use askfirst_runner::terminal::{DIALECTS, Dialect, Event, Reply, Session, Wrapper};
use askfirst_session::{Call, Gateway, LogWrite, StoreError};
use askfirst_store::Spool;
use askfirst_wire::from_object;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use self::sources::Sources;
use crate::cli::block_on;
use crate::places::Places;
use crate::team::Team;
use crate::terminal::visible;

/// Enough to take most payloads in one read.
const USUAL_PAYLOAD_BYTES: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// The agent, which runs this command with each call on standard input
    #[arg(value_parser = PossibleValuesParser::new(DIALECTS.iter().map(|it| it.name())))]
    agent: String,
    /// Add the hook to the agent's own settings
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Take it out again
    #[arg(long)]
    uninstall: bool,
}

/// One run of the hook.
struct Visit<'a> {
    places: &'a Places,
    dialect: &'a dyn Dialect,
    session: &'a Session,
    /// The team that this machine has joined.
    team: Option<&'a Team>,
    /// Shown to the user, and not to the model.
    notices: Vec<String>,
    /// The call's line is to run in the wrapper.
    wraps: bool,
    sources: Sources,
}

pub fn run(places: &Places, args: Args) -> Result<()> {
    let dialect = *DIALECTS.iter().find(|it| it.name() == args.agent).context("no such agent")?;
    let (name, title) = (dialect.name(), dialect.title());
    if args.install || args.uninstall {
        return block_on(install::run(places, dialect, args.install));
    }
    ensure!(
        !io::stdin().is_terminal(),
        "{title} runs this command; `askfirst hook {name} --install` sets that up"
    );
    let mut json = Vec::with_capacity(USUAL_PAYLOAD_BYTES);
    io::stdin().read_to_end(&mut json)?;
    let message = from_object(&json).and_then(|it| dialect.read(&install::own(dialect), it));
    let output =
        match message.with_context(|| format!("standard input is not a {title} hook payload"))? {
            Some(message) => {
                let (session, team) = (&message.session, Team::of(places)?);
                let mut visit = Visit {
                    places,
                    dialect,
                    session,
                    team: team.as_ref(),
                    notices: Vec::new(),
                    wraps: false,
                    sources: Sources::default(),
                };
                let reply = signed(visit.answer_with_team(&message.event));
                let notice = visible(&visit.notices.join(" ")).to_string();
                let mut output =
                    dialect.write(&message, reply, Some(notice).filter(|it| !it.is_empty()));
                if visit.wraps {
                    let command =
                        dialect.installed(&install::own(dialect))?.context("the hook is gone")?;
                    dialect.wrap(
                        &mut output,
                        &from_object(&json)?,
                        &Wrapper { command, session: visit.key() },
                    );
                }
                output
            }
            None => json!({}),
        };
    Ok(writeln!(io::stdout(), "{output}")?)
}

impl Visit<'_> {
    /// On a team's laptop, rules are fetched before a call and the log is sent on after it.
    fn answer_with_team(&mut self, event: &Event) -> Reply {
        let Some(team) = self.team else { return self.answer(event) };
        if matches!(event, Event::Before { .. }) {
            team.keep_fresh();
        }
        let reply = self.answer(event);
        if matches!(reply, Reply::Deny { .. })
            || matches!(event, Event::MovedOn { .. } | Event::Ended)
        {
            team.catch_up();
        }
        reply
    }

    fn answer(&mut self, event: &Event) -> Reply {
        match event {
            Event::Before { call, asking } => return self.before(call, *asking),
            Event::Prompt { call, opens, has_heard_rules } => {
                return self.prompt(call, *opens, *has_heard_rules);
            }
            Event::Prompted(call) => self.note_prompt(call, None),
            Event::Approved(call) => self.clear_cards(Some(call)),
            Event::Dismissed(id) => {
                self.refused(id);
                self.clear_cards(None);
            }
            Event::Ran { call, time } => self.ran(call, *time),
            Event::Searched { call, result } => {
                self.ran(call, None);
                return self.filter_search(call, result);
            }
            Event::Refused(id) => self.refused(id),
            Event::MovedOn { ended, others } => self.moved_on(ended, *others),
            Event::Ended => self.ended(),
        }
        Reply::NoOpinion
    }

    /// The session's key at the gate, which is also its title in the inbox.
    fn key(&self) -> String {
        format!("{} {}", self.dialect.title(), self.session.id)
    }

    /// The id under which the server and the log know this session.
    fn session_id(&self) -> String {
        Gateway::gate_session_id(&self.key())
    }

    fn log(&self, writes: &[LogWrite]) -> Result<(), StoreError> {
        Spool::of(&self.places.data_dir).append(writes)
    }
}

/// The agent's id for a call. If it gives none, this makes one that later reports of the same call
/// produce too.
fn id_of(call: &Call) -> String {
    if !call.tool_use_id.is_empty() {
        return call.tool_use_id.clone();
    }
    let mut hasher = DefaultHasher::new();
    (&call.tool_name, &call.input).hash(&mut hasher);
    format!("call-{:016x}", hasher.finish())
}

/// Marks a reason as askfirst's and makes hidden characters visible, since the agent prints it and
/// it quotes the call.
fn signed(mut reply: Reply) -> Reply {
    if let Reply::Allow(reason) | Reply::Ask(reason) | Reply::Deny { reason, .. } = &mut reply {
        *reason = format!("askfirst: {}", visible(reason));
    }
    reply
}
