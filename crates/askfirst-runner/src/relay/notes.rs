//! What the model is told beside the user's prompt.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::Ordering;

use askfirst_session::policy::{Mode, Outcome};
use askfirst_session::{Call, Denial};
use serde_json::json;

use super::Relay;

const LONGEST_INSTRUCTIONS: u64 = 64 << 10;

/// Only the latest are worth a model's attention.
const MOST_NOTES: usize = 16;

const PLANNING: &str = "The session is in plan mode. Read and search with your file tools, and \
    put a plan to the user. Commands and edits will be refused.";

impl Relay {
    /// How a refusal is put to a model whose agent passes on no reason.
    pub fn explain(call: &str, denial: &Denial) -> String {
        format!("askfirst refused your {call} call: {}", denial.message)
    }

    /// Keeps `note` for the next prompt.
    pub fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        if notes.len() == MOST_NOTES {
            notes.remove(0);
        }
        notes.push(note);
    }

    /// An agent that does not trust a repository skips its instructions along with its settings.
    /// They are passed on here, if reading them would ask nobody.
    pub async fn note_instructions(&self, name: &str) {
        let path = self.launch.config.workspace.join(name);
        let read = Call::new("Read", json!({"file_path": name}));
        let Ok(verdict) = self.link.preview(&read).await else { return };
        let is_inside =
            verdict.paths().iter().all(|real| real.starts_with(&self.launch.config.workspace));
        if verdict.outcome() == Outcome::Allow
            && is_inside
            && let Ok(Ok(text)) = tokio::task::spawn_blocking(move || start_of(&path)).await
        {
            self.note(format!("The project's {name} says:\n\n{text}"));
        }
    }

    /// `prompt`, after the notes that wait. A slash command must come first, so they wait on.
    pub(super) fn annotate(&self, prompt: String) -> String {
        if prompt.starts_with('/') {
            return prompt;
        }
        let mut parts = std::mem::take(&mut *self.notes.lock());
        let is_planning = self.link.authority().mode() == Mode::Plan;
        match (self.was_planning.swap(is_planning, Ordering::Relaxed), is_planning) {
            (_, true) => parts.push(PLANNING.to_owned()),
            (true, false) => parts.push("Plan mode is over.".to_owned()),
            (false, false) => {}
        }
        let notes = parts.into_iter().map(|note| format!("<context>\n{note}\n</context>\n\n"));
        notes.chain([prompt]).collect()
    }
}

fn start_of(path: &Path) -> io::Result<String> {
    if !path.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_INSTRUCTIONS).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
