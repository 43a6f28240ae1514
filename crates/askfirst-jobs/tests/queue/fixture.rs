use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use askfirst_jobs::{
    Adoption, Agenda, Change, Delivery, Head, Job, JobQueue, JobStore, QueueSettings,
    QueueSubscription, SigningSecret, Tally,
};
use askfirst_session::{
    AgentCommand, AgentError, AgentLink, BoxFuture, Commands, Gateway, GatewayConfig, HostPolicy,
    Launch, Runner, StoreError,
};
use askfirst_store::{MemoryJobStore, MemoryStore};
use askfirst_wire::{
    CreateJobRequest, EventBody, JobEventKind, JobInfo, JobStatus, QueueFrame, TurnResult,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// Ends each turn at once for 100 tokens, with its model's name as the result. The prompt `hang`
/// makes it deaf, and `crash` ends it.
#[derive(Default)]
pub struct Agent {
    prompts: Arc<AtomicUsize>,
}

impl Runner for Agent {
    fn run(
        &self,
        launch: Launch,
        link: AgentLink,
        mut commands: Commands,
    ) -> BoxFuture<'static, Result<(), AgentError>> {
        let prompts = self.prompts.clone();
        Box::pin(async move {
            while let Some(command) = commands.recv().await {
                let AgentCommand::Prompt(prompt) = command else { continue };
                prompts.fetch_add(1, Ordering::SeqCst);
                match prompt.as_str() {
                    "hang" => {}
                    "crash" => return Err(AgentError::new("it crashed")),
                    _ => link.emit(EventBody::TurnResult(TurnResult {
                        result: launch.config.model.clone(),
                        usage: Some(json!({"input_tokens": 100})),
                        ..TurnResult::default()
                    })),
                }
            }
            Ok(())
        })
    }
}

#[derive(Default)]
pub struct FaultyStore {
    pub inner: MemoryJobStore,
    /// Fails the next save of a job in this status.
    pub fail_once: Mutex<Option<JobStatus>>,
    pub looks: AtomicUsize,
}

impl JobStore for FaultyStore {
    fn save(&self, change: &Change) -> Result<bool, StoreError> {
        match self.fail_once.lock().take_if(|status| *status == change.job.info.status) {
            Some(_) => Err(StoreError::failed("the disk is full")),
            None => self.inner.save(change),
        }
    }
    fn agenda(&self, now: u64, limit: usize) -> Result<Agenda, StoreError> {
        self.looks.fetch_add(1, Ordering::SeqCst);
        self.inner.agenda(now, limit)
    }
    fn job(&self, id: &str) -> Result<Option<Job>, StoreError> {
        self.inner.job(id)
    }
    fn jobs(&self) -> Result<Vec<JobInfo>, StoreError> {
        self.inner.jobs()
    }
    fn tally(&self, day: u64) -> Result<Tally, StoreError> {
        self.inner.tally(day)
    }
    fn backlog(&self) -> Result<usize, StoreError> {
        self.inner.backlog()
    }
    fn adopt(&self) -> Result<Adoption, StoreError> {
        self.inner.adopt()
    }
    fn post(&self, deliveries: &[Delivery]) -> Result<(), StoreError> {
        self.inner.post(deliveries)
    }
    fn lanes(&self, after: u64) -> Result<Vec<(String, u64)>, StoreError> {
        self.inner.lanes(after)
    }
    fn head(&self, lane: &str) -> Result<Option<Head>, StoreError> {
        self.inner.head(lane)
    }
    fn remove(&self, number: u64) -> Result<(), StoreError> {
        self.inner.remove(number)
    }
}

pub struct Fixture {
    pub gateway: Gateway,
    pub queue: JobQueue,
    pub store: Arc<FaultyStore>,
    agent: Arc<Agent>,
    frames: QueueSubscription,
}

impl Fixture {
    pub async fn start(limits: Value, host_policy: Option<Arc<dyn HostPolicy>>) -> Self {
        let agent = Arc::<Agent>::default();
        let config = GatewayConfig {
            roots: vec![env!("CARGO_MANIFEST_DIR").into()],
            runners: [("test".to_owned(), agent.clone() as Arc<dyn Runner>)].into(),
            default_runner: "test".to_owned(),
            host_policy,
            ..GatewayConfig::default()
        };
        let gateway = Gateway::new(config, Arc::new(MemoryStore::default()));
        let settings = QueueSettings {
            jobs: serde_json::from_value(limits).unwrap(),
            webhooks: Default::default(),
            secret: SigningSecret::encode(b"key").parse().unwrap(),
            page_url: String::new(),
        };
        let store = Arc::<FaultyStore>::default();
        let queue = JobQueue::start(gateway.clone(), store.clone(), settings);
        Self { frames: queue.subscribe().await.unwrap(), gateway, queue, store, agent }
    }

    pub async fn run(&mut self, request: CreateJobRequest) -> JobInfo {
        self.queue.submit(request).await.unwrap();
        self.completion().await
    }

    pub async fn completion(&mut self) -> JobInfo {
        loop {
            if let QueueFrame::JobEvent { event } = self.frames.next().await.unwrap()
                && event.kind == JobEventKind::JobCompleted
            {
                return event.job.clone();
            }
        }
    }

    pub fn prompts_run(&self) -> usize {
        self.agent.prompts.load(Ordering::SeqCst)
    }
}

pub fn job(prompt: &str) -> CreateJobRequest {
    let session = json!({"cwd": env!("CARGO_MANIFEST_DIR"), "prompt": prompt});
    serde_json::from_value(json!({"session": session})).unwrap()
}
