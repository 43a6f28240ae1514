//! Group commit: what sessions write at about the same time shares one transaction.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Batch, Store, StoreError};

/// The batch comes back with a failure, so that its session can try again.
type Written = Result<(), (Batch, StoreError)>;

pub(crate) struct Journal {
    store: Arc<dyn Store>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    next: Group,
    draining: bool,
}

#[derive(Default)]
struct Group {
    batches: Vec<Batch>,
    waiters: Vec<oneshot::Sender<Written>>,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, queue: Mutex::default() })
    }

    pub(crate) async fn write(self: &Arc<Self>, batch: Batch) -> Written {
        let (waiter, written) = oneshot::channel();
        let is_first = {
            let mut queue = self.queue.lock();
            queue.next.batches.push(batch);
            queue.next.waiters.push(waiter);
            !std::mem::replace(&mut queue.draining, true)
        };
        if is_first {
            // The task runs after the sessions that are ready now, so their batches join this one.
            tokio::spawn(self.clone().drain());
        }
        written
            .await
            .unwrap_or_else(|_| Err((Batch::default(), StoreError::failed("it has stopped"))))
    }

    /// Waking another thread and being woken by it costs more than a small commit.
    async fn drain(self: Arc<Self>) {
        while let Some(group) = self.take() {
            match unless_it_panics(|| self.store.try_commit(&group.batches).transpose()).transpose()
            {
                Some(result) => group.finish(&result),
                None => {
                    let store = self.store.clone();
                    let commit = move || {
                        let result = unless_it_panics(|| store.commit(&group.batches));
                        group.finish(&result);
                    };
                    let _ = tokio::task::spawn_blocking(commit).await;
                }
            }
        }
    }

    fn take(&self) -> Option<Group> {
        let mut queue = self.queue.lock();
        queue.draining = !queue.next.batches.is_empty();
        queue.draining.then(|| std::mem::take(&mut queue.next))
    }
}

impl Group {
    fn finish(self, result: &Result<(), StoreError>) {
        for (batch, waiter) in self.batches.into_iter().zip(self.waiters) {
            let _ = waiter.send(result.clone().map_err(|error| (batch, error)));
        }
    }
}

fn unless_it_panics<T>(write: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_unwind(AssertUnwindSafe(write))
        .unwrap_or_else(|_| Err(StoreError::failed("the store panicked")))
}
