//! The hooks on a server's own machine, which know only its data folder.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use askfirst_session::wire::DecisionRecord;
use askfirst_session::{Batch, StoreError};
use tokio::task::spawn_blocking;

use super::columns::unsigned;
use super::{Shared, rules};
use crate::sqlite::{Enqueued, Fallible, Heap, Outlast, Progress};
use crate::{HookRules, Spool};

pub(super) struct Hooks {
    rules: Arc<HookRules>,
    /// The revision that their copy of the rules is at. It is held while the copy is renewed.
    copied: futures::lock::Mutex<Option<u64>>,
    pub(super) spool: Arc<Spool>,
}

impl Hooks {
    pub(super) fn of(data_dir: &Path) -> Self {
        Self {
            rules: Arc::new(HookRules::of(data_dir)),
            copied: None.into(),
            spool: Arc::new(Spool::of(data_dir)),
        }
    }
}

impl Shared {
    pub(super) async fn renew_hook_rules(&self) -> Result<(), StoreError> {
        let Some(hooks) = &self.hooks else { return Ok(()) };
        let (mut copied, revision) =
            (hooks.copied.lock().await, self.rules_revision.load(Ordering::SeqCst));
        if *copied != Some(revision) {
            let (copy, rules) = (hooks.rules.clone(), self.db.read(rules::list).await?);
            let written = spawn_blocking(move || copy.replace(rules)).await;
            written.map_err(StoreError::failed)?.map_err(StoreError::failed)?;
            *copied = Some(revision);
        }
        Ok(())
    }

    /// Commits the batches after a slice of what hooks have left, which keeps the log in order.
    /// The caller holds `committing`.
    pub(super) async fn commit_after_hooks(
        &self,
        batches: Arc<Vec<Batch>>,
    ) -> Result<Vec<DecisionRecord>, StoreError> {
        let (mut gained, mut batches, mut enqueued) = (Vec::new(), batches, None);
        if let Some(Hooks { spool, .. }) =
            self.hooks.as_ref().filter(|it| it.spool.may_hold_entries())
        {
            spool.note_progress(self.collect_slice(spool, &mut gained).await);
            if spool.has_backlog()
                && let Ok(behind) = behind_backlog(spool.clone(), batches.clone()).await
            {
                (enqueued, batches) = behind;
            }
        }
        gained.extend(self.commit(&batches, None).await?);
        enqueued.into_iter().for_each(Enqueued::keep);
        Ok(gained)
    }

    /// What cannot be moved now stays in its file.
    async fn collect_slice(
        &self,
        spool: &Arc<Spool>,
        gained: &mut Vec<DecisionRecord>,
    ) -> Progress {
        let mut progress = Progress::Done;
        for heap in spool.heaps() {
            match async { self.collect_from(spool.clone(), Arc::new(heap?), gained).await }.await {
                Ok(true) => {}
                Ok(false) => return Progress::Backlog,
                Err(_) => progress = Progress::Stuck,
            }
        }
        progress
    }

    /// True if the heap is used up. Every commit here is synced, so its lines may then leave it.
    async fn collect_from(
        &self,
        spool: Arc<Spool>,
        heap: Arc<Heap>,
        gained: &mut Vec<DecisionRecord>,
    ) -> Fallible<bool> {
        let unread = &*heap;
        let collected = self.db.read(|link| async move {
            let (mut hashes, mut taken) = (Vec::new(), 0);
            for row in link.rows("SELECT * FROM collected", &[]).await? {
                let (hash, bytes): (Vec<u8>, _) =
                    (row.try_get("sha256")?, unsigned(&row, "bytes")?);
                if unread.still_has(bytes, &hash) {
                    hashes.push(hash);
                    taken = bytes.max(taken);
                }
            }
            Ok((hashes, taken))
        });
        let ((mut outdated, taken), unread) = (collected.await?, heap.clone());
        let (log, reached) = spawn_blocking(move || spool.slice(&unread, taken)).await??;
        let batch = Batch { log, ..Batch::default() };
        let (collected, is_used_up) = ((heap.fingerprint(reached)?, reached), reached >= heap.end);
        gained.extend(self.commit(&[batch], Some(&collected)).await?);
        if heap.is_due_to_shed(taken, reached) {
            let heap = heap.clone();
            spawn_blocking(move || heap.shed(taken)).await?;
        }
        if is_used_up && spawn_blocking(move || heap.clear()).await?? {
            outdated.push(collected.0);
        } else {
            outdated.retain(|hash| *hash != collected.0);
        }
        let forget = "DELETE FROM collected WHERE sha256 = ANY($1)";
        self.db.write(|link| async move { link.execute(forget, &[&outdated]).await }).await?;
        Ok(is_used_up)
    }
}

/// Puts the batches' log entries at the end of the spool, so that no call waits for it to clear,
/// and gives the rest.
async fn behind_backlog(
    spool: Arc<Spool>,
    batches: Arc<Vec<Batch>>,
) -> Fallible<(Option<Enqueued>, Arc<Vec<Batch>>)> {
    let enqueue = move || {
        let log = batches.iter().flat_map(|batch| &batch.log);
        let rest = batches.iter().map(|it| Batch { log: Vec::new(), ..it.clone() });
        Ok((spool.enqueue(log, Outlast::PowerCut)?, Arc::new(rest.collect())))
    };
    spawn_blocking(enqueue).await?
}
