//! The inbox's copy of what waits on other servers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use askfirst_wire::{InboxEntry, Resolution};

use super::{Inbox, Place};
use crate::cluster::{ServerId, Word};

impl Inbox {
    pub(crate) fn mirror(&self, place: Place, entry: Arc<InboxEntry>, bytes: usize) {
        let mut entries = self.entries.lock();
        if entries.by_place.get(&place).is_none_or(|(known, _)| *known != entry) {
            entries.mirrored.insert(entry.request.id.clone(), place);
            entries.insert(place, entry, bytes);
        }
    }

    pub(crate) fn unmirror(&self, place: Place, resolution: Option<Resolution>) {
        self.entries.lock().remove(place, || resolution);
    }

    pub(crate) fn unmirror_by_id(&self, resolution: Resolution) {
        let mut entries = self.entries.lock();
        if let Some(&place) = entries.mirrored.get(&resolution.request_id) {
            entries.remove(place, || Some(resolution));
        }
    }

    /// This server has settled a request that a dead one left.
    pub(crate) fn recovered(&self, resolution: Resolution) {
        self.say(|| Word::Recovered(resolution.clone()));
        self.unmirror_by_id(resolution);
    }

    /// Drops `server`'s other entries. How they ended is not known, so readers get a new snapshot.
    pub(crate) fn keep_only(&self, server: ServerId, numbers: &[u64]) {
        let (kept, mut entries) = (HashSet::<_>::from_iter(numbers), self.entries.lock());
        let is_over = |it: &&Place| it.holder == server && !kept.contains(&it.number);
        for place in entries.mirrored.values().filter(is_over).copied().collect::<Vec<_>>() {
            entries.remove(place, || None);
            entries.updates = None;
        }
    }

    /// Tells the others of all this server's entries.
    pub(crate) fn say_all_again(&self) {
        let (entries, mut numbers) = (self.entries.lock(), Vec::new());
        for (place, (entry, _)) in entries.by_place.iter().filter(|(it, _)| it.holder == self.me) {
            self.say(|| Word::Listed(place.number, entry.clone()));
            numbers.push(place.number);
        }
        self.say(|| Word::Holds(numbers));
    }

    /// The other server at which a request waits.
    pub(crate) fn holder_of(&self, request_id: &str) -> Option<ServerId> {
        Some(self.entries.lock().mirrored.get(request_id)?.holder)
    }

    /// How many requests wait in each session of the other servers.
    pub(crate) fn pending_elsewhere(&self) -> HashMap<String, usize> {
        let (entries, mut counts) = (self.entries.lock(), HashMap::new());
        for (entry, _) in entries.mirrored.values().filter_map(|place| entries.by_place.get(place))
        {
            *counts.entry(entry.session_id.clone()).or_default() += 1;
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(id: &str) -> InboxEntry {
        let request = json!({
            "id": id, "toolName": "Deploy", "input": {}, "toolUseId": id, "createdAt": 7,
            "operation": {"kind": "tool"},
        });
        let entry = json!({"sessionId": id, "runner": "gate", "cwd": "/", "request": request});
        serde_json::from_value(entry).unwrap()
    }

    #[test]
    fn requests_of_the_same_millisecond_are_in_one_order_on_every_server() {
        let [a, b] = [1, 2].map(|me| Inbox { me, ..Inbox::new(None) });
        let numbers = [a.add(entry("a"), 0), b.add(entry("b"), 0)];
        assert_eq!(numbers[0], numbers[1]);
        a.mirror(Place { number: numbers[1], holder: b.me }, entry("b").into(), 0);
        b.mirror(Place { number: numbers[0], holder: a.me }, entry("a").into(), 0);

        for inbox in [a, b] {
            // A page of one holds both, since the next would start after their number.
            let page = inbox.page(None, Some(1), None);
            assert_eq!(page.requests, [entry("a").into(), entry("b").into()]);
        }
    }
}
