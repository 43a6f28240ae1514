//! The path of every request: guards, token, route, body, handler.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use askfirst_session::Gateway;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::header::{CACHE_CONTROL, HeaderValue, UPGRADE, X_CONTENT_TYPE_OPTIONS};
use hyper::{Request, Response, StatusCode};
use tokio::sync::watch;

use crate::access::Role;
use crate::exchange::{BoxError, Exchange, read_body};
use crate::refusal::Refusal;
use crate::reply::Answer;
use crate::routing::{Gives, Router};
use crate::{Body, HttpConfig, api, guards, meta, metrics, page, pairing, tickets, v1};

/// `/v1`, `/api` and the page, as a `tower::Service`. It is cheap to clone.
#[derive(Clone)]
pub struct HttpService(pub(crate) Arc<State>);

pub(crate) struct State {
    pub(crate) gateway: Gateway,
    pub(crate) config: HttpConfig,
    pub(crate) router: Router,
    pub(crate) api_streams: api::Streams,
    pub(crate) pairing: pairing::Offer,
    pub(crate) tickets: tickets::Tickets,
    pub(crate) metrics: metrics::Metrics,
    stopping: watch::Sender<bool>,
}

impl HttpService {
    /// Serves `gateway`.
    pub fn new(gateway: Gateway, config: HttpConfig) -> Self {
        let topics = [
            meta::routes,
            metrics::routes,
            page::routes,
            pairing::routes,
            tickets::routes,
            v1::routes,
            api::routes,
        ];
        let router = Router::new(topics.into_iter().flat_map(|routes| routes()));
        let (api_streams, pairing, tickets, stopping) = Default::default();
        let metrics = metrics::Metrics::of(&gateway);
        Self(Arc::new(State {
            metrics,
            gateway,
            config,
            router,
            api_streams,
            pairing,
            tickets,
            stopping,
        }))
    }

    /// Ends each stream and socket once it has sent what its session has stored.
    pub fn stop_streams(&self) {
        self.0.stopping.send_replace(true);
    }

    async fn answer<B>(self, request: Request<B>) -> Response<Body>
    where
        B: hyper::body::Body<Error: Into<BoxError>>,
    {
        let is_api = request.uri().path().starts_with("/api/");
        let is_socket =
            request.headers().contains_key(UPGRADE) && request.uri().path().ends_with("/ws");
        let mut response = self.dispatch(request).await.unwrap_or_else(|refusal| {
            let response = refusal.into_response(is_api);
            if is_socket { response.map(|_| Body::default()) } else { response }
        });
        let headers = response.headers_mut();
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    async fn dispatch<B>(&self, request: Request<B>) -> Answer
    where
        B: hyper::body::Body<Error: Into<BoxError>>,
    {
        let state = &self.0;
        let (request, body) = request.into_parts();
        let found = state.router.find(&request.method, request.uri.path());
        let route = found.as_ref().ok().map(|(route, _)| route);

        let is_page = route
            .is_some_and(|it| it.role == Role::Anyone && matches!(it.gives, Gives::Content(_)));
        guards::check(&request, state.config.public_url.as_ref(), is_page)?;
        let in_query = route.is_some_and(|it| it.takes_query_token());
        let role = match in_query && state.tickets.admit(&request) {
            true => Role::Approver,
            false => state.config.access.role_of(&request, in_query),
        };
        if role < route.map_or(Role::Approver, |route| route.role) {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", "unauthorized"));
        }
        let (route, params) = found?;
        let body = read_body(&request, body).await?;
        (route.handler)(Exchange { state: state.clone(), request, params, body }).await
    }
}

impl State {
    /// Resolves when streams and sockets are to end.
    pub(crate) fn stopped(&self) -> BoxFuture<'static, ()> {
        let mut stopping = self.stopping.subscribe();
        Box::pin(async move {
            let _ = stopping.wait_for(|is_stopping| *is_stopping).await;
        })
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: hyper::body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.clone().answer(request).map(Ok).boxed()
    }
}
