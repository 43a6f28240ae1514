//! The store that several servers share.

mod address;
mod columns;
mod commit;
mod copy;
mod credentials;
mod database;
mod decisions;
mod hooks;
mod jobs;
mod lease;
mod line;
mod pipeline;
mod rules;
mod sessions;
mod settings;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use askfirst_session::cluster::{Peers, ServerId};
use askfirst_session::wire::{DecisionQuery, DecisionRecord, RememberedRule};
use askfirst_session::{
    Batch, Chunk, LogWrite, SessionRecord, Store, StoreError, StoredSession, async_trait,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::address::Address;
use self::columns::explain;
use self::commit::Doubt;
pub use self::copy::Copied;
use self::database::{Database, Link, Standing};
use self::hooks::Hooks;
use self::line::Line;
use crate::create_private_dir;
use crate::sqlite::Fallible;

/// One server's hold on a PostgreSQL database. It needs a tokio runtime, and is cheap to clone.
///
/// It writes under a lease, which it renews each second. Once it has been out of touch for ten and
/// another server has taken its work over, it is [lost](Self::lost) for good: connect again.
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

struct Shared {
    address: Arc<Address>,
    db: Arc<Database>,
    line: Arc<Line>,
    hooks: Option<Hooks>,
    /// The sessions that other servers were found to hold.
    holders: Mutex<HashMap<String, ServerId>>,
    /// It has taken over from a server since the job queue last asked.
    has_inherited: AtomicBool,
    /// The latest that it has heard of.
    rules_revision: AtomicU64,
    committing: Semaphore,
    doubt: Mutex<Option<Doubt>>,
}

impl PostgresStore {
    /// Connects to `url`, and makes the tables or brings them up to date. The hooks that use
    /// `data_dir` then go by its rules, and write to its log.
    ///
    /// # Errors
    /// The URL is not valid, or the database cannot be reached or is from a newer askfirst. It is
    /// [`StoreError::Away`] if trying again may help.
    pub async fn connect(url: &str, data_dir: Option<&Path>) -> Result<Self, StoreError> {
        let store =
            Self::open(url, data_dir).await.map_err(|error| match database::classify(&*error) {
                away @ StoreError::Away(_) => away,
                _ => StoreError::failed(format!("cannot use the database: {}", explain(&*error))),
            })?;
        tokio::spawn(lease::keep(Arc::downgrade(&store.0), store.0.db.clone()));
        Ok(store)
    }

    async fn open(url: &str, data_dir: Option<&Path>) -> Fallible<Self> {
        let address = Arc::new(Address::parse(url)?);
        data_dir.map(create_private_dir).transpose()?;
        let db = Arc::new(Database::open(&address, lease::REGISTER).await?);
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(std::io::Error::other)?;
        let secret = hex::encode(secret);
        let channel = db.write(|link| settings::agree(link, settings::CHANNEL, &secret)).await?;
        let store = Shared {
            address,
            line: Arc::new(Line::new(db.clone(), &channel)),
            hooks: data_dir.map(Hooks::of),
            holders: Mutex::default(),
            has_inherited: AtomicBool::new(false),
            rules_revision: AtomicU64::new(db.read(rules::revision).await?),
            committing: Semaphore::new(1),
            doubt: Mutex::default(),
            db,
        };
        store.renew_hook_rules().await?;
        Ok(Self(Arc::new(store)))
    }

    /// Makes this one of the servers: it talks to the others, and takes over from those that die.
    /// Call it before making the gateway. A short command that only reads or adds does without.
    ///
    /// # Errors
    /// The database cannot be reached.
    pub async fn join(&self) -> Result<(), StoreError> {
        let join = "UPDATE servers SET is_joined = true WHERE id = $1";
        self.write(move |link, me| async move { link.execute(join, &[&me]).await }).await?;
        let joined = self.0.line.join(Arc::downgrade(&self.0), self.0.address.clone()).await;
        joined.map_err(|error| database::classify(&*error))?;
        // From its first request on, it should know who else there is.
        let mut roster = self.0.line.roster.subscribe();
        self.0.db.doubted.notify_one();
        let _ = tokio::time::timeout(lease::PATIENCE, roster.changed()).await;
        Ok(())
    }

    /// Has the others keep new requests for this server's sessions back until it has
    /// [left](Self::leave), so that its stop denies only what waits already.
    ///
    /// # Errors
    /// The database is away or the lease is lost.
    pub async fn announce_stop(&self) -> Result<(), StoreError> {
        let line = self.0.line.clone();
        self.read(|link, _| async move { line.announce_leaving(&link).await }).await
    }

    /// Ends the lease, so that the others take over at once. Call it after the gateway's shutdown.
    ///
    /// # Errors
    /// The database is away or the lease is lost. It then runs out by itself.
    pub async fn leave(&self) -> Result<(), StoreError> {
        self.commit(Arc::default()).await?;
        self.0.leave().await
    }

    /// Resolves once the lease has ended. From then on nothing can be read or written.
    pub async fn lost(&self) {
        let _ = self.0.db.standing.subscribe().wait_for(|it| *it == Standing::Lost).await;
    }

    fn has_lost_lease(&self) -> bool {
        *self.0.db.standing.borrow() == Standing::Lost
    }

    /// Starts `work` now. It finishes even if the caller stops waiting.
    fn spawn<T, F, W>(&self, work: W) -> impl Future<Output = Result<T, StoreError>> + use<T, F, W>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
        W: FnOnce(Arc<Shared>) -> F,
    {
        let task = self.0.db.spawn(work(self.0.clone()));
        async { task.await.map_err(StoreError::failed)? }
    }

    /// `work` is given a connection and this server's id.
    async fn read<T, F>(
        &self,
        work: impl FnOnce(Link, i64) -> F + Send + 'static,
    ) -> Result<T, StoreError>
    where
        T: Send + 'static,
        F: Future<Output = Fallible<T>> + Send + 'static,
    {
        self.spawn(|store| async move { store.db.read(|link| work(link, store.db.me)).await }).await
    }

    /// Like [`read`](Self::read), in a transaction under the lease.
    async fn write<T, F>(
        &self,
        work: impl FnOnce(Link, i64) -> F + Send + 'static,
    ) -> Result<T, StoreError>
    where
        T: Send + 'static,
        F: Future<Output = Fallible<T>> + Send + 'static,
    {
        self.spawn(|store| async move { store.db.write(|link| work(link, store.db.me)).await })
            .await
    }

    /// Blocks on the work, for the traits whose calls are not async. Those calls are never made on
    /// the runtime's own threads.
    fn wait<T>(&self, spawned: impl Future<Output = T>) -> T {
        futures::executor::block_on(spawned)
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn peers(&self) -> Option<Arc<dyn Peers>> {
        self.0.line.is_joined().then(|| self.0.line.clone() as _)
    }

    async fn create_session(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.spawn(|store| async move { store.create_session(&record).await }).await
    }

    async fn claim_session(&self, id: String) -> Result<Option<StoredSession>, StoreError> {
        self.spawn(|store| async move { store.claim_session(&id).await }).await
    }

    async fn sessions(&self) -> Result<Vec<StoredSession>, StoreError> {
        self.read(sessions::all).await
    }

    async fn interrupted_sessions(&self) -> Result<Vec<String>, StoreError> {
        self.read(sessions::interrupted).await
    }

    async fn remove_session(&self, id: String) -> Result<(), StoreError> {
        self.spawn(|store| async move { store.remove_session(&id).await }).await
    }

    async fn commit(&self, batches: Arc<Vec<Batch>>) -> Result<Vec<DecisionRecord>, StoreError> {
        self.spawn(|store| async move {
            let _one_at_a_time = store.committing.acquire().await;
            store.commit_after_hooks(batches).await
        })
        .await
    }

    async fn log_later(&self, log: Vec<LogWrite>) -> Result<(), StoreError> {
        let hooks = self.0.hooks.as_ref().ok_or(StoreError::failed("it has no data folder"))?;
        let spool = hooks.spool.clone();
        let kept = tokio::task::spawn_blocking(move || spool.append_for_server(&log));
        kept.await.map_err(StoreError::failed)?
    }

    fn has_backlog(&self) -> bool {
        self.0.hooks.as_ref().is_some_and(|hooks| hooks.spool.has_backlog())
    }

    async fn transcript(
        &self,
        id: String,
        after_seq: u64,
        bytes: usize,
    ) -> Result<Vec<Chunk>, StoreError> {
        self.read(
            move |link, _| async move { sessions::transcript(link, &id, after_seq, bytes).await },
        )
        .await
    }

    async fn decisions(&self, query: DecisionQuery) -> Result<Vec<DecisionRecord>, StoreError> {
        self.read(|link, _| async move { decisions::page(link, &query).await }).await
    }

    async fn open_calls(&self, session: Option<String>) -> Result<Vec<DecisionRecord>, StoreError> {
        let hooks = self.0.hooks.iter();
        let latest =
            Vec::from_iter(hooks.flat_map(|it| it.spool.latest_open_calls(session.as_deref())));
        let stored = self
            .read(|link, _| async move { decisions::open_calls(link, session.as_deref()).await });
        Ok([latest, stored.await?].concat())
    }

    async fn prune_decisions(&self, ts: u64) -> Result<usize, StoreError> {
        self.spawn(|store| async move { store.prune(ts).await }).await
    }

    async fn rules(&self) -> Result<Vec<RememberedRule>, StoreError> {
        self.read(|link, _| rules::list(link)).await
    }

    async fn rules_revision(&self) -> Result<u64, StoreError> {
        // While it listens, it hears of each change with its commit.
        match self.0.line.is_connected() {
            true => Ok(self.0.rules_revision.load(Ordering::SeqCst)),
            false => self.read(|link, _| rules::revision(link)).await,
        }
    }

    async fn add_rules(
        &self,
        new: Vec<RememberedRule>,
        replacing: Option<(String, String)>,
    ) -> Result<Vec<RememberedRule>, StoreError> {
        self.spawn(|store| async move {
            store.change_rules(|link| rules::add(link, new, replacing)).await
        })
        .await
    }

    async fn remove_rule(&self, id: String) -> Result<Option<RememberedRule>, StoreError> {
        self.spawn(|store| async move { store.change_rules(|link| rules::remove(link, &id)).await })
            .await
    }
}
