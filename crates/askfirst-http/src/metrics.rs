//! `/metrics`, for Prometheus.

use askfirst_session::Gateway;
use askfirst_wire::{Behavior, DecisionRecord, ResolvedBy};
use hyper::Method;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};

use crate::exchange::Exchange;
use crate::refusal::Refusal;
use crate::reply::{Answer, content};
use crate::routing::Route;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const WAIT_SECONDS: [f64; 9] = [1.0, 2.0, 5.0, 15.0, 30.0, 60.0, 300.0, 1800.0, 14400.0];

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/metrics", "Report to Prometheus", report)
            .gives_content(CONTENT_TYPE),
    ]
}

/// What is counted from the server's start on.
#[derive(Clone)]
pub(crate) struct Metrics {
    verdicts: Family<[(&'static str, &'static str); 2], Counter>,
    waited: Histogram,
}

impl Metrics {
    pub(crate) fn of(gateway: &Gateway) -> Self {
        let metrics = Self { verdicts: Family::default(), waited: Histogram::new(WAIT_SECONDS) };
        let counting = metrics.clone();
        gateway.observe_decisions(move |decision| counting.count(decision));
        metrics
    }

    fn count(&self, decision: &DecisionRecord) {
        let verdict = if decision.verdict == Behavior::Allow { "allow" } else { "deny" };
        let source = match decision.resolved_by {
            ResolvedBy::Client => "client",
            ResolvedBy::Timeout => "timeout",
            ResolvedBy::Policy if decision.decided_by.rule.is_some() => "rule",
            ResolvedBy::Policy => "policy",
        };
        self.verdicts.get_or_create(&[("verdict", verdict), ("source", source)]).inc();
        if decision.request_id.is_some() {
            self.waited.observe(decision.waited_ms as f64 / 1000.0);
        }
    }
}

async fn report(exchange: Exchange) -> Answer {
    let state = &exchange.state;
    let mut gauges =
        vec![("pending_requests", "Requests that wait", state.gateway.inbox(None, Some(1)).total)];
    if let Some(queue) = &state.config.jobs {
        let stats = queue.stats().await?;
        gauges.extend([
            ("jobs_queued", "Jobs that wait", stats.queued),
            ("jobs_running", "Jobs that run", stats.running),
            ("webhook_backlog", "Posts that are still owed", queue.webhook_backlog().await?),
        ]);
    }

    let mut registry = Registry::with_prefix("askfirst");
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value as u64));
    }
    let Metrics { verdicts, waited } = state.metrics.clone();
    registry.register("verdicts", "Calls that were allowed or denied", verdicts);
    registry.register_with_unit("waited", "How long requests waited", Unit::Seconds, waited);
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|error| Refusal::internal("internal", error))?;
    Ok(content(CONTENT_TYPE, text))
}
