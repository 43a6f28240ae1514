//! The inbox that this machine's agents ask: their team's, or else that of the servers here.

use std::fs::File;

use anyhow::Result;
use askfirst_client::Client;
use askfirst_gate::{Call, Judgement};
use askfirst_wire::{GateReply, GateRequest};

use crate::discovery;
use crate::places::Places;
use crate::team::Team;

/// Each process that waits for a verdict holds a shared lock on this file in the data folder.
const WAITING: &str = "waiting.lock";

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
        // Without the lock, a card that was answered elsewhere only stays until its deadline.
        let _waiting = File::create(self.places.data_dir.join(WAITING))
            .and_then(|file| file.lock_shared().map(|()| file));
        if let Some(team) = self.team {
            return team.ask(call, judgement, request).await.map(Some);
        }
        let servers = self.servers()?;
        Ok(discovery::to_holder(&servers, async |it| it.gate(&request).await).await.transpose()?)
    }

    /// Whether the inbox may hold a card of this machine's. A card lasts only while its asker waits.
    pub fn has_cards(&self) -> bool {
        File::open(self.places.data_dir.join(WAITING)).is_ok_and(|file| file.try_lock().is_err())
    }

    pub fn servers(&self) -> Result<Vec<Client>> {
        match self.team {
            Some(team) => Ok(vec![team.client()?]),
            None => discovery::clients(self.places, &self.places.agent_token()),
        }
    }
}
