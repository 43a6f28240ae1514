//! The connections of a command in the user's own terminal. The rules are judged here, so that
//! they hold while the server is down, and the rest goes to its inbox.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use askfirst_gate::{Asker, Call, Entry, Judgement, Snapshot, Way, judge};
use askfirst_policy::{Outcome, PathRules};
use askfirst_runner::sandbox::Doorman;
use askfirst_store::Spool;
use askfirst_wire::{GateReply, GateRequest, Needed};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, Either, select};

use super::{Origin, Ticket};
use crate::cli::block_on;
use crate::inbox::Inbox;
use crate::places::Places;
use crate::snapshot;
use crate::team::Team;

#[derive(Clone)]
pub struct Connections {
    places: Places,
    origin: Origin,
    line: Call,
    snapshot: Arc<Snapshot>,
    asker: Arc<Asker>,
}

impl Connections {
    pub fn of(places: &Places, ticket: &Ticket) -> Result<Self> {
        Ok(Self {
            places: places.clone(),
            origin: ticket.origin.clone(),
            line: Call { cwd: ticket.cwd.clone(), ..Call::shell(&ticket.line) },
            snapshot: snapshot::of_folder(places, &ticket.origin.workspace)?.0,
            asker: Arc::new(ticket.origin.asker()),
        })
    }

    pub fn path_rules(&self) -> PathRules {
        let any_line = Call { cwd: self.line.cwd.clone(), sandbox: true, ..Call::shell(":") };
        judge(&self.snapshot, &self.asker, &any_line, Way::AgentAsks).path_rules()
    }

    async fn decide(&self, call: Call) -> Result<()> {
        // A server can run for hours, and a rule may have come or gone meanwhile.
        let (snapshot, _) = snapshot::of_folder(&self.places, &self.origin.workspace)?;
        let judgement = judge(&snapshot, &self.asker, &call, Way::Direct);
        let log = |entry: &Entry| Spool::of(&self.places.data_dir).note(entry);
        let mut entry = Entry::of(&call, &judgement);
        let unheard = match judgement.outcome() {
            Outcome::Allow => return Ok(log(&entry)?),
            Outcome::Deny => judgement.reason(),
            _ => match self.ask(&call, &judgement).await? {
                Some(GateReply::Allow { .. }) => return Ok(()),
                Some(GateReply::Deny { message, .. }) => bail!("{} {message}.", judgement.reason()),
                None => format!("{} No server is running to ask anyone.", judgement.reason()),
            },
        };
        entry.reason = Some(unheard.clone());
        let _ = log(&entry);
        Err(anyhow!(unheard))
    }

    async fn ask(&self, call: &Call, judgement: &Judgement) -> Result<Option<GateReply>> {
        let request = GateRequest {
            session: self.origin.key.clone(),
            cwd: self.origin.workspace.display().to_string(),
            tool_name: call.tool_name.clone(),
            input: (*call.input).clone(),
            agent_asked: true,
            person_only: judgement.verdict().rule().is_some(),
            needs: judgement.needs().iter().map(Needed::from).collect(),
            // The agent's own dialog can ask only once the command has failed.
            delays_prompt: true,
            ..GateRequest::default()
        };
        let team = Team::of(&self.places)?;
        Inbox { places: &self.places, team: team.as_ref() }.ask(call, judgement, request).await
    }
}

impl Doorman for Connections {
    fn admit(&self, host: &str, port: u16) -> BoxFuture<'static, Result<(), String>> {
        let line = self.line.input["command"].as_str().unwrap_or_default();
        let (this, call) = (self.clone(), Call::connect(host, port, line).normalised());
        let (mut reply, answer) = oneshot::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            let decided = block_on(async {
                match select(Box::pin(this.decide(call)), reply.cancellation()).await {
                    Either::Left((decided, _)) => decided,
                    Either::Right(_) => bail!("the command has ended"),
                }
            });
            let _ = reply.send(decided.map_err(|why| format!("{why:#}")));
        });
        answer
            .map(|answer| answer.unwrap_or_else(|_| Err("Nobody could be asked.".to_owned())))
            .boxed()
    }
}
