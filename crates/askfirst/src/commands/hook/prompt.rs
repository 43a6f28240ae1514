//! Claude Code's own prompt, shared with the inbox. The first answer wins.

use std::time::Duration;

use anyhow::Result;
use askfirst_wire::{GateReply, GateRequest, GateWithdrawal, Outcome, RanCall};
use serde_json::{Value, json};

use super::Payload;
use super::before_call::consult_rules;
use crate::discovery;
use crate::places::Places;

/// Claude Code waits for the hook that clears a card, so a hung server must not hold it.
const CLEAR_TIMEOUT: Duration = Duration::from_secs(2);

/// Puts the prompt in the inbox. `None` leaves it to the terminal.
pub async fn share(places: &Places, payload: &Payload) -> Result<Option<Value>> {
    let Some(client) = discovery::client(places, &places.agent_token())? else { return Ok(None) };
    // Claude Code has heard of any allow rule already. If it still asks, it wants a person.
    let is_insisting = consult_rules(places, payload)?
        .is_some_and(|opinion| opinion.verdict.outcome() == askfirst_policy::Outcome::Allow);
    let request = GateRequest {
        session: payload.gate_key(),
        cwd: payload.cwd.display().to_string(),
        tool_name: payload.tool_name.clone(),
        input: (*payload.tool_input).clone(),
        tool_use_id: payload.tool_use_id.clone(),
        agent_id: payload.agent_id.clone(),
        workspace: Some(payload.workspace().display().to_string()),
        agent_asked: true,
        // Nor may a rule carry a change into plan mode.
        person_only: is_insisting || payload.is_planning(),
        // For a background subagent, Claude Code opens its dialog only when the hook has ended.
        delays_prompt: payload.agent_id.is_some(),
    };
    let decision = match client.gate(&request).await? {
        // Claude Code takes a plan's approval only along with its input, and any other input as
        // an edit, which an ask rule would put to the user again.
        GateReply::Allow { updated_input }
            if updated_input == *payload.tool_input && payload.tool_name != "ExitPlanMode" =>
        {
            json!({ "behavior": "allow" })
        }
        GateReply::Allow { updated_input } => {
            json!({ "behavior": "allow", "updatedInput": updated_input })
        }
        GateReply::Deny { outcome: Outcome::Rejected, message, interrupt, .. } => {
            json!({ "behavior": "deny", "message": message, "interrupt": interrupt })
        }
        GateReply::Deny { .. } => return Ok(None),
    };
    Ok(Some(json!({ "decision": decision })))
}

/// A card that is still there after its call has run was allowed in the terminal. One that is
/// still there when the whole batch of calls is over was refused there.
pub async fn clear(places: &Places, payload: &Payload) -> Result<()> {
    let Some(client) = discovery::client(places, &places.agent_token())? else { return Ok(()) };
    let ran = (!payload.tool_name.is_empty()).then(|| RanCall {
        tool_name: payload.tool_name.clone(),
        input: (*payload.tool_input).clone(),
    });
    let (session, agent_id) = (payload.gate_key(), payload.agent_id.clone());
    let withdrawal = GateWithdrawal { session, agent_id, ran };
    Ok(tokio::time::timeout(CLEAR_TIMEOUT, client.withdraw(&withdrawal)).await??)
}
