//! Bounded waiting.

use std::time::Duration;

/// Only a failing test waits this long, so it is generous enough for a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// Awaits `future`, and fails the test if it never ends.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let ended = tokio::time::timeout(PATIENCE, future).await;
    ended.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` finds something. For what no event announces, such as a process's end.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}
