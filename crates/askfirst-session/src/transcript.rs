//! Events as text. They are serialised once, and the store and every subscriber share that text.

use std::sync::Arc;

use askfirst_wire::Event;

use crate::StoreError;

const USUAL_EVENT_BYTES: usize = 384;

/// Consecutive events of one session, as one JSON object a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The `seq` of the first line.
    pub first_seq: u64,
    /// The `seq` of the last line.
    pub last_seq: u64,
    /// The lines, each ended by a newline.
    pub text: Arc<str>,
}

impl Chunk {
    /// `None` for no events.
    pub(crate) fn of(events: &[Event]) -> Option<Self> {
        let (first_seq, last_seq) = (events.first()?.seq, events.last()?.seq);
        let mut text = Vec::with_capacity(USUAL_EVENT_BYTES * events.len());
        for event in events {
            // Writing to memory cannot fail, and every map in an event has string keys.
            serde_json::to_writer(&mut text, event).ok()?;
            text.push(b'\n');
        }
        Some(Self { first_seq, last_seq, text: str::from_utf8(&text).ok()?.into() })
    }

    /// Each event's `seq` and JSON.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &str)> {
        (self.first_seq..).zip(self.text.split_terminator('\n'))
    }

    /// Each event, parsed.
    pub fn events(&self) -> impl Iterator<Item = Result<Event, StoreError>> {
        self.lines().map(|(_, json)| serde_json::from_str(json).map_err(StoreError::failed))
    }

    /// The `type` of one of the [`lines`](Self::lines), without parsing the rest.
    pub fn type_of(json: &str) -> &str {
        json.strip_prefix(r#"{"type":""#)
            .and_then(|rest| rest.split('"').next())
            .unwrap_or_default()
    }

    /// The part after `seq`, if there is any.
    pub(crate) fn after(self, seq: u64) -> Option<Self> {
        if seq >= self.last_seq {
            return None;
        }
        if seq < self.first_seq {
            return Some(self);
        }
        let skipped = self.lines().take_while(|(at, _)| *at <= seq);
        let offset: usize = skipped.map(|(_, json)| json.len() + 1).sum();
        Some(Self {
            first_seq: seq + 1,
            last_seq: self.last_seq,
            text: self.text.get(offset..)?.into(),
        })
    }
}
