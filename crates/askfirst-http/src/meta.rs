//! Routes about the server itself.

use askfirst_wire::Done;
use hyper::Method;

use crate::access::Role;
use crate::exchange::Exchange;
use crate::openapi;
use crate::reply::{Answer, ok};
use crate::routing::Route;

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/healthz", "Say that the server is up", health)
            .open_to(Role::Anyone)
            .gives::<Done>(),
        Route::new(Method::GET, "/openapi.json", "Describe both interfaces", describe)
            .gives_content("application/json"),
    ]
}

async fn health(_: Exchange) -> Answer {
    ok(&Done { ok: true })
}

async fn describe(exchange: Exchange) -> Answer {
    ok(&openapi::document(&exchange.state.router))
}
