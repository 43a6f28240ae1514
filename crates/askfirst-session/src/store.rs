//! What the gateway needs of its storage.

use std::sync::Arc;

use askfirst_wire::{
    DecisionQuery, DecisionRecord, Event, EventBody, Preset, RememberedRule, SessionInfo, Status,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::cluster::{Peers, ServerId};
use crate::{Chunk, LogWrite, RunnerTraits, SessionConfig, now_ms};

/// Keeps sessions, transcripts, the decision log and remembered rules.
///
/// Implement it with [`async_trait`](macro@crate::async_trait). A write that has begun must end
/// whole or not at all, even if its future is dropped. Only pruning may be done in parts.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The line to the other servers, if they can reach each other through this store.
    fn peers(&self) -> Option<Arc<dyn Peers>> {
        None
    }

    /// Adds a session, held by this store.
    ///
    /// # Errors
    /// [`StoreError::Held`] if the id is taken.
    async fn create_session(&self, record: SessionRecord) -> Result<(), StoreError>;

    /// Takes a session to run it. If clients may have seen events that its transcript lacks, the
    /// store first appends [`Mark::skip_ahead`].
    ///
    /// # Errors
    /// [`StoreError::Held`] or [`StoreError::Elsewhere`] if a live server holds it.
    async fn claim_session(&self, id: String) -> Result<Option<StoredSession>, StoreError>;

    /// The sessions that could be claimed or are with a [peer](Self::peers), oldest first.
    async fn sessions(&self) -> Result<Vec<StoredSession>, StoreError>;

    /// The ids of those that could be claimed and have a [`Mark::pending_from`].
    async fn interrupted_sessions(&self) -> Result<Vec<String>, StoreError>;

    /// Removes a session and its transcript. Its decisions stay.
    async fn remove_session(&self, id: String) -> Result<(), StoreError>;

    /// Writes all the batches or none, after whatever hooks have left for the log. A removed
    /// session's record and transcript are skipped. Gives the entries that the log has gained.
    async fn commit(&self, batches: Arc<Vec<Batch>>) -> Result<Vec<DecisionRecord>, StoreError>;

    /// Keeps entries that a commit has failed to store in some other place, so that they reach the
    /// log with a later commit even if this process dies first.
    ///
    /// # Errors
    /// There is no such place, or it has failed too.
    async fn log_later(&self, _log: Vec<LogWrite>) -> Result<(), StoreError> {
        Err(StoreError::failed("there is no other place for the log"))
    }

    /// Whether hooks have left more than the last commit took in. Each further commit takes in a
    /// part, and until none is left the log's newest entries wait behind the rest.
    fn has_backlog(&self) -> bool {
        false
    }

    /// The first chunks that end after `after_seq`: at least one if there is any, and no further
    /// one once they hold `bytes`.
    async fn transcript(
        &self,
        id: String,
        after_seq: u64,
        bytes: usize,
    ) -> Result<Vec<Chunk>, StoreError>;

    /// One page of the decision log, newest first.
    async fn decisions(&self, query: DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError>;

    /// The [open](LogWrite::Open) entries of one session, or of all. A session's come oldest first.
    async fn open_calls(&self, session: Option<String>) -> Result<Vec<DecisionRecord>, StoreError>;

    /// Removes the decisions made before `ts`, and counts them.
    async fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError>;

    /// The rules that outlast a session, oldest first.
    async fn rules(&self) -> Result<Vec<RememberedRule>, StoreError>;

    /// A number that changes whenever the rules do.
    async fn rules_revision(&self) -> Result<u64, StoreError>;

    /// Adds all the rules or none, and gives them as stored. One that is there already keeps its id.
    /// With `replacing`, a `cwd` and a `source`, the other rules of that pair go in the same step.
    async fn add_rules(
        &self,
        rules: Vec<RememberedRule>,
        replacing: Option<(String, String)>,
    ) -> Result<Vec<RememberedRule>, StoreError>;

    /// Removes a rule and returns it.
    async fn remove_rule(&self, id: String) -> Result<Option<RememberedRule>, StoreError>;
}

/// Keeps the preset of new `/api` sessions. Its methods may block.
pub trait WebSettings: Send + Sync + 'static {
    /// The saved preset; `None` if none was ever saved.
    ///
    /// # Errors
    /// What is saved cannot be read. No other preset may then stand in for it.
    fn load(&self) -> Result<Option<Preset>, StoreError>;

    /// Returns once the preset is on disk. A failure leaves the earlier one.
    fn save(&self, preset: Preset) -> Result<(), StoreError>;
}

