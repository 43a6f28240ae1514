//! A store that lasts as long as the process.

use std::collections::HashMap;

use askfirst_policy::Preset;
use askfirst_wire::{DecisionQuery, DecisionRecord, RememberedRule};
use parking_lot::Mutex;

use crate::{
    Batch, Chunk, LogWrite, Mark, SessionRecord, Store, StoreError, StoredSession, WebSettings,
};

/// Keeps everything in memory, without bound. It behaves as the SQLite store does.
#[derive(Default)]
pub struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    sessions: HashMap<String, Kept>,
    /// Each with whether it is provisional.
    decisions: Vec<(DecisionRecord, bool)>,
    rules: Vec<RememberedRule>,
    web_default: Option<Preset>,
    last_id: u64,
}

struct Kept {
    order: u64,
    session: StoredSession,
    chunks: Vec<Chunk>,
}

impl Contents {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn apply(&mut self, batch: &Batch) {
        if let Some(kept) = self.sessions.get_mut(&batch.session_id) {
            if let Some(record) = &batch.record {
                kept.session.record = (**record).clone();
            }
            for (chunk, mark) in &batch.chunks {
                kept.chunks.push(chunk.clone());
                kept.session.mark = *mark;
            }
        }
        for write in &batch.log {
            match write {
                LogWrite::Final(entry) | LogWrite::Provisional(entry) => {
                    let entry = DecisionRecord { id: self.next_id(), ..entry.clone() };
                    self.decisions.push((entry, matches!(write, LogWrite::Provisional(_))));
                }
                LogWrite::Retract(call) => {
                    let at = self.decisions.iter().rposition(|(entry, is_provisional)| {
                        *is_provisional
                            && entry.session_id == batch.session_id
                            && entry.tool_use_id == *call
                    });
                    at.map(|at| self.decisions.remove(at));
                }
            }
        }
    }
}

fn is_match(query: &DecisionQuery, entry: &DecisionRecord) -> bool {
    fn is<T: PartialEq>(filter: Option<&T>, value: &T) -> bool {
        filter.is_none_or(|filter| filter == value)
    }
    query.before.is_none_or(|id| entry.id < id)
        && query.since.is_none_or(|ts| entry.ts >= ts)
        && is(query.session_id.as_ref(), &entry.session_id)
        && is(query.tool_name.as_ref(), &entry.tool_name)
        && is(query.cwd.as_ref(), &entry.cwd)
        && is(query.verdict.as_ref(), &entry.verdict)
        && is(query.resolved_by.as_ref(), &entry.resolved_by)
}

impl Store for MemoryStore {
    fn create_session(&self, record: &SessionRecord) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        if contents.sessions.contains_key(&record.id) {
            return Err(StoreError::Held);
        }
        let session = StoredSession { record: record.clone(), mark: Mark::default() };
        let kept = Kept { order: contents.next_id(), session, chunks: Vec::new() };
        contents.sessions.insert(record.id.clone(), kept);
        Ok(())
    }

    fn claim_session(&self, id: &str) -> Result<Option<StoredSession>, StoreError> {
        Ok(self.0.lock().sessions.get(id).map(|kept| kept.session.clone()))
    }

    fn sessions(&self) -> Result<Vec<StoredSession>, StoreError> {
        let contents = self.0.lock();
        let mut all: Vec<&Kept> = contents.sessions.values().collect();
        all.sort_by_key(|kept| kept.order);
        Ok(all.into_iter().map(|kept| kept.session.clone()).collect())
    }

    fn interrupted_sessions(&self) -> Result<Vec<String>, StoreError> {
        let interrupted = self.sessions()?.into_iter().filter(|it| it.mark.pending_from.is_some());
        Ok(interrupted.map(|session| session.record.id).collect())
    }

    fn remove_session(&self, id: &str) -> Result<(), StoreError> {
        self.0.lock().sessions.remove(id);
        Ok(())
    }

    fn commit(&self, batches: &[Batch]) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        batches.iter().for_each(|batch| contents.apply(batch));
        Ok(())
    }

    fn transcript(&self, id: &str, after_seq: u64, bytes: usize) -> Result<Vec<Chunk>, StoreError> {
        let contents = self.0.lock();
        let chunks = contents.sessions.get(id).map_or(&[][..], |kept| &kept.chunks);
        let rest = chunks.iter().skip(chunks.partition_point(|chunk| chunk.last_seq <= after_seq));
        let mut taken = 0;
        let page = rest.take_while(|chunk| {
            let has_room = taken < bytes;
            taken += chunk.text.len();
            has_room
        });
        Ok(page.cloned().collect())
    }

    fn decisions(&self, query: &DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError> {
        let contents = self.0.lock();
        let newest_first = contents.decisions.iter().rev().map(|(entry, _)| entry);
        Ok(newest_first
            .filter(|entry| is_match(query, entry))
            .take(query.page_size())
            .cloned()
            .collect())
    }

    fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError> {
        Ok(self.0.lock().decisions.extract_if(.., |(entry, _)| entry.ts < ts).count())
    }

    fn rules(&self, workspace: Option<&str>) -> Result<Vec<RememberedRule>, StoreError> {
        let contents = self.0.lock();
        let of_workspace =
            contents.rules.iter().filter(|rule| workspace.is_none_or(|it| it == rule.cwd));
        Ok(of_workspace.cloned().collect())
    }

    fn add_rules(&self, rules: &[RememberedRule]) -> Result<Vec<RememberedRule>, StoreError> {
        let stored = &mut self.0.lock().rules;
        let added = rules.iter().map(|new| {
            let is_same = |it: &&RememberedRule| {
                (&it.cwd, it.list, &it.rule) == (&new.cwd, new.list, &new.rule)
            };
            stored.iter().find(is_same).cloned().unwrap_or_else(|| {
                stored.push(new.clone());
                new.clone()
            })
        });
        Ok(added.collect())
    }

    fn remove_rule(&self, id: &str) -> Result<Option<RememberedRule>, StoreError> {
        Ok(self.0.lock().rules.extract_if(.., |rule| rule.id == id).next())
    }
}

impl WebSettings for MemoryStore {
    fn load(&self) -> Result<Option<Preset>, StoreError> {
        Ok(self.0.lock().web_default)
    }

    fn save(&self, preset: Preset) -> Result<(), StoreError> {
        self.0.lock().web_default = Some(preset);
        Ok(())
    }
}
