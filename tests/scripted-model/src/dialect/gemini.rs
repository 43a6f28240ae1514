//! Google's Gemini API.

use serde_json::{Value, json};

use super::{Dialect, INPUT_TOKENS, OUTPUT_TOKENS, halves, items, new_id, string, text_of};
use crate::play::{Conversation, Entry};
use crate::{Call, Reply, Request, Response};

const STREAM: &str = ":streamGenerateContent";

pub struct Gemini;

impl Dialect for Gemini {
    fn serves(&self, path: &str) -> bool {
        path.ends_with(STREAM) || path.ends_with(":generateContent")
    }

    fn read(&self, request: &Request) -> Conversation {
        let mut entries = Vec::new();
        for content in items(&request.body["contents"]) {
            let parts = |kind| items(&content["parts"]).filter_map(move |part| part.get(kind));
            if content["role"] == "model" {
                let calls =
                    parts("functionCall").map(|it| (string(&it["id"]), string(&it["name"])));
                entries.push(Entry::ModelCalls(calls.collect()));
                continue;
            }
            entries.extend(parts("functionResponse").map(|result| {
                let error = result["response"].get("error");
                Entry::ToolResult {
                    call_id: string(&result["id"]),
                    content: string(error.unwrap_or(&result["response"]["output"])),
                    is_error: Some(error.is_some()),
                }
            }));
            entries.push(Entry::UserText(text_of(&content["parts"])));
        }
        let mut tools =
            items(&request.body["tools"]).flat_map(|it| items(&it["functionDeclarations"]));
        Conversation { offers_tools: tools.next().is_some(), entries }
    }

    fn write(&self, request: &Request, reply: &Reply) -> Response {
        let parts: Vec<Value> = match reply {
            Reply::Text(text) => halves(text).map(|piece| json!({"text": piece})).into(),
            Reply::Calls(calls) => calls.iter().map(function_call).collect(),
        };
        let chunk = |parts: &[Value], is_last: bool| {
            let mut chunk = json!({"candidates": [{"content": {"role": "model", "parts": parts}}]});
            if is_last {
                chunk["candidates"][0]["finishReason"] = json!("STOP");
                chunk["usageMetadata"] = json!({
                    "promptTokenCount": INPUT_TOKENS,
                    "candidatesTokenCount": OUTPUT_TOKENS,
                    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
                });
            }
            chunk
        };
        if !request.path.ends_with(STREAM) {
            return Response::json(200, &chunk(&parts, true));
        }
        let chunks =
            parts.chunks(1).enumerate().map(|(at, part)| chunk(part, at + 1 == parts.len()));
        Response::events(chunks.map(|chunk| format!("data: {chunk}\n\n")).collect())
    }
}

fn function_call(call: &Call) -> Value {
    json!({"functionCall": {"id": new_id("call"), "name": call.tool, "args": call.input}})
}
