//! `auto` mode's classifier, on the configured model.
//!
//! The call is written by an agent that may have read anything. So it reaches the model only as
//! JSON data, whole or not at all, and a verdict counts only if it repeats a code that the agent
//! never saw.

use std::sync::Arc;

use askfirst_session::{BoxFuture, Case, Classification, Classifier};
use serde::Deserialize;
use serde_json::json;

use crate::{Message, ModelClient, Reply, Request, StopReason};

/// Nothing is cut to fit, since what matters could be in the part that is cut.
const MAX_CASE_BYTES: usize = 64 * 1024;
/// Leaves room for a model that reasons first.
const MAX_TOKENS: u32 = 4_096;
const MAX_REASON_CHARS: usize = 300;
const INSTRUCTIONS: &str = include_str!("classifier.txt");

/// Asks a model whether a call is what the user wanted, and safe.
#[derive(Clone, Debug)]
pub struct ModelClassifier(ModelClient);

#[derive(Deserialize)]
struct Answer {
    code: String,
    verdict: String,
    reason: String,
}

impl ModelClassifier {
    /// Uses the client's `classifier` model if one is configured, else its main one.
    pub fn new(client: ModelClient) -> Self {
        Self(client)
    }

    async fn judge(&self, case: Case) -> Result<Classification, String> {
        let code = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
        // The code comes first, so that a server which silently drops the start of a long prompt
        // drops it too.
        let system = format!("Code: {code}\n\n{INSTRUCTIONS}");
        let request = Request {
            model: self.0.config().classifier.as_deref(),
            system: &system,
            messages: &[Message::user_text(present(case)?)],
            tools: &[],
            max_tokens: Some(MAX_TOKENS),
        };
        let reply = self.0.complete(&request).await.map_err(|error| error.to_string())?;
        read_verdict(&reply, &code).ok_or_else(|| "its answer was not a verdict".to_owned())
    }
}

impl Classifier for ModelClassifier {
    fn classify(&self, case: Case) -> BoxFuture<'_, Classification> {
        Box::pin(async move { self.judge(case).await.unwrap_or_else(Classification::Unsure) })
    }
}

fn present(Case { prompts, workspace, tool_name, mut input }: Case) -> Result<String, String> {
    if tool_name == "Bash" {
        // The agent's own account of the command, which changes nothing about what runs.
        Arc::make_mut(&mut input).shift_remove("description");
    }
    let call = json!({"tool": tool_name, "input": input});
    if call.to_string().contains(is_invisible) {
        return Err("the call holds invisible characters".to_owned());
    }
    let workspace = workspace.to_string_lossy();
    let case = json!({"workspace": workspace, "user_prompts": prompts, "call": call}).to_string();
    if case.len() > MAX_CASE_BYTES {
        return Err(format!("the prompts and the call are over {} KiB", MAX_CASE_BYTES / 1024));
    }
    Ok(case)
}

/// Characters that a model reads and a person does not see: tags, direction controls and the like.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e01ef}')
}

/// The whole answer must be one verdict. One found inside other text could be a quotation.
fn read_verdict(reply: &Reply, code: &str) -> Option<Classification> {
    let text = reply.text();
    // Some servers leave a model's reasoning in its text.
    let text = match text.trim().strip_prefix("<think>") {
        Some(reasoned) => reasoned.split_once("</think>")?.1,
        None => &text,
    };
    let text = text.trim().trim_start_matches("```json").trim_matches('`').trim();
    let answer: Answer = serde_json::from_str(text).ok()?;
    if reply.stop_reason != StopReason::EndTurn || !text.starts_with('{') || answer.code != code {
        return None;
    }
    let visible = answer.reason.chars().filter(|c| !is_invisible(*c));
    let reason =
        visible.map(|c| if c.is_control() { ' ' } else { c }).take(MAX_REASON_CHARS).collect();
    match answer.verdict.to_ascii_lowercase().as_str() {
        "allow" => Some(Classification::Allow(reason)),
        "deny" => Some(Classification::Deny(reason)),
        "ask" => Some(Classification::Unsure(reason)),
        _ => None,
    }
}
