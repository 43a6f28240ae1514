//! The inbox that this machine's agents ask: their team's, or else that of the servers here.

use anyhow::Result;
use askfirst_client::Client;
use askfirst_gate::{Call, Judgement};
use askfirst_wire::{GateReply, GateRequest};

use crate::discovery;
use crate::places::Places;
use crate::team::Team;

pub struct Inbox<'a> {
    pub places: &'a Places,
    /// The team that this machine has joined.
    pub team: Option<&'a Team>,
}

impl Inbox<'_> {
    /// Waits for the verdict, which is then in this machine's log. `None` if no server is running.
    pub async fn ask(
        &self,
        call: &Call,
        judgement: &Judgement,
        request: GateRequest,
    ) -> Result<Option<GateReply>> {
        if let Some(team) = self.team {
            return team.ask(call, judgement, request).await.map(Some);
        }
        let servers = self.local_servers()?;
        Ok(discovery::to_holder(&servers, async |it| it.gate(&request).await).await.transpose()?)
    }

    /// The servers where a request of this machine's may be waiting.
    pub fn holders(&self) -> Result<Vec<Client>> {
        match self.team {
            Some(team) => team.is_any_waiting().then(|| team.client()).into_iter().collect(),
            None => self.local_servers(),
        }
    }

    fn local_servers(&self) -> Result<Vec<Client>> {
        discovery::clients(self.places, &self.places.agent_token())
    }
}
