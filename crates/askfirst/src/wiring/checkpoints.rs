//! The checkpoints in the data folder, as the server and the hooks use them.

use std::num::NonZeroU32;

use askfirst_session::{Checkpointer, Writing};
use askfirst_undo::{Call, Checkpoints, Selection, Settings, Uncovered};
use askfirst_wire::ChangedThing;

use crate::config::Config;
use crate::places::Places;

pub fn with_settings(places: &Places, settings: Settings) -> Checkpoints {
    Checkpoints::new(&places.data_dir, places.home.as_deref(), settings)
}

/// For a command that needs no server. With a fault in the configuration there is no `config`. That
/// must not stop an undo, and must not let the default limits prune what wider ones had kept.
pub fn of(places: &Places, config: Option<&Config>) -> Checkpoints {
    let without_pruning = Settings {
        max_total_mb: NonZeroU32::MAX,
        max_age_days: NonZeroU32::MAX,
        ..Settings::default()
    };
    with_settings(places, config.map_or(without_pruning, |config| config.undo))
}

pub fn begin(checkpoints: &Checkpoints, call: &Writing) -> Result<(), Uncovered> {
    let Writing { session, id, folder, label, files } = call;
    checkpoints.begin(&Call { session, id, folder, label, files })
}

/// Gives the server's sessions their checkpoints.
pub struct OfServer(pub Checkpoints);

impl Checkpointer for OfServer {
    fn begin(&self, call: &Writing) -> Result<(), String> {
        begin(&self.0, call).map_err(|failure| {
            if failure.is_news {
                tracing::warn!(session = call.session, "calls cannot be undone: {failure}");
            }
            failure.to_string()
        })
    }

    fn end(&self, session: &str, call: &str) {
        if let Err(error) = self.0.end(session, call) {
            tracing::warn!(session, "no checkpoint was taken after the call {call}: {error}");
        }
    }

    fn cancel(&self, session: &str, call: &str) {
        // It stays as a call that reported no end, which an undo of its session passes over.
        let _ = self.0.cancel(session, call);
    }

    fn changes(&self, session: &str) -> Vec<ChangedThing> {
        let changes = self.0.changes(Selection { session, call: None }, 0).unwrap_or_default();
        let summary = |it: askfirst_undo::Difference| ChangedThing {
            thing: it.thing.name().to_owned(),
            name: it.name,
            effect: it.effect.name().to_owned(),
        };
        changes.differences.into_iter().map(summary).collect()
    }
}
