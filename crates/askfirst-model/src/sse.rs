//! Splitting a stream of server-sent events.

use std::collections::VecDeque;

/// Takes bytes as they come, and gives each event's payload.
#[derive(Debug, Default)]
pub(crate) struct EventReader {
    line: Vec<u8>,
    data: String,
    payloads: VecDeque<String>,
}

impl EventReader {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// Some servers close without the last blank line. Half an event is dropped.
    pub(crate) fn finish(&mut self) {
        self.end_line();
        let data = self.data.trim();
        if data == "[DONE]" || serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok() {
            self.end_line();
        }
    }

    pub(crate) fn pop(&mut self) -> Option<String> {
        self.payloads.pop_front()
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if let Some(data) = line.strip_prefix("data:") {
            self.data.push_str(data);
            self.data.push('\n');
        } else if let Some(error) = line.strip_prefix("error:") {
            // llama.cpp has used a field of its own for a failure in mid-stream.
            self.payloads.push_back(format!(r#"{{"error":{error}}}"#));
        } else if line.is_empty() && !self.data.trim().is_empty() {
            self.payloads.push_back(std::mem::take(&mut self.data).trim().to_owned());
        }
        self.line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_cut() {
        let stream =
            "\u{feff}data: \"é\"\r\n\r\n: alive\n\nevent: x\ndata:[1,\ndata:2]\n\ndata: [DONE]";
        for size in 1..stream.len() {
            let mut reader = EventReader::default();
            stream.as_bytes().chunks(size).for_each(|chunk| reader.push(chunk));
            reader.finish();
            assert_eq!(reader.payloads, ["\"é\"", "[1,\n2]", "[DONE]"], "{size}");
        }
    }
}
