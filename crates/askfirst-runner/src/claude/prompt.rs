//! A prompt as the CLI is given it.

use serde_json::{Value, json};

/// What the model has yet to be told.
#[derive(Default)]
pub(super) struct Prompts {
    /// Why the user stopped the last turn. An interrupt discards the denial that said so.
    reason_for_stop: Option<String>,
}

impl Prompts {
    pub fn note_stop(&mut self, reason: String) {
        self.reason_for_stop = Some(reason);
    }

    pub fn frame(&mut self, mut text: String) -> Value {
        if let Some(reason) = self.reason_for_stop.take_if(|_| !text.starts_with('/')) {
            text = format!("(I denied your last tool call, saying: {reason})\n\n{text}");
        }
        // The CLI would attach a mentioned file past every rule. This mark stops that, and slash
        // commands with it; the model then reads the file by a call that is judged like any other.
        let client_composed = may_mention_file(&text);
        json!({
            "type": "user",
            "uuid": uuid::Uuid::new_v4().to_string(),
            "message": {"role": "user", "content": text},
            "client_composed": client_composed,
        })
    }
}

/// Wider than the CLI's own reading of `@path`: only the likes of a mail address are ruled out.
fn may_mention_file(text: &str) -> bool {
    let follows_word = |at: usize| text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    text.match_indices('@').any(|(at, _)| !follows_word(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_that_may_mention_a_file_is_marked() {
        let cases = [
            ("@.env", true),
            ("see\n@\"my file\"", true),
            ("見て。@.env", true),
            ("/review @src", true),
            ("/compact", false),
            ("mail a@example.com about react@19", false),
        ];
        for (text, marked) in cases {
            assert_eq!(Prompts::default().frame(text.into())["client_composed"], marked, "{text}");
        }
    }

    #[test]
    fn the_reason_for_a_stop_waits_for_a_prompt_that_is_no_command_and_is_told_once() {
        let mut prompts = Prompts::default();
        prompts.note_stop("not @that".into());
        let frames = ["/compact", "go on", "again"].map(|text| prompts.frame(text.into()));
        let told = frames.each_ref().map(|frame| frame.to_string().contains("not @that"));
        assert_eq!(told, [false, true, false]);
        assert_eq!(frames[1]["client_composed"], true);
    }
}
