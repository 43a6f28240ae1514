//! `/api`: attended sessions, presets and server-sent events.

mod events;
mod messages;
mod projection;
mod replay;
mod sessions;
mod settings;

pub(crate) use self::projection::Streams;
use crate::routing::Route;

pub(crate) fn routes() -> Vec<Route> {
    [settings::routes(), sessions::routes(), events::routes()].into_iter().flatten().collect()
}
