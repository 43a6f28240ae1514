//! The pending requests of all sessions, in the order that they arrived.

mod mirror;

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use askfirst_wire::{InboxEntry, InboxFrame, InboxPage, PermissionRequest, Person, Resolution};
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::cluster::{Circle, ServerId, Word};

/// How many updates a reader may lag before it starts again from a snapshot.
const BACKLOG: usize = 1024;
const MAX_PAGE: usize = 1000;
/// A page ends early once its requests are this large, since one can hold a whole file.
const PAGE_BYTES: usize = 16 * 1024 * 1024;

/// Only a call that waits comes here, and the lock is held for one map operation or one page.
pub(crate) struct Inbox {
    entries: Mutex<Entries>,
    /// The other servers are told of each change to this one's entries, under the lock.
    circle: Option<Arc<Circle>>,
    me: ServerId,
}

/// Orders the entries, alike on every server.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) number: u64,
    /// The server at which the request waits. It orders requests that share a number.
    pub(crate) holder: ServerId,
}

#[derive(Default)]
struct Entries {
    /// Each entry with an upper bound on its size.
    by_place: BTreeMap<Place, (Arc<InboxEntry>, usize)>,
    /// The places of other servers' entries, by request.
    mirrored: HashMap<String, Place>,
    last_number: u64,
    updates: Option<broadcast::Sender<Arc<InboxUpdate>>>,
}

impl Inbox {
    pub(crate) fn new(circle: Option<Arc<Circle>>) -> Self {
        let me = circle.as_ref().map_or(0, |circle| circle.peers.me());
        Self { entries: Mutex::default(), circle, me }
    }

    /// Returns the entry's number, by which it is removed.
    pub(crate) fn add(&self, entry: InboxEntry, bytes: usize) -> u64 {
        let (entry, mut entries) = (Arc::new(entry), self.entries.lock());
        // Numbers follow the clock, so that those of different servers seldom meet.
        let number = (entries.last_number + 1).max(entry.request.created_at * 1000);
        self.say(|| Word::Listed(number, entry.clone()));
        entries.insert(Place { number, holder: self.me }, entry, bytes);
        number
    }

    pub(crate) fn update(&self, number: u64, request: Arc<PermissionRequest>) {
        let (place, mut entries) = (Place { number, holder: self.me }, self.entries.lock());
        if let Some((mut entry, bytes)) = entries.by_place.get(&place).cloned() {
            Arc::make_mut(&mut entry).request = request;
            self.say(|| Word::Listed(number, entry.clone()));
            entries.insert(place, entry, bytes);
        }
    }

    pub(crate) fn remove(&self, number: u64, resolution: impl Fn() -> Option<Resolution>) {
        let mut entries = self.entries.lock();
        self.say(|| Word::Settled(number, resolution()));
        entries.remove(Place { number, holder: self.me }, &resolution);
    }

    fn say(&self, word: impl FnOnce() -> Word) {
        self.circle.iter().zip([word]).for_each(|(circle, word)| circle.say(None, &word()));
    }

    pub(crate) fn page(
        &self,
        after: Option<u64>,
        limit: Option<usize>,
        viewer: Option<&Person>,
    ) -> InboxPage {
        self.entries.lock().page(after, limit, viewer)
    }

    fn snapshot(
        &self,
        viewer: Option<&Person>,
    ) -> (InboxPage, broadcast::Receiver<Arc<InboxUpdate>>) {
        let mut entries = self.entries.lock();
        let updates =
            entries.updates.get_or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe();
        (entries.page(None, None, viewer), updates)
    }
}

impl Entries {
    fn insert(&mut self, place: Place, entry: Arc<InboxEntry>, bytes: usize) {
        self.last_number = self.last_number.max(place.number);
        self.announce(&entry, || Some(InboxFrame::PermissionRequested(entry.clone())));
        self.by_place.insert(place, (entry, bytes));
    }

    fn remove(&mut self, place: Place, resolution: impl FnOnce() -> Option<Resolution>) {
        if let Some((entry, _)) = self.by_place.remove(&place) {
            self.mirrored.remove(&entry.request.id);
            self.announce(&entry, || {
                let session_id = entry.session_id.clone();
                Some(InboxFrame::PermissionResolved { session_id, resolution: resolution()? })
            });
        }
    }

    fn announce(&self, about: &Arc<InboxEntry>, frame: impl FnOnce() -> Option<InboxFrame>) {
        if let Some(updates) = self.updates.as_ref().filter(|updates| updates.receiver_count() > 0)
            && let Some(frame) = frame()
        {
            let _ = updates.send(InboxUpdate::new(frame, Some(about.clone())));
        }
    }

    /// With a `viewer`, only what that person may see.
    fn page(&self, after: Option<u64>, limit: Option<usize>, viewer: Option<&Person>) -> InboxPage {
        let is_shown = |entry: &InboxEntry| viewer.is_none_or(|viewer| entry.is_for(viewer));
        let total = match viewer {
            Some(_) => self.by_place.values().filter(|(entry, _)| is_shown(entry)).count(),
            None => self.by_place.len(),
        };
        let limit = limit.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
        let mut page = InboxPage { requests: Vec::new(), total, next: None };
        let (mut last_place, mut page_bytes) = (None, 0);
        let after = Place { number: after.unwrap_or(0), holder: ServerId::MAX };
        let rest = self.by_place.range((Bound::Excluded(after), Bound::Unbounded));
        for (place, (entry, bytes)) in rest.filter(|(_, (entry, _))| is_shown(entry)) {
            let is_full = page.requests.len() >= limit || page_bytes >= PAGE_BYTES;
            // The next page starts after a number, so entries that share one stay together.
            if is_full && last_place != Some(place.number) {
                page.next = last_place;
                break;
            }
            page.requests.push(entry.clone());
            page_bytes += bytes;
            last_place = Some(place.number);
        }
        page
    }
}

/// A change to the inbox, shared by all who watch it.
#[derive(Debug)]
pub struct InboxUpdate {
    /// What changed.
    pub frame: InboxFrame,
    /// The request that it is about, which says who may hear of it.
    about: Option<Arc<InboxEntry>>,
    json: OnceLock<String>,
}

impl InboxUpdate {
    fn new(frame: InboxFrame, about: Option<Arc<InboxEntry>>) -> Arc<Self> {
        Arc::new(Self { frame, about, json: OnceLock::new() })
    }

    /// The frame as JSON, serialised once for all readers.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| serde_json::to_string(&self.frame).unwrap_or_default())
    }
}

/// A snapshot of the inbox, then its changes. A reader that lags gets a new snapshot.
pub struct InboxSubscription {
    inbox: Arc<Inbox>,
    viewer: Option<Person>,
    updates: Option<broadcast::Receiver<Arc<InboxUpdate>>>,
}

impl InboxSubscription {
    pub(crate) fn new(inbox: Arc<Inbox>, viewer: Option<Person>) -> Self {
        Self { inbox, viewer, updates: None }
    }

    /// Waits for the next update. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Arc<InboxUpdate> {
        while let Some(updates) = &mut self.updates
            && let Ok(update) = updates.recv().await
        {
            let of_viewer = update.about.as_ref().zip(self.viewer.as_ref());
            if of_viewer.is_none_or(|(entry, viewer)| entry.is_for(viewer)) {
                return update;
            }
        }
        let (page, updates) = self.inbox.snapshot(self.viewer.as_ref());
        self.updates = Some(updates);
        InboxUpdate::new(InboxFrame::Snapshot(page), None)
    }
}
