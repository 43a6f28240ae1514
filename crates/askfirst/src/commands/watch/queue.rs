//! The requests that wait their turn on the screen.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use askfirst_wire::InboxEntry;

/// Each request is in it once, and leaves it in constant time however many wait.
#[derive(Default)]
pub struct Queue {
    by_id: HashMap<String, Arc<InboxEntry>>,
    /// It may still name requests that were removed.
    order: VecDeque<String>,
}

impl Queue {
    pub fn push(&mut self, entry: Arc<InboxEntry>) {
        let id = entry.request.id.clone();
        if self.by_id.insert(id.clone(), entry).is_none() {
            self.order.push_back(id);
        }
    }

    pub fn pop(&mut self) -> Option<Arc<InboxEntry>> {
        std::iter::from_fn(|| self.order.pop_front()).find_map(|id| self.by_id.remove(&id))
    }

    /// Says whether it was there.
    pub fn remove(&mut self, id: &str) -> bool {
        self.by_id.remove(id).is_some()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }
}
