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
    batches: Vec<Batch>,
    waiters: Vec<oneshot::Sender<Written>>,
    draining: bool,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, queue: Mutex::default() })
    }

    pub(crate) async fn write(self: &Arc<Self>, batch: Batch) -> Written {
        let (waiter, written) = oneshot::channel();
        let is_first = {
            let mut queue = self.queue.lock();
            queue.batches.push(batch);
            queue.waiters.push(waiter);
            !std::mem::replace(&mut queue.draining, true)
        };
        if is_first {
            let journal = self.clone();
            tokio::task::spawn_blocking(move || journal.drain());
        }
        written
            .await
            .unwrap_or_else(|_| Err((Batch::default(), StoreError::failed("it has stopped"))))
    }

    fn drain(&self) {
        while let Some((batches, waiters)) = self.take() {
            let result = catch_unwind(AssertUnwindSafe(|| self.store.commit(&batches)))
                .unwrap_or_else(|_| Err(StoreError::failed("the store panicked")));
            for (batch, waiter) in batches.into_iter().zip(waiters) {
                let _ = waiter.send(result.clone().map_err(|error| (batch, error)));
            }
        }
    }

    fn take(&self) -> Option<(Vec<Batch>, Vec<oneshot::Sender<Written>>)> {
        let mut queue = self.queue.lock();
        queue.draining = !queue.batches.is_empty();
        queue
            .draining
            .then(|| (std::mem::take(&mut queue.batches), std::mem::take(&mut queue.waiters)))
    }
}
