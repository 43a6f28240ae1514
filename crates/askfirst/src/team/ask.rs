//! Putting a laptop's call to its team's server.

use anyhow::{Context, Result};
use askfirst_gate::{Call, Decider, Entry, Judgement, Outcome, Standing};
use askfirst_session::LogWrite;
use askfirst_store::Spool;
use askfirst_wire::{GateReply, GateRequest};

use super::Team;

impl Team {
    /// Waits for the server's verdict, and copies it into the laptop's own log.
    pub async fn ask(
        &self,
        call: &Call,
        judgement: &Judgement,
        request: GateRequest,
    ) -> Result<GateReply> {
        let reply = self.client()?.gate(&request).await;
        let reply = reply.with_context(|| format!("{} does not answer", self.url))?;

        let mut entry = Entry {
            held_because: Some(judgement.reason()),
            decider: Decider::Person(self.url.clone()),
            standing: Standing::Final,
            reason: None,
            ..Entry::of(call, judgement)
        };
        match &reply {
            GateReply::Allow { updated_input } => {
                entry.outcome = Outcome::AllowedOnce;
                entry.edited =
                    (*updated_input != *call.input).then(|| updated_input.clone().into());
            }
            // The call goes on in the agent's own prompt.
            GateReply::Deny { outcome, .. } if request.noted && *outcome != Outcome::Rejected => {
                return Ok(reply);
            }
            GateReply::Deny { outcome, message, .. } => {
                (entry.outcome, entry.reason) = (*outcome, Some(message.clone()));
            }
        }
        if request.noted
            && let Ok(log) = self.own_log()
            && let Some(id) = log.noted_id(&entry.session, call).await
        {
            entry.tool_use_id = id;
        }
        let _ = Spool::of(&self.data_dir).append(LogWrite::of(&entry).as_slice());
        Ok(reply)
    }
}
