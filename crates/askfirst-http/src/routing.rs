//! The table of routes. Each says who may call it and what it takes and gives, so the OpenAPI
//! document comes from the same table.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::access::Role;
use crate::exchange::Exchange;
use crate::refusal::Refusal;
use crate::reply::Answer;

pub(crate) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) role: Role,
    pub(crate) query: Option<SchemaOf>,
    pub(crate) body: Option<SchemaOf>,
    pub(crate) gives: Gives,
    pub(crate) handler: Box<dyn Fn(Exchange) -> BoxFuture<'static, Answer> + Send + Sync>,
}

#[derive(Clone, Copy)]
pub(crate) enum Gives {
    Json(StatusCode, SchemaOf),
    /// Server-sent events that each hold this.
    Events(SchemaOf),
    /// A WebSocket whose frames each hold this.
    Socket(SchemaOf),
    /// Some other content type.
    Content(&'static str),
}

impl Route {
    /// A route for approvers.
    pub(crate) fn new<F: Future<Output = Answer> + Send + 'static>(
        method: Method,
        path: &'static str,
        summary: &'static str,
        handler: impl Fn(Exchange) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler = Box::new(move |exchange| handler(exchange).boxed());
        let gives = Gives::Content("text/plain");
        Self {
            method,
            path,
            summary,
            role: Role::Approver,
            query: None,
            body: None,
            gives,
            handler,
        }
    }

    pub(crate) fn open_to(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub(crate) fn takes<T: JsonSchema>(self) -> Self {
        Self { body: Some(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn gives<T: JsonSchema>(self) -> Self {
        self.gives_with::<T>(StatusCode::OK)
    }

    pub(crate) fn gives_with<T: JsonSchema>(self, status: StatusCode) -> Self {
        Self { gives: Gives::Json(status, SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn streams<T: JsonSchema>(self) -> Self {
        Self { gives: Gives::Events(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn upgrades<T: JsonSchema>(self) -> Self {
        Self { gives: Gives::Socket(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub(crate) fn gives_content(self, kind: &'static str) -> Self {
        Self { gives: Gives::Content(kind), ..self }
    }

    /// Whether a browser opens it with no way to add a header.
    pub(crate) fn takes_query_token(&self) -> bool {
        matches!(self.gives, Gives::Events(_) | Gives::Socket(_))
    }
}

pub(crate) struct Router {
    pub(crate) by_path: BTreeMap<&'static str, Vec<Route>>,
    matcher: matchit::Router<&'static str>,
}

impl Router {
    pub(crate) fn new(routes: impl IntoIterator<Item = Route>) -> Self {
        let (mut by_path, mut matcher) = (BTreeMap::<_, Vec<Route>>::new(), matchit::Router::new());
        for route in routes {
            by_path.entry(route.path).or_default().push(route);
        }
        for path in by_path.keys() {
            let inserted = matcher.insert(*path, *path);
            debug_assert!(inserted.is_ok(), "{path}: {inserted:?}");
        }
        Self { by_path, matcher }
    }

    pub(crate) fn find(
        &self,
        method: &Method,
        path: &str,
    ) -> Result<(&Route, Vec<String>), Refusal> {
        let found = self.matcher.at(path).map_err(|_| Refusal::not_found())?;
        let routes = self.by_path.get(found.value).ok_or_else(Refusal::not_found)?;
        let route = routes.iter().find(|route| route.method == method).ok_or_else(|| {
            let methods: Vec<&str> = routes.iter().map(|route| route.method.as_str()).collect();
            Refusal::wrong_method(methods.join(", "))
        })?;
        let params = found
            .params
            .iter()
            .map(|(_, it)| percent_decode_str(it).decode_utf8_lossy().into_owned());
        Ok((route, params.collect()))
    }
}
