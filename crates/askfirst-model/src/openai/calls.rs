//! Gathering the pieces of streamed tool calls.

use std::collections::{HashMap, HashSet};

use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
    pub(super) extra_content: Option<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// The call that each stream index last stood for.
    latest: HashMap<Option<u64>, usize>,
    ids: HashSet<String>,
}

impl Calls {
    pub(super) fn add(&mut self, piece: &Value) {
        let id = piece["id"].as_str().unwrap_or_default();
        let name = piece["function"]["name"].as_str().unwrap_or_default();
        let arguments = match &piece["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            parsed => parsed.to_string(),
        };
        let index = piece["index"].as_u64();
        let open = self.latest.get(&index).and_then(|at| self.calls.get_mut(*at));
        if let Some(call) = open.filter(|call| !call.is_followed_by(id, name, &arguments)) {
            call.arguments.push_str(&arguments);
            if call.name.is_empty() {
                name.clone_into(&mut call.name);
            }
            return;
        }
        self.latest.insert(index, self.calls.len());
        self.calls.push(Call {
            id: id.to_owned(),
            name: name.to_owned(),
            arguments,
            extra_content: piece.get("extra_content").cloned(),
        });
    }

    /// The finished calls, each with an id of its own.
    pub(super) fn take(&mut self) -> Vec<Call> {
        for call in &mut self.calls {
            if call.id.is_empty() || !self.ids.insert(call.id.clone()) {
                call.id = format!("call_{}", uuid::Uuid::new_v4().simple());
            }
        }
        std::mem::take(&mut self.calls)
    }
}

impl Call {
    /// Whether a piece at this call's index begins another call. Ollama has sent parallel calls
    /// with no index, and all at index 0; other servers repeat the name or renew the id in every
    /// piece of one call.
    fn is_followed_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        let is_whole = || {
            self.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
        };
        name != self.name
            || (!id.is_empty() && id != self.id)
            || (arguments.starts_with('{') && is_whole())
    }
}
