//! OpenAI's Responses API, streamed, as Codex speaks it.
//!
//! A call whose input is a string is one of a free-form tool, and `space.tool` is one in a namespace.

use serde_json::{Value, json};

use super::{
    Dialect, INPUT_TOKENS, OUTPUT_TOKENS, halves, items, named_event, new_id, string, text_of,
};
use crate::play::{Conversation, Entry};
use crate::{Call, Reply, Request, Response};

pub struct Responses;

impl Dialect for Responses {
    fn serves(&self, path: &str) -> bool {
        path.ends_with("/responses")
    }

    fn read(&self, request: &Request) -> Conversation {
        let mut entries = Vec::new();
        for item in items(&request.body["input"]) {
            let call_id = string(&item["call_id"]);
            match (item["type"].as_str(), item["role"].as_str()) {
                (_, Some("user")) => entries.push(Entry::UserText(text_of(&item["content"]))),
                (_, Some("assistant")) => entries.push(Entry::ModelCalls(Vec::new())),
                (Some("function_call" | "custom_tool_call"), _) => {
                    let call = (call_id, string(&item["name"]));
                    match entries.last_mut() {
                        Some(Entry::ModelCalls(parallel)) => parallel.push(call),
                        _ => entries.push(Entry::ModelCalls(vec![call])),
                    }
                }
                (Some("function_call_output" | "custom_tool_call_output"), _) => {
                    let content = text_of(&item["output"]);
                    entries.push(Entry::ToolResult { call_id, content, is_error: None });
                }
                _ => {}
            }
        }
        // Some models are given their tools as an item of the input.
        let mut holders = items(&request.body["input"]).chain([&request.body]);
        Conversation {
            offers_tools: holders.any(|it| items(&it["tools"]).next().is_some()),
            entries,
        }
    }

    fn write(&self, _request: &Request, reply: &Reply) -> Response {
        let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
        let id = new_id("resp");
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        match reply {
            Reply::Text(text) => {
                let mut item = json!({
                    "type": "message", "role": "assistant", "id": new_id("msg"), "content": [],
                });
                events.push(json!({"type": "response.output_item.added", "item": item}));
                let delta = |piece| json!({"type": "response.output_text.delta", "delta": piece});
                events.extend(halves(text).map(delta));
                item["content"] = json!([{"type": "output_text", "text": text}]);
                events.push(done(item));
            }
            Reply::Calls(calls) => events.extend(calls.iter().map(tool_call).map(done)),
        }
        let usage = json!({
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        });
        events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
        Response::events(events.iter().map(named_event).collect())
    }
}

fn tool_call(call: &Call) -> Value {
    let mut item = match &call.input {
        Value::String(text) => json!({"type": "custom_tool_call", "input": text}),
        input => json!({"type": "function_call", "arguments": input.to_string()}),
    };
    (item["call_id"], item["name"]) = (json!(new_id("call")), json!(call.tool));
    if let Some((namespace, name)) = call.tool.split_once('.') {
        (item["namespace"], item["name"]) = (json!(namespace), json!(name));
    }
    item
}
