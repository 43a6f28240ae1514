//! A turn with a model: ask it, run what it calls, and ask again until it calls nothing.

use askfirst_model::{Exchange, Message, ModelClient, Reply, Request, Step, StopReason, Tool};
use askfirst_session::wire::{self, EventBody, SystemInit};
use askfirst_tools::{Catalogue, Definition, McpStatus};
use serde_json::{Value, json};

use super::agent::Agent;
use super::turn::{Failure, Turn};
use super::{DIRECT, batch, history, instructions};

/// How far the stream may run ahead of the store.
const DELTAS_PER_FLUSH: usize = 256;

pub(super) async fn run(
    agent: &Agent,
    client: &ModelClient,
    prompt: String,
    turn: &mut Turn<'_>,
) -> Result<String, Failure> {
    if turn.messages.is_none() {
        *turn.messages = Some(history::load(&agent.link).await?);
    }
    turn.messages.get_or_insert_default().push(Message::user_text(prompt));
    let tools = introduce(agent, client).await?;
    let notes = instructions::project_notes(agent).await;
    loop {
        if let Some(limit) = agent.max_turns.filter(|&limit| turn.requests >= limit) {
            return Err(Failure::MaxTurns(limit));
        }
        let messages = turn.messages.get_or_insert_default();
        messages.extend(agent.take_prompts().into_iter().map(Message::user_text));
        let model = agent.model().filter(|model| model != DIRECT);
        let system =
            instructions::system_prompt(&agent.workspace, agent.link.authority().mode(), &notes);
        let request = Request {
            model: model.as_deref(),
            system: &system,
            messages,
            tools: &tools,
            max_tokens: None,
        };
        let reply = relay(agent, client.start(&request)).await?;

        record(&reply, turn);
        if turn.unanswered.is_empty() {
            return match reply.stop_reason {
                StopReason::MaxTokens => {
                    Err(Failure::Error("The model's reply was cut off at its length limit".into()))
                }
                StopReason::Refusal => Err(Failure::Error("The model declined to answer".into())),
                _ => Ok(reply.text()),
            };
        }
        batch::run_all(&agent.toolbox, reply.tool_calls().collect(), turn).await;
    }
}

/// Sends `system_init`, and returns the tools that it lists.
async fn introduce(agent: &Agent, client: &ModelClient) -> Result<Vec<Tool>, Failure> {
    let Catalogue { tools, mcp_servers } = agent.toolbox.catalogue().await?;
    let describe = |(name, status): (String, McpStatus)| match status {
        McpStatus::Connected => json!({"name": name, "status": "connected"}),
        McpStatus::Disabled => json!({"name": name, "status": "disabled"}),
        McpStatus::Failed(error) => json!({"name": name, "status": "failed", "error": error}),
    };
    agent.introduce(SystemInit {
        model: agent.model().unwrap_or_else(|| client.name().into()),
        api_key_source: client.key_source().into(),
        tools: tools.iter().map(|tool| tool.name.clone()).collect(),
        mcp_servers: mcp_servers.into_iter().map(describe).collect(),
        ..SystemInit::default()
    });
    let offer =
        |Definition { name, description, input_schema }| Tool { name, description, input_schema };
    Ok(tools.into_iter().map(offer).collect())
}

/// Passes the reply on as it is written.
async fn relay(agent: &Agent, mut exchange: Exchange) -> Result<Reply, Failure> {
    let mut deltas = 0;
    loop {
        match exchange.next().await? {
            Step::Done(reply) => return Ok(reply),
            Step::Event(_) if !agent.sends_deltas => {}
            Step::Event(event) => {
                let uuid = uuid::Uuid::new_v4().to_string();
                agent.link.emit(EventBody::StreamDelta { event, parent_tool_use_id: None, uuid });
                deltas += 1;
                if deltas % DELTAS_PER_FLUSH == 0 {
                    agent.link.flushed().await;
                }
            }
            Step::Retrying { attempt, wait, error } => {
                let payload: Value = json!({
                    "type": "system",
                    "subtype": "api_retry",
                    "attempt": attempt,
                    "retry_delay_ms": wait.as_millis(),
                    "error": error.to_string(),
                });
                agent.link.emit(EventBody::SdkEvent { payload });
            }
        }
    }
}

fn record(reply: &Reply, turn: &mut Turn) {
    turn.requests += 1;
    turn.usage += reply.usage;
    turn.unanswered.extend(reply.tool_calls().map(|call| call.id.to_owned()));
    turn.say(wire::Message {
        model: Some(reply.model.clone()),
        stop_reason: Some(reply.stop_reason.as_str().into()),
        usage: Some(json!(reply.usage)),
        ..wire::Message::assistant(json!(reply.content))
    });
    turn.messages.get_or_insert_default().push(reply.clone().into_message());
}
