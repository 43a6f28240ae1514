//! A server on a machine that has never run one.

use askfirst_tests::{Machine, json};

#[tokio::test]
async fn a_first_start_needs_no_configuration_and_has_no_sessions() {
    let server = Machine::new().serve().await;
    assert_eq!(server.get("/v1/sessions").await.expect(200), json!({"sessions": []}));
}
