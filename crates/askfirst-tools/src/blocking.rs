//! File work, off the async threads.

use std::sync::{Arc, Weak};

use crate::ToolError;

/// Lets long work notice that its caller has gone.
pub(crate) struct Wanted(Weak<()>);

impl Wanted {
    pub(crate) fn still(&self) -> bool {
        self.0.strong_count() > 0
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&Wanted) -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let caller = Arc::new(());
    let wanted = Wanted(Arc::downgrade(&caller));
    let task = tokio::task::spawn_blocking(move || {
        if wanted.still() { work(&wanted) } else { Err(ToolError::Stopped) }
    });
    task.await.unwrap_or(Err(ToolError::Stopped))
}
