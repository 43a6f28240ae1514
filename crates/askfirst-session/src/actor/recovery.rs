//! A session comes back after a restart, with nothing pending.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use askfirst_policy::{Action, Authority};
use askfirst_wire::{DecidedBy, Event, EventBody, Outcome, PermissionRequest};

use super::Actor;
use super::outbox::{Ruling, Step, Subject};
use crate::{Chunk, Denial, SessionError, StoreError, input_for_log, now_ms};

impl Actor {
    /// `stored_authority` is what the store had, before today's limits were applied.
    pub(super) async fn recover(
        &mut self,
        stored_authority: Authority,
    ) -> Result<(), SessionError> {
        for card in self.left_pending().await? {
            let subject = Subject {
                request_id: card.id.clone(),
                listing: None,
                waited_ms: now_ms().saturating_sub(card.created_at),
            };
            let input = input_for_log(&Action::parse(&card.tool_name, &card.input), &card.input);
            let by = DecidedBy::default();
            let entry =
                self.log_entry_of(&card.tool_name, input, &card.tool_use_id, Some(&subject), by);
            let denial = Denial::by_policy("The server restarted", Outcome::Cancelled);
            self.outbox.push(Step::Ruling(Box::new(Ruling::denied(
                entry,
                Some(subject),
                denial,
                None,
            ))));
        }
        if stored_authority != self.basis.authority {
            (self.outbox.record_changed, self.outbox.durable) = (true, true);
            if !self.is_over() {
                self.emit(EventBody::PermissionModeChanged { mode: self.basis.authority.mode() });
            }
        }
        self.update_status();
        let _ = self.flush().await;
        self.last_approval = None;
        self.shared.is_settled.store(true, Ordering::Release);
        Ok(())
    }

    /// The requests that the transcript announces and never resolves, oldest first.
    async fn left_pending(&mut self) -> Result<Vec<Arc<PermissionRequest>>, SessionError> {
        let (Some(after), Some(session)) = (self.mark.pending_from, self.handle_to_self()) else {
            return Ok(Vec::new());
        };
        let (mut events, _) = session.subscribe(after);
        let mut pending = BTreeMap::new();
        let mut read_to = after;
        while read_to < self.mark.last_seq {
            let chunk = events.next_chunk().await?;
            read_to = chunk.last_seq;
            for (seq, json) in
                chunk.lines().filter(|(_, it)| Chunk::type_of(it).starts_with("permission_re"))
            {
                match serde_json::from_str::<Event>(json).map_err(StoreError::failed)?.body {
                    EventBody::PermissionRequested { request } => {
                        pending.insert(request.id.clone(), (seq, request));
                    }
                    EventBody::PermissionResolved(ended) => drop(pending.remove(&ended.request_id)),
                    _ => {}
                }
            }
        }
        Ok(pending.into_values().collect::<BTreeMap<_, _>>().into_values().collect())
    }
}
