//! Draining an agent's standard error, and keeping the end of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::task::JoinHandle;

const KEPT_BYTES: usize = 2048;

/// A descendant that escaped could hold the pipe open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct StderrTail {
    tail: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl StderrTail {
    pub fn follow(mut stderr: ChildStderr) -> Self {
        let tail = Arc::<Mutex<VecDeque<u8>>>::default();
        let kept = tail.clone();
        let reader = tokio::spawn(async move {
            let mut chunk = [0; KEPT_BYTES];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                let mut kept = kept.lock();
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(KEPT_BYTES);
                kept.drain(..excess);
            }
        });
        Self { tail, reader }
    }

    /// The last words of an agent that has ended.
    pub async fn finish(&mut self) -> String {
        tokio::time::timeout(DRAIN_TIMEOUT, &mut self.reader).await.ok();
        String::from_utf8_lossy(self.tail.lock().make_contiguous()).trim().to_owned()
    }
}

impl Drop for StderrTail {
    fn drop(&mut self) {
        self.reader.abort();
    }
}