/// Why a store could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Another server is running that session.
    #[error("the session is held by another server on the same data folder")]
    Held,
    /// A [peer](Store::peers) is running that session, and the request can be passed on to it.
    #[error("the session is held by server {0}")]
    Elsewhere(ServerId),
    /// The database cannot be reached for now.
    #[error("the database is away: {0}")]
    Away(String),
    /// The disk or the database failed.
    #[error("storage failed: {0}")]
    Failed(String),
}

impl StoreError {
    /// Wraps the cause of a failure.
    pub fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// What one session writes at once.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The session.
    pub session_id: String,
    /// Its record, if that changed.
    pub record: Option<Box<SessionRecord>>,
    /// Events to append, each chunk with the state after it.
    pub chunks: Vec<(Chunk, Mark)>,
    /// Changes to the decision log, in order.
    pub log: Vec<LogWrite>,
    /// It must outlast a power cut too, and so must all that was written before it.
    pub durable: bool,
}

/// What is kept of a session besides its transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRecord {
    /// The session's id.
    pub id: String,
    /// When it was created.
    pub created_at: u64,
    /// Its settings, with the current authority.
    pub config: SessionConfig,
    /// See [`SessionInfo::title`].
    pub title: Option<String>,
    /// The agent's own id for the conversation.
    pub agent_session_id: Option<String>,
    /// The model that the agent reported.
    pub reported_model: Option<String>,
    /// Where the agent's key came from.
    pub api_key_source: Option<String>,
    /// The cost that the latest turn reported.
    pub total_cost_usd: Option<f64>,
    /// The turn count that the latest turn reported.
    pub num_turns: Option<u32>,
    /// The latest prompts' request ids with their run ids, so that a repeat starts nothing.
    pub recent_runs: Vec<(String, String)>,
}

/// A session's state after some event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// That event's `seq`.
    pub last_seq: u64,
    /// That event's time.
    pub last_ts: u64,
    /// The status.
    pub status: Status,
    /// While requests are pending: a `seq` after which each was announced.
    pub pending_from: Option<u64>,
}

/// A session as the store has it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredSession {
    /// Its record.
    pub record: SessionRecord,
    /// The mark of its last chunk.
    pub mark: Mark,
    /// A [peer](Store::peers) is running it.
    pub is_elsewhere: bool,
}

/// A session's first event in each block of so many is written [durably](Batch::durable). So no
/// client has seen a `seq` beyond the block in which the stored transcript ends.
const EVENTS_PER_BLOCK: u64 = 100_000;
/// A session fails once this much of its transcript could not be stored.
pub(crate) const UNSAVED_BYTES: usize = 64 * 1024 * 1024;
/// No event takes fewer than 32 bytes.
const MOST_UNSAVED_EVENTS: u64 = (UNSAVED_BYTES / 32) as u64;

impl Mark {
    pub(crate) fn end_of_block(&self) -> u64 {
        self.last_seq.next_multiple_of(EVENTS_PER_BLOCK)
    }

    /// The event with which a transcript goes on after its end was lost. It repeats the status, under a
    /// `seq` that no lost event can have had. `None` if no event can have been lost.
    pub fn skip_ahead(self) -> Option<(Chunk, Self)> {
        if self.last_seq == 0 || self.status.is_final() {
            return None;
        }
        let (seq, ts) = (self.end_of_block() + MOST_UNSAVED_EVENTS + 1, now_ms());
        let body = EventBody::StatusChanged { status: self.status, detail: None };
        let event = Event { body, seq, ts };
        Some((Chunk::of(&[event])?, Self { last_seq: seq, last_ts: ts, ..self }))
    }
}

impl SessionRecord {
    pub(crate) fn info(&self, mark: Mark, pending: usize, traits: RunnerTraits) -> SessionInfo {
        let config = &self.config;
        SessionInfo {
            id: self.id.clone(),
            status: mark.status,
            cwd: config.cwd.clone(),
            person: config.person.clone(),
            runner: config.runner.clone(),
            engine: traits.engine.unwrap_or("provider").to_owned(),
            created_at: self.created_at,
            last_seq: mark.last_seq,
            pending_permission_count: pending,
            permission_mode: config.authority.mode(),
            bypass_capable: config.bypass_capable,
            sdk_session_id: self.agent_session_id.clone(),
            model: self.reported_model.clone().or_else(|| config.model.clone()),
            api_key_source: self.api_key_source.clone(),
            meta: config.meta.clone(),
            title: self.title.clone(),
            total_cost_usd: self.total_cost_usd,
            num_turns: self.num_turns,
            last_activity_at: (mark.last_seq > 0).then_some(mark.last_ts),
        }
    }
}
