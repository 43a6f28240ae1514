//! A session that another gateway left behind.

use std::sync::Arc;

use askfirst_session::wire::{CreateSessionRequest, Status};
use askfirst_session::{Gateway, GatewayConfig, MemoryStore};

use crate::fixture::{hold, risky_call};

#[tokio::test]
async fn nobody_sees_a_session_before_its_dead_requests_are_settled() {
    let store = Arc::new(MemoryStore::default());
    let gateway = || Gateway::new(GatewayConfig::default(), store.clone());
    let left = gateway().create(CreateSessionRequest::new(".")).await.unwrap();
    let _waiting = hold(&left, risky_call()).await;

    let next = gateway();
    let status = async |_| next.session(left.id()).await.unwrap().info().status;
    assert_eq!(futures::future::join_all((0..8).map(status)).await, [Status::Idle; 8]);
}
